import { Version } from "../../../manifest/helm-version.ts";
import { formatFloat } from "./floats.ts";
import { type Budget, checkLength, Fault } from "./limits.ts";
import { isNil, sortedEntries, typeName, type Value } from "./values.ts";

/** Go's `fmt`, with its way of printing a mistake, such as `%!d(float64=3)`, in place of failing. */

interface Directive {
  readonly verb: string;
  readonly flags: string;
  readonly width: number;
  readonly precision?: number;
}

/** `%v`. */
export function show(value: Value): string {
  if (typeof value === "string") return value;
  if (isNil(value)) return "<nil>";
  if (typeof value === "number") return formatFloat(value, "g");
  return showCollection(value, show) ?? String(value);
}

function showCollection(value: Value, showItem: (item: Value) => string): string | undefined {
  if (Array.isArray(value)) return `[${value.map((item) => showItem(item)).join(" ")}]`;
  if (!(value instanceof Map)) return undefined;
  const pairs = sortedEntries(value).map(([key, item]) => `${showItem(key)}:${showItem(item)}`);
  return `map[${pairs.join(" ")}]`;
}

/** A space parts two operands when neither is a string. */
export function sprint(values: readonly Value[]): string {
  const spaced = (index: number): boolean =>
    index > 0 && typeof values[index] !== "string" && typeof values[index - 1] !== "string";
  return values.map((value, index) => (spaced(index) ? " " : "") + show(value)).join("");
}

