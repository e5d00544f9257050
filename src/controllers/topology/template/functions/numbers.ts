import { show } from "../format.ts";
import { type Budget, Fault } from "../limits.ts";
import { parseFloat64, parseInteger } from "../literals.ts";
import type { Value } from "../values.ts";
import { accept, define, type TemplateFunction, type TemplateFunctions } from "./define.ts";

/** Sprig reads whatever is no number as zero. */
export function toInt(value: Value): bigint {
  if (typeof value === "bigint") return value;
  if (typeof value === "number") return Number.isFinite(value) ? BigInt.asIntN(64, BigInt(Math.trunc(value))) : 0n;
  if (typeof value === "string") return parseInteger(value.replace(/\.0+$/, "")) ?? 0n;
  return value === true ? 1n : 0n;
}

function toFloat(value: Value): number {
  if (typeof value === "string") return parseFloat64(value) ?? 0;
  return typeof value === "number" ? value : Number(toInt(value));
}

function divisor<T extends bigint | number>(value: T): T {
  if (Number(value) === 0) throw new Fault("division by zero");
  return value;
}

function foldInts(step: (a: bigint, b: bigint) => bigint): TemplateFunction {
  return define(["any", "rest"], (first, rest) =>
    rest.reduce<bigint>((total, next) => BigInt.asIntN(64, step(total, toInt(next))), toInt(first)),
  );
}

function twoInts(step: (a: bigint, b: bigint) => bigint): TemplateFunction {
  return define(["any", "any"], (a, b) => BigInt.asIntN(64, step(toInt(a), toInt(b))));
}

function foldFloats(step: (a: number, b: number) => number): TemplateFunction {
  return define(["any", "rest"], (first, rest) => rest.map(toFloat).reduce((a, b) => step(a, b), toFloat(first)));
}

/** A whole number of units, and how many decimal places a unit has. */
type Decimal = readonly [units: bigint, places: number];

function toDecimal(value: number): Decimal {
  if (!Number.isFinite(value)) throw new Fault("the number is too large");
  const [mantissa = "", exponent] = value.toExponential().split("e");
  return [BigInt(mantissa.replace(".", "")), (mantissa.split(".")[1]?.length ?? 0) - Number(exponent)];
}

/** Sprig does these in decimal, so that 0.1 and 0.2 make 0.3. */
function foldDecimals(step: (a: bigint, b: bigint, places: number) => Decimal): TemplateFunction {
  return define(["any", "rest", "budget"], (first, rest, budget) => {
    const [units, places] = rest
      .map((next) => toDecimal(toFloat(next)))
      .reduce(
        (a, b) => {
          const shared = Math.max(a[1], b[1], 0);
          budget.spend(20 + shared + a[0].toString(16).length);
          return step(a[0] * 10n ** BigInt(shared - a[1]), b[0] * 10n ** BigInt(shared - b[1]), shared);
        },
        toDecimal(toFloat(first)),
      );
    return Number(`${units}e${-places}`);
  });
}

function quotient(a: bigint, b: bigint): Decimal {
  const doubled = (2n * a * 10n ** 16n) / divisor(b);
  return [(doubled + (doubled < 0n ? -1n : 1n)) / 2n, 16];
}

function sequence(start: number, stop: number, step: number, budget: Budget): bigint[] {
  const length = step === 0 ? 0 : Math.max(Math.ceil((stop - start) / step), 0);
  budget.spend(length);
  return Array.from({ length }, (_, index) => BigInt(start + index * step));
}

const sum = foldDecimals((a, b, places) => [a + b, places]);
const largest = foldInts((a, b) => (a - b > 0n ? a : b));

export const numberFunctions: TemplateFunctions = {
  int: define(["any"], toInt),
  int64: define(["any"], toInt),
  float64: define(["any"], toFloat),
  atoi: define(["string"], (text) => (/^[-+]?\d{1,19}$/.test(text) ? BigInt.asIntN(64, BigInt(text)) : 0n)),
  toDecimal: define(["any"], (value) => (/^[0-7]{1,21}$/.test(show(value)) ? BigInt(`0o${show(value)}`) : 0n)),
  add: define(["rest"], (values) =>
    BigInt.asIntN(
      64,
      values.map(toInt).reduce((a, b) => a + b, 0n),
    ),
  ),
  add1: define(["any"], (value) => BigInt.asIntN(64, toInt(value) + 1n)),
  sub: twoInts((a, b) => a - b),
  mul: foldInts((a, b) => a * b),
  div: twoInts((a, b) => a / divisor(b)),
  mod: twoInts((a, b) => a % divisor(b)),
  max: largest,
  biggest: largest,
  min: foldInts((a, b) => (a - b < 0n ? a : b)),
  addf: sum,
  subf: foldDecimals((a, b, places) => [a - b, places]),
  mulf: foldDecimals((a, b, places) => [a * b, 2 * places]),
  divf: foldDecimals(quotient),
  maxf: foldFloats(Math.max),
  minf: foldFloats(Math.min),
  floor: define(["any"], (value) => Math.floor(toFloat(value))),
  ceil: define(["any"], (value) => Math.ceil(toFloat(value))),
  round: define(["any", "int", "rest"], (value, places, [threshold = 0.5]) => {
    const scaled = toFloat(value) * 10 ** places;
    return (scaled % 1 >= toFloat(threshold) ? Math.ceil(scaled) : Math.floor(scaled)) / 10 ** places;
  }),
  until: define(["int", "budget"], (stop, budget) => sequence(0, stop, stop < 0 ? -1 : 1, budget)),
  untilStep: define(["int", "int", "int", "budget"], sequence),
  seq: define(["rest", "budget"], (values, budget) => {
    const numbers = values.map((value, index) => accept("int", value, index + 1));
    const [start = 1, end] = numbers.length === 1 ? [1, numbers[0]] : [numbers[0], numbers.at(-1)];
    if (end === undefined || numbers.length > 3) return "";
    const direction = end < start ? -1 : 1;
    const step = numbers.length === 3 ? (numbers[1] as number) : direction;
    return sequence(start, end + direction, step, budget).join(" ");
  }),
};
