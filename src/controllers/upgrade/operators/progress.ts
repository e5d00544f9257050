import { parseFullName } from "../../../api/object.ts";
import { count, firstFew } from "../../../api/text.ts";
import type { ManifestWork } from "../../../api/work/manifest-work.ts";
import type { OperatorChoice } from "../settings.ts";
import type { PhaseStatus } from "../target.ts";
import { decideApproval, type PlanApproval } from "./approval.ts";
import { type ObservedInstallPlan, ObservedOperators, type ObservedSubscription } from "./observed.ts";
import type { RequiredObjects } from "./work.ts";

type OperatorState = { is: "current" | "absent" } | { is: "busy" | "blocked" | "failed"; why: string };

const reading: OperatorState = { is: "busy", why: "reading its state" };

/** The progress of a cluster's operators, and what its work must read and approve next. */
export function operatorsProgressOf(
  choice: OperatorChoice,
  work: ManifestWork | undefined,
): { progress: PhaseStatus; needs: RequiredObjects } {
  const observed = new ObservedOperators(work);
  const progress = summarize(choice, observed);
  const isAnswered = Boolean(work?.status?.resourceStatus?.manifests?.length);
  return {
    progress: isAnswered ? progress : { state: "Initialized", message: "waiting for the cluster's agent" },
    needs: observed.needs,
  };
}

function summarize(choice: OperatorChoice, observed: ObservedOperators): PhaseStatus {
  const names = choice.include ?? observed.listing();
  const remedy = "name them in spec.ocpOperators.include";
  if (names === "overflow")
    return { state: "Failed", message: `the cluster has too many operators to list; ${remedy}` };
  if (names === "absent")
    return {
      state: "Initialized",
      message: `waiting for the agent to list the operators; if it is OCM's own, ${remedy}`,
    };

  const chosen = names.filter((key) => !choice.exclude.includes(key));
  const approval = (plan: ObservedInstallPlan, namespace: string): PlanApproval =>
    decideApproval(plan, namespace, chosen, choice, observed);
  const states = chosen.map((key) => ({ key, ...operatorStateOf(key, observed, approval) }));
  const lines = (is: OperatorState["is"]): string[] =>
    states.flatMap((each) => (each.is === is ? ["why" in each ? `${each.key}: ${each.why}` : each.key] : []));

  if (lines("failed").length > 0) return { state: "Failed", message: firstFew(lines("failed")) };
  const failures = [...lines("blocked"), ...(observed.unreadable ? [observed.unreadable] : [])];
  const open = [...failures, ...lines("busy")];
  if (open.length > 0) return { state: "Partial", message: firstFew(open), isFailing: failures.length > 0 };
  const absent = choice.include && firstFew(lines("absent"), 3, ", ");
  const message = `${count(lines("current").length, "operator")} up to date${absent ? `; not installed: ${absent}` : ""}`;
  return { state: "Completed", message };
}

function operatorStateOf(
  key: string,
  observed: ObservedOperators,
  approval: (plan: ObservedInstallPlan, namespace: string) => PlanApproval,
): OperatorState {
  const subscription = observed.subscription(key);
  if (subscription === "unread") return reading;
  if (typeof subscription === "string") return { is: "absent" };
  const { namespace } = parseFullName(key);
  const { current, installed } = subscription;
  const planKey = `${namespace}/${subscription.plan}`;
  const plan = subscription.plan ? observed.plan(planKey) : "absent";
  // Asked for now, so that one round trip brings both.
  const health = operatorHealthOf(subscription, namespace, observed);
  if (plan === "unread") return reading;

  // The reference outlives its plan, and may be to one that is about other operators.
  if (typeof plan === "string" || !plan.serviceVersions.includes(current ?? "") || plan.phase === "Complete") {
    const isOrphaned = plan === "absent" && subscription.plan && current !== installed;
    return isOrphaned ? { is: "blocked", why: `InstallPlan ${subscription.plan} is missing` } : health;
  }
  const title = `InstallPlan ${subscription.plan} for ${current}`;
  if (plan.phase === "Failed") return { is: "failed", why: `${title} failed: ${plan.message ?? "no reason given"}` };
  if (plan.isApproved) return { is: "busy", why: `installing ${current}` };

  const answer = approval(plan, namespace);
  if (answer === "unread") return reading;
  if (answer !== "approve") return { is: "blocked", why: `${title} is held, as ${answer.hold}` };
  observed.needs.approvals.add(planKey);
  return plan.refusal
    ? { is: "blocked", why: `${title} was not approved: ${plan.refusal}` }
    : { is: "busy", why: `approving ${title}` };
}

/** OLM calls an operator installed as soon as its ClusterServiceVersion exists, healthy or not. */
function operatorHealthOf(
  { current, installed, isBehind, whyUnresolved }: ObservedSubscription,
  namespace: string,
  observed: ObservedOperators,
): OperatorState {
  const serviceVersion = current ? observed.serviceVersion(`${namespace}/${current}`) : "absent";
  if (whyUnresolved !== undefined) return { is: "blocked", why: `ResolutionFailed: ${whyUnresolved}` };
  if (!current || current !== installed || isBehind) return { is: "busy", why: "waiting for OLM" };
  if (serviceVersion === "unserved") return { is: "current" };
  if (typeof serviceVersion === "string") return { is: "busy", why: `waiting for ${current}` };
  const { phase, message } = serviceVersion;
  if (phase === "Succeeded") return { is: "current" };
  return {
    is: phase === "Failed" ? "blocked" : "busy",
    why: `${current} is ${phase}${message ? `: ${message}` : ""}`,
  };
}
