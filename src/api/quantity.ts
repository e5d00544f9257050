const exponents: Record<string, number> = { n: -9, u: -6, m: -3, "": 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** The value of a Kubernetes quantity such as `7500m` or `16Gi`, as near as a double can be. Undefined if it is none. */
export function parseQuantity(quantity: string | number | undefined): number | undefined {
  if (typeof quantity !== "string") return quantity;
  const match = /^([-+]?(?:\d+(?:\.\d*)?|\.\d+))(?:([KMGTPE])i|[eE]([-+]?\d+)|([numkMGTPE]?))$/.exec(quantity);
  if (!match) return undefined;
  const [, digits, binary, exponent, suffix = ""] = match;
  const value = binary
    ? Number(digits) * 1024 ** ("KMGTPE".indexOf(binary) + 1)
    : Number(`${digits}e${exponent ?? exponents[suffix]}`);
  return Number.isFinite(value) ? value : undefined;
}
