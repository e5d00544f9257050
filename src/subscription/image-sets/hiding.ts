import { type ClusterImageSet, clusterImageSets } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { type ObjectRef, refKey, typeMeta } from "../../api/object.ts";
import type { Policy, PruneExemption } from "../../apply/policy.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { findSetsInUse } from "./references.ts";
import { isImageSet } from "./release.ts";

/** `in-use`: pruned, but still referred to. `switched`: left behind by a switch of channel. */
export type HiddenBecause = "in-use" | "switched";

/**
 * Hides a set, provided that it is still the owner's. The write is an apply under the pipeline's own manager, so the
 * next Subscription to apply the set removes the mark and restores `visible` in that same write.
 */
export async function hide(client: KubeClient, name: string, owner: string, because: HiddenBecause): Promise<boolean> {
  for (let conflicts = 0; ; conflicts++) {
    const live = await client.get(clusterImageSets, { name });
    if (!live || markOn(live) !== owner) return false;
    const { uid, resourceVersion, annotations } = live.metadata;
    const labels = { ...live.metadata.labels, [imageSetLabels.visible]: "false", [imageSetLabels.hidden]: because };
    const hidden: ClusterImageSet = {
      ...typeMeta(clusterImageSets),
      metadata: { name, uid, resourceVersion, labels, annotations },
      spec: live.spec,
    };
    try {
      await client.apply(clusterImageSets, hidden, { metadataOnly: true });
      return true;
    } catch (error) {
      if (!hasStatus(error, 409) || conflicts === 4) throw error;
    }
  }
}

/** Of the objects that are about to be pruned, the ClusterImageSets to hide instead. */
export async function exemptSetsInUse(
  cluster: Cluster,
  { client, owner }: Policy,
  refs: readonly ObjectRef[],
): Promise<Map<string, PruneExemption>> {
  const sets = refs.filter(isImageSet);
  const used = sets.length > 0 ? await findSetsInUse(cluster) : new Map<string, string>();
  return new Map(
    sets
      .filter(({ name }) => used.has(name))
      .map((ref) => [
        refKey(ref),
        {
          // By kind alone: the object may be in a namespace that the Subscription's users cannot see.
          why: `hidden rather than deleted, until no ${used.get(ref.name)} refers to it`,
          grant: () => hide(client, ref.name, owner, "in-use"),
        },
      ]),
  );
}
