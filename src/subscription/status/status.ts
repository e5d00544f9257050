import { type ConditionUpdate, findCondition, timestamp, toConditions } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { parseFullName } from "../../api/object.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import type { PackageStatus } from "../../api/subscription-status.ts";
import { truncate } from "../../api/text.ts";
import { isFailure, type Outcome } from "../../apply/result.ts";
import { describeOrigin, describeRemark } from "../../manifest/manifest.ts";
import { isExpected } from "../../verdict/readiness.ts";
import { failingCondition, judgeStatus } from "../../verdict/subscription.ts";
import { heldStatusOf } from "../held.ts";
import { healthyRevisionsOf } from "../promotion/status.ts";
import { destinationOf } from "../settings.ts";
import type { Summary } from "./conditions.ts";
import { type History, withGoodRevision } from "./history.ts";
import { countClusters } from "./subscription-report.ts";

/** Statuses are reports, not records: their size must not follow the number of objects. */
export const statusCaps = {
  inSubscription: 250,
  inSubscriptionStatus: 2000,
  withMessages: 500,
  notices: 50,
};

/** A Subscription's status, apart from `lastUpdateTime`. Where nothing was synced, the earlier list of objects stands. */
export function statusOf(
  subscription: Subscription,
  summary: Summary,
  conditions: readonly ConditionUpdate[],
  previous: SubscriptionState | undefined,
  now: number,
): SubscriptionState {
  const { namespace, name, generation, annotations: stated } = subscription.metadata;
  const ready = conditions[0] as ConditionUpdate;
  const { blocked } = summary;
  const { objects, fleet, held } = summary.result ?? {};
  const isFleet = destinationOf(subscription) === "fleet";
  const history = historyOf(summary, conditions, previous?.history, now);
  const status = {
    phase: phaseOf(ready, previous?.phase, isFleet),
    message: ready.reason === "Paused" ? "Paused" : blocked ? "Blocked" : "Active",
    // OCM's own CRD has no other field that could say when the window opens.
    reason: ready.status === "True" || ready.reason === "Paused" ? blocked?.message : ready.message,
    windowOpensAt: blocked?.opensAt === undefined ? undefined : timestamp(blocked.opensAt),
    appstatusReference: `kubectl get appsubstatus -n ${namespace} ${name}`,
    statuses: isFleet
      ? undefined
      : objects
        ? { "/": { packages: legacyPackages(subscription, objects.outcomes) } }
        : previous?.statuses,
    observedGeneration: generation,
    observedRefresh: stated?.[annotations.manualRefreshTime],
    revision: summary.appliedRevision,
    sameObjectsAs: summary.sameObjectsAs,
    attemptedRevision: summary.attemptedRevision,
    lastChange: summary.lastChange ?? previous?.lastChange,
    objects: fleet?.declared?.length ?? objects?.outcomes.length ?? previous?.objects,
    ...(isFleet && fleetFields(summary, previous)),
    promotion: summary.promotion,
    healthyRevisions: healthyRevisionsOf(subscription, summary, previous, now),
    history,
    heldDeletions: held && heldStatusOf(held, summary.enforcedRevision ?? ""),
    notices: noticesOf(summary),
    conditions: toConditions(conditions, previous?.conditions, generation, now),
  };
  const failing = failingOf(status, previous);
  const all = toConditions(failing ? [...conditions, failing] : conditions, previous?.conditions, generation, now);
  return { ...status, conditions: all };
}

/** The Failing condition, which shows a failed verdict. While paused nothing is looked at, so the last one stands. */
function failingOf(status: SubscriptionState, previous: SubscriptionState | undefined): ConditionUpdate | undefined {
  const known = findCondition(status.conditions, "Ready")?.reason === "Paused" ? previous : status;
  const { state, reason, message } = judgeStatus(known ?? {});
  return state === "failed" ? { type: failingCondition, status: "True", reason, message } : undefined;
}

function phaseOf(
  { status, reason }: ConditionUpdate,
  previous: string | undefined,
  isFleet: boolean,
): string | undefined {
  if (reason === "Paused") return previous;
  if (reason === "NoPlacement" || reason === "InvalidPlacement") return "PropagationFailed";
  const isWaiting = reason === "DeletionsHeld" || isExpected(reason);
  const isFine = status === "True" || isWaiting;
  if (isFleet)
    return isFine || reason === "ClustersUnreachable" || reason === "ClusterDenied"
      ? "Propagated"
      : "PropagationFailed";
  return isFine ? "Subscribed" : "Failed";
}

