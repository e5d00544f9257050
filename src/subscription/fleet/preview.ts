import { groupBy } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { messageOf } from "../../api/problem.ts";
import { manifestsOf } from "../../apply/works/work.ts";
import type { ManifestChange } from "../../apply/works/work-diff.ts";
import { manifestToSend } from "../../apply/works/work-diff.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import { describeOrigin } from "../../manifest/manifest.ts";
import type { ClusterStatus, Preview } from "../destination.ts";
import { fieldDiffs } from "../plan/field-diffs.ts";
import type { ClusterGroup, PlannedChange } from "../plan/plan.ts";
import type { ClusterDiff, ClusterState } from "./cluster-state.ts";
import type { FleetDecision, ObservedFleet } from "./decide.ts";

type ClusterPlan = Omit<ClusterGroup, "clusters"> & { cluster: string };

/** Puts a decision into words. It shows where the rollout ends, not only the stage that would go first. */
export function describeDecision(
  { record, selection, works, newest }: ObservedFleet,
  { rollout, started, departures }: FleetDecision,
  undelivered: readonly ClusterStatus[],
): Preview {
  const plans: ClusterPlan[] = [
    ...(rollout?.target.clusters ?? []).map(planFor),
    ...selection.leaving.map((cluster) => ({
      cluster,
      note: "no longer chosen; what another Subscription declares there stays",
      changes: manifestsOf(works.get(cluster) ?? []).flatMap((manifest) => removalOf(manifest, departures.hold)),
    })),
    ...undelivered.flatMap(({ name, sync, message }) =>
      sync === "Leaving" ? [] : [{ cluster: name, changes: [], [sync === "Failed" ? "error" : "note"]: message }],
    ),
  ];
  const alike = groupBy(plans, ({ cluster: _cluster, ...plan }) => digestOf(plan));
  const groups = Array.from(alike.values(), (members) => {
    const { cluster: _cluster, ...plan } = members[0] as ClusterPlan;
    return { clusters: members.map(({ cluster }) => cluster), ...plan };
  });

  const staged = rollout?.settings && started?.phase !== "Complete" ? rollout : undefined;
  const isStopped = started?.phase === "Halted" || started?.phase === "RolledBack";
  const hooks = started?.run === record.rollout?.run ? [] : (newest?.hooks ?? []);
  return {
    groups,
    error: staged?.stageProblem?.message,
    stages: staged?.stageProblem ? undefined : staged?.stages.map(({ name, clusters }) => ({ name, clusters })),
    hooks: hooks.length > 0 ? hooks.map(({ type, object }) => ({ type, name: object.metadata.name })) : undefined,
    notes: [
      ...(selection.fault ? [selection.fault] : []),
      ...(isStopped
        ? [`these objects have been tried, and go no further until a sync is asked for: the rollout ${started.cause}`]
        : []),
    ],
  };
}

function planFor({ name: cluster, diff, problem, isUnreachable, isKept }: ClusterState): ClusterPlan {
  if (problem || !diff) return { cluster, changes: [], error: problem?.message };
  const note = isUnreachable ? "unreachable; on its return" : isKept ? "once the placement decides on it" : undefined;
  const { deletions, released, handedOver, hold } = diff.prune;
  const writes = [
    ...diff.changes.flatMap((change) => writeOf(change, diff)),
    ...diff.desired.refusals.map(
      ({ ref, origin, message }): PlannedChange => ({
        action: "fail",
        object: ref,
        file: describeOrigin(origin),
        message,
      }),
    ),
  ];
  // Nothing is pruned until everything has applied.
  const removals = writes.some(({ action }) => action === "fail")
    ? []
    : [
        ...deletions.flatMap((manifest) => removalOf(manifest, hold)),
        ...released.flatMap((manifest) =>
          manifest.isOrphaned ? removalOf(manifest, undefined) : [kept(manifest, "another Subscription has it")],
        ),
        ...Array.from(handedOver, ([manifest, why]) => kept(manifest, why)),
      ];
  return { cluster, changes: [...writes, ...removals], note };
}

function writeOf(change: ManifestChange, diff: ClusterDiff): PlannedChange[] {
  const { desired, current } = change;
  if (desired.isImplied) return current && !current.isImplied ? [kept(current, "other objects are still in it")] : [];
  const origin = diff.desired.originOf(desired.key);
  const common = { object: desired.ref, file: origin && describeOrigin(origin), wave: desired.wave || undefined };
  const conflict = diff.conflicts.get(desired.key);
  if (conflict) return [{ ...common, action: "fail", message: conflict }];
  if (!current) return [{ ...common, action: "create" }];
  try {
    const fields = fieldDiffs(current.body, manifestToSend(change).body);
    return fields.length > 0 ? [{ ...common, action: "change", fields }] : [];
  } catch (error) {
    return [{ ...common, action: "fail", message: messageOf(error) }];
  }
}

function removalOf(manifest: WorkManifest, hold: string | undefined): PlannedChange[] {
  if (manifest.isImplied) return [];
  if (manifest.isOrphaned)
    return [kept(manifest, `kept, as it is or holds an object marked ${annotations.doNotDelete}`)];
  return [{ action: hold ? "hold" : "delete", object: manifest.ref, message: hold }];
}

function kept({ ref }: WorkManifest, message: string): PlannedChange {
  return { action: "keep", object: ref, message };
}
