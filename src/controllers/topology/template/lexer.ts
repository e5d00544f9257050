import { Fault } from "./limits.ts";

export interface Token {
  readonly type: "text" | "open" | "close" | "end" | (typeof patterns)[number][0];
  readonly text: string;
  readonly offset: number;
  /** Whether white space comes before it, which tells `.a .b` from `.a.b`. */
  readonly spaced: boolean;
}

const patterns = [
  ["number", /(?:[-+]\.?|\.?(?=\d))(?:[eE][-+]|[\w.])*/y],
  ["field", /\.[\p{L}\p{Nd}_]*/uy],
  ["variable", /\$[\p{L}\p{Nd}_]*/uy],
  ["word", /[\p{L}_][\p{L}\p{Nd}_]*/uy],
  ["string", /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|`[^`]*`/y],
  ["character", /'[^'\\\n]*(?:\\.[^'\\\n]*)*'/y],
  ["mark", /:=|[=|(),]/y],
] as const;

const blank = " \t\r\n";
const isBlank = (character: string | undefined): boolean => character !== undefined && blank.includes(character);

function skipBlanks(source: string, from: number): number {
  let at = from;
  while (isBlank(source[at])) at++;
  return at;
}

export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < source.length; ) {
    const open = source.indexOf("{{", at);
    const trims = open >= 0 && source[open + 2] === "-" && isBlank(source[open + 3]);
    let end = open < 0 ? source.length : open;
    while (trims && end > at && isBlank(source[end - 1])) end--;
    if (end > at) tokens.push({ type: "text", text: source.slice(at, end), offset: at, spaced: false });
    if (open < 0) break;
    const inside = open + (trims ? 4 : 2);
    at = source.startsWith("/*", inside) ? skipComment(source, inside) : readAction(source, open, inside, tokens);
  }
  tokens.push({ type: "end", text: "", offset: source.length, spaced: false });
  return tokens;
}

/** Where the text goes on, if an action closes at `at`. */
function afterClose(source: string, at: number): number | undefined {
  if (source.startsWith("}}", at)) return at + 2;
  return isBlank(source[at]) && source.startsWith("-}}", at + 1) ? skipBlanks(source, at + 4) : undefined;
}

function skipComment(source: string, start: number): number {
  const end = source.indexOf("*/", start + 2);
  const after = end < 0 ? undefined : afterClose(source, end + 2);
  if (after === undefined) throw new Fault("the comment must end with */}}", start);
  return after;
}

function readAction(source: string, open: number, inside: number, tokens: Token[]): number {
  tokens.push({ type: "open", text: "{{", offset: open, spaced: false });
  for (let at = inside; at < source.length; ) {
    const after = afterClose(source, at);
    if (after !== undefined) {
      tokens.push({ type: "close", text: "}}", offset: at, spaced: false });
      return after;
    }
    if (isBlank(source[at])) at++;
    else {
      const token = readToken(source, at);
      tokens.push(token);
      at += token.text.length;
    }
  }
  throw new Fault("this {{ is never closed", open);
}

function readToken(source: string, offset: number): Token {
  for (const [type, pattern] of patterns) {
    pattern.lastIndex = offset;
    const text = pattern.exec(source)?.[0];
    if (!text) continue;
    const end = offset + text.length;
    const isName = type === "word" || type === "variable" || (type === "field" && text !== ".");
    if (isName && !`${blank}.,|:()}`.includes(source[end] ?? " ")) {
      const hint = type === "field" && source[end] === "-" ? '; write index . "a-b" for such a key' : "";
      throw new Fault(`a name cannot hold ${JSON.stringify(source[end])}${hint}`, end);
    }
    return { type, text, offset, spaced: isBlank(source[offset - 1]) };
  }
  const character = String.fromCodePoint(source.codePointAt(offset) as number);
  const unclosed = "\"'`".includes(character);
  throw new Fault(unclosed ? `this ${character} is never closed` : `unexpected ${JSON.stringify(character)}`, offset);
}
