import {
  type Condition,
  type ConditionUpdate,
  findCondition,
  toConditions,
  withConditions,
} from "../../api/conditions.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import { count, truncate } from "../../api/text.ts";
import { lingeringCondition } from "../../api/work/keys.ts";
import type { ManifestStatus, ManifestWork, WorkStatus } from "../../api/work/manifest-work.ts";
import type { ApplyFailure, LingeringObject } from "../../apply/result.ts";
import { keepsGenerated } from "../../apply/works/fallbacks.ts";
import { CelBudget } from "../../cel/cost.ts";
import { type ConditionRule, complete, ruleConditions } from "./condition-rules.ts";
import type { ManifestSettings } from "./configs.ts";
import { feedbackOf } from "./feedback.ts";
import { ignoreFieldsInvalid } from "./ignore-fields.ts";
import type { WorkItem } from "./workload.ts";

/** Whether one manifest's object exists. `object` is present only where a rule reads it. */
export type ManifestObservation =
  | { readonly exists: boolean; readonly object?: KubeObject; readonly hasRun?: boolean }
  | {
      readonly exists: undefined;
      readonly reason: "IncompleteResourceMeta" | "FetchingResourceFailed";
      readonly message: string;
    };

export function fetchFailed(why: string): ManifestObservation {
  return { exists: undefined, reason: "FetchingResourceFailed", message: `Failed to fetch resource: ${why}` };
}

export interface ManifestReport {
  readonly item: WorkItem;
  readonly failure: ApplyFailure | undefined;
  readonly observed: ManifestObservation;
  /** It is complete, and was left out of this sync. */
  readonly hasCompleted?: boolean;
}

const newCondition = (
  type: string,
  status: ConditionUpdate["status"],
  reason: Reason,
  message = "",
): ConditionUpdate => ({
  type,
  status,
  reason,
  message,
});

/** What a sync of a work came to. */
export interface WorkOutcome {
  readonly reports: readonly ManifestReport[];
  /** What is wrong with the work as a whole. */
  readonly workError?: string;
  /** The objects that left the work, were deleted, and are still there. */
  readonly lingering?: Omit<LingeringObject, "ref">;
}

/** The status of a work. Conditions that others set are kept. */
export function statusOf(work: ManifestWork, { reports, workError, lingering }: WorkOutcome, now: number): WorkStatus {
  const { generation } = work.metadata;
  const earlier = earlierStatuses(work);
  const budget = new CelBudget();
  const manifests = reports.map((report) =>
    manifestStatus(report, earlier.get(identityOf(report.item.meta)), generation, now, budget),
  );
  const updates = [
    withSkipped(appliedCondition(reports, workError), manifests, generation),
    availableCondition(reports),
    ...aggregated(reports, manifests),
    ...(lingering
      ? [newCondition(lingeringCondition, "True", lingering.reason, truncate(lingering.message, 1000))]
      : []),
  ];
  return { conditions: withOwn(work, updates, now), resourceStatus: { manifests } };
}

/** Asks the hub to write the work again. What was reported of its objects stays. */
export function outdatedStatus(work: ManifestWork, now: number): WorkStatus {
  const message = "a later version of this work has been applied, as before a restore of the hub";
  const applied = newCondition("Applied", "False", "WorkOutdated", message);
  return { ...work.status, conditions: withOwn(work, [applied], now) };
}

