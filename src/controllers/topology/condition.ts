import type { ConditionUpdate } from "../../api/conditions.ts";
import { describeRef, type KubeObject, refOf } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import { firstFew, truncate } from "../../api/text.ts";
import type { MachineGroup } from "./decision/builder.ts";
import type { TopologyDecision } from "./decision/decide.ts";

export const conditionType = "TopologyReconciled";

const subjects = {
  controlPlane: "ControlPlane",
  machineDeployments: "MachineDeployments",
  machinePools: "MachinePools",
} as const;

export function notReconciled(reason: Reason, message: string): ConditionUpdate {
  return { type: conditionType, status: "False", reason, message: truncate(message, 2000) };
}

export function describeWait({ name, wait, live }: MachineGroup): string {
  return `${name} waits to be ${live && wait?.cause !== "CreatePending" ? "upgraded" : "created"}: ${wait?.why}`;
}

/**
 * The condition for a decision that was applied in full. `unowned` objects are no longer needed, but we never applied
 * them.
 */
export function reconciledCondition(
  { groups }: TopologyDecision,
  unowned: readonly KubeObject[] = [],
): ConditionUpdate {
  const waiting = groups.filter(({ wait }) => wait);
  // A deferral is reported last, since it alone is meant to last.
  const first = waiting.find(({ wait }) => wait?.cause !== "UpgradeDeferred") ?? waiting[0];
  if (first?.wait)
    return notReconciled(`${subjects[first.role]}${first.wait.cause}`, firstFew(waiting.map(describeWait)));
  const left = firstFew(unowned.map((object) => describeRef(refOf(object))));
  const remark = left && `; delete what is no longer needed and fleetsync never applied: ${left}`;
  return {
    type: conditionType,
    status: "True",
    reason: "ReconcileSucceeded",
    message: `every object matches the class${remark}`,
  };
}
