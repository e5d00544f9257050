import { cached } from "../api/collections.ts";
import type { DeletionOrder } from "../api/deletion-order.ts";
import { valueAt } from "../api/field-path.ts";
import type { Checkpoint } from "../api/inventory.ts";
import type { ObjectRef } from "../api/object.ts";
import { fullName, refOf } from "../api/object.ts";
import { count } from "../api/text.ts";
import { covers } from "../apply/rules/deletion-order.ts";
import type { HeldDeletions } from "./held.ts";
import { describeHeld } from "./held.ts";
import type { RenderedRevision } from "./source/tracker.ts";

/** A ClusterCurator with `desiredCuration: destroy` deletes a cluster, although no object leaves the revision. */

const curatorGroup = "cluster.open-cluster-management.io";
const found = new WeakMap<RenderedRevision, ObjectRef[]>();

/** The curators that a revision tells to destroy their clusters. */
export function destroyersIn(rendered: RenderedRevision): ObjectRef[] {
  return cached(found, rendered, ({ rendering }) =>
    rendering.manifests
      .filter(
        ({ object }) => object.kind === "ClusterCurator" && valueAt(object, ["spec", "desiredCuration"]) === "destroy",
      )
      .map(({ object }) => refOf(object))
      .filter(({ group }) => group === curatorGroup),
  );
}

/** Those that the revision in force did not tell so. */
export function newDestroyersIn(rendered: RenderedRevision, { source, destroying = [] }: Checkpoint): ObjectRef[] {
  return rendered.source === source ? [] : destroyersIn(rendered).filter((ref) => !destroying.includes(fullName(ref)));
}

/** What the inventory keeps of a revision that has been let through. */
export function destructionRecordOf(rendered: RenderedRevision): Pick<Checkpoint, "destroying"> {
  const names = destroyersIn(rendered).map(fullName);
  return { destroying: names.length > 0 ? names : undefined };
}

/**
 * What waits for approval, if more than one cluster would be destroyed. `hubs` are the managed clusters that would each
 * get the curators, or undefined for the hub's own.
 */
export function holdDestruction(
  curators: readonly ObjectRef[],
  hubs: readonly string[] | undefined,
  order: DeletionOrder | undefined,
): HeldDeletions | undefined {
  const clusters = curators.map(({ namespace, name }) => ({
    group: "",
    kind: "cluster",
    namespace: namespace === name ? "" : namespace,
    name,
  }));
  const deletions = (hubs ?? [undefined]).flatMap((cluster) =>
    clusters.map((ref) => ({ ref, cluster, isGuarded: true })),
  );
  if (deletions.length <= 1 || deletions.every((each) => covers(order, each))) return undefined;
  const held = describeHeld(`desiredCuration: destroy is set for ${count(deletions.length, "cluster")}`, deletions, []);
  return { ...held, objects: held.objects.map((line) => `${line}, which its ClusterCurator would destroy`) };
}
