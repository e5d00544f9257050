import { truncate } from "../../../api/text.ts";
import { escapes } from "./format.ts";
import { Fault } from "./limits.ts";

/** Go's string, character and number literals. */

const escapeOrRun = /\\(?:x(\p{AHex}{2})|([0-3][0-7]{2})|u(\p{AHex}{4})|U(\p{AHex}{8})|(.))|[^\\]+/gsu;

/** `literal` includes its quotation marks. */
export function unquote(literal: string, offset: number): string {
  const body = literal.slice(1, -1);
  if (literal[0] === "`") return body.replaceAll("\r", "");
  const parts = Array.from(body.matchAll(escapeOrRun), ([whole, byte, octal, short, long, letter]) => {
    if (byte || octal) {
      const code = byte ? Number.parseInt(byte, 16) : Number.parseInt(octal as string, 8);
      return literal[0] === "'" ? Buffer.from(String.fromCodePoint(code)) : Buffer.of(code);
    }
    if (whole[0] !== "\\") return Buffer.from(whole);
    const code = Number.parseInt(short ?? long ?? "", 16);
    const text =
      code <= 0x10ffff ? String.fromCodePoint(code) : letter === literal[0] ? letter : escapes.get(letter ?? "");
    if (!text?.isWellFormed()) {
      throw new Fault(`${whole} is not an escape; double the backslash, or quote with backticks`, offset);
    }
    return Buffer.from(text);
  });
  return Buffer.concat(parts).toString();
}

/** An integer in any of Go's bases that fits 64 bits. */
export function parseInteger(text: string): bigint | undefined {
  const [, sign, digits] =
    /^([-+]?)(0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+|0(?:_?[0-7])*|[1-9](?:_?\d)*)$/i.exec(text.slice(0, 200)) ??
    [];
  if (!digits || text.length > 200) return undefined;
  const size = BigInt(digits.replaceAll("_", "").replace(/^0(?=\d)/, "0o"));
  const value = sign === "-" ? -size : size;
  return value === BigInt.asIntN(64, value) ? value : undefined;
}

export function parseFloat64(text: string): number | undefined {
  const value = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}

export function parseNumber(text: string, offset: number): bigint | number {
  const value =
    parseInteger(text) ?? (/[.e]/i.test(text) ? parseFloat64(text.replace(/(?<=\d)_(?=\d)/g, "")) : undefined);
  if (value === undefined) throw new Fault(`${truncate(text, 40)} is not a number that fits 64 bits`, offset);
  return value;
}
