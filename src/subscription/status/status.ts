import { type ConditionUpdate, timestamp, toConditions } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { describeRef, parseFullName } from "../../api/object.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import type { PackageStatus } from "../../api/subscription-status.ts";
import { truncate } from "../../api/text.ts";
import { isFailure, type Outcome } from "../../apply/result.ts";
import { describeOrigin, describeRemark } from "../../manifest/manifest.ts";
import { tallyOf } from "../fleet/findings.ts";
import { destinationOf } from "../settings.ts";
import { expectedToPass, heldIn, type Summary, suspensions } from "./conditions.ts";
import { type History, withGoodRevision } from "./history.ts";

/** Statuses are reports, not records: their size must not follow the number of objects. */
export const statusCaps = {
  inSubscription: 250,
  inSubscriptionStatus: 2000,
  withMessages: 500,
  heldDeletions: 1000,
  notices: 50,
};

/** A Subscription's status, apart from `lastUpdateTime`. Where nothing was synced, the earlier list of objects stands. */
export function statusOf(
  subscription: Subscription,
  summary: Summary,
  findings: readonly ConditionUpdate[],
  previous: SubscriptionState | undefined,
  now: number,
): SubscriptionState {
  const { namespace, name, generation, annotations: stated } = subscription.metadata;
  const ready = findings[0] as ConditionUpdate;
  const { result, blocked } = summary;
  const held = heldIn(summary);
  const isFleet = destinationOf(subscription) === "fleet";
  return {
    phase: phaseOf(ready, previous?.phase, isFleet),
    message: ready.reason === "Paused" ? "Paused" : blocked ? "Blocked" : "Active",
    // OCM's own CRD has no other field that could say when the window opens.
    reason: ready.status === "True" || ready.reason === "Paused" ? blocked?.message : ready.message,
    windowOpensAt: blocked?.opensAt === undefined ? undefined : timestamp(blocked.opensAt),
    appstatusReference: `kubectl get appsubstatus -n ${namespace} ${name}`,
    statuses: isFleet
      ? undefined
      : result
        ? { "/": { packages: legacyPackages(subscription, result.outcomes) } }
        : previous?.statuses,
    observedGeneration: generation,
    observedRefresh: stated?.[annotations.manualRefreshTime],
    revision: summary.appliedRevision,
    attemptedRevision: summary.attemptedRevision,
    objects: summary.fleet?.objects?.length ?? result?.outcomes.length ?? previous?.objects,
    ...(isFleet && fleetFields(summary, previous)),
    history: historyOf(summary, findings, previous?.history, now),
    heldDeletions: held && {
      revision: summary.enforcedRevision ?? "",
      count: held.count,
      objects: held.objects.slice(0, statusCaps.heldDeletions),
    },
    notices: noticesOf(summary),
    conditions: toConditions(findings, previous?.conditions, generation, now),
  };
}

function phaseOf(
  { status, reason }: ConditionUpdate,
  previous: string | undefined,
  isFleet: boolean,
): string | undefined {
  if (reason === "Paused") return previous;
  if (reason === "NoPlacement" || reason === "InvalidPlacement") return "PropagationFailed";
  const isWaiting = reason === "DeletionsHeld" || suspensions.has(reason) || expectedToPass.has(reason);
  const isWell = status === "True" || isWaiting;
  if (isFleet) return isWell || reason === "ClustersUnreachable" ? "Propagated" : "PropagationFailed";
  return isWell ? "Subscribed" : "Failed";
}

/** Where the clusters were not looked at, what was last known of them stands. */
function fleetFields({ fleet, blocked }: Summary, previous: SubscriptionState | undefined): SubscriptionState {
  if (!fleet) return { clusters: previous?.clusters, rollout: previous?.rollout, ansiblejobs: previous?.ansiblejobs };
  const { hooks } = fleet;
  return {
    clusters: tallyOf(fleet.lines),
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
  findings: readonly ConditionUpdate[],
  history: History | undefined,
  now: number,
): History | undefined {
  const { fleet, enforcedRevision } = summary;
  const proven = fleet?.proven;
  const isGood = findings.slice(0, 2).every(({ status }) => status === "True");
  const contentOf = proven ? () => proven : isGood && summary.contentOf;
  return contentOf && enforcedRevision ? withGoodRevision(history ?? [], enforcedRevision, contentOf, now) : history;
}

function noticesOf({ result, fleet, remarks = [] }: Summary): string[] | undefined {
  const here = (result?.pruned?.kept ?? []).map(({ ref, why }) => `${describeRef(ref)}: ${why}`);
  const kept = [...here, ...(fleet?.notices ?? [])];
  const all = [...kept, ...remarks.slice(0, statusCaps.notices).map(describeRemark)];
  const shown = all.slice(0, statusCaps.notices).map((notice) => truncate(notice, 400));
  const omitted = kept.length + remarks.length - shown.length;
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
    const rank = ranks[stateOf(outcome) === "failed" ? 0 : troubleOf(outcome) ? 1 : 2] as Outcome[];
    if (rank.length < cap) rank.push(outcome);
  }
  return ranks.flat().slice(0, cap);
}

function stateOf({ verdict }: Outcome): "failed" | "waiting" | "applied" {
  return isFailure(verdict) ? verdict.state : "applied";
}

function troubleOf({ verdict }: Outcome): string | undefined {
  return isFailure(verdict) ? verdict.message : verdict.message || verdict.health.message || undefined;
}

function messageOf(outcome: Outcome): string | undefined {
  const trouble = troubleOf(outcome);
  return trouble && truncate(`${describeOrigin(outcome.origin)}: ${trouble}`, 700);
}

/** The time of the last write, which unlike the time of the last sync is the same after a restart. */
function timeOf({ appliedAt }: Outcome, { metadata }: Subscription): string {
  return appliedAt ?? (metadata.creationTimestamp as string);
}
