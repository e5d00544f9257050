import { type ConditionUpdate, findCondition } from "../../api/conditions.ts";
import { describeRef } from "../../api/object.ts";
import { howToAllow, importAnnotations, importCondition, importUnderWay } from "../../api/provisioning/import.ts";
import type { Reason } from "../../api/reasons.ts";
import { clusterCondition, type ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { firstFew, truncate } from "../../api/text.ts";
import type { ImportSource } from "./sources.ts";

export type ImportDecision =
  | { readonly action: "import"; readonly source: ImportSource; readonly secret: string }
  /** Nothing to import. Without `condition`, the status stays as it is. */
  | { readonly action: "idle"; readonly condition?: ConditionUpdate };

export function notImported(reason: Reason, message: string): ConditionUpdate {
  return { type: importCondition, status: "False", reason, message: truncate(message, 2000) };
}

function imported(source: ImportSource): ConditionUpdate {
  const message = `The agent was installed through ${describeRef(source)}, and has joined.`;
  return { type: importCondition, status: "True", reason: "Imported", message };
}

/** The decisions that do not depend on which of `sources` are trusted. Undefined if trust must be checked. */
export function decideWithoutTrust(
  cluster: ManagedCluster,
  sources: readonly ImportSource[],
): ImportDecision | undefined {
  const record = cluster.metadata.annotations?.[importAnnotations.imported];
  const isUnfinished = findCondition(cluster.status?.conditions, importCondition)?.status === "False";
  const used = sources.find(({ uid }) => uid === record);
  if (cluster.metadata.deletionTimestamp) return { action: "idle" };
  if (used) return { action: "idle", condition: imported(used) };
  // A cluster that joined by other means is never replaced by another of its name.
  if (record === undefined && clusterCondition(cluster, "joined")?.status === "True") {
    return isUnfinished ? idle("NotNeeded", "The cluster has joined without being imported.") : { action: "idle" };
  }
  if (sources.length > 0) return undefined;
  if (!isUnfinished && record !== importUnderWay) return { action: "idle" };
  return idle("NoSource", "No ClusterDeployment, HostedCluster or Cluster has this cluster's name.");
}

export function decideImport(
  cluster: ManagedCluster,
  sources: readonly ImportSource[],
  allowed: readonly ImportSource[],
): ImportDecision {
  const { name } = cluster.metadata;
  const listed = (some: readonly ImportSource[]): string => firstFew(some.map(describeRef).sort(), 3, ", ");
  const [source, second] = allowed;
  if (!source) return idle("NotAllowed", `Nothing ties ${listed(sources)} to this cluster; ${howToAllow(name)}`);
  if (second) {
    return idle(
      "Ambiguous",
      `Any of ${listed(allowed)} could be this cluster; delete the others, or set ${importAnnotations.from}`,
    );
  }
  if (!cluster.spec?.hubAcceptsClient) return idle("WaitingForAcceptance", "Set spec.hubAcceptsClient to import it.");
  if (!source.secret) return idle("WaitingForProvisioning", `${describeRef(source)} has no admin kubeconfig yet.`);
  return { action: "import", source, secret: source.secret };
}

function idle(reason: Reason, message: string): ImportDecision {
  return { action: "idle", condition: notImported(reason, message) };
}
