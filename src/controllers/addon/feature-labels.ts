import { findCondition } from "../../api/conditions.ts";
import type { ManagedClusterAddOn } from "../../api/placement/managed-cluster-add-on.ts";

const prefix = "feature.open-cluster-management.io/addon-";
const values = { True: "available", False: "unhealthy", Unknown: "unreachable" } as const;

/** After the slash, a label's name has at most 63 characters. */
const longestName = 63 - "addon-".length;

/** Undefined for an add-on that is to have no label. */
function featureOf(addOn: ManagedClusterAddOn | undefined): string | undefined {
  if (!addOn || addOn.metadata.deletionTimestamp || addOn.metadata.name.length > longestName) return undefined;
  return values[findCondition(addOn.status?.conditions, "Available")?.status ?? "Unknown"];
}

/** The merge patch that brings a cluster's feature labels in line with its add-ons. Empty if they match. */
export function featureLabelChanges(
  labels: Readonly<Record<string, string>>,
  addOns: readonly ManagedClusterAddOn[],
): Record<string, string | null> {
  const wanted = new Map(addOns.map((addOn) => [prefix + addOn.metadata.name, featureOf(addOn)]));
  const keys = [...Object.keys(labels).filter((key) => key.startsWith(prefix)), ...wanted.keys()];
  return Object.fromEntries(
    keys.flatMap((key) => (labels[key] === wanted.get(key) ? [] : [[key, wanted.get(key) ?? null]])),
  );
}
