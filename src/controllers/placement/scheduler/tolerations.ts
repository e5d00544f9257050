import type { Toleration } from "../../../api/placement/placement.ts";
import { misconfigured } from "../../../api/placement/predicates.ts";
import type { Taint } from "../../../api/registration/managed-cluster.ts";

export function checkTolerations(tolerations: readonly Toleration[]): void {
  for (const [index, { key, operator, value }] of tolerations.entries()) {
    const field = `spec.tolerations[${index}]`;
    if (operator && operator !== "Equal" && operator !== "Exists")
      throw misconfigured(field, `the operator "${operator}" must be Equal or Exists`);
    if (!key && operator !== "Exists") throw misconfigured(field, "without a key, the operator must be Exists");
    if (value && operator === "Exists") throw misconfigured(field, "the operator Exists takes no value");
  }
}

/** The time until which a cluster's taints let it be selected: Infinity for ever, -Infinity never. */
export function toleratedUntil(
  taints: readonly Taint[],
  tolerations: readonly Toleration[],
  wasChosen: boolean,
  now: number,
): number {
  const excluding = taints.filter(({ effect }) => effect === "NoSelect" || (effect === "NoSelectIfNew" && !wasChosen));
  return Math.min(
    ...excluding.map((taint) => Math.max(...tolerations.map((toleration) => endOf(toleration, taint, now)))),
  );
}

function endOf({ key, operator, value, effect, tolerationSeconds }: Toleration, taint: Taint, now: number): number {
  const matches =
    (!key || key === taint.key) &&
    (!effect || effect === taint.effect) &&
    (operator === "Exists" || (value ?? "") === (taint.value ?? ""));
  if (!matches) return -Infinity;
  if (tolerationSeconds === undefined) return Infinity;
  // The hub sets timeAdded a moment after a taint appears. Until then the taint counts as added now.
  return (Date.parse(taint.timeAdded ?? "") || now) + tolerationSeconds * 1000;
}
