import { groupBy } from "../../api/collections.ts";
import type { Condition } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import { clustersInReport, type ReportedCluster, type SubscriptionReport } from "../../api/subscription-report.ts";
import type { PackageStatus, SubscriptionStatus } from "../../api/subscription-status.ts";
import { firstFew } from "../../api/text.ts";
import { stateOfReason } from "../../verdict/readiness.ts";
import { failingCondition, judgeTarget } from "../../verdict/subscription.ts";
import type { Details, ObjectView, StepView, Tone } from "../model.ts";
import { inWords, toneOf } from "./verdicts.ts";

export function detailsOf(
  { status = {} }: Subscription,
  listed: SubscriptionStatus | undefined,
  report: SubscriptionReport | undefined,
): Details {
  const { conditions = [], rollout, heldDeletions, history = [], notices = [] } = status;
  const failed = clustersInReport(report).filter((cluster) => judgeTarget(cluster).state === "failed");
  const declared = report?.resources && declaredObjects(report.resources, failed);
  return {
    conditions: conditions.filter(({ type }) => type !== "Reconciling" && type !== "Stalled").map(conditionStep),
    rollout: rollout && rolloutOf(rollout, failed),
    held: heldDeletions,
    history: history.map(({ revision, since }) => ({ revision, since })),
    notices,
    objects: declared ?? listed?.statuses?.packages?.map(objectView) ?? [],
  };
}

function conditionStep({ type, status, reason, message, lastTransitionTime }: Condition): StepView {
  const step = { name: type, label: reason, message, since: lastTransitionTime };
  if (type === "Drifted") return { ...step, tone: "warn" };
  if (type === failingCondition) return { ...step, tone: "bad" };
  if (status === "Unknown") return { ...step, tone: "unknown" };
  if (status === "True") return { ...step, tone: "good" };
  return { ...step, tone: reason === "Progressing" ? "busy" : toneOf[stateOfReason(reason)] };
}

function identityOf({ kind = "", name = "", namespace }: Partial<PackageStatus>): Pick<ObjectView, "kind" | "name"> {
  return { kind, name: fullName({ namespace, name }) };
}

/** A managed cluster reports no state for each object, but its error names those that failed, as `Kind ns/name: why`. */
function declaredObjects(
  resources: NonNullable<SubscriptionReport["resources"]>,
  failed: readonly ReportedCluster[],
): ObjectView[] {
  const mentions = failed.flatMap(({ name: cluster, message = "" }) =>
    Array.from(message.matchAll(/([A-Z]\w*) (?:([\w-]+)\/)?(\S+): /g), ([, kind, namespace, name]) => ({
      object: `${kind} ${name}`,
      namespace,
      cluster,
      message,
    })),
  );
  const byObject = groupBy(mentions, ({ object }) => object);
  return resources.map((resource) => {
    const { kind, namespace, name } = resource;
    // An object that is declared without a namespace is given one on the cluster.
    const found = byObject.get(`${kind} ${name}`)?.filter((each) => !namespace || each.namespace === namespace);
    if (!found?.[0]) return { ...identityOf(resource), label: "Declared", tone: "idle" };
    const clusters = firstFew([...new Set(found.map(({ cluster }) => cluster))], 3, ", ");
    return { ...identityOf(resource), label: "Failed", tone: "bad", message: `on ${clusters}: ${found[0].message}` };
  });
}

function objectView(item: PackageStatus): ObjectView {
  const { phase = "Waiting", message } = item;
  const tone = phase.endsWith("Failed") ? "bad" : phase === "Waiting" ? "busy" : message ? "warn" : "good";
  return { ...identityOf(item), label: phase, tone, message };
}

type Rollout = NonNullable<SubscriptionState["rollout"]>;

const rolloutTones = new Map<string, Tone>([
  ["Complete", "good"],
  ["Halted", "bad"],
  ["RolledBack", "bad"],
  ["AwaitingApproval", "warn"],
]);

function rolloutOf(rollout: Rollout, failed: readonly ReportedCluster[]): Details["rollout"] {
  const { phase, revision, message } = rollout;
  const tone = rolloutTones.get(phase) ?? "busy";
  const stage = rollout.stage ?? (tone === "bad" ? failedStageIn(rollout, failed) : undefined);
  const present = rollout.stages.findIndex(({ name }) => name === stage);
  const stages = rollout.stages.map(({ name, done, clusters }, index): StepView => {
    const step = { name, label: `${done} of ${clusters}` };
    if (index === present) return { ...step, tone, message: tone === "bad" ? "Failed here" : inWords(phase) };
    const hasPassed = present < 0 ? phase === "Complete" || done === clusters : index < present;
    return { ...step, tone: hasPassed ? "good" : "idle" };
  });
  return { label: inWords(phase), tone, revision, message, stages };
}

/** A rollout that an earlier release halted does not record where. */
function failedStageIn({ stages }: Rollout, failed: readonly ReportedCluster[]): string | undefined {
  return stages.find(({ name }) => failed.some(({ stage }) => stage === name))?.name;
}
