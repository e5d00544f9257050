import { fullName } from "../../api/object.ts";
import { type PromotionStatus, upstreamOf } from "../../api/promotion.ts";
import type { Subscription } from "../../api/subscription.ts";
import { shortRevision } from "../../api/text.ts";
import type { Alert, PromotionChain, PromotionGate, Remedy, State } from "../model.ts";
import type { Suggest } from "./remedies.ts";

const gates: Record<PromotionStatus["phase"], State> = {
  Current: { label: "Up to date", tone: "good" },
  Waiting: { label: "Waits for health", tone: "idle" },
  Soaking: { label: "Soaking", tone: "busy" },
  AwaitingApproval: { label: "Awaits approval", tone: "warn" },
  Ahead: { label: "Ahead", tone: "idle" },
  Held: { label: "Held", tone: "idle" },
  Refused: { label: "Refused", tone: "bad" },
};

/** One chain for each Subscription that is promoted and promotes no other, from its first upstream to itself. */
export function chainsOf(all: readonly Subscription[]): PromotionChain[] {
  const byKey = new Map(all.map((each) => [fullName(each.metadata), each]));
  const upstreams = new Set(all.map(upstreamOf));
  const promoted = [...byKey].flatMap(([key, each]) => (upstreamOf(each) ? key : []));
  const shown = new Set<string>();
  // A cycle has no last Subscription, so it is drawn from any that is left over.
  return [...promoted.filter((key) => !upstreams.has(key)), ...promoted].flatMap((last) => {
    if (shown.has(last)) return [];
    const keys: string[] = [];
    for (let key: string | undefined = last; key && !keys.includes(key); ) {
      keys.unshift(key);
      shown.add(key);
      const subscription = byKey.get(key);
      key = subscription && upstreamOf(subscription);
    }
    return { steps: keys.map((key) => ({ key, gate: gateOf(byKey.get(key)) })) };
  });
}

function gateOf(subscription: Subscription | undefined): PromotionGate | undefined {
  if (!subscription || !upstreamOf(subscription)) return undefined;
  const promotion = subscription.status?.promotion;
  if (!promotion) return { label: "Not seen yet", tone: "unknown", message: "" };
  const { phase, message, candidate, soakEndsAt } = promotion;
  return { ...gates[phase], message, candidate, soakEndsAt };
}

/** Read from the status, since a failure outranks a wait in the verdict, and the wait may be for its fix. */
export function approvalAlerts({ metadata, status = {} }: Subscription, suggest: Suggest): Alert[] {
  const key = fullName(metadata);
  const { promotion, rollout } = status;
  const promote = suggest("Review and promote");
  // The command names what is shown here where it can, so that it refuses if something else waits by then.
  const alert = (topic: string, title: string, message: string, exact: Remedy[]): Alert => ({
    id: `Subscription ${key} ${topic}`,
    urgency: "decision",
    kind: "Subscription",
    subjects: [key],
    title,
    message,
    remedies: exact.length > 0 ? exact : promote`fleetsync promote ${key}`,
  });
  const alerts: Alert[] = [];
  if (promotion?.phase === "AwaitingApproval") {
    const candidate = shortRevision(promotion.candidate ?? "");
    const exact = promote`fleetsync promote ${key} --revision=${candidate}`;
    const message = `${candidate} has been healthy in ${promotion.from}`;
    alerts.push(alert("promotion", "Ready for promotion", message, exact));
  }
  if (rollout?.phase === "AwaitingApproval") {
    const exact = promote`fleetsync promote ${key} --stage=${rollout.stage ?? ""}`;
    const message = `the rollout of ${shortRevision(rollout.revision)} has stopped before this stage`;
    alerts.push({
      ...alert("stage", `Stage ${rollout.stage} awaits approval`, message, exact),
      commit: status.lastChange,
    });
  }
  return alerts;
}
