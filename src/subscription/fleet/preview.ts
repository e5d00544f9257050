import { groupBy } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { refKey } from "../../api/object.ts";
import { asProblem } from "../../api/problem.ts";
import { clustersInReport, subscriptionReports } from "../../api/subscription-report.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { ClusterStatus, DeliveryRequest, Preview } from "../destination.ts";
import { describeCascade } from "../held.ts";
import type { ClusterGroup, PlannedChange } from "../plan/plan.ts";
import { identityOf } from "../plan/plan.ts";
import type { Supplier } from "../plan/suppliers.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { AgentInfo } from "./agent/cluster-infos.ts";
import type { ClusterState, SentObject } from "./cluster-state.ts";
import type { FleetDecision, ObservedFleet } from "./decide.ts";
import type { Fleet } from "./fleet.ts";

type ClusterPlan = Omit<ClusterGroup, "clusters"> & { cluster: string };

/** Puts a decision into words. It shows where the rollout ends, not only the stage that would go first. */
export function describeDecision(
  observed: ObservedFleet,
  { rollout, started, departures }: FleetDecision,
  undelivered: readonly ClusterStatus[],
  suppliersOn?: DeliveryRequest["suppliersOn"],
): Preview {
  const { record, selection, newest } = observed;
  const plans: ClusterPlan[] = [
    ...(rollout?.target.clusters ?? []).map((each) => planFor(each, suppliersOn?.(each.name))),
    ...selection.leaving.map((cluster) => departureFrom(cluster, observed, departures.held.get(cluster))),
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
      ...new Set(rollout?.target.clusters.flatMap(({ diff }) => diff?.notices ?? [])),
      ...(selection.fault ? [selection.fault] : []),
      ...(isStopped
        ? [`these objects have been tried, and go no further until a sync is asked for: the rollout ${started.cause}`]
        : []),
    ],
  };
}

/** Marks the clusters whose works the plan may not see, and has agents verify the rest if that was asked for. */
export async function completePreview(
  predicted: Preview,
  observed: ObservedFleet,
  { settings, order, suppliersOn }: DeliveryRequest,
  { hub, fleet, runtime }: { hub: Cluster; fleet: Fleet; runtime: SubscriptionRuntime },
): Promise<Preview> {
  const clusters = observed.newest?.clusters ?? [];
  let preview = predicted;
  if (fleet.worksHidden) {
    // The report names those that have works and are no longer chosen, or are about to get a Delivery.
    const report = await hub.client.get(subscriptionReports, runtime.subscription.metadata).catch((error: unknown) => {
      throw asProblem(error, "ListFailed");
    });
    const reported = clustersInReport(report).filter(({ transport }) => transport === "Works");
    const chosen = clusters.filter(({ diff, waitsFor }) => diff && !diff.content && !waitsFor);
    const names = [...new Set([...chosen, ...reported].map(({ name }) => name))];
    preview = withUnchecked(predicted, names, `they get works, and ${fleet.worksHidden}`);
  }
  const { verifier } = fleet.plan ?? {};
  if (!verifier) return preview;
  const { verifyGroups } = await import("../verification/groups.ts");
  const infoOf = (cluster: string): AgentInfo | undefined => fleet.deliveries.infoOf(cluster);
  return verifyGroups(preview, {
    verifier,
    subscription: runtime.key,
    clusters,
    limit: settings.pruneLimit,
    order,
    infoOf,
    suppliersOn,
  });
}

function withUnchecked(preview: Preview, names: readonly string[], unchecked: string): Preview {
  if (names.length === 0) return preview;
  const hidden = new Set(names);
  const known = preview.groups
    .map((group) => ({ ...group, clusters: group.clusters.filter((name) => !hidden.has(name)) }))
    .filter(({ clusters }) => clusters.length > 0);
  return { ...preview, groups: [...known, { clusters: names, changes: [], unchecked }] };
}

function planFor(
  { name: cluster, diff, problem, isUnreachable, waitsFor }: ClusterState,
  suppliers?: readonly Supplier[],
): ClusterPlan {
  if (problem || !diff) return { cluster, changes: [], error: problem?.message };
  const note = isUnreachable ? "unreachable; on its return" : waitsFor && `not yet: ${waitsFor}`;
  const { deletions, released, handedOver, hold } = diff.prune;
  const writes = diff.describeWrites(suppliers);
  // Nothing is pruned until everything has applied.
  const removals = writes.some(({ action }) => action === "fail")
    ? []
    : [
        ...deletions.flatMap((object) => removalOf(object, hold)),
        ...released.flatMap((object) =>
          object.isOrphaned ? removalOf(object, undefined) : [kept(object, "another Subscription has it")],
        ),
        ...Array.from(handedOver, ([object, why]) => kept(object, why)),
      ];
  // One that moves to a version which is not served yet only looks undeclared.
  const awaited = new Set(writes.flatMap(({ object, unchecked }) => (unchecked ? [refKey(object)] : [])));
  return { cluster, changes: [...writes, ...removals.filter(({ object }) => !awaited.has(refKey(object)))], note };
}

function departureFrom(cluster: string, observed: ObservedFleet, hold: string | undefined): ClusterPlan {
  const going = new Set(observed.leavingDeletions.get(cluster)?.map(({ key }) => key));
  const changes = (observed.leavingObjects.get(cluster) ?? []).flatMap((object) =>
    going.has(object.key) || object.isOrphaned || object.isImplied
      ? removalOf(object, hold)
      : [kept(object, "another Subscription declares it there")],
  );
  return { cluster, changes, note: hold ? "no longer chosen, and leaves after approval" : "no longer chosen" };
}

function removalOf(object: SentObject, hold: string | undefined): PlannedChange[] {
  if (object.isImplied) return [];
  if (object.isOrphaned) return [kept(object, `kept, as it is or holds an object marked ${annotations.doNotDelete}`)];
  return [
    {
      action: hold ? "hold" : "delete",
      object: identityOf(object.ref),
      message: hold,
      cascade: describeCascade(object),
    },
  ];
}

function kept({ ref }: SentObject, message: string): PlannedChange {
  return { action: "keep", object: identityOf(ref), message };
}
