import { parseFullName } from "../../../api/object.ts";
import { count, firstFew } from "../../../api/text.ts";
import type { ManifestWork } from "../../../api/work/manifest-work.ts";
import type { PhaseStatus } from "../member.ts";
import type { OperatorChoice } from "../settings.ts";
import { type Consent, consentTo } from "./consent.ts";
import { type SeenPlan, type SeenSubscription, Sightings } from "./sightings.ts";
import type { Needs } from "./work.ts";

type Verdict = { is: "current" | "absent" } | { is: "busy" | "troubled" | "failed"; why: string };

const reading: Verdict = { is: "busy", why: "reading its state" };

/** How far a cluster's operators have come, and what its work must read and approve next. */
export function judgeOperators(
  choice: OperatorChoice,
  work: ManifestWork | undefined,
): { progress: PhaseStatus; needs: Needs } {
  const sightings = new Sightings(work);
  const progress = judge(choice, sightings);
  const isAnswered = Boolean(work?.status?.resourceStatus?.manifests?.length);
  return {
    progress: isAnswered ? progress : { state: "Initialized", message: "waiting for the cluster's agent" },
    needs: sightings.needs,
  };
}

function judge(choice: OperatorChoice, sightings: Sightings): PhaseStatus {
  const names = choice.include ?? sightings.listing();
  const remedy = "name them in spec.ocpOperators.include";
  if (names === "overflow")
    return { state: "Failed", message: `the cluster has too many operators to list; ${remedy}` };
  if (names === "absent")
    return {
      state: "Initialized",
      message: `waiting for the agent to list the operators; if it is OCM's own, ${remedy}`,
    };

  const chosen = names.filter((key) => !choice.exclude.includes(key));
  const consent = (plan: SeenPlan, namespace: string): Consent => consentTo(plan, namespace, chosen, choice, sightings);
  const verdicts = chosen.map((key) => ({ key, ...judgeOperator(key, sightings, consent) }));
  const lines = (is: Verdict["is"]): string[] =>
    verdicts.flatMap((each) => (each.is === is ? ["why" in each ? `${each.key}: ${each.why}` : each.key] : []));

  if (lines("failed").length > 0) return { state: "Failed", message: firstFew(lines("failed")) };
  const troubles = [...lines("troubled"), ...(sightings.unreadable ? [sightings.unreadable] : [])];
  const open = [...troubles, ...lines("busy")];
  if (open.length > 0) return { state: "Partial", message: firstFew(open), isTroubled: troubles.length > 0 };
  const absent = choice.include && firstFew(lines("absent"), 3, ", ");
  const message = `${count(lines("current").length, "operator")} up to date${absent ? `; not installed: ${absent}` : ""}`;
  return { state: "Completed", message };
}

function judgeOperator(
  key: string,
  sightings: Sightings,
  consent: (plan: SeenPlan, namespace: string) => Consent,
): Verdict {
  const subscription = sightings.subscription(key);
  if (subscription === "unread") return reading;
  if (typeof subscription === "string") return { is: "absent" };
  const { namespace } = parseFullName(key);
  const { current, installed } = subscription;
  const planKey = `${namespace}/${subscription.plan}`;
  const plan = subscription.plan ? sightings.plan(planKey) : "absent";
  // Asked for now, so that one round trip brings both.
  const health = judgeHealth(subscription, namespace, sightings);
  if (plan === "unread") return reading;

  // The reference outlives its plan, and may be to one that is about other operators.
  if (typeof plan === "string" || !plan.serviceVersions.includes(current ?? "") || plan.phase === "Complete") {
    const isOrphaned = plan === "absent" && subscription.plan && current !== installed;
    return isOrphaned ? { is: "troubled", why: `InstallPlan ${subscription.plan} is missing` } : health;
  }
  const title = `InstallPlan ${subscription.plan} for ${current}`;
  if (plan.phase === "Failed") return { is: "failed", why: `${title} failed: ${plan.message ?? "no reason given"}` };
  if (plan.isApproved) return { is: "busy", why: `installing ${current}` };

  const answer = consent(plan, namespace);
  if (answer === "unread") return reading;
  if (answer !== "approve") return { is: "troubled", why: `${title} is held, as ${answer.hold}` };
  sightings.needs.approvals.add(planKey);
  return plan.refusal
    ? { is: "troubled", why: `${title} was not approved: ${plan.refusal}` }
    : { is: "busy", why: `approving ${title}` };
}

/** OLM calls an operator installed as soon as its ClusterServiceVersion exists, healthy or not. */
function judgeHealth(
  { current, installed, isBehind, whyUnresolved }: SeenSubscription,
  namespace: string,
  sightings: Sightings,
): Verdict {
  const serviceVersion = current ? sightings.serviceVersion(`${namespace}/${current}`) : "absent";
  if (whyUnresolved !== undefined) return { is: "troubled", why: `ResolutionFailed: ${whyUnresolved}` };
  if (!current || current !== installed || isBehind) return { is: "busy", why: "waiting for OLM" };
  if (serviceVersion === "unserved") return { is: "current" };
  if (typeof serviceVersion === "string") return { is: "busy", why: `waiting for ${current}` };
  const { phase, message } = serviceVersion;
  if (phase === "Succeeded") return { is: "current" };
  return {
    is: phase === "Failed" ? "troubled" : "busy",
    why: `${current} is ${phase}${message ? `: ${message}` : ""}`,
  };
}
