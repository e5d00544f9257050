import {
  type Condition,
  type ConditionUpdate,
  findCondition,
  toConditions,
  withConditions,
} from "../../api/conditions.ts";
import { valueAt } from "../../api/field-path.ts";
import { groupKind, type KubeObject, refOf } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import { count, truncate } from "../../api/text.ts";
import type { ManifestStatus, ManifestWork, WorkStatus } from "../../api/work/manifest-work.ts";
import type { ApplyFailure } from "../../apply/result.ts";
import type { Settings } from "./configs.ts";
import { feedbackOf } from "./feedback.ts";
import { ignoreFieldsInvalid } from "./ignore-fields.ts";
import type { Item } from "./workload.ts";

/** What the agent knows of one manifest's object. `object` is present only where a rule reads it. */
export type Sighting =
  | { readonly exists: boolean; readonly object?: KubeObject }
  | {
      readonly exists: undefined;
      readonly reason: "IncompleteResourceMeta" | "FetchingResourceFailed";
      readonly message: string;
    };

export interface ItemReport {
  readonly item: Item;
  readonly setback: ApplyFailure | undefined;
  readonly sighting: Sighting;
  /** It is complete, and was left out of this sync. */
  readonly isFrozen?: boolean;
}

const finding = (type: string, status: ConditionUpdate["status"], reason: Reason, message = ""): ConditionUpdate => ({
  type,
  status,
  reason,
  message,
});
const complete = "Complete";

/** The status of a work. `trouble` is anything that concerns the work as a whole. Conditions that others set are kept. */
export function statusOf(
  work: ManifestWork,
  reports: readonly ItemReport[],
  trouble: string | undefined,
  now: number,
): WorkStatus {
  const { generation } = work.metadata;
  const earlier = earlierStatuses(work);
  const manifests = reports.map((report) =>
    manifestStatus(report, earlier.get(identityOf(report.item.meta)), generation, now),
  );
  const findings = [
    withSkipped(appliedFinding(reports, trouble), manifests, generation),
    availableFinding(reports),
    ...aggregated(reports, manifests),
  ];
  return { conditions: withOwn(work, findings, now), resourceStatus: { manifests } };
}

export function deletingStatus(work: ManifestWork, now: number): WorkStatus {
  const own = toConditions(
    [finding("Deleting", "True", "WorkDeleting", "ManifestWork is being deleted")],
    work.status?.conditions,
    work.metadata.generation,
    now,
  );
  return {
    ...work.status,
    conditions: [...(work.status?.conditions ?? []).filter(({ type }) => type !== "Deleting"), ...own],
  };
}

/** The manifests that have run to completion, which are never applied again. When the whole work has, that is all of them. */
export function completedIn(work: ManifestWork): (item: Item) => boolean {
  const earlier = earlierStatuses(work);
  const isComplete = (conditions: readonly Condition[] | undefined): boolean =>
    findCondition(conditions, complete)?.status === "True";
  return ({ meta }) => {
    const status = earlier.get(identityOf(meta));
    return status !== undefined && (isComplete(work.status?.conditions) || isComplete(status.conditions));
  };
}

function identityOf({ group, kind, namespace, name }: ManifestStatus["resourceMeta"]): string {
  return JSON.stringify([group ?? "", kind ?? "", namespace ?? "", name ?? ""]);
}

function earlierStatuses(work: ManifestWork): Map<string, ManifestStatus> {
  return new Map(
    (work.status?.resourceStatus?.manifests ?? []).map((status) => [identityOf(status.resourceMeta), status]),
  );
}

function withOwn({ metadata, status }: ManifestWork, findings: readonly ConditionUpdate[], now: number): Condition[] {
  const isForeign = ({ type, reason }: Condition): boolean =>
    reason !== "ConditionRulesAggregated" && !findings.some((own) => own.type === type);
  return [
    ...toConditions(findings, status?.conditions, metadata.generation, now),
    ...(status?.conditions ?? []).filter(isForeign),
  ];
}

function appliedFinding(reports: readonly ItemReport[], trouble: string | undefined): ConditionUpdate {
  if (!trouble && !reports.some(({ setback }) => setback))
    return finding("Applied", "True", "AppliedManifestWorkComplete", "Apply manifest work complete");
  return finding(
    "Applied",
    "False",
    "AppliedManifestWorkFailed",
    `Failed to apply manifest work${trouble ? `: ${truncate(trouble, 1000)}` : ""}`,
  );
}

function withSkipped(
  applied: ConditionUpdate,
  manifests: readonly ManifestStatus[],
  generation: number | undefined,
): ConditionUpdate {
  const skipped = manifests.filter(
    ({ conditions }) => findCondition(conditions, "Applied")?.observedGeneration !== generation,
  );
  if (skipped.length === 0) return applied;
  return {
    ...applied,
    message: `${applied.message}; ${count(skipped.length, "manifest")} had completed, and took no later edit`,
  };
}

