import { isUtf8 } from "node:buffer";
import { SyntaxProblem } from "./manifest.ts";

/** Reads UTF-8 or UTF-16, with or without a byte order mark, and makes every line end in `\n`. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  if (encoding === "utf-8" && !isUtf8(bytes)) {
    const line = new TextDecoder().decode(bytes).split("\ufffd", 1)[0]?.split("\n").length;
    throw new SyntaxProblem("this is not UTF-8 or UTF-16 text; save the file as UTF-8", line);
  }
  // Files joined with `cat` carry a mark at the start of each part.
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n").replaceAll("\n\ufeff", "\n");
}

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return "utf-16be";
  return "utf-8";
}
