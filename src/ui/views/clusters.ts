import { isPending, type SigningRequest } from "../../api/builtin.ts";
import { groupBy } from "../../api/collections.ts";
import { clusterLabels } from "../../api/registration/keys.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { clusterStateOf, firstFailureOf } from "../../api/registration/state.ts";
import { count, firstFew } from "../../api/text.ts";
import { agentTransportOf } from "../../subscription/fleet/transport.ts";
import type { Alert, ClusterView, Tone } from "../model.ts";
import type { Suggest } from "./remedies.ts";

const tones: Record<string, Tone> = {
  Available: "good",
  Accepted: "busy",
  Deleting: "busy",
  Denied: "idle",
  Pending: "warn",
};

export function clusterView(cluster: ManagedCluster): ClusterView {
  const label = clusterStateOf(cluster);
  return {
    name: cluster.metadata.name,
    label,
    tone: tones[label] ?? "bad",
    set: cluster.metadata.labels?.[clusterLabels.clusterSet],
    version: cluster.status?.version?.kubernetes,
    transport: agentTransportOf(cluster),
    message: firstFailureOf(cluster) || undefined,
  };
}

export function clusterAlerts(
  clusters: readonly ClusterView[],
  requests: readonly SigningRequest[],
  suggest: Suggest,
): Alert[] {
  const asking = groupBy(requests.filter(isPending), ({ metadata }) => metadata.labels?.[clusterLabels.clusterName]);
  const awaitingApproval = clusters.filter(
    ({ name, label }) => label === "Pending" || (asking.has(name) && label !== "Denied"),
  );
  const decisions = awaitingApproval.map(({ name, label }): Alert => {
    const pending = asking.get(name) ?? [];
    return {
      id: `Cluster ${name}`,
      urgency: "decision",
      kind: "Cluster",
      subject: name,
      title: label === "Pending" ? "Waiting to be accepted" : "Asking for a certificate",
      message:
        pending.length > 0 ? `${count(pending.length, "signing request")} pending` : "it gets no work until then",
      since: pending[0]?.metadata.creationTimestamp,
      remedies: suggest("Review and accept")`fleetsync clusters accept ${name}`,
    };
  });

  // One outage can affect many clusters, so those in the same state share an alert.
  const troubled = clusters.filter(({ tone, message }) => tone === "bad" || (tone === "good" && message));
  const outages = Array.from(
    groupBy(troubled, ({ label }) => label),
    ([label, group]): Alert => {
      const { name, tone, message = "" } = group[0] as ClusterView;
      const names = group.map((each) => each.name);
      return {
        id: `Clusters ${label}`,
        urgency: tone === "bad" ? "failing" : "notice",
        kind: "Cluster",
        subject: group.length > 1 ? count(group.length, "cluster") : name,
        isAboutSeveral: group.length > 1,
        title: tone === "bad" ? label : "Degraded",
        message: [group.length > 1 && firstFew(names, 6, ", "), message].filter(Boolean).join(": "),
        remedies:
          tone === "bad" ? suggest("Find the cause")`fleetsync doctor` : suggest("See each")`fleetsync clusters list`,
      };
    },
  );
  return [...outages, ...decisions];
}
