import { deliveryClaim, deliveryProtocol, isEnding } from "../../api/delivery.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { claimsOf, clusterCondition } from "../../api/registration/managed-cluster.ts";
import type { Transport } from "../../api/subscription-report.ts";
import { newestProgress } from "../../apply/works/work.ts";
import type { RenderTarget } from "../source/variants.ts";
import type { AgentInfo } from "./agent/cluster-infos.ts";
import { kubeVersionIn } from "./agent/cluster-infos.ts";
import type { Sent } from "./cluster-state.ts";

export interface TransportInput {
  readonly cluster: ManagedCluster;
  readonly info: AgentInfo | undefined;
  readonly sent: Sent;
  /** The Subscription asks for plain ManifestWorks. */
  readonly usesWorks: boolean;
  /** The id of a staged rollout that has neither completed nor been rolled back. */
  readonly stagedRollout: string | undefined;
}

/** How a cluster gets a Subscription's objects. `unknown` means that its agent has not said yet what it reads. */
export function chooseTransport({
  cluster,
  info,
  sent,
  usesWorks,
  stagedRollout,
}: TransportInput): "agent" | "works" | "unknown" {
  if (usesWorks) return "works";
  const hasWorks = sent.works.length > 0;
  const hasDelivery = sent.delivery !== undefined && !isEnding(sent.delivery);
  if (!claimsDeliveries(cluster)) {
    // Works hold Secrets in the clear, so none is written for an agent that may turn out not to need it.
    return hasWorks || hasDelivery || clusterCondition(cluster, "joined") ? "works" : "unknown";
  }
  if (!info || info.protocol < deliveryProtocol) return hasWorks && !hasDelivery ? "works" : "unknown";
  // A move would restart the soak of a stage that the cluster has been through.
  const isInRollout = stagedRollout !== undefined && newestProgress(sent.works)?.rollout === stagedRollout;
  return isInRollout && !hasDelivery ? "works" : "agent";
}

export function claimsDeliveries({ status }: ManagedCluster): boolean {
  return status?.clusterClaims?.some(({ name }) => name === deliveryClaim) ?? false;
}

/** What a cluster gets unless a Subscription asks for works. Undefined until its agent has joined. */
export function agentTransportOf(cluster: ManagedCluster): Transport | undefined {
  return claimsDeliveries(cluster) ? "Delivery" : clusterCondition(cluster, "joined") && "Works";
}

/** Every Subscription asks for each of its clusters, several times for each commit. */
const renderTargets = new WeakMap<ManagedCluster, { info: AgentInfo | undefined; target: RenderTarget }>();

/** What a render is told of a cluster. */
export function renderTargetOf(cluster: ManagedCluster, info: AgentInfo | undefined): RenderTarget {
  const known = renderTargets.get(cluster);
  if (known && known.info === info) return known.target;
  const target = newRenderTarget(cluster, info);
  renderTargets.set(cluster, { info, target });
  return target;
}

function newRenderTarget(cluster: ManagedCluster, info: AgentInfo | undefined): RenderTarget {
  const { metadata, status } = cluster;
  const values = { name: metadata.name, labels: metadata.labels ?? {}, claims: claimsOf(cluster) };
  if (info && claimsDeliveries(cluster)) return { ...values, kubeVersion: info.kubeVersion, kinds: info.kinds };
  return { ...values, kubeVersion: kubeVersionIn(status?.version?.kubernetes) };
}