export function deletingStatus(work: ManifestWork, now: number): WorkStatus {
  const own = toConditions(
    [newCondition("Deleting", "True", "WorkDeleting", "ManifestWork is being deleted")],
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
export function completedIn(work: ManifestWork): (item: WorkItem) => boolean {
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

function withOwn({ metadata, status }: ManifestWork, updates: readonly ConditionUpdate[], now: number): Condition[] {
  const isForeign = ({ type, reason }: Condition): boolean =>
    reason !== "ConditionRulesAggregated" && type !== lingeringCondition && !updates.some((own) => own.type === type);
  return [
    ...toConditions(updates, status?.conditions, metadata.generation, now),
    ...(status?.conditions ?? []).filter(isForeign),
  ];
}

function appliedCondition(reports: readonly ManifestReport[], workError: string | undefined): ConditionUpdate {
  if (!workError && !reports.some(({ failure }) => failure))
    return newCondition("Applied", "True", "AppliedManifestWorkComplete", "Apply manifest work complete");
  return newCondition(
    "Applied",
    "False",
    "AppliedManifestWorkFailed",
    `Failed to apply manifest work${workError ? `: ${truncate(workError, 1000)}` : ""}`,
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

function availableCondition(reports: readonly ManifestReport[]): ConditionUpdate {
  const share = (exists: boolean | undefined): string | false => {
    const amount = reports.filter(({ observed }) => observed.exists === exists).length;
    return amount > 0 && `${amount} of ${reports.length} resources`;
  };
  if (share(false))
    return newCondition("Available", "False", "ResourcesNotAvailable", `${share(false)} are not available`);
  if (share(undefined))
    return newCondition("Available", "Unknown", "ResourcesStatusUnknown", `${share(undefined)} have unknown status`);
  if (reports.length === 0)
    return newCondition("Available", "Unknown", "ResourcesStatusUnknown", "No resource has been applied");
  return newCondition("Available", "True", "ResourcesAvailable", "All resources are available");
}

/** A rule's condition holds for the work when it holds for every manifest that has the rule. */
function aggregated(reports: readonly ManifestReport[], manifests: readonly ManifestStatus[]): ConditionUpdate[] {
  const verdicts = new Map<string, boolean>();
  for (const [index, { item }] of reports.entries()) {
    for (const { condition } of ownRules(item.settings)) {
      const holds = findCondition(manifests[index]?.conditions, condition)?.status === "True";
      verdicts.set(condition, holds && (verdicts.get(condition) ?? true));
    }
  }
  return [...verdicts].map(([type, holds]) =>
    newCondition(
      type,
      holds ? "True" : "False",
      "ConditionRulesAggregated",
      holds ? `All manifests are ${type}` : `One or more manifests is not ${type}`,
    ),
  );
}

/** A rule cannot take the name of a condition that the agent sets itself. */
function ownRules({ conditionRules = [] }: ManifestSettings): ConditionRule[] {
  return conditionRules.filter(
    ({ condition }) =>
      /^[A-Za-z0-9][\w.-]*$/.test(condition) &&
      !["Applied", "Available", "StatusFeedbackSynced", "Deleting", lingeringCondition].includes(condition),
  );
}

function manifestStatus(
  { item, failure, observed, hasCompleted }: ManifestReport,
  earlier: ManifestStatus | undefined,
  generation: number | undefined,
  now: number,
  budget: CelBudget,
): ManifestStatus {
  const object = observed.exists ? observed.object : undefined;
  // A completed manifest keeps the generation at which it was last applied.
  const lastApply = hasCompleted && findCondition(earlier?.conditions, "Applied");
  const { feedbackRules } = item.settings;
  // The hub still needs to know how a Job ended that has deleted itself.
  const lastValues = (item.runsOnce && hasCompleted && earlier?.statusFeedback?.values) || [];
  const feedback = object && feedbackRules ? feedbackOf(object, feedbackRules) : { values: lastValues, errors: [] };
  const hasRun = observed.exists !== undefined && observed.hasRun;
  const wasComplete = hasRun || findCondition(earlier?.conditions, complete)?.status === "True";
  const appliedReason = keepsGenerated(item.manifest.object)
    ? "AppliedManifestKeepingGeneratedValues"
    : "AppliedManifestComplete";
  const updates = [
    failure
      ? newCondition(
          "Applied",
          "False",
          failure.reason === ignoreFieldsInvalid ? failure.reason : "AppliedManifestFailed",
          `Failed to apply manifest: ${truncate(failure.message, 500)}`,
        )
      : newCondition("Applied", "True", appliedReason, "Apply manifest complete"),
    observed.exists === undefined
      ? newCondition("Available", "Unknown", observed.reason, truncate(observed.message, 300))
      : observed.exists
        ? newCondition("Available", "True", "ResourceAvailable", "Resource is available")
        : newCondition("Available", "False", "ResourceNotAvailable", "Resource is not available"),
    feedback.errors.length > 0
      ? newCondition(
          "StatusFeedbackSynced",
          "False",
          "StatusFeedbackSyncFailed",
          truncate(feedback.errors.join("; "), 500),
        )
      : newCondition("StatusFeedbackSynced", "True", feedbackRules ? "StatusFeedbackSynced" : "NoStatusFeedbackSynced"),
    ...ruleConditions(ownRules(item.settings), { manifest: item.manifest.object, object, wasComplete }, budget),
  ];
  return {
    resourceMeta: item.meta,
    conditions: withConditions(
      toConditions(updates, earlier?.conditions, generation, now),
      lastApply ? [lastApply] : [],
    ),
    statusFeedback: feedback.values.length > 0 ? { values: feedback.values } : {},
  };
}
