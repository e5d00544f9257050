import { type Finding, timestamp, toConditions } from "../api/conditions.ts";
import { annotations } from "../api/keys.ts";
import { describeRef, parseFullName } from "../api/object.ts";
import type { Subscription, SubscriptionState } from "../api/subscription.ts";
import type { PackageStatus } from "../api/subscription-status.ts";
import { truncate } from "../api/text.ts";
import { isSetback, type Outcome } from "../apply/outcome.ts";
import { describeOrigin, describeRemark } from "../manifest/manifest.ts";
import { expectedToPass, type Summary, suspensions } from "./findings.ts";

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
  findings: readonly Finding[],
  previous: SubscriptionState | undefined,
  now: number,
): SubscriptionState {
  const { namespace, name, generation, annotations: stated } = subscription.metadata;
  const ready = findings[0] as Finding;
  const { result, blocked } = summary;
  const held = result?.pruned?.held;
  return {
    phase: phaseOf(ready, previous?.phase),
    message: ready.reason === "Paused" ? "Paused" : blocked ? "Blocked" : "Active",
    // OCM's own CRD has no other field that could say when the window opens.
    reason: ready.status === "True" || ready.reason === "Paused" ? blocked?.message : ready.message,
    windowOpensAt: blocked?.opensAt === undefined ? undefined : timestamp(blocked.opensAt),
    appstatusReference: `kubectl get appsubstatus -n ${namespace} ${name}`,
    statuses: result ? { "/": { packages: legacyPackages(subscription, result.outcomes) } } : previous?.statuses,
    observedGeneration: generation,
    observedRefresh: stated?.[annotations.manualRefreshTime],
    revision: summary.appliedRevision,
    attemptedRevision: summary.attemptedRevision,
    objects: result ? result.outcomes.length : previous?.objects,
    heldDeletions: held && {
      revision: summary.enforcedRevision ?? "",
      count: held.refs.length,
      objects: held.refs.slice(0, statusCaps.heldDeletions).map(describeRef),
    },
    notices: noticesOf(summary),
    conditions: toConditions(findings, previous?.conditions, generation, now),
  };
}

function phaseOf({ status, reason }: Finding, previous: string | undefined): string | undefined {
  if (reason === "Paused") return previous;
  if (reason === "NoPlacement" || reason === "UnsupportedPlacement") return "PropagationFailed";
  const isWaiting = reason === "DeletionsHeld" || suspensions.has(reason) || expectedToPass.has(reason);
  return status === "True" || isWaiting ? "Subscribed" : "Failed";
}

function noticesOf({ result, remarks = [] }: Summary): string[] | undefined {
  const kept = (result?.pruned?.kept ?? []).map(({ ref, why }) => `${describeRef(ref)}: ${why}`);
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
  return isSetback(verdict) ? verdict.state : "applied";
}

function troubleOf({ verdict }: Outcome): string | undefined {
  return isSetback(verdict) ? verdict.message : verdict.message || verdict.health.message || undefined;
}

function messageOf(outcome: Outcome): string | undefined {
  const trouble = troubleOf(outcome);
  return trouble && truncate(`${describeOrigin(outcome.origin)}: ${trouble}`, 700);
}

/** The time of the last write, which unlike the time of the last sync is the same after a restart. */
function timeOf({ appliedAt }: Outcome, { metadata }: Subscription): string {
  return appliedAt ?? (metadata.creationTimestamp as string);
}