export const escapes: ReadonlyMap<string, string> = new Map(
  Object.entries({ a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v", "\\": "\\" }),
);
const letterOf = new Map([...escapes].map(([letter, character]) => [character, letter]));

export function hex(code: number, width: number): string {
  return code.toString(16).padStart(width, "0");
}

export function quote(text: string, mark = '"', asciiOnly = false): string {
  const body = text.replace(asciiOnly ? /[^ -~]|["'\\]/gu : /[^\p{L}\p{M}\p{N}\p{P}\p{S} ]|["'\\]/gu, (character) => {
    if (character === '"' || character === "'") return character === mark ? `\\${mark}` : character;
    const code = character.codePointAt(0) as number;
    if (letterOf.has(character)) return `\\${letterOf.get(character)}`;
    if (code < 0x80) return `\\x${hex(code, 2)}`;
    return code < 0x10000 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  });
  return mark + body + mark;
}

const directive = /%([-+# 0]*)(\*|[1-9]\d*)?(?:\.(\*|\d*))?(?:\[(\d+)\])?(.?)/gsu;

export function sprintf(format: string, values: readonly Value[], budget: Budget): string {
  let next = 0;
  let reordered = false;
  const size = (text: string): number => {
    const given = text === "*" ? values[next++] : BigInt(text.slice(0, 9));
    if (typeof given !== "bigint") throw new Fault("the operand of * must be an int");
    checkLength(Math.abs(Number(given)));
    return Number(given);
  };
  const text = format.replace(
    directive,
    (_, flags: string, wide = "", precise: string | undefined, index: string | undefined, verb: string) => {
      const width = size(wide);
      const precision = precise === undefined ? undefined : Math.max(size(precise), 0);
      if (verb === "") return "%!(NOVERB)";
      if (verb === "%") return "%";
      if (index !== undefined) {
        reordered = true;
        if (Number(index) < 1 || Number(index) > values.length) return `%!${verb}(BADINDEX)`;
        next = Number(index) - 1;
      }
      if (next >= values.length) return `%!${verb}(MISSING)`;
      const spec = { verb, flags: width < 0 ? `${flags}-` : flags, width: Math.abs(width), precision };
      return formatValue(values[next++], spec, budget);
    },
  );
  if (reordered || next >= values.length) return text;
  return `${text}%!(EXTRA ${values.slice(next).map(typed).join(", ")})`;
}

function typed(value: Value): string {
  return isNil(value) ? "<nil>" : `${typeName(value)}=${show(value)}`;
}

function formatValue(value: Value, spec: Directive, budget: Budget): string {
  if (spec.verb === "v" && spec.flags.includes("#")) throw new Fault("%#v is not supported; use %v or toJson");
  const showItem = (item: Value): string => (isNil(item) ? "<nil>" : formatValue(item, spec, budget));
  const text =
    spec.verb === "T"
      ? pad(typeName(value), spec)
      : (showCollection(value, showItem) ?? formatScalar(value, spec) ?? `%!${spec.verb}(${typed(value)})`);
  budget.spend((typeof value === "number" ? 40 : 1) + (text.length >> 4));
  return text;
}

function formatScalar(value: Value, spec: Directive): string | undefined {
  if (typeof value === "string" || value instanceof Version) return formatText(String(value), spec);
  if (typeof value === "bigint") return formatInteger(value, spec);
  if (typeof value === "number") return formatNumber(value, spec);
  return spec.verb === "v" || (spec.verb === "t" && typeof value === "boolean") ? pad(show(value), spec) : undefined;
}

function formatText(whole: string, spec: Directive): string | undefined {
  const { verb, flags, precision } = spec;
  if (verb === "x" || verb === "X") {
    const digits = Buffer.from(whole).subarray(0, precision).toString("hex");
    return pad(verb === "X" ? digits.toUpperCase() : digits, spec);
  }
  const text = precision === undefined ? whole : [...whole.slice(0, 2 * precision)].slice(0, precision).join("");
  if (verb === "s" || verb === "v") return pad(text, spec);
  if (verb !== "q") return undefined;
  const raw = flags.includes("#") && !/[`\p{Cc}]/u.test(text.replaceAll("\t", ""));
  return pad(raw ? `\`${text}\`` : quote(text, '"', flags.includes("+")), spec);
}

const bases: Readonly<Record<string, [number, string]>> = {
  v: [10, ""],
  d: [10, ""],
  b: [2, "0b"],
  o: [8, "0"],
  x: [16, "0x"],
  X: [16, "0X"],
};

function formatInteger(value: bigint, spec: Directive): string | undefined {
  const { verb, flags, precision } = spec;
  const character = String.fromCodePoint(value >= 0 && value <= 0x10ffff ? Number(value) : 0xfffd).toWellFormed();
  if (verb === "c") return pad(character, spec);
  if (verb === "q") return pad(quote(character, "'"), spec);
  if (verb === "U") return pad(`U+${hex(Number(value), 4).toUpperCase()}`, spec);
  const [base, prefix] = bases[verb] ?? [];
  if (!base) return undefined;
  const sign = signOf(value < 0, spec);
  const least = precision ?? (zeroFilled(spec) ? spec.width - sign.length : 0);
  const digits = precision === 0 && value === 0n ? "" : (value < 0 ? -value : value).toString(base);
  const filled = (verb === "X" ? digits.toUpperCase() : digits).padStart(least, "0");
  const marked = flags.includes("#") && !(verb === "o" && filled.startsWith("0"));
  return pad(`${sign}${marked ? prefix : ""}${filled}`, { ...spec, flags: flags.replaceAll("0", "") });
}

function formatNumber(value: number, spec: Directive): string | undefined {
  const verb = spec.verb === "v" ? "g" : spec.verb.toLowerCase();
  if (verb !== "e" && verb !== "f" && verb !== "g") return undefined;
  const text = formatFloat(value, verb, spec.precision ?? (verb === "g" ? undefined : 6));
  if (!Number.isFinite(value)) return pad(text, spec);
  const sign = signOf(text.startsWith("-"), spec);
  const digits = text.replace(/^-/, "").replace("e", /[EG]/.test(spec.verb) ? "E" : "e");
  return pad(sign + digits.padStart(zeroFilled(spec) ? spec.width - sign.length : 0, "0"), spec);
}

function signOf(negative: boolean, { flags, verb }: Directive): string {
  if (negative) return "-";
  if (flags.includes("+") && verb !== "v") return "+";
  return flags.includes(" ") ? " " : "";
}

function zeroFilled({ flags }: Directive): boolean {
  return flags.includes("0") && !flags.includes("-");
}

function pad(text: string, spec: Directive): string {
  if (spec.width === 0) return text;
  const filler = (zeroFilled(spec) ? "0" : " ").repeat(Math.max(0, spec.width - [...text].length));
  return spec.flags.includes("-") ? text + filler : filler + text;
}
