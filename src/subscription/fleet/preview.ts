import { groupBy } from "../../api/collections.ts";
import type { FleetRecord } from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Change } from "../../apply/works/comparison.ts";
import { merged } from "../../apply/works/next-works.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import { describeOrigin } from "../../manifest/manifest.ts";
import { approves } from "../approval.ts";
import { fieldDiffs } from "../plan/field-diffs.ts";
import type { ClusterGroup, Plan, PlannedChange } from "../plan/plan.ts";
import { type Gap, type Site, withApprovals } from "./cluster-state.ts";
import { reasonToHoldClusters } from "./departures.ts";
import type { Ground, Prospect } from "./observe.ts";
import { otherLines } from "./result.ts";
import { renew } from "./rollout/progress.ts";
import { rolloutSettingsOf } from "./rollout/settings.ts";
import { stagesOf } from "./rollout/stages.ts";

type Effect = Omit<ClusterGroup, "clusters"> & { cluster: string };

/** Puts into words what the survey of a real sync found. `prospect` is absent when no managed cluster is chosen. */
export function planRemote(
  subscription: Subscription,
  record: FleetRecord,
  ground: Ground,
  prospect: Prospect | undefined,
): Pick<Plan, "groups" | "stages" | "hooks" | "notes" | "error"> {
  const { selection, shipped } = ground;
  const rollout = prospect && renew(record.rollout, { ...prospect, refresh: record.rollout?.refresh }, 0);
  const isApproved = prospect !== undefined && approves(subscription, prospect.revision);
  const loss = isApproved ? undefined : reasonToHoldClusters(selection.leaving, record);
  const effects: Effect[] = [
    ...withApprovals(prospect?.sites ?? [], rollout?.approved).map((site) => effectOn(site, isApproved)),
    ...selection.leaving.map((cluster) => ({
      cluster,
      note: "no longer chosen; what another Subscription declares there stays",
      changes: (shipped.get(cluster) ?? []).flatMap(({ parcels }) =>
        [...parcels.values()].flatMap((parcel) => removalOf(parcel, loss)),
      ),
    })),
    ...otherLines(selection, shipped, subscription.metadata.namespace ?? "").flatMap(({ name, sync, message }) =>
      sync === "Leaving" ? [] : [{ cluster: name, changes: [], [sync === "Failed" ? "error" : "note"]: message }],
    ),
  ];
  const alike = groupBy(effects, ({ cluster: _cluster, ...effect }) => digestOf(effect));
  const groups = Array.from(alike.values(), (members) => {
    const { cluster: _cluster, ...effect } = members[0] as Effect;
    return { clusters: members.map(({ cluster }) => cluster), ...effect };
  });

  const settings = prospect && rolloutSettingsOf(subscription);
  const stages = settings && rollout?.phase !== "Complete" ? stagesOf(selection, settings) : undefined;
  const isStuck = rollout?.phase === "Halted" || rollout?.phase === "RolledBack";
  const hooks = rollout?.run === record.rollout?.run ? [] : (prospect?.hooks ?? []);
  return {
    groups,
    error: stages instanceof Problem ? stages.message : undefined,
    stages: stages instanceof Problem ? undefined : stages?.map(({ name, clusters }) => ({ name, clusters })),
    hooks: hooks.length > 0 ? hooks.map(({ type, object }) => ({ type, name: object.metadata.name })) : undefined,
    notes: [
      ...(selection.fault ? [selection.fault] : []),
      ...(isStuck
        ? [`these objects have been tried, and go no further until a sync is asked for: the rollout ${rollout.cause}`]
        : []),
    ],
  };
}

function effectOn({ name: cluster, gap, problem, isAway, isKept }: Site, isApproved: boolean): Effect {
  if (problem || !gap) return { cluster, changes: [], error: problem?.message };
  const note = isAway ? "unreachable; on its return" : isKept ? "once the placement decides on it" : undefined;
  const { consignment, found, deletions, released, awaited, hold } = gap;
  const writes = [
    ...found.changes.flatMap((change) => writeOf(change, gap)),
    ...consignment.refusals.map(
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
        ...deletions.flatMap((parcel) => removalOf(parcel, isApproved ? undefined : hold)),
        ...released.flatMap((parcel) =>
          parcel.isOrphaned ? removalOf(parcel, undefined) : [kept(parcel, "another Subscription has it")],
        ),
        ...Array.from(awaited, ([parcel, why]) => kept(parcel, why)),
      ];
  return { cluster, changes: [...writes, ...removals], note };
}

function writeOf(change: Change, { consignment, conflicts }: Gap): PlannedChange[] {
  const { wanted, shipped } = change;
  if (wanted.isImplied) return shipped && !shipped.isImplied ? [kept(shipped, "other objects are still in it")] : [];
  const origin = consignment.originOf(wanted.key);
  const common = { object: wanted.ref, file: origin && describeOrigin(origin), wave: wanted.wave || undefined };
  const conflict = conflicts.get(wanted.key);
  if (conflict) return [{ ...common, action: "fail", message: conflict }];
  if (!shipped) return [{ ...common, action: "create" }];
  try {
    const fields = fieldDiffs(shipped.body, merged(change).body);
    return fields.length > 0 ? [{ ...common, action: "change", fields }] : [];
  } catch (error) {
    return [{ ...common, action: "fail", message: messageOf(error) }];
  }
}

function removalOf(parcel: WorkManifest, hold: string | undefined): PlannedChange[] {
  if (parcel.isImplied) return [];
  if (parcel.isOrphaned) return [kept(parcel, `kept, as it is or holds an object marked ${annotations.doNotDelete}`)];
  return [{ action: hold ? "hold" : "delete", object: parcel.ref, message: hold }];
}

function kept({ ref }: WorkManifest, message: string): PlannedChange {
  return { action: "keep", object: ref, message };
}
