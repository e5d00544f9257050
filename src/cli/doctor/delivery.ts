import { groupBy } from "../../api/collections.ts";
import { timestamp } from "../../api/conditions.ts";
import {
  clusterInfos,
  currentStatus,
  type Delivery,
  deliveries,
  deliveryClaim,
  isEnding,
  isStale,
} from "../../api/delivery.ts";
import { annotations, labels } from "../../api/keys.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import { clusterCondition, type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { subscriptions } from "../../api/subscription.ts";
import { count, firstFew } from "../../api/text.ts";
import { manifestWorks } from "../../api/work/manifest-work.ts";
import { agentTransportOf } from "../../subscription/fleet/transport.ts";
import { statedDelivery } from "../../subscription/settings.ts";
import { agentLogs } from "./agents.ts";
import { type Check, type Diagnosis, ok, okIfEmpty, problem, warning } from "./diagnosis.ts";

/** An agent answers once it has been through the objects, and a Delivery's sequence is by the hub's clock. */
const answerTimeout = 5 * 60_000;

export interface DeliveryFacts {
  readonly clusters: readonly ManagedCluster[];
  readonly deliveries: readonly Delivery[];
  /** Of the rest, only the metadata is read. */
  readonly infos: readonly KubeObject[];
  /** Those that carry Subscriptions' objects. */
  readonly works: readonly KubeObject[];
  readonly subscriptions: readonly KubeObject[];
  readonly now: number;
}

export const checkDelivery: Check = async ({ client, clock }) =>
  diagnoseDelivery({
    clusters: await client.list(managedClusters),
    deliveries: await client.list(deliveries),
    infos: await client.list(clusterInfos, { metadataOnly: true }),
    works: await client.list(manifestWorks, { labelSelector: labels.shipment, metadataOnly: true }),
    subscriptions: await client.list(subscriptions, { metadataOnly: true }),
    now: clock.now(),
  });

/** Says how each joined cluster is delivered to, and which Deliveries are stuck. */
export function diagnoseDelivery(facts: DeliveryFacts): Diagnosis[] {
  const clusters = new Map(facts.clusters.map((cluster) => [cluster.metadata.name, cluster]));
  const infos = new Set(facts.infos.map(({ metadata }) => fullName(metadata)));
  const works = groupBy(facts.works, ({ metadata }) => metadata.namespace);
  const askingForWorks = new Set(
    facts.subscriptions.filter((each) => statedDelivery(each) === "works").map(({ metadata }) => fullName(metadata)),
  );
  const ofClusters = [...clusters].flatMap(([name, cluster]): Diagnosis[] => {
    const transport = agentTransportOf(cluster);
    if (!transport) return [];
    if (transport === "Works") {
      const why = "its agent is OCM's or of an earlier release, or the hub does not let it write a ClusterInfo";
      return [ok(`${name} gets works, as it lacks the claim ${deliveryClaim}: ${why}`)];
    }
    if (infos.has(fullName({ namespace: name, name })))
      return [ok(`${name} gets Deliveries${describeWorks(works.get(name) ?? [], askingForWorks)}`)];
    const message = `${name} has the claim ${deliveryClaim} but no ClusterInfo, so no Delivery can be written for it`;
    return [problem(message, `its agent writes one within a minute, or says why not; ${agentLogs}`)];
  });
  const ofDeliveries = facts.deliveries.flatMap(
    (delivery) => diagnoseAnswer(delivery, clusters.get(delivery.metadata.namespace ?? ""), facts.now) ?? [],
  );
  return okIfEmpty([...ofClusters, ...ofDeliveries], "no cluster has joined");
}

/** Why a cluster whose agent reads Deliveries still has works. */
function describeWorks(works: readonly KubeObject[], askingForWorks: ReadonlySet<string>): string {
  const owners = new Set(
    works.flatMap(({ metadata }) => metadata.annotations?.[annotations.hostingSubscription] ?? []),
  );
  const byReason = groupBy([...owners], (owner) =>
    askingForWorks.has(owner)
      ? `because of ${annotations.delivery}: works`
      : "not yet moved, as during a pause, a closed time window or a staged rollout",
  );
  return Array.from(
    byReason,
    ([reason, names]) => `; works for ${count(names.length, "Subscription")} (${firstFew(names, 3, ", ")}), ${reason}`,
  ).join("");
}

function diagnoseAnswer(delivery: Delivery, cluster: ManagedCluster | undefined, now: number): Diagnosis | undefined {
  const { metadata, spec, status } = delivery;
  const { namespace: name } = metadata;
  const subject = `the ${spec.state} Delivery of ${spec.subscription}`;
  const abandon = `to leave its objects where they are: kubectl -n ${name} delete delivery ${metadata.name}`;
  if (!cluster) return warning(`${subject} is for ${name}, which is no ManagedCluster`, abandon);
  if (isStale(delivery)) {
    const message = `the agent of ${name} ignores ${subject}, as it has seen a newer one; was the hub restored?`;
    return warning(message, `have the hub write it again: fleetsync sync ${spec.subscription} --wait`);
  }
  const failure = isEnding(delivery) ? currentStatus(delivery)?.failure : undefined;
  if (failure)
    return warning(`the agent of ${name} cannot finish ${subject}: ${failure.message}`, `correct that; or, ${abandon}`);
  if (status?.sequence === spec.sequence || now - spec.sequence < answerTimeout) return undefined;
  // The check of the agents reports a cluster that is not available, once for all its Deliveries.
  if (clusterCondition(cluster, "available")?.status !== "True") return undefined;
  const message = `the agent of ${name} has not answered ${subject} since ${timestamp(spec.sequence)}`;
  if (agentTransportOf(cluster) === "Delivery") return problem(message, agentLogs);
  // Works have replaced a Released one, which needs no answer.
  if (spec.state === "Released") return undefined;
  return warning(`${message}, and no longer reads Deliveries`, `upgrade the agent; or, ${abandon}`);
}