function availableFinding(reports: readonly ItemReport[]): ConditionUpdate {
  const share = (exists: boolean | undefined): string | false => {
    const amount = reports.filter(({ sighting }) => sighting.exists === exists).length;
    return amount > 0 && `${amount} of ${reports.length} resources`;
  };
  if (share(false)) return finding("Available", "False", "ResourcesNotAvailable", `${share(false)} are not available`);
  if (share(undefined))
    return finding("Available", "Unknown", "ResourcesStatusUnknown", `${share(undefined)} have unknown status`);
  if (reports.length === 0)
    return finding("Available", "Unknown", "ResourcesStatusUnknown", "No resource has been applied");
  return finding("Available", "True", "ResourcesAvailable", "All resources are available");
}

/** A rule's condition holds for the work when it holds for every manifest that has the rule. */
function aggregated(reports: readonly ItemReport[], manifests: readonly ManifestStatus[]): ConditionUpdate[] {
  const verdicts = new Map<string, boolean>();
  for (const [index, { item }] of reports.entries()) {
    for (const { condition } of ownRules(item.settings)) {
      const holds = findCondition(manifests[index]?.conditions, condition)?.status === "True";
      verdicts.set(condition, holds && (verdicts.get(condition) ?? true));
    }
  }
  return [...verdicts].map(([type, holds]) =>
    finding(
      type,
      holds ? "True" : "False",
      "ConditionRulesAggregated",
      holds ? `All manifests are ${type}` : `One or more manifests is not ${type}`,
    ),
  );
}

/** A rule cannot take the name of a condition that the agent sets itself. */
function ownRules({ conditionRules = [] }: Settings): NonNullable<Settings["conditionRules"]> {
  return conditionRules.filter(
    ({ condition }) =>
      /^[A-Za-z0-9][\w.-]*$/.test(condition) &&
      !["Applied", "Available", "StatusFeedbackSynced", "Deleting"].includes(condition),
  );
}

function manifestStatus(
  { item, setback, sighting, isFrozen }: ItemReport,
  earlier: ManifestStatus | undefined,
  generation: number | undefined,
  now: number,
): ManifestStatus {
  const object = sighting.exists ? sighting.object : undefined;
  // A frozen manifest goes on naming the generation at which it was last applied.
  const lastApply = isFrozen && findCondition(earlier?.conditions, "Applied");
  const { feedbackRules } = item.settings;
  const feedback = object && feedbackRules ? feedbackOf(object, feedbackRules) : { values: [], errors: [] };
  const findings = [
    setback
      ? finding(
          "Applied",
          "False",
          setback.reason === ignoreFieldsInvalid ? setback.reason : "AppliedManifestFailed",
          `Failed to apply manifest: ${truncate(setback.message, 500)}`,
        )
      : finding("Applied", "True", "AppliedManifestComplete", "Apply manifest complete"),
    sighting.exists === undefined
      ? finding("Available", "Unknown", sighting.reason, truncate(sighting.message, 300))
      : sighting.exists
        ? finding("Available", "True", "ResourceAvailable", "Resource is available")
        : finding("Available", "False", "ResourceNotAvailable", "Resource is not available"),
    feedback.errors.length > 0
      ? finding("StatusFeedbackSynced", "False", "StatusFeedbackSyncFailed", truncate(feedback.errors.join("; "), 500))
      : finding("StatusFeedbackSynced", "True", feedbackRules ? "StatusFeedbackSynced" : "NoStatusFeedbackSynced"),
    ...ownRules(item.settings).map((rule) => judgeRule(rule, item, object, earlier)),
  ];
  return {
    resourceMeta: item.meta,
    conditions: withConditions(
      toConditions(findings, earlier?.conditions, generation, now),
      lastApply ? [lastApply] : [],
    ),
    statusFeedback: feedback.values.length > 0 ? { values: feedback.values } : {},
  };
}

function judgeRule(
  { condition, type, message }: NonNullable<Settings["conditionRules"]>[number],
  item: Item,
  object: KubeObject | undefined,
  earlier: ManifestStatus | undefined,
): ConditionUpdate {
  const kind = groupKind(refOf(item.manifest.object));
  if (type === "CEL") return finding(condition, "Unknown", "ConditionRuleInvalid", "this agent does not evaluate CEL");
  if (condition !== complete || (kind !== "Job.batch" && kind !== "Pod")) {
    return finding(
      condition,
      "False",
      "ConditionRuleInvalid",
      "the only well-known condition is Complete, for a Job or a Pod",
    );
  }
  const conditions = valueAt(object, ["status", "conditions"]) as Condition[] | undefined;
  const hasEnded =
    kind === "Pod"
      ? ["Succeeded", "Failed"].includes(valueAt(object, ["status", "phase"]) as string)
      : ["Complete", "Failed"].some((ending) => findCondition(conditions, ending)?.status === "True");
  // It stays complete when the finished object is cleaned away.
  const holds = hasEnded || findCondition(earlier?.conditions, complete)?.status === "True";
  return finding(
    condition,
    holds ? "True" : "False",
    "ConditionRuleEvaluated",
    message || `Manifest is ${holds ? "" : "not "}Complete`,
  );
}
