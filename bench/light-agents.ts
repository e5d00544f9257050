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
import { typeMeta, untrackedFields } from "../src/api/object.ts";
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
  /** Resolves once these clusters, by index, have each answered a Subscription's Delivery of a wanted revision. */
  untilAnswered(
    subscription: string,
    clusters: readonly number[],
    isWanted: (revision: string) => boolean,
    timeoutSeconds: number,
  ): Promise<void>;
  /** How many writes of a Delivery's spec have arrived. */
  received(): number;
  /** For a person who is waiting. */
  progress(): string;
  /** How often the hub has found a cluster's lease expired. */
  lapses(): number;
  stop(): Promise<void>;
}

/**
 * Plays what agents write to the hub: joining, leases, a ClusterInfo with a key of their own, and the status of
 * Deliveries. They share one client, fetch no Bundle and apply nothing.
 */
export function startLightAgents(
  hub: Cluster,
  count: number,
  labelsOf: (index: number) => Record<string, string> = () => ({}),
): LightAgents {
  const { client, clock, log, watches } = hub;
  const nameOf = (index: number): string => `cluster${index}`;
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
  let [lapses, received] = [0, 0];
  // Kept up by events: looking through a large fleet at every poll would take CPU from what is measured.
  const joined = new Set<string>();
  const unanswered = new Set<string>();

  const clusterClaims = [{ name: deliveryClaim, value: String(deliveryProtocol) }];
  const published = new Set<string>();

  const publishInfo = async (name: string): Promise<void> => {
    if (published.has(name)) return;
    described ??= describeCluster(hub, "");
    const spec = { ...(await described), publicKey: publicKeyOf(await newPrivateKey()) };
    const metadata = { namespace: name, name, ...untrackedFields };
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
    const patch = { status: { conditions, clusterClaims } };
    clusters.informer.assume(await client.patch(managedClusters, { name }, patch, { subresource: "status" }));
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
  // Real agents do not wait for one another, so a busy API server must not make these miss their renewals.
  const renewing = new WorkQueue({ reconcile: renew, concurrency: 16, clock, log });
  const answering = new WorkQueue({ reconcile: answer, concurrency: 4, clock, log });
  clusters.informer.listen((before, after, name) => {
    const [was, is] = [before, after].map((each) => each && clusterCondition(each, "available")?.status);
    if (was === "True" && is !== "True") lapses++;
    if (is !== "True") renewing.add(name);
    if (is === "True" && !after?.spec?.taints?.length) joined.add(name);
    else joined.delete(name);
  });
  sent.informer.listen((before, after, key) => {
    if (after && after.spec.sequence !== before?.spec.sequence) received++;
    if (!after || isAnswered(after)) return void unanswered.delete(key);
    unanswered.add(key);
    answering.add(key);
  });

  return {
    declare: () =>
      forEachConcurrently([...Array(count).keys()], 8, async (index) => {
        await client.create(managedClusters, {
          ...typeMeta(managedClusters),
          metadata: { name: nameOf(index), labels: labelsOf(index) },
          spec: { hubAcceptsClient: true },
        });
      }),
    isSettled: () => joined.size === count && unanswered.size === 0,
    untilAnswered(subscription, indexes, isWanted, timeoutSeconds) {
      const waiting = new Set(indexes.map(nameOf));
      return new Promise((resolve, reject) => {
        const cancel = clock.after(timeoutSeconds * 1000, () =>
          reject(new Error(`${waiting.size} clusters have not answered ${subscription}`)),
        );
        const stopListening = sent.informer.listen((_before, after) => {
          if (after?.spec.subscription !== subscription || !isAnswered(after) || !isWanted(after.spec.revision)) return;
          if (!waiting.delete(after.metadata.namespace ?? "") || waiting.size > 0) return;
          cancel();
          stopListening();
          resolve();
        });
      });
    },
    received: () => received,
    progress: () => `${joined.size} joined, ${received} Deliveries received, ${unanswered.size} to answer`,
    lapses: () => lapses,
    async stop() {
      await Promise.all([renewing.stop(), answering.stop()]);
      clusters.release();
      sent.release();
    },
  };
}
