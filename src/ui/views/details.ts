import type { Condition } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import type { SubscriptionReport } from "../../api/subscription-report.ts";
import type { PackageStatus, SubscriptionStatus } from "../../api/subscription-status.ts";
import { severityOf } from "../../subscription/status/conditions.ts";
import type { Details, ObjectView, StepView, Tone } from "../model.ts";
import { toneOfReason } from "./subscriptions.ts";

export function detailsOf(
  { status = {} }: Subscription,
  listed: SubscriptionStatus | undefined,
  report: SubscriptionReport | undefined,
): Details {
  const { conditions = [], rollout, heldDeletions, history = [], notices = [] } = status;
  const declared = report?.resources?.map(
    (resource): ObjectView => ({ ...identityOf(resource), label: "Declared", tone: "idle" }),
  );
  return {
    conditions: conditions.filter(({ type }) => type !== "Reconciling" && type !== "Stalled").map(conditionStep),
    rollout: rollout && rolloutOf(rollout),
    held: heldDeletions,
    history: history.map(({ revision, since }) => ({ revision, since })),
    notices,
    objects: declared ?? listed?.statuses?.packages?.map(objectView) ?? [],
  };
}

function conditionStep({ type, status, reason, message, lastTransitionTime }: Condition): StepView {
  const step = { name: type, label: reason, message, since: lastTransitionTime };
  if (type === "Drifted") return { ...step, tone: "warn" };
  if (status === "Unknown" || severityOf(reason) === "suspended") return { ...step, tone: "idle" };
  return { ...step, tone: status === "True" ? "good" : toneOfReason(reason) };
}

function identityOf({ kind = "", name = "", namespace }: Partial<PackageStatus>): Pick<ObjectView, "kind" | "name"> {
  return { kind, name: fullName({ namespace, name }) };
}

function objectView(item: PackageStatus): ObjectView {
  const { phase = "Waiting", message } = item;
  const tone = phase.endsWith("Failed") ? "bad" : phase === "Waiting" ? "busy" : message ? "warn" : "good";
  return { ...identityOf(item), label: phase, tone, message };
}

function rolloutOf(rollout: NonNullable<SubscriptionState["rollout"]>): Details["rollout"] {
  const { phase, revision, stage, message } = rollout;
  const tone: Tone = phase === "Complete" ? "good" : phase === "Halted" || phase === "RolledBack" ? "bad" : "busy";
  const present = rollout.stages.findIndex(({ name }) => name === stage);
  const stages = rollout.stages.map(({ name, done, clusters }, index): StepView => {
    const hasPassed = present < 0 ? phase === "Complete" || done === clusters : index < present;
    return { name, label: `${done} of ${clusters}`, tone: index === present ? tone : hasPassed ? "good" : "idle" };
  });
  return { label: phase, tone, revision, message, stages };
}
