import { findCondition } from "../../api/conditions.ts";
import { describeRef, fullName } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Plan, PlannedChange } from "./plan.ts";
import type { Scope } from "./scope.ts";

/** A status cuts its messages short, so only their beginnings are compared. */
const comparedLength = 200;

/** Marks the plans whose errors are no fault of the proposal. Whoever names a Subscription asks for its errors. */
export function withKnownFailures(
  plans: readonly Plan[],
  subscriptions: readonly Subscription[],
  { subscription: named, ref, dir }: Scope,
): Plan[] {
  const statuses = new Map(subscriptions.map(({ metadata, status }) => [fullName(metadata), status]));
  const isProposal = !named && Boolean(ref || dir);
  return plans.map((plan) =>
    isProposal && failsAsToday(plan, statuses.get(plan.subscription)) ? { ...plan, alreadyFailing: true } : plan,
  );
}

/** The status reports each error of the plan, and each of its changes is one that those errors already hold back. */
function failsAsToday({ error, groups, hooks }: Plan, status: Subscription["status"]): boolean {
  const ready = findCondition(status?.conditions, "Ready");
  if (ready?.status !== "False" || hooks) return false;
  const unapplied = Object.values(status?.statuses ?? {})
    .flatMap(({ packages = {} }) => Object.entries(packages))
    .filter(([, { phase }]) => phase !== "Subscribed");
  const isReported = (message: string): boolean => ready.message?.includes(message.slice(0, comparedLength)) ?? false;
  const isKnown = ({ action, object, message = "" }: PlannedChange): boolean => {
    const entry = unapplied.find(([key]) => key.endsWith(`-${object.kind}-${object.name}`))?.[1];
    if (action !== "fail") return action === "keep" || (entry !== undefined && entry.phase === undefined);
    const isListed = entry?.reason?.includes(message.slice(0, comparedLength));
    return isListed || isReported(`${describeRef(object)}: ${message}`);
  };

  const errors = [error, ...groups.map((group) => group.error)].filter((each) => each !== undefined);
  const changes = groups.flatMap((group) => group.changes);
  const fails = errors.length > 0 || changes.some(({ action }) => action === "fail");
  return fails && errors.every(isReported) && changes.every(isKnown);
}
