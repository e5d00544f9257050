import { findCondition } from "../../api/conditions.ts";
import { describeRef, fullName } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";
import { missingRightIn } from "../../kube/errors.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { Plan, PlannedChange } from "./plan.ts";
import type { Scope } from "./scope.ts";

/** A status cuts its messages short, so only their beginnings are compared. */
const comparedLength = 200;

/** Sets apart the errors that are no fault of the proposal. Whoever names a Subscription asks for its old ones too. */
export function withKnownFailures(
  plans: readonly Plan[],
  subscriptions: readonly Subscription[],
  { subscription: named, ref, dir }: Scope,
): Plan[] {
  const statuses = new Map(subscriptions.map(({ metadata, status }) => [fullName(metadata), status]));
  const isProposal = !named && Boolean(ref || dir);
  return plans
    .map(withoutMissingRights)
    .map((plan) =>
      isProposal && failsAsToday(plan, statuses.get(plan.subscription)) ? { ...plan, alreadyFailing: true } : plan,
    );
}

/** The Subscription cannot be rendered for want of a right that only the plan's account lacks. */
export function isHiddenFromPlan(runtime: SubscriptionRuntime | undefined): boolean {
  return missingRightIn(runtime?.tracker.attempt?.problem?.message ?? "") !== undefined;
}

/** What the plan's account may not read, such as a Secret with values or keys, is no error of the Subscription. */
function withoutMissingRights(plan: Plan): Plan {
  const recast = <T extends { error?: string }>(part: T): T => {
    const unchecked = part.error && missingRightIn(part.error);
    return unchecked ? { ...part, error: undefined, unchecked } : part;
  };
  return { ...recast(plan), groups: plan.groups.map(recast) };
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
