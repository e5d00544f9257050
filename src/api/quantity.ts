export const mebibyte = 1024 * 1024;

const exponents: Record<string, number> = { n: -9, u: -6, m: -3, "": 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const syntax = /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([-+]?\d{1,3})|([numkMGTPE]?))$/;

/** A Kubernetes quantity such as `7500m` or `16Gi` in billionths, rounded up as Kubernetes does. Undefined if it is none. */
export function quantityInNanos(quantity: string): bigint | undefined {
  const match = quantity.length <= 100 && syntax.exec(quantity);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", binary, exponent, suffix = ""] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? "KMGTPE".indexOf(binary) + 1 : 0);
  const scale = 9 + Number(exponent ?? exponents[suffix]) - fraction.length;
  const power = 10n ** BigInt(Math.abs(scale));
  const nanos = scale >= 0 ? digits * power : (digits + power - 1n) / power;
  return sign === "-" ? -nanos : nanos;
}

/** The nearest double. */
export function fromNanos(nanos: bigint): number {
  return Number(`${nanos}e-9`);
}

/** The value of a Kubernetes quantity, as near as a double can be. Undefined if it is none. */
export function parseQuantity(quantity: string | number | undefined): number | undefined {
  if (typeof quantity !== "string") return quantity;
  const nanos = quantityInNanos(quantity);
  const value = nanos === undefined ? undefined : fromNanos(nanos);
  return Number.isFinite(value) ? value : undefined;
}
