import { leases } from "../src/api/builtin.ts";
import { toConditions } from "../src/api/conditions.ts";
import {
  type ClusterInfo,
  clusterInfos,
  type Delivery,
  deliveries,
  deliveryClaim,
  deliveryProtocol,
} from "../src/api/delivery.ts";
import { typeMeta } from "../src/api/object.ts";
import { foreignReason } from "../src/api/reasons.ts";
import { clusterLeaseName } from "../src/api/registration/keys.ts";
import { clusterCondition, clusterConditions, managedClusters } from "../src/api/registration/managed-cluster.ts";
import { describeCluster } from "../src/controllers/delivery/cluster-info.ts";
import type { Cluster } from "../src/kube/cluster.ts";
import { forEachConcurrently } from "../src/kube/concurrency.ts";
import { WorkQueue } from "../src/kube/work-queue.ts";
import { newPrivateKey, publicKeyOf } from "../src/subscription/fleet/bundle/encryption.ts";

const renewalInterval = 60_000;

export interface LightAgents {
  /** Declares the clusters, and resolves once each has been asked for. They join as the hub accepts them. */
  declare(): Promise<void>;
  /** Whether every cluster is available and untainted, and every Delivery answered. */
  isSettled(): boolean;
  /** How often the hub has found a cluster's lease expired. */
  lapses(): number;
  stop(): Promise<void>;
}

/**
 * Plays what agents write to the hub: joining, leases, a ClusterInfo with a key of their own, and the status of
 * Deliveries. They share one client, fetch no Bundle and apply nothing.
 */
export function startLightAgents(hub: Cluster, count: number): LightAgents {
  const { client, clock, log, watches } = hub;
  const names = Array.from({ length: count }, (_, index) => `cluster${index}`);
  const [clusters, sent] = [watches.open(managedClusters), watches.open(deliveries)];
  let described: Promise<ClusterInfo["spec"]> | undefined;
  const holding = (types: string[]): ReturnType<typeof toConditions> =>
    toConditions(
      types.map((type) => ({ type, status: "True", reason: foreignReason("Simulated"), message: "" })),
      [],
      undefined,
      clock.now(),
    );
  const status = { subresource: "status", metadataOnly: true };
  let lapses = 0;

  const clusterClaims = [{ name: deliveryClaim, value: String(deliveryProtocol) }];
  const published = new Set<string>();

  const publishInfo = async (name: string): Promise<void> => {
    if (published.has(name)) return;
    described ??= describeCluster(hub, "");
    const spec = { ...(await described), publicKey: publicKeyOf(await newPrivateKey()) };
    const metadata = { namespace: name, name, managedFields: [{}] };
    await client.create(clusterInfos, { ...typeMeta(clusterInfos), metadata, spec }, { metadataOnly: true });
    published.add(name);
  };
  const renew = async (name: string): Promise<number | undefined> => {
    const cluster = clusters.informer.get(name);
    if (!cluster || !clusterCondition(cluster, "accepted")) return undefined;
    const renewTime = new Date(clock.now()).toISOString().replace("Z", "000Z");
    await client.patch(leases, { namespace: name, name: clusterLeaseName }, { spec: { renewTime } });
    if (clusterCondition(cluster, "available")?.status === "True") return clock.now() + renewalInterval;
    await publishInfo(name);
    const own = holding([clusterConditions.accepted, clusterConditions.joined, clusterConditions.available]);
    const conditions = [clusterCondition(cluster, "accepted"), ...own.slice(1)];
    await client.patch(managedClusters, { name }, { status: { conditions, clusterClaims } }, status);
    return clock.now() + renewalInterval * Math.random();
  };
  const isAnswered = ({ spec, status }: Delivery): boolean => status?.sequence === spec.sequence;
  const answer = async (key: string): Promise<undefined> => {
    const delivery = sent.informer.get(key);
    if (!delivery || isAnswered(delivery)) return;
    const { sequence, digest } = delivery.spec;
    const health = { reason: "Healthy", message: "simulated" };
    await client.patch(deliveries, delivery.metadata, { status: { sequence, digest, health } }, status);
  };
  const [renewing, answering] = [renew, answer].map(
    (reconcile) => new WorkQueue({ reconcile, concurrency: 4, clock, log }),
  ) as [WorkQueue, WorkQueue];
  clusters.informer.listen((before, after, name) => {
    const [was, is] = [before, after].map((each) => each && clusterCondition(each, "available")?.status);
    if (was === "True" && is !== "True") lapses++;
    if (is !== "True") renewing.add(name);
  });
  sent.informer.listen((_before, _after, key) => answering.add(key));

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
        .length === count && sent.informer.items().every(isAnswered),
    lapses: () => lapses,
    async stop() {
      await Promise.all([renewing.stop(), answering.stop()]);
      clusters.release();
      sent.release();
    },
  };
}
