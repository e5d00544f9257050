import { isPending, type SigningRequest } from "../../api/builtin.ts";
import { groupBy } from "../../api/collections.ts";
import { clusterLabels } from "../../api/registration/keys.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { agentTransportOf } from "../../subscription/fleet/transport.ts";
import { judgeCluster } from "../../verdict/cluster.ts";
import { controllerScope, unlessSilent } from "../../verdict/hub.ts";
import type { Verdict } from "../../verdict/verdict.ts";
import type { Alert, ClusterView, Remedy } from "../model.ts";
import type { ViewContext } from "./hub.ts";
import type { Suggest } from "./remedies.ts";
import { alertOf, judged, merged, type ReasonLabels } from "./verdicts.ts";

const labels: ReasonLabels = {
  WaitingForAcceptance: "Waiting to be accepted",
  WaitingForCertificate: "Asking for a certificate",
  ClusterDenied: "Denied",
  DeletionStuck: "Stuck in Deleting",
};

export function clustersOf(
  all: readonly ManagedCluster[],
  requests: readonly SigningRequest[],
  { now, suggest, hubFor }: ViewContext,
): { views: ClusterView[]; alerts: Alert[] } {
  const asking = groupBy(requests.filter(isPending), ({ metadata }) => metadata.labels?.[clusterLabels.clusterName]);
  const hub = hubFor(controllerScope("registration"));
  const alerts: Alert[] = [];
  const views = all.map((cluster): ClusterView => {
    const { name } = cluster.metadata;
    const verdict = judgeCluster(cluster, now, asking.get(name)?.length);
    const shown = unlessSilent(verdict, hub);
    const state = judged(shown, labels);
    if (shown === verdict)
      alerts.push(
        ...alertOf(verdict, "Cluster", name, { title: state.label, remedies: remediesFor(name, verdict, suggest) }),
      );
    return {
      name,
      ...state,
      set: cluster.metadata.labels?.[clusterLabels.clusterSet],
      version: cluster.status?.version?.kubernetes,
      transport: agentTransportOf(cluster),
      message: shown.message || undefined,
    };
  });
  return { views, alerts: merged(alerts) };
}

function remediesFor(name: string, { state, reason }: Verdict, suggest: Suggest): Remedy[] {
  if (state === "progressing" || state === "suspended") return [];
  if (reason === "WaitingForAcceptance" || reason === "WaitingForCertificate")
    return suggest("Review and accept")`fleetsync clusters accept ${name}`;
  if (reason === "DeletionStuck" || reason === "DeletingError")
    return suggest("See what remains")`kubectl describe managedcluster ${name}`;
  if (reason === "Degraded") return suggest("See each")`fleetsync clusters list`;
  return suggest("Find the cause")`fleetsync doctor`;
}
