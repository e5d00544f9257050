import { describeRef } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import { describeOutcome } from "../../../apply/result.ts";
import type { GuardLimit } from "../../../apply/rules/prune-guard.ts";
import { recreationWarning } from "../../../apply/rules/recreation.ts";
import { planPrune, type RemovalFacts } from "../../../apply/rules/removal.ts";
import { reasonToKeepInWorks, sizeWithKeptConfig } from "../../../apply/works/config-users.ts";
import type { DesiredObjects } from "../../../apply/works/desired-objects.ts";
import { lingeringOf } from "../../../apply/works/lingering.ts";
import { hasWrongRules } from "../../../apply/works/orphaning.ts";
import type { Work } from "../../../apply/works/work.ts";
import { healthOfStatuses, isApplied } from "../../../apply/works/work.ts";
import type { ManifestChange, WorkDiff } from "../../../apply/works/work-diff.ts";
import { manifestToSend } from "../../../apply/works/work-diff.ts";
import type { WorkManifest } from "../../../apply/works/work-manifest.ts";
import { earliest } from "../../../kube/control-loop.ts";
import { describeOrigin } from "../../../manifest/manifest.ts";
import { fieldDiffs } from "../../plan/field-diffs.ts";
import type { PlannedChange } from "../../plan/plan.ts";
import type { ClusterDiff, ClusterUpdate, Comparison, DiffSummary, OtherClaims, SentObject } from "../cluster-state.ts";
import { sentObjectOf } from "../cluster-state.ts";
import { awaitsAgent } from "../cluster-status.ts";
import { noticesFor, type WorksLimit } from "./limits.ts";
import type { WorksPlan } from "./write.ts";

/** What the status says of a cluster that gets works. */
export interface WorksAgent {
  /** It is our current agent. */
  readonly isOurs: boolean;
  readonly limits: readonly WorksLimit[];
}

const aggregationRemedy =
  'if OCM\'s agent is forbidden to write this kind, allow it in a ClusterRole labelled open-cluster-management.io/aggregate-to-work: "true"';

/** Compares a cluster's works with what they should carry. `write` is given the result when the cluster is due. */
export function compareWorks(
  works: readonly Work[],
  desired: DesiredObjects,
  diff: WorkDiff,
  write: (plan: WorksPlan, update: ClusterUpdate) => Promise<void>,
  now: number,
  agent: WorksAgent = { isOurs: false, limits: [] },
): Comparison {
  const added = diff.changes.flatMap((change) =>
    change.desired.isImplied || change.current?.isImplied === false ? [] : [change.desired],
  );
  const removed = diff.undeclared.map((manifest) => sentObjectOf(manifest, desired.guardedKinds));
  const finish = (others: OtherClaims, limit: GuardLimit | undefined): ClusterDiff => {
    const conflicts = new Map<string, string>();
    const unclaimed: string[] = [];
    for (const manifest of added) {
      const conflict = others.conflictOver(manifest, manifest.body);
      if (conflict) conflicts.set(manifest.key, conflict);
      else if (!others.isInOtherWork(manifest.key)) unclaimed.push(manifest.key);
    }
    const sizeBefore = Math.min(sizeWithKeptConfig(works) ?? diff.size, diff.size);
    const plan = { desired, diff, conflicts, unclaimed, sizeBefore };
    const factsOf = (object: SentObject): RemovalFacts => {
      const facts = others.removalFacts(object);
      return { ...facts, nextOwner: facts.nextOwner ?? reasonToKeepInWorks(works, diff, object.key) };
    };
    const summary = summarize(plan, agent);
    const lingering = works.flatMap((work) => lingeringOf(work, now) ?? []);
    return {
      ...summary,
      failure: summary.failure ?? lingering.find(({ reason }) => reason === "DeletionStuck"),
      isApplied: summary.isApplied && lingering.length === 0,
      message: summary.message ?? lingering[0]?.message,
      changesAt: earliest(...lingering.map(({ changesAt }) => changesAt)),
      hasChanges: summary.hasChanges || works.some((work) => hasWrongRules(work, desired)),
      prune: planPrune(removed, factsOf, { sizeBefore, declared: desired.size, limit }),
      write: (update) => write(plan, update),
      describeWrites: () => describeWrites(plan, agent),
    };
  };
  return { added, removed, finish };
}

function summarize({ desired, diff, conflicts }: WorksPlan, agent: WorksAgent): Omit<DiffSummary, "prune"> {
  const describe = (key: string, message: string): string => {
    const { ref } = desired.manifests.get(key) as WorkManifest;
    const origin = desired.originOf(key);
    return origin ? describeOutcome({ origin, ref }, message) : `${describeRef(ref)}: ${message}`;
  };
  const { unready } = diff;
  const [refused] = desired.refusals;
  const [conflict] = conflicts;
  const rejected = unready.find(({ state }) => state === "Rejected");
  const isCustomKind = rejected?.ref.group.includes(".") && !rejected.ref.group.endsWith(".k8s.io");
  const remedy = isCustomKind && !rejected?.reason && !agent.isOurs ? `; ${aggregationRemedy}` : "";
  const worst = unready.find(({ state }) => state === "Failed") ?? unready.find(isApplied) ?? unready[0];
  return {
    digest: desired.digest,
    hasChanges: diff.changes.length > 0 || diff.isMoving || diff.changesExecutor || diff.misplaced.length > 0,
    knowsRemovals: true,
    refusal: refused
      ? { reason: refused.reason, message: describeOutcome(refused, refused.message) }
      : conflict && { reason: "Conflict", message: describe(...conflict) },
    failure: rejected && {
      reason: rejected.reason ?? "ApplyFailed",
      message: describe(rejected.key, rejected.message + remedy),
    },
    hasConflicts: conflicts.size > 0,
    isApplied: unready.every(isApplied),
    health: healthOfStatuses(unready),
    message: worst && (worst.state === "Pending" ? awaitsAgent : describe(worst.key, worst.message)),
    notices: noticesFor(agent.limits, agent.isOurs),
  };
}

function describeWrites({ desired, diff, conflicts }: WorksPlan, agent: WorksAgent): PlannedChange[] {
  const describe = (change: ManifestChange): PlannedChange[] => {
    const { desired: manifest, current } = change;
    if (manifest.isImplied) {
      const wasDeclared = current && !current.isImplied;
      return wasDeclared ? [{ action: "keep", object: current.ref, message: "other objects are still in it" }] : [];
    }
    const origin = desired.originOf(manifest.key);
    const common = { object: manifest.ref, file: origin && describeOrigin(origin), wave: manifest.wave || undefined };
    const conflict = conflicts.get(manifest.key);
    if (conflict) return [{ ...common, action: "fail", message: conflict }];
    if (!current) return [{ ...common, action: "create" }];
    try {
      const fields = fieldDiffs(current.body, manifestToSend(change).body, manifest.body);
      const message = agent.isOurs
        ? recreationWarning(manifest.body, manifest.isGuardedUnder(desired.guardedKinds))
        : undefined;
      return fields.length > 0 ? [{ ...common, action: "change", fields, message }] : [];
    } catch (error) {
      return [{ ...common, action: "fail", message: messageOf(error) }];
    }
  };
  return [
    ...diff.changes.flatMap(describe),
    ...desired.refusals.map(
      ({ ref, origin, message }): PlannedChange => ({
        action: "fail",
        object: ref,
        file: describeOrigin(origin),
        message,
      }),
    ),
  ];
}
