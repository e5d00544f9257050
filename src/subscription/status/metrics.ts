import { findCondition } from "../../api/conditions.ts";
import type { Named } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import type { Cancel, Clock } from "../../kube/clock.ts";
import type { Labels, Metrics, Sample } from "../../kube/metrics.ts";
import { measureVerdicts } from "../../kube/verdict-metric.ts";
import { judgeSubscription } from "../../verdict/subscription.ts";
import type { Verdict } from "../../verdict/verdict.ts";

/** OCM's names for them. */
export const identity = ["subscription_namespace", "subscription_name"] as const;

const states = {
  name: "fleetsync_subscriptions",
  help: "Subscriptions, by their Ready and Healthy conditions.",
  labels: ["ready", "reason", "healthy"],
} as const;

const troubleGauge = {
  name: "fleetsync_subscription_trouble",
  help: "1 while a Subscription is NotReady, Unhealthy or Drifted. One with no trouble has no series.",
  labels: [...identity, "trouble", "reason"],
} as const;

const verdictGauge = {
  name: "fleetsync_subscription_verdict",
  help: "1 for a Subscription's verdict. One that is healthy has no series.",
  labels: [...identity, "state", "reason"],
} as const;

const heldDeletions = {
  name: "fleetsync_held_deletions",
  help: "Deletions that wait for approval.",
  labels: identity,
} as const;

const rollouts = {
  name: "fleetsync_rollout",
  help: "1 while a Subscription's rollout is not complete.",
  labels: [...identity, "phase"],
} as const;

const deliveries = {
  name: "fleetsync_deliveries",
  help: "Pairs of a Subscription and a managed cluster, by how they stand.",
  labels: ["state"],
} as const;

const deliveryStates = ["synced", "updating", "waiting", "failed", "unreachable", "leaving"] as const;

const troubleIn = [
  { trouble: "NotReady", type: "Ready", status: "False" },
  { trouble: "Unhealthy", type: "Healthy", status: "False" },
  { trouble: "Drifted", type: "Drifted", status: "True" },
];

/** Reports on the Subscriptions that `served` gives, from their status at each scrape. */
export function measureSubscriptions(metrics: Metrics, clock: Clock, served: () => Subscription[]): Cancel {
  const judge = (subscription: Subscription): Verdict => judgeSubscription(subscription, clock.now());
  const cancels = [
    measureVerdicts(metrics, subscriptions, () => served().map(judge)),
    metrics.gauge(verdictGauge, () =>
      served().flatMap((each) => {
        const { state, reason } = judge(each);
        return state === "healthy" ? [] : [[{ ...identityOf(each), state, reason }, 1] as const];
      }),
    ),
    metrics.gauge(states, () =>
      served().map(({ status }) => {
        const ready = findCondition(status?.conditions, "Ready");
        const healthy = findCondition(status?.conditions, "Healthy")?.status ?? "Unknown";
        return [{ ready: ready?.status ?? "Unknown", reason: ready?.reason ?? "", healthy }, 1];
      }),
    ),
    metrics.gauge(troubleGauge, () => served().flatMap(samplesOf)),
    metrics.gauge(heldDeletions, () =>
      served().flatMap((each) => {
        const held = each.status?.heldDeletions;
        return held ? [[identityOf(each), held.count] as const] : [];
      }),
    ),
    metrics.gauge(rollouts, () =>
      served().flatMap((each) => {
        const phase = each.status?.rollout?.phase ?? "Complete";
        return phase === "Complete" ? [] : [[{ ...identityOf(each), phase }, 1] as const];
      }),
    ),
    metrics.gauge(deliveries, () => {
      const tallies = served().flatMap(({ status }) => status?.clusters ?? []);
      return deliveryStates.map((state) => [{ state }, tallies.reduce((sum, tally) => sum + tally[state], 0)]);
    }),
  ];
  return () => {
    for (const cancel of cancels) cancel();
  };
}

function samplesOf(subscription: Subscription): Sample<(typeof troubleGauge.labels)[number]>[] {
  return troubleIn.flatMap(({ trouble, type, status }) => {
    const condition = findCondition(subscription.status?.conditions, type);
    if (condition?.status !== status) return [];
    return [[{ ...identityOf(subscription), trouble, reason: condition.reason }, 1] as const];
  });
}

export function identityOf({ metadata }: { metadata: Named }): Labels<(typeof identity)[number]> {
  return { subscription_namespace: metadata.namespace ?? "", subscription_name: metadata.name };
}