/** Where the clusters were not looked at, what was last known of them stands. */
function fleetFields({ result, blocked }: Summary, previous: SubscriptionState | undefined): SubscriptionState {
  const fleet = result?.fleet;
  if (!fleet) return { clusters: previous?.clusters, rollout: previous?.rollout, ansiblejobs: previous?.ansiblejobs };
  const { hooks } = fleet;
  return {
    clusters: countClusters(fleet.clusters),
    rollout: blocked ? previous?.rollout : fleet.rollout,
    ansiblejobs: hooks && {
      lastprehookjob: hooks.prehooks.at(-1),
      lastposthookjob: hooks.posthooks.at(-1),
      prehookjobshistory: hooks.prehooks,
      posthookjobshistory: hooks.posthooks,
    },
  };
}

function historyOf(
  summary: Summary,
  conditions: readonly ConditionUpdate[],
  history: History | undefined,
  now: number,
): History | undefined {
  const { content, revision } = summary.result ?? {};
  const isGood = content?.isProven || conditions.slice(0, 2).every(({ status }) => status === "True");
  return content && revision && isGood ? withGoodRevision(history ?? [], revision, content.digest, now) : history;
}

function noticesOf({ result, gateNotices = [] }: Summary): string[] | undefined {
  const notices = [...gateNotices, ...(result?.notices ?? [])];
  const remarks = result?.remarks ?? [];
  const all = [...notices, ...remarks.slice(0, statusCaps.notices).map(describeRemark)];
  const shown = all.slice(0, statusCaps.notices).map((notice) => truncate(notice, 400));
  const omitted = notices.length + remarks.length - shown.length;
  if (omitted > 0) shown.push(`and ${omitted} more`);
  return shown.length > 0 ? shown : undefined;
}

/** The objects for a SubscriptionStatus. */
export function packagesOf(subscription: Subscription, outcomes: readonly Outcome[]): PackageStatus[] {
  return worstFirst(outcomes, statusCaps.inSubscriptionStatus).map((outcome, index) => ({
    apiVersion: outcome.apiVersion,
    kind: outcome.ref.kind,
    namespace: outcome.ref.namespace || undefined,
    name: truncate(outcome.ref.name, 253),
    phase: { failed: "Failed", waiting: undefined, applied: "Deployed" }[stateOf(outcome)],
    message: index < statusCaps.withMessages ? messageOf(outcome) : undefined,
    lastUpdateTime: timeOf(outcome, subscription),
  }));
}

function legacyPackages(subscription: Subscription, outcomes: readonly Outcome[]): Record<string, PackageStatus> {
  const channel = parseFullName(subscription.spec.channel).name;
  const packages: Record<string, PackageStatus & { reason?: string }> = {};
  for (const outcome of worstFirst(outcomes, statusCaps.inSubscription)) {
    packages[truncate(`${channel}-${outcome.ref.kind}-${outcome.ref.name}`, 600)] ??= {
      phase: { failed: "Failed", waiting: undefined, applied: "Subscribed" }[stateOf(outcome)],
      reason: messageOf(outcome),
      lastUpdateTime: timeOf(outcome, subscription),
    };
  }
  return packages;
}

function worstFirst(outcomes: readonly Outcome[], cap: number): Outcome[] {
  const ranks: Outcome[][] = [[], [], []];
  for (const outcome of outcomes) {
    const rank = ranks[stateOf(outcome) === "failed" ? 0 : explanationOf(outcome) ? 1 : 2] as Outcome[];
    if (rank.length < cap) rank.push(outcome);
  }
  return ranks.flat().slice(0, cap);
}

function stateOf({ verdict }: Outcome): "failed" | "waiting" | "applied" {
  if (isFailure(verdict)) return verdict.reason === "DeletionStuck" ? "failed" : verdict.state;
  return verdict.health.state === "Failed" ? "failed" : "applied";
}

function explanationOf({ verdict }: Outcome): string | undefined {
  return isFailure(verdict) ? verdict.message : verdict.message || verdict.health.message || undefined;
}

function messageOf(outcome: Outcome): string | undefined {
  const explanation = explanationOf(outcome);
  return explanation && truncate(`${describeOrigin(outcome.origin)}: ${explanation}`, 700);
}

/** The time of the last write, which unlike the time of the last sync is the same after a restart. */
function timeOf({ appliedAt }: Outcome, { metadata }: Subscription): string {
  return appliedAt ?? (metadata.creationTimestamp as string);
}
