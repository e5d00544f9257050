/** Writes a float64 as Go does. JavaScript's own methods round a tie up, and switch to an exponent elsewhere. */

/** The value is 0.`digits` times ten to the power of `point`. */
interface Decimal {
  readonly digits: string;
  readonly point: number;
}

function shortest(value: number): Decimal {
  const [mantissa = "", exponent] = value.toExponential().split("e");
  return { digits: mantissa.replace(".", ""), point: Number(exponent) + 1 };
}

function exact(value: number): Decimal {
  let halvings = 0;
  let whole = value;
  for (; !Number.isInteger(whole); halvings++) whole *= 2;
  const digits = (BigInt(whole) * 5n ** BigInt(halvings)).toString();
  return { digits, point: digits.length - halvings };
}

function rounded({ digits, point }: Decimal, keep: number): Decimal {
  if (keep >= digits.length) return { digits, point };
  if (keep < 0) return { digits: "0", point: 1 };
  const kept = BigInt(digits.slice(0, keep));
  const dropped = digits.slice(keep);
  const up = /^50*$/.test(dropped) ? kept % 2n === 1n : dropped >= "5";
  const result = (up ? kept + 1n : kept).toString();
  return result === "0" ? { digits: "0", point: 1 } : { digits: result, point: point + result.length - keep };
}

function fixed({ digits, point }: Decimal, places: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "0";
  const fraction = point > 0 ? digits.slice(point) : "0".repeat(-point) + digits;
  return places > 0 ? `${whole}.${fraction.padEnd(places, "0").slice(0, places)}` : whole;
}

function scientific({ digits, point }: Decimal, places: number): string {
  const exponent = String(Math.abs(point - 1)).padStart(2, "0");
  return `${fixed({ digits, point: 1 }, places)}e${point < 1 ? "-" : "+"}${exponent}`;
}

/** Without a precision, the shortest text that reads back to the same number. */
export function formatFloat(value: number, verb: "e" | "f" | "g", precision?: number): string {
  if (Number.isNaN(value)) return "NaN";
  if (value < 0 || Object.is(value, -0)) return `-${formatFloat(-value, verb, precision).replace("+I", "I")}`;
  if (!Number.isFinite(value)) return "+Inf";
  if (precision !== undefined && verb !== "g") {
    const all = exact(value);
    if (verb === "f") return fixed(rounded(all, all.point + precision), precision);
    return scientific(rounded(all, precision + 1), precision);
  }
  const significant = precision === undefined ? 6 : Math.max(precision, 1);
  const decimal = precision === undefined ? shortest(value) : rounded(exact(value), significant);
  const length = decimal.digits.replace(/0+$/, "").length;
  const extreme = decimal.point < -3 || decimal.point > significant;
  return verb === "e" || (verb === "g" && extreme)
    ? scientific(decimal, length - 1)
    : fixed(decimal, length - decimal.point);
}
