import type { Reason } from "../../api/reasons.ts";
import { type ManagedClustersUpgrade, summarizeUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { EventType } from "../../kube/events.ts";
import { membersIn, phases } from "./member.ts";

export interface News {
  readonly type: EventType;
  readonly reason: Reason;
  readonly message: string;
}

const titles = { platform: "Cluster", operators: "Operators" } as const;

/** The events for a change of status: each phase that ends, and the end of the run. */
export function newsOf(before: ManagedClustersUpgrade, after: ManagedClustersUpgrade): News[] {
  const earlier = new Map(membersIn(before).map((member) => [member.name, member]));
  const news = membersIn(after).flatMap((member) =>
    phases.flatMap((phase): News[] => {
      const { state, message = state } = member[phase];
      if ((state !== "Completed" && state !== "Failed") || earlier.get(member.name)?.[phase].state === state) return [];
      const type = state === "Failed" ? "Warning" : "Normal";
      return [{ type, reason: `${titles[phase]}Upgrade${state}`, message: `${member.name}: ${message}` }];
    }),
  );
  const { phase, message } = summarizeUpgrade(after);
  if ((phase === "Complete" || phase === "Failed" || phase === "Refused") && summarizeUpgrade(before).phase !== phase)
    news.push({ type: phase === "Complete" ? "Normal" : "Warning", reason: `Upgrade${phase}`, message });
  return news;
}
