import type { CustomResourceDefinition } from "../api/builtin.ts";
import { groupBy } from "../api/collections.ts";
import { describeRef, type KubeObject, type ObjectRef, refOf } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { sleep } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import { isCrd, stageOf } from "./rules/kinds.ts";

export interface Ensured {
  readonly ref: ObjectRef;
  readonly state: "created" | "configured" | "unchanged" | "kept";
}

const servedWithin = 30_000;

/**
 * Applies objects once, in stages, without owning them: no inventory, no repair and never a deletion. It is for what
 * the pipeline itself stands on, such as the Inventory CRD. An existing object for which `keep` is true is not written.
 */
export async function ensure(
  cluster: Cluster,
  objects: readonly KubeObject[],
  keep: (live: KubeObject) => boolean = () => false,
): Promise<Ensured[]> {
  const results: Ensured[] = [];
  const byStage = [...groupBy(objects, (object) => stageOf(refOf(object)))].sort(([a], [b]) => a - b);
  for (const [, stage] of byStage)
    results.push(...(await Promise.all(stage.map((object) => ensureOne(cluster, object, keep)))));
  return results;
}

async function ensureOne(cluster: Cluster, object: KubeObject, keep: (live: KubeObject) => boolean): Promise<Ensured> {
  const ref = refOf(object);
  const resource = await cluster.discovery.find(object.apiVersion, object.kind);
  if (!resource)
    throw new Problem("KindNotServed", `the cluster does not serve ${object.kind} in ${object.apiVersion}`);
  const live = await cluster.client.get<KubeObject>(resource, ref);
  if (live && keep(live)) return { ref, state: "kept" };

  const { metadata } = await cluster.client.apply<KubeObject>(resource, object, { metadataOnly: true });
  if (isCrd(ref)) await untilServed(cluster, object as CustomResourceDefinition);
  if (!live) return { ref, state: "created" };
  return { ref, state: metadata.resourceVersion === live.metadata.resourceVersion ? "unchanged" : "configured" };
}

async function untilServed({ discovery, clock }: Cluster, crd: CustomResourceDefinition): Promise<void> {
  const { group, names } = crd.spec;
  const deadline = clock.now() + servedWithin;
  while (clock.now() < deadline) {
    discovery.forget(group);
    if (await discovery.findAnyVersion(group, names.kind)) return;
    await sleep(clock, 50);
  }
  throw new Problem(
    "KindNotServed",
    `${describeRef(refOf(crd))} is not served after ${servedWithin / 1000} s; see its status`,
  );
}
