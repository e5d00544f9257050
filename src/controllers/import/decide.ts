import { type ConditionUpdate, findCondition } from "../../api/conditions.ts";
import { describeRef } from "../../api/object.ts";
import { importAnnotations, importCondition, importUnderWay } from "../../api/provisioning/import.ts";
import type { Reason } from "../../api/reasons.ts";
import { clusterCondition, type ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { firstFew, truncate } from "../../api/text.ts";
import type { Source } from "./sources.ts";
import { howToAllow } from "./trust.ts";

export type Decision =
  | { readonly action: "import"; readonly source: Source; readonly secret: string }
  /** Nothing is under way. Without a finding, the condition stays as it is. */
  | { readonly action: "rest"; readonly finding?: ConditionUpdate };

export function notImported(reason: Reason, message: string): ConditionUpdate {
  return { type: importCondition, status: "False", reason, message: truncate(message, 2000) };
}

export function imported(source: Source): ConditionUpdate {
  const message = `The agent was installed through ${describeRef(source)}, and has joined.`;
  return { type: importCondition, status: "True", reason: "Imported", message };
}

/** What is settled whichever of the `sources` may be trusted. */
export function decideWithoutTrust(cluster: ManagedCluster, sources: readonly Source[]): Decision | undefined {
  const record = cluster.metadata.annotations?.[importAnnotations.imported];
  const isUnfinished = findCondition(cluster.status?.conditions, importCondition)?.status === "False";
  const used = sources.find(({ uid }) => uid === record);
  if (cluster.metadata.deletionTimestamp) return { action: "rest" };
  if (used) return { action: "rest", finding: imported(used) };
  // A cluster that joined by other means is never replaced by another of its name.
  if (record === undefined && clusterCondition(cluster, "joined")?.status === "True") {
    return isUnfinished ? rest("NotNeeded", "The cluster has joined without being imported.") : { action: "rest" };
  }
  if (sources.length > 0) return undefined;
  if (!isUnfinished && record !== importUnderWay) return { action: "rest" };
  return rest("NoSource", "No ClusterDeployment, HostedCluster or Cluster has this cluster's name.");
}

export function decideImport(
  cluster: ManagedCluster,
  sources: readonly Source[],
  allowed: readonly Source[],
): Decision {
  const { name } = cluster.metadata;
  const listed = (some: readonly Source[]): string => firstFew(some.map(describeRef).sort(), 3, ", ");
  const [source, rival] = allowed;
  if (!source) return rest("NotAllowed", `Nothing ties ${listed(sources)} to this cluster; ${howToAllow(name)}`);
  if (rival) {
    return rest(
      "Ambiguous",
      `Any of ${listed(allowed)} could be this cluster; delete the others, or set ${importAnnotations.from}`,
    );
  }
  if (!cluster.spec?.hubAcceptsClient) return rest("WaitingForAcceptance", "Set spec.hubAcceptsClient to import it.");
  if (!source.secret) return rest("WaitingForProvisioning", `${describeRef(source)} has no admin kubeconfig yet.`);
  return { action: "import", source, secret: source.secret };
}

function rest(reason: Reason, message: string): Decision {
  return { action: "rest", finding: notImported(reason, message) };
}
