import { cached } from "../api/collections.ts";
import type { DeletionOrder } from "../api/deletion-order.ts";
import { valueAt } from "../api/field-path.ts";
import type { Checkpoint } from "../api/inventory.ts";
import type { KubeObject, ObjectRef } from "../api/object.ts";
import { fullName, groupKind, refOf } from "../api/object.ts";
import { count } from "../api/text.ts";
import { covers } from "../apply/rules/deletion-order.ts";
import type { Manifest } from "../manifest/manifest.ts";
import type { HeldDeletions } from "./held.ts";
import { describeHeld } from "./held.ts";
import type { Rendering } from "./render/rendering.ts";
import type { RenderedRevision } from "./source/tracker.ts";

/** A ClusterCurator with `desiredCuration: destroy` deletes a cluster, although no object leaves the revision. */

/** A curator that is told to destroy its cluster. */
export interface Destroyer {
  readonly ref: ObjectRef;
  /** The managed cluster that gets the curator. Absent for the hub's own. */
  readonly cluster?: string;
  /** The Ansible hooks that it runs around that, each as `prehook NAME` or `posthook NAME`. */
  readonly hooks?: readonly string[];
}

const curatorKind = "ClusterCurator.cluster.open-cluster-management.io";
const found = new WeakMap<Rendering, Manifest[]>();

export function curatorsIn(rendering: Rendering): Manifest[] {
  return cached(found, rendering, ({ manifests }) =>
    manifests.filter(({ object }) => object.kind === "ClusterCurator" && groupKind(refOf(object)) === curatorKind),
  );
}

export function destroyersAmong(curators: readonly Manifest[], cluster?: string): Destroyer[] {
  const destroying = curators.filter(({ object }) => valueAt(object, ["spec", "desiredCuration"]) === "destroy");
  // A chart's object may be rendered twice, for an install and for an upgrade.
  const objects = new Map(destroying.map(({ object }) => [fullName(object.metadata), object]));
  return Array.from(objects.values(), (object) => ({ ref: refOf(object), cluster, hooks: hooksOf(object) }));
}

function hooksOf(curator: KubeObject): string[] | undefined {
  const hooks = ["prehook", "posthook"].flatMap((type) =>
    [valueAt(curator, ["spec", "destroy", type]) ?? []].flat().map((hook) => `${type} ${valueAt(hook, ["name"])}`),
  );
  return hooks.length > 0 ? hooks : undefined;
}

function recordedName({ ref, cluster }: Destroyer): string {
  return cluster ? `${fullName(ref)} on ${cluster}` : fullName(ref);
}

/** Those that have not been let through before. */
export function newAmong(
  destroyers: readonly Destroyer[],
  rendered: RenderedRevision,
  { source, destroying }: Checkpoint,
): Destroyer[] {
  const { isPartial, objectsRead } = rendered.rendering;
  const hasOtherInputs = isPartial || Object.keys(objectsRead).length > 0;
  // An earlier release kept no record, but has applied all that follows from its source alone.
  if (!destroying && rendered.source === source && !hasOtherInputs) return [];
  const known = new Set(destroying);
  return destroyers.filter((each) => !known.has(recordedName(each)));
}

/** What the inventory keeps of a revision that has been let through. */
export function destructionRecordOf(
  destroyers: readonly Destroyer[],
  { rendering }: RenderedRevision,
): Pick<Checkpoint, "destroying"> {
  const hasCurators = destroyers.length + curatorsIn(rendering).length > 0;
  return { destroying: hasCurators ? destroyers.map(recordedName) : undefined };
}

/** What waits for approval, if more than one cluster would be destroyed. `peer` destroys another by the same commit. */
export function holdDestruction(
  destroyers: readonly Destroyer[],
  peer: string | undefined,
  order: DeletionOrder | undefined,
): HeldDeletions | undefined {
  const deletions = destroyers.map(({ ref: { namespace, name }, cluster }) => ({
    ref: { group: "", kind: "cluster", namespace: namespace === name ? "" : namespace, name },
    cluster,
    isGuarded: true,
  }));
  if ((deletions.length <= 1 && !peer) || deletions.every((each) => covers(order, each))) return undefined;
  const others = peer ? `, and for another in Subscription ${peer}` : "";
  const why = `desiredCuration: destroy is set for ${count(deletions.length, "cluster")}${others}`;
  const held = describeHeld(why, deletions, []);
  return { ...held, objects: held.objects.map((line) => `${line}, which its ClusterCurator would destroy`) };
}
