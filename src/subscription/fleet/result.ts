import { groupBy } from "../../api/collections.ts";
import type { FleetRecord } from "../../api/inventory.ts";
import { describeRef } from "../../api/object.ts";
import { count, firstFew, shortRevision } from "../../api/text.ts";
import type { Deletion } from "../../apply/rules/deletion-order.ts";
import { nameOfCluster, pruneName } from "../../apply/rules/deletion-order.ts";
import { findWorst } from "../../apply/rules/health.ts";
import type { Cause, ClusterStatus, DeliveryResult, FleetStatus } from "../destination.ts";
import { describeHeld } from "../held.ts";
import { countClusters } from "../status/subscription-report.ts";
import type { ClusterState, FleetDiff } from "./cluster-state.ts";
import { needsUpdate } from "./cluster-state.ts";
import type { FleetDecision, ObservedFleet } from "./decide.ts";
import type { ClusterSelection } from "./placement/selection.ts";

/** The part of a result that follows from the clusters' statuses alone. `failure` is what holds up every cluster. */
export function summarizeFleet(fleet: FleetStatus, revision: string, failure: Cause | undefined): DeliveryResult {
  const { synced, unreachable } = countClusters(fleet.clusters);
  const objects = count(fleet.declared?.length ?? 0, "object");
  const absent = unreachable > 0 ? `; ${unreachable} unreachable` : "";
  return {
    revision,
    failure: failure ?? failureIn(fleet, revision),
    success: `${objects} applied from ${shortRevision(revision)} on ${count(synced, "cluster")}${absent}`,
    health: healthOfClusters(fleet.clusters.filter(({ sync }) => sync !== "Leaving")),
    notices: [],
    fleet,
  };
}

/** The part of a result that is about deletions: what is held, and what waits for another Subscription. */
export function summarizeDeletions(
  { leavingDeletions }: ObservedFleet,
  { rollout, departures }: FleetDecision,
): Pick<DeliveryResult, "held" | "notices" | "waitsOnOthers"> {
  const clusters = rollout?.target.clusters ?? [];
  const diffs = clusters.flatMap(({ diff }) => diff ?? []);
  const handedOver = diffs.flatMap(({ prune }) =>
    Array.from(prune.handedOver, ([{ ref }, why]) => `${describeRef(ref)}: ${why}`),
  );
  const staying = Array.from(departures.handovers, ([cluster, why]) => `${cluster} keeps its objects for now: ${why}`);
  const notices = [...new Set(handedOver), ...staying];
  const others = new Set(diffs.flatMap((diff) => diff.notices));

  // Everything that an approval would release, so that it is asked for once and not stage by stage.
  const on = (cluster: string, objects: readonly Deletion[] = []): Deletion[] =>
    objects.map((each) => ({ ...each, cluster }));
  const leaving = [...departures.held.keys()];
  const pruned = clusters.flatMap(({ name, diff }) => (diff?.prune.hold ? on(name, diff.prune.deletions) : []));
  const deletions = [...leaving.flatMap((name) => on(name, leavingDeletions.get(name))), ...pruned];
  const covered = [...leaving.map(nameOfCluster), ...(pruned.length > 0 ? [pruneName] : [])];
  const [why = diffs.find(({ prune }) => prune.hold)?.prune.hold] = departures.held.values();
  return {
    held: why ? describeHeld(why, deletions, covered) : undefined,
    notices: [...notices, ...others],
    waitsOnOthers:
      notices.length > 0 || leaving.length > 0 || diffs.some(({ hasConflicts, prune }) => hasConflicts || prune.hold),
  };
}

function failureIn({ clusters, rollout }: FleetStatus, revision: string): Cause | undefined {
  const failed = clusters.filter(({ sync }) => sync === "Failed");
  if (failed[0]) return { reason: failed[0].reason ?? "ApplyFailed", message: describeClusters(failed) };
  const { total, synced, unreachable, updating, waiting } = countClusters(clusters);
  if (total === 0)
    return { reason: "NoClusters", message: "spec.placement chooses no cluster that this namespace may use" };
  const denied = clusters.filter(({ reason }) => reason === "ClusterDenied");
  // Unlike one that is silent, it will never catch up by itself.
  const denial = denied[0] && ({ reason: "ClusterDenied", message: describeClusters(denied) } as const);
  if (unreachable === total) return denial ?? { reason: "ClustersUnreachable", message: describeClusters(clusters) };
  const name = shortRevision(revision);
  if (rollout && rollout.phase !== "Complete")
    return { reason: "RollingOut", message: `${name}: ${rollout.message ?? "waits for its placement"}` };
  if (updating + waiting === 0) return denial;
  const behind = describeClusters(clusters.filter(({ sync }) => sync === "Updating" || sync === "Waiting"));
  return { reason: "RollingOut", message: `${name} is applied on ${synced} of ${count(total, "cluster")}; ${behind}` };
}

function healthOfClusters(clusters: readonly ClusterStatus[]): DeliveryResult["health"] {
  if (clusters.length === 0) return { reason: "NotAssessed", message: "there is no cluster" };
  const worst = findWorst(clusters, ({ health, sync }) => {
    if (health === "Unknown") return sync === "Unreachable" ? "ClustersUnreachable" : "NotApplied";
    return health === "Healthy" ? undefined : health;
  });
  if (!worst) return { reason: "Healthy", message: "every object is healthy on every cluster" };
  return { reason: worst.reason, message: describeClusters(worst.items) };
}

function describeClusters(clusters: readonly ClusterStatus[]): string {
  const explained = clusters.map(({ name, message, sync }) => ({
    name,
    message: message ?? (sync === "Waiting" ? "its turn has not come" : "it is being updated"),
  }));
  return firstFew(describeGroups(explained));
}

/** Clusters that say the same are named together. */
function describeGroups(clusters: readonly { name: string; message: string }[]): string[] {
  return Array.from(
    groupBy(clusters, ({ message }) => message),
    ([message, group]) => {
      const names = group.map(({ name }) => name);
      return `${firstFew(names, 3, ", ")}: ${message}`;
    },
  );
}

export function placementFailure({ fault }: ClusterSelection): Cause | undefined {
  if (!fault) return undefined;
  return { reason: "InvalidPlacement", message: `${fault}; every cluster keeps its objects until that is put right` };
}

/** What agents have found changed and left so. */
export function driftIn(clusters: readonly ClusterState[]): string[] {
  const drifted = clusters.flatMap(({ name, diff }) => (diff?.drift ? [{ name, message: diff.drift }] : []));
  return describeGroups(drifted);
}

/** What waits for the time window to open, if anything does. */
export function backlogOf(
  newest: FleetDiff,
  { leaving }: ClusterSelection,
  record: FleetRecord,
  isStaged: boolean,
): Cause | undefined {
  const name = shortRevision(newest.revision);
  const behind =
    newest.clusters.filter(({ diff }) => diff && (needsUpdate(diff) || diff.prune.hold)).length + leaving.length;
  if (behind > 0) return { reason: "Blocked", message: `${name} waits with changes for ${count(behind, "cluster")}` };
  const isFinished =
    (!isStaged || record.rollout?.phase === "Complete") && (record.hooks?.finished ?? 0) >= newest.hooks.length;
  const message = `the rollout of ${name} ${record.rollout?.cause ?? "or its hooks have not finished"}`;
  return isFinished ? undefined : { reason: "Blocked", message };
}
