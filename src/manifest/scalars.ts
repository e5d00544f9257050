/** Unquoted YAML values, typed as kubectl types them: YAML 1.1, less its dates and base 60. */

export type ScalarValue = string | number | bigint | boolean | null;

const spellings = (...words: string[]): string[] =>
  words.flatMap((word) => [word, word.toUpperCase(), word.replace(/[a-z]/, (letter) => letter.toUpperCase())]);

const keywords = new Map<string, ScalarValue>([
  ...spellings("", "~", "null").map((word) => [word, null] as const),
  ...spellings("y", "yes", "on", "true").map((word) => [word, true] as const),
  ...spellings("n", "no", "off", "false").map((word) => [word, false] as const),
  ...spellings(".inf", "+.inf", "-.inf").map((word) => [word, Number.POSITIVE_INFINITY] as const),
  ...[".nan", ".NaN", ".NAN"].map((word) => [word, Number.NaN] as const),
]);

const integer = /^[-+]?(?:0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]*)$/;
const float = /^[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?$/;
const int64 = 2n ** 63n;

export function resolvePlain(text: string): ScalarValue {
  const keyword = keywords.get(text);
  if (keyword !== undefined) return keyword;
  if (text.length > 400 || !/^[-+.0-9]/.test(text)) return text;

  // After a leading dot, an underscore counts as a separator only between digits.
  const joined = text.startsWith(".") ? text.replace(/(?<=\d)_(?=\d)/g, "") : text.replaceAll("_", "");
  // Go also takes a sign that comes after the binary prefix.
  const digits = joined.replace(/^0b([-+])/, "$10b");
  if (integer.test(digits)) {
    const magnitude = BigInt(digits.replace(/^[-+]/, "").replace(/^0(?=[0-7])/, "0o"));
    const value = digits.startsWith("-") ? -magnitude : magnitude;
    if (value >= -int64 && value < int64) return Number.isSafeInteger(Number(value)) ? Number(value) : value;
    if (value > 0 && value < 2n * int64) return Number(value);
  }
  return float.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

/** The JSON key for an unquoted YAML key. Go prints a float key with the digits of a 32-bit float. */
export function keyText(source: string, value: Exclude<ScalarValue, null>): string {
  if (typeof value !== "number" || integer.test(source.replaceAll("_", ""))) return String(value);
  let precision = 1;
  while (precision < 9 && Math.fround(Number(value.toPrecision(precision))) !== Math.fround(value)) precision++;
  const shortest = Number(value.toPrecision(precision));
  const exponent = Number(shortest.toExponential().split("e")[1]);
  if (exponent >= -4 && exponent < 6) return String(shortest);
  return shortest.toExponential().replace(/e([-+])(\d)$/, "e$10$2");
}
