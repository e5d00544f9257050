import { leases } from "../src/api/builtin.ts";
import { findCondition, toConditions } from "../src/api/conditions.ts";
import { typeMeta } from "../src/api/object.ts";
import { clusterLeaseName } from "../src/api/registration/keys.ts";
import { clusterCondition, clusterConditions, managedClusters } from "../src/api/registration/managed-cluster.ts";
import { manifestWorks } from "../src/api/work/manifest-work.ts";
import type { Cluster } from "../src/kube/cluster.ts";
import { forEachConcurrently } from "../src/kube/concurrency.ts";
import { WorkQueue } from "../src/kube/work-queue.ts";

const renewalInterval = 60_000;

export interface LightAgents {
  /** Declares the clusters, and resolves once each has been asked for. They join as the hub accepts them. */
  declare(): Promise<void>;
  /** Whether every cluster is available and untainted, and every work answered. */
  isSettled(): boolean;
  /** How often the hub has found a cluster's lease expired. */
  lapses(): number;
  stop(): Promise<void>;
}

/** Plays what agents write to the hub: joining, leases and the status of works. They share one client, and apply nothing. */
export function startLightAgents(hub: Cluster, count: number): LightAgents {
  const { client, clock, log, watches } = hub;
  const names = Array.from({ length: count }, (_, index) => `cluster${index}`);
  const [clusters, works] = [watches.open(managedClusters), watches.open(manifestWorks)];
  const holding = (types: string[], generation?: number): ReturnType<typeof toConditions> =>
    toConditions(
      types.map((type) => ({ type, status: "True", reason: "Simulated", message: "" })),
      [],
      generation,
      clock.now(),
    );
  const status = { subresource: "status", metadataOnly: true };
  let lapses = 0;

  const renew = async (name: string): Promise<number | undefined> => {
    const cluster = clusters.informer.get(name);
    if (!cluster || !clusterCondition(cluster, "accepted")) return undefined;
    const renewTime = new Date(clock.now()).toISOString().replace("Z", "000Z");
    await client.patch(leases, { namespace: name, name: clusterLeaseName }, { spec: { renewTime } });
    if (clusterCondition(cluster, "available")?.status === "True") return clock.now() + renewalInterval;
    const own = holding([clusterConditions.accepted, clusterConditions.joined, clusterConditions.available]);
    const conditions = [clusterCondition(cluster, "accepted"), ...own.slice(1)];
    await client.patch(managedClusters, { name }, { status: { conditions } }, status);
    return clock.now() + renewalInterval * Math.random();
  };
  const isAnswered = (key: string): boolean => {
    const work = works.informer.get(key);
    return !work || findCondition(work.status?.conditions, "Applied")?.observedGeneration === work.metadata.generation;
  };
  const answer = async (key: string): Promise<undefined> => {
    const work = works.informer.get(key);
    if (!work || isAnswered(key)) return;
    const conditions = holding(["Applied", "Available"], work.metadata.generation);
    const manifests = work.spec?.workload?.manifests?.map((_, ordinal) => ({ resourceMeta: { ordinal }, conditions }));
    await client.patch(manifestWorks, work.metadata, { status: { conditions, resourceStatus: { manifests } } }, status);
  };
  const [renewing, answering] = [renew, answer].map(
    (reconcile) => new WorkQueue({ reconcile, concurrency: 4, clock, log }),
  ) as [WorkQueue, WorkQueue];
  clusters.informer.listen((before, after, name) => {
    const [was, is] = [before, after].map((each) => each && clusterCondition(each, "available")?.status);
    if (was === "True" && is !== "True") lapses++;
    if (is !== "True") renewing.add(name);
  });
  works.informer.listen((_before, _after, key) => answering.add(key));

  return {
    declare: () =>
      forEachConcurrently(names, 8, async (name) => {
        await client.create(managedClusters, {
          ...typeMeta(managedClusters),
          metadata: { name },
          spec: { hubAcceptsClient: true },
        });
      }),
    isSettled: () =>
      clusters.informer
        .items()
        .filter((each) => clusterCondition(each, "available")?.status === "True" && !each.spec?.taints?.length)
        .length === count &&
      works.informer.items().every(({ metadata }) => isAnswered(`${metadata.namespace}/${metadata.name}`)),
    lapses: () => lapses,
    async stop() {
      await Promise.all([renewing.stop(), answering.stop()]);
      clusters.release();
      works.release();
    },
  };
}
