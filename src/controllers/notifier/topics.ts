import { findCondition } from "../../api/conditions.ts";
import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import { progressOf } from "../../api/curator/progress.ts";
import type { NotifierEvent } from "../../api/notifier.ts";
import type { KubeObject } from "../../api/object.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { judgeCluster } from "../../verdict/cluster.ts";
import { judgeCuration, judgeUpgrade } from "../../verdict/operations.ts";
import type { Verdict } from "../../verdict/verdict.ts";
import type { ObservedTopics, Topic } from "./changes.ts";
import { observeSubscription } from "./subscription-topics.ts";

/** What an object's verdict means for each event of its kind. Pure. */
export function observe(object: KubeObject, events: readonly NotifierEvent[], now: number): ObservedTopics {
  if (object.kind === subscriptions.kind) return observeSubscription(object as Subscription, events, now);
  if (object.kind === managedClusters.kind) return observeCluster(object as ManagedCluster, now);
  if (object.kind === clusterCurators.kind) return observeCuration(object as ClusterCurator);
  return observeUpgrade(object as ManagedClustersUpgrade);
}

function active(event: NotifierEvent, key: string, { reason, message }: Verdict): Topic {
  return { event, is: "active", key, explanation: { reason, message } };
}

function observeCluster(cluster: ManagedCluster, now: number): ObservedTopics {
  const verdict = judgeCluster(cluster, now);
  const { state, reason, changesAt } = verdict;
  const event = "ClusterFailed";
  if (state === "healthy") {
    const announce = { event: "ClusterRecovered", reason, message: "its agent reports that it is available" } as const;
    return { topics: [{ event, is: "over", announce }] };
  }
  const isInTrouble = state === "failed" || (state === "waiting" && reason !== "WaitingForAcceptance");
  const key = cluster.metadata.deletionTimestamp ? "deleting" : state;
  return { topics: isInTrouble ? [active(event, key, verdict)] : [], changesAt };
}

/** A result is known by the time of its condition, so the result of a retry is news, and an edit that starts nothing is not. */
function observeUpgrade(upgrade: ManagedClustersUpgrade): ObservedTopics {
  const verdict = judgeUpgrade(upgrade);
  const { state, reason } = verdict;
  const since = (type: string): string => findCondition(upgrade.status?.conditions, type)?.lastTransitionTime ?? "";
  if (state === "failed") {
    const key = reason === "UpgradeFailing" ? reason : `${reason} ${since("Failed")}`;
    return { topics: [active("UpgradeFailed", key, verdict)] };
  }
  if (state === "waiting") return { topics: [active("UpgradeWaiting", reason, verdict)] };
  if (state !== "healthy") return { topics: [] };
  const over = (["UpgradeFailed", "UpgradeWaiting"] as const).map((event): Topic => ({ event, is: "over" }));
  return { topics: [...over, active("UpgradeSucceeded", since("Complete"), verdict)] };
}

function observeCuration(curator: ClusterCurator): ObservedTopics {
  const verdict = judgeCuration(curator);
  const { curation = "curation", job, since } = progressOf(curator);
  const key = `${job} ${since}`;
  if (verdict.state === "failed")
    return { topics: [active("CurationFailed", key, { ...verdict, message: `${curation}: ${verdict.message}` })] };
  return { topics: verdict.reason === "Succeeded" ? [active("CurationSucceeded", key, verdict)] : [] };
}
