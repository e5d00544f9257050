import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { typeMeta } from "../../api/object.ts";
import { type AppliedManifestWork, appliedManifestWorks } from "../../api/work/applied-manifest-work.ts";
import { workAnnotations, workFinalizers } from "../../api/work/keys.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { setFinalizer } from "../../kube/finalizers.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import { AppliedWorkInventory } from "./inventory.ts";
import { ownerOf } from "./policy.ts";

/** This cluster's AppliedManifestWorks, and the pipeline's applied set for each. */
export class AppliedWorks {
  readonly hubHash: string;
  readonly agentId: string;
  readonly informer: Informer<AppliedManifestWork>;
  readonly #spoke: Cluster;
  readonly #pipeline: Pipeline;
  readonly #sets = new Map<
    string,
    { uid: string | undefined; restores: number; set: AppliedSet<AppliedWorkInventory> }
  >();

  constructor(
    spoke: Cluster,
    pipeline: Pipeline,
    informer: Informer<AppliedManifestWork>,
    hubUrl: string,
    agentId: string,
  ) {
    this.hubHash = createHash("sha256").update(hubUrl).digest("hex");
    this.agentId = agentId;
    this.informer = informer;
    this.#spoke = spoke;
    this.#pipeline = pipeline;
  }

  nameFor(workName: string): string {
    return `${this.hubHash}-${workName}`;
  }

  /** The name of the work that an AppliedManifestWork belongs to, if it is from the current hub. */
  workNameOf(appliedWorkName: string): string | undefined {
    return appliedWorkName.startsWith(`${this.hubHash}-`) ? appliedWorkName.slice(this.hubHash.length + 1) : undefined;
  }

  /** Creates the work's AppliedManifestWork, or updates it with the work's labels and this agent's id. */
  async ensure({
    metadata: { name: manifestWorkName, namespace = "", labels = {} },
  }: ManifestWork): Promise<AppliedManifestWork> {
    const { client } = this.#spoke;
    const name = this.nameFor(manifestWorkName);
    const spec = { hubHash: this.hubHash, agentID: this.agentId, manifestWorkName };
    const annotations = { [workAnnotations.clusterName]: namespace };
    let appliedWork = this.informer.get(name);
    if (!appliedWork) {
      const metadata = { name, labels, annotations, finalizers: [workFinalizers.applied] };
      appliedWork = await client.create(appliedManifestWorks, { ...typeMeta(appliedManifestWorks), metadata, spec });
    } else if (
      !isDeepStrictEqual(
        [appliedWork.spec, appliedWork.metadata.labels ?? {}, clusterNameOf(appliedWork)],
        [spec, labels, namespace],
      )
    ) {
      const dropped = Object.keys(appliedWork.metadata.labels ?? {}).map((key) => [key, null]);
      appliedWork = await client.patch(
        appliedManifestWorks,
        { name },
        { metadata: { labels: { ...Object.fromEntries(dropped), ...labels }, annotations }, spec },
      );
    }
    appliedWork = await setFinalizer(client, appliedManifestWorks, appliedWork, workFinalizers.applied, true);
    this.informer.assume(appliedWork);
    return appliedWork;
  }

  async open(appliedWork: AppliedManifestWork, wake: () => void): Promise<AppliedSet<AppliedWorkInventory>> {
    const { name, uid } = appliedWork.metadata;
    const known = this.#sets.get(name);
    const { client } = this.#spoke;
    const restores = client.restores.count;
    if (known && known.uid === uid && known.restores === restores) return known.set;
    // After a restore of this cluster, the watch may still have the record from before.
    const stored = (restores > 0 && (await client.get(appliedManifestWorks, { name }))) || appliedWork;
    const set = this.#pipeline.attach(ownerOf(name), await AppliedWorkInventory.load(this.#spoke, stored), wake);
    this.#sets.set(name, { uid, restores, set });
    return set;
  }

  async setEvictionStart(appliedWork: AppliedManifestWork, time: string | null): Promise<void> {
    if ((appliedWork.status?.evictionStartTime ?? null) === time) return;
    const target = { resource: appliedManifestWorks, cache: this.informer, anyVersion: true };
    await writeStatus(this.#spoke.client, target, appliedWork, { evictionStartTime: time });
  }

  /** Call only when no object has it as an owner any more, since the garbage collector would delete those. */
  async remove({ metadata: { name, uid } }: AppliedManifestWork): Promise<void> {
    const { client } = this.#spoke;
    const current = await client.get(appliedManifestWorks, { name });
    if (current && current.metadata.uid === uid) {
      await setFinalizer(client, appliedManifestWorks, current, workFinalizers.applied, false);
      await client.delete(appliedManifestWorks, { name }, { uid });
    }
    this.close(name);
  }

  close(name: string): void {
    this.#sets.delete(name);
    this.#pipeline.close(ownerOf(name));
  }
}

/** Undefined on an AppliedManifestWork that OCM's agent made. */
export function clusterNameOf({ metadata }: AppliedManifestWork): string | undefined {
  return metadata.annotations?.[workAnnotations.clusterName];
}
