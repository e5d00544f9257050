import { findCondition } from "../api/conditions.ts";
import { importCondition } from "../api/provisioning/import.ts";
import { clusterCondition, leaseDuration, type ManagedCluster } from "../api/registration/managed-cluster.ts";
import { clusterStateOf, firstFailureOf } from "../api/registration/state.ts";
import { judgeDeletion, type Verdict } from "./verdict.ts";

/** `pendingRequests` counts the cluster's signing requests that nobody has answered, if they can be read. */
export function judgeCluster(cluster: ManagedCluster, now: number, pendingRequests = 0): Verdict {
  const { name, deletionTimestamp } = cluster.metadata;
  if (deletionTimestamp) return judgeRemoval(cluster, deletionTimestamp, now);
  const state = clusterStateOf(cluster);
  const failure = firstFailureOf(cluster);
  const accept = `fleetsync clusters accept ${name}`;
  const since = clusterCondition(cluster, state === "Denied" ? "accepted" : "available")?.lastTransitionTime;
  if (state === "Denied")
    return { state: "suspended", reason: "ClusterDenied", message: failure || "the hub no longer accepts it", since };
  if (state === "Pending")
    return { state: "waiting", reason: "WaitingForAcceptance", message: `it gets no work until: ${accept}` };
  if (state === "Error") return { state: "failed", reason: "Error", message: failure };
  if (state === "Unreachable" || state === "Unavailable")
    return { state: "failed", reason: state, message: failure || "its agent does not report", since };
  if (pendingRequests > 0)
    return { state: "waiting", reason: "WaitingForCertificate", message: `it asks for a certificate; see: ${accept}` };
  if (state === "Accepted") return judgeJoining(cluster, failure, now);
  if (failure) return { state: "waiting", reason: "Degraded", message: failure };
  return { state: "healthy", reason: "Available", message: "", since };
}

function judgeJoining(cluster: ManagedCluster, failure: string, now: number): Verdict {
  const imported = findCondition(cluster.status?.conditions, importCondition);
  if (imported?.status === "False") {
    const isUnderWay = ["Importing", "WaitingForProvisioning", "WaitingForAcceptance"].includes(imported.reason);
    if (isUnderWay) return { state: "progressing", reason: "Importing", message: imported.message };
    if (imported.reason !== "NoSource") return { state: "failed", reason: "ImportFailed", message: imported.message };
  }
  const since = clusterCondition(cluster, "accepted")?.lastTransitionTime ?? cluster.metadata.creationTimestamp;
  // An agent that has joined is given five renewals too.
  const changesAt = Date.parse(since ?? "") + 5 * leaseDuration(cluster);
  const message = failure || "no agent has joined yet";
  return now < changesAt
    ? { state: "progressing", reason: "Joining", message, since, changesAt }
    : { state: "waiting", reason: "NoAgent", message, since };
}

function judgeRemoval(cluster: ManagedCluster, since: string, now: number): Verdict {
  const deleting = clusterCondition(cluster, "deleting");
  const message =
    deleting?.status === "False"
      ? deleting.message
      : `it waits for the finalizers ${cluster.metadata.finalizers?.join(", ") ?? ""}`;
  if (deleting?.reason === "DeletingError") return { state: "failed", reason: "DeletingError", message, since };
  const hasAgent = cluster.spec?.hubAcceptsClient && clusterCondition(cluster, "available")?.status === "True";
  // Only the agent can finish what remains.
  if (deleting?.reason === "ResourceRemaining" && !hasAgent && clusterCondition(cluster, "joined"))
    return { state: "failed", reason: "DeletionStuck", message: `its agent does not report. ${message}`, since };
  return judgeDeletion(since, message, now);
}
