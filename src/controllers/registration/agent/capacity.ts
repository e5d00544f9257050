import type { Node } from "../../../api/builtin.ts";
import { groupBy } from "../../../api/collections.ts";

export type ResourceList = Record<string, string>;

/** The part of a Node that is cached. */
export interface NodeResources {
  readonly capacity: ResourceList;
  readonly allocatable: ResourceList;
}

export function resourcesOf({ spec, status }: Node): NodeResources {
  return { capacity: status?.capacity ?? {}, allocatable: spec?.unschedulable ? {} : (status?.allocatable ?? {}) };
}

export function total(amounts: readonly ResourceList[]): ResourceList {
  const byResource = groupBy(amounts.flatMap(Object.entries<string>), ([resource]) => resource);
  return Object.fromEntries(
    [...byResource].map(([resource, entries]) => [resource, sum(entries.map(([, text]) => text))]),
  );
}

/** Sums are exact, in billionths: a fleet's bytes of storage pass what a double holds. */
const one = 10n ** 9n;
const decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].map((suffix, power) => ({
  suffix,
  size: 1000n ** BigInt(power),
}));
const binary = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].map((suffix, power) => ({
  suffix,
  size: one * 1024n ** BigInt(power),
}));

/** In the largest unit that keeps it whole, as Kubernetes prints quantities. */
function sum(quantities: readonly string[]): string {
  const amount = quantities.reduce((subtotal, text) => subtotal + billionths(text), 0n);
  const units = quantities.some((text) => text.endsWith("i")) && amount % one === 0n ? binary : decimal;
  const unit = units.findLast(({ size }) => amount % size === 0n);
  return unit && amount > 0n ? `${amount / unit.size}${unit.suffix}` : "0";
}

/** The API server stores quantities in canonical form, which has no fraction. */
function billionths(text: string): bigint {
  const [, digits = "0", exponent = "0", suffix = ""] = /^(\d+)(?:e(-?\d{1,2})|([a-zA-Z]*))$/.exec(text) ?? [];
  const size = [...decimal, ...binary].find((unit) => unit.suffix === suffix)?.size ?? 0n;
  const scale = 10n ** BigInt(Math.abs(Number(exponent)));
  return exponent.startsWith("-") ? (BigInt(digits) * size) / scale : BigInt(digits) * size * scale;
}
