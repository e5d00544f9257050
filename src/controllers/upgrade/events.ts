import type { Reason } from "../../api/reasons.ts";
import { type ManagedClustersUpgrade, summarizeUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { EventType } from "../../kube/events.ts";
import { judgeUpgrade } from "../../verdict/operations.ts";
import { phases, targetsIn } from "./target.ts";

export interface UpgradeEvent {
  readonly type: EventType;
  readonly reason: Reason;
  readonly message: string;
}

const titles = { platform: "Cluster", operators: "Operators" } as const;

/** The events for a change of status: each phase that ends, and the end of the run. */
export function eventsOf(before: ManagedClustersUpgrade, after: ManagedClustersUpgrade): UpgradeEvent[] {
  const earlier = new Map(targetsIn(before).map((target) => [target.name, target]));
  const events = targetsIn(after).flatMap((target) =>
    phases.flatMap((phase): UpgradeEvent[] => {
      const { state, message = state, isBlocked } = target[phase];
      if (isBlocked && !earlier.get(target.name)?.[phase].isBlocked)
        return [{ type: "Warning", reason: "ClusterUpgradeBlocked", message: `${target.name}: ${message}` }];
      if ((state !== "Completed" && state !== "Failed") || earlier.get(target.name)?.[phase].state === state) return [];
      const type = state === "Failed" ? "Warning" : "Normal";
      return [{ type, reason: `${titles[phase]}Upgrade${state}`, message: `${target.name}: ${message}` }];
    }),
  );
  const { phase, message } = summarizeUpgrade(after);
  if ((phase === "Complete" || phase === "Failed" || phase === "Refused") && summarizeUpgrade(before).phase !== phase)
    events.push({ type: phase === "Complete" ? "Normal" : "Warning", reason: `Upgrade${phase}`, message });
  const verdict = judgeUpgrade(after);
  if (verdict.reason === "UpgradeFailing" && judgeUpgrade(before).reason !== verdict.reason)
    events.push({ type: "Warning", reason: "UpgradeFailing", message: verdict.message });
  return events;
}
