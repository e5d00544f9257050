import type { KubeObject, ObjectRef } from "../../api/object.ts";
import type { Cascade } from "../held.ts";

/** One field. A side that is absent had, or will have, no such field. */
export interface FieldDiff {
  readonly path: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

export const actions = ["create", "change", "delete", "destroy", "hold", "keep", "fail"] as const;

export interface PlannedChange {
  /** `hold` is a deletion that waits for approval, and `keep` one that is not made. `destroy` ends a cluster. */
  readonly action: (typeof actions)[number];
  readonly object: ObjectRef;
  readonly file?: string;
  readonly wave?: number;
  readonly fields?: readonly FieldDiff[];
  readonly message?: string;
  readonly cascade?: Cascade;
  /** Why the server could not say whether it would accept this. */
  readonly unchecked?: string;
}

/** Clusters to which the same would happen. */
export interface ClusterGroup {
  readonly clusters: readonly string[];
  readonly changes: readonly PlannedChange[];
  /** Why nothing would reach these clusters. */
  readonly error?: string;
  readonly note?: string;
  /** Why it is not known what would happen on these clusters. */
  readonly unchecked?: string;
  /** The cluster whose agent found these changes by a server dry run. */
  readonly verifiedOn?: string;
  /** Why no agent did, although that was asked for. The changes are then the hub's prediction. */
  readonly notVerified?: string;
}

export interface Plan {
  /** As `namespace/name`. */
  readonly subscription: string;
  readonly from: string | undefined;
  readonly to: string | undefined;
  /** Why nothing of the revision would be applied. */
  readonly error?: string;
  /** Its errors are those that it has today, and the proposal changes nothing else in it. */
  readonly alreadyFailing?: boolean;
  /** Why it is not known what would happen. */
  readonly unchecked?: string;
  /** The Subscription that would delete this one, and whose plan lists what goes with it. */
  readonly deletedBy?: string;
  readonly groups: readonly ClusterGroup[];
  readonly stages?: readonly { readonly name: string; readonly clusters: readonly string[] }[];
  readonly hooks?: readonly { readonly type: string; readonly name: string }[];
  readonly notes: readonly string[];
}

/** Stands for the cluster that holds the Subscription. */
export const thisCluster = "this cluster";

/** What would be written to this cluster, whole and unmasked, for working out what follows from it. */
export interface LocalWrites {
  readonly changed: readonly KubeObject[];
  readonly removed: readonly ObjectRef[];
}

export function hasErrors({ error, groups, alreadyFailing }: Plan): boolean {
  if (alreadyFailing) return false;
  return Boolean(error) || groups.some((group) => group.error || group.changes.some(({ action }) => action === "fail"));
}

/** What could not be planned may change, so it counts. */
export function hasChanges({ groups, hooks, alreadyFailing, unchecked }: Plan): boolean {
  if (alreadyFailing) return false;
  return (
    hooks !== undefined ||
    unchecked !== undefined ||
    groups.some((group) => group.unchecked) ||
    groups.some(({ changes }) => changes.some(({ action }) => action !== "keep" && action !== "fail"))
  );
}

/** An inventory's entries have more fields than the identity. */
export function identityOf({ group, kind, namespace, name }: ObjectRef): ObjectRef {
  return { group, kind, namespace, name };
}
