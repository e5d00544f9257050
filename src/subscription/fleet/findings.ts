import { groupBy } from "../../api/collections.ts";
import type { ConditionUpdate } from "../../api/conditions.ts";
import type { SubscriptionState } from "../../api/subscription.ts";
import { count, firstFew, shortRevision } from "../../api/text.ts";
import type { Line } from "./cluster-status.ts";
import type { FleetOutcome } from "./result.ts";

type Cause = Pick<ConditionUpdate, "reason" | "message">;

/** Why the clusters are not all as they should be, held deletions and posthooks aside. */
export function fleetSetback({ obstacle, lines, rollout }: FleetOutcome, revision: string): Cause | undefined {
  if (obstacle) return obstacle;
  const failed = lines.filter(({ sync }) => sync === "Failed");
  if (failed[0]) return { reason: failed[0].reason ?? "ApplyFailed", message: describeLines(failed) };
  const { total, synced, unreachable, updating, waiting } = tallyOf(lines);
  if (total === 0)
    return { reason: "NoClusters", message: "spec.placement chooses no cluster that this namespace may use" };
  if (unreachable === total) return { reason: "ClustersUnreachable", message: describeLines(lines) };
  const name = shortRevision(revision);
  if (rollout && rollout.phase !== "Complete")
    return { reason: "RollingOut", message: `${name}: ${rollout.message ?? "waits for its placement"}` };
  if (updating + waiting === 0) return undefined;
  const behind = describeLines(lines.filter(({ sync }) => sync === "Updating" || sync === "Waiting"));
  return { reason: "RollingOut", message: `${name} is applied on ${synced} of ${count(total, "cluster")}; ${behind}` };
}

export function fleetSuccess({ lines, objects = [] }: FleetOutcome, revision: string): string {
  const { synced, unreachable } = tallyOf(lines);
  const absent = unreachable > 0 ? `; ${unreachable} unreachable` : "";
  return `${count(objects.length, "object")} applied from ${shortRevision(revision)} on ${count(synced, "cluster")}${absent}`;
}

export function fleetHealth({ lines: all }: FleetOutcome): ConditionUpdate {
  const lines = all.filter(({ sync }) => sync !== "Leaving");
  const grades: [ConditionUpdate["status"], string, Line[]][] = [
    ["False", "Failed", lines.filter(({ health }) => health === "Failed")],
    ["False", "Progressing", lines.filter(({ health }) => health === "Progressing")],
    ["Unknown", "NotApplied", lines.filter(({ health, sync }) => health === "Unknown" && sync !== "Unreachable")],
    ["Unknown", "ClustersUnreachable", lines.filter(({ sync }) => sync === "Unreachable")],
  ];
  const [status, reason, found] = grades.find(([, , some]) => some.length > 0) ?? [];
  if (status && reason && found) return { type: "Healthy", status, reason, message: describeLines(found) };
  if (lines.length === 0)
    return { type: "Healthy", status: "Unknown", reason: "NotAssessed", message: "there is no cluster" };
  return { type: "Healthy", status: "True", reason: "Healthy", message: "every object is healthy on every cluster" };
}

export function tallyOf(lines: readonly Line[]): NonNullable<SubscriptionState["clusters"]> {
  const bySync = groupBy(lines, ({ sync }) => sync);
  const amount = (sync: Line["sync"]): number => bySync.get(sync)?.length ?? 0;
  return {
    total: lines.length - amount("Leaving"),
    synced: amount("Synced"),
    healthy: bySync.get("Synced")?.filter(({ health }) => health === "Healthy").length ?? 0,
    updating: amount("Updating"),
    waiting: amount("Waiting"),
    failed: amount("Failed"),
    unreachable: amount("Unreachable"),
    leaving: amount("Leaving"),
  };
}

/** Clusters that say the same are named together. */
function describeLines(lines: readonly Line[]): string {
  const alike = groupBy(
    lines,
    ({ message, sync }) => message ?? (sync === "Waiting" ? "its turn has not come" : "it is being updated"),
  );
  return firstFew(
    Array.from(
      alike,
      ([message, group]) =>
        `${firstFew(
          group.map(({ name }) => name),
          3,
          ", ",
        )}: ${message}`,
    ),
  );
}
