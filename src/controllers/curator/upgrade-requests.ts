import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../api/curator/keys.ts";
import type { Run } from "../../api/curator/run.ts";
import { clusterInfos } from "../../api/delivery.ts";
import { parseFullName } from "../../api/object.ts";
import { hostedClusters } from "../../api/provisioning/hypershift.ts";
import { type ManifestWork, manifestWorks } from "../../api/work/manifest-work.ts";
import { imageToRestore } from "../../clusterversion/hosted.ts";
import { versionWorkName } from "../../clusterversion/request.ts";
import { withdrawalOf } from "../../clusterversion/withdrawal.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Informer } from "../../kube/informer.ts";
import { hasOwnNamespace } from "./cluster-objects.ts";
import { worksFor } from "./hop-works.ts";
import { curatorManager } from "./patches.ts";
import type { RunObjects } from "./run-objects.ts";

/** How often a cluster's admin gates are read during an upgrade in two hops. */
const gatePoll = 5000;

/** What curators ask their clusters for, and the taking back of what a cluster has not accepted when its run ends. */
export class UpgradeRequests {
  readonly #cluster: Cluster;
  readonly #works: Informer<ManifestWork>;
  readonly #runObjects: RunObjects;
  readonly #mirror: string | undefined;

  constructor(cluster: Cluster, works: Informer<ManifestWork>, runObjects: RunObjects, mirror: string | undefined) {
    this.#cluster = cluster;
    this.#works = works;
    this.#runObjects = runObjects;
    this.#mirror = mirror;
  }

  /** The works of a running curation. An earlier run's withdrawal goes on until this one has a request of its own. */
  async worksOf(key: string, curator: ClusterCurator, run: Run): Promise<{ works: ManifestWork[]; retryAt?: number }> {
    const { client, clock } = this.#cluster;
    const { metadata } = curator;
    if (!run.upgrade || run.clusterType === "hosted" || !hasOwnNamespace(metadata))
      return { works: await this.withdrawalWorks(key) };
    await this.#works.ready();
    const hasTwoHops = run.upgrade.intermediateUpdate !== "";
    const info = hasTwoHops ? await client.get(clusterInfos, metadata) : undefined;
    const find = (name: string): ManifestWork | undefined => this.#works.get({ namespace: metadata.namespace, name });
    const works = worksFor(curator, run, find, info?.spec.openshift?.adminGates, this.#mirror);
    const asks = works.some((work) => work.metadata.name === versionWorkName(metadata.name));
    return {
      works: asks ? works : [...works, ...(await this.withdrawalWorks(key))],
      retryAt: hasTwoHops ? clock.now() + gatePoll : undefined,
    };
  }

  /** Empty once nothing is left to take back. */
  async withdrawalWorks(key: string): Promise<ManifestWork[]> {
    const target = parseFullName(key);
    if (!hasOwnNamespace(target)) return [];
    // Not from the cache, which may not have been listed yet after a restart.
    const work = await this.#cluster.client.get(manifestWorks, { ...target, name: versionWorkName(target.name) });
    const withdrawal = work && this.#runObjects.owns(key, work) && withdrawalOf(work);
    return withdrawal ? [withdrawal] : [];
  }

  async withdrawHostedRelease(key: string): Promise<void> {
    const { client } = this.#cluster;
    const hosted = await client.get(hostedClusters, parseFullName(key));
    const asked = hosted?.metadata.annotations?.[curatorAnnotations.requestedRelease];
    if (!hosted || !asked) return;
    const image = imageToRestore(hosted, asked);
    const { resourceVersion } = hosted.metadata;
    const metadata = { resourceVersion, annotations: { [curatorAnnotations.requestedRelease]: null } };
    const patch = { metadata, ...(image && { spec: { release: { image } } }) };
    await client.patch(hostedClusters, hosted.metadata, patch, curatorManager);
  }
}
