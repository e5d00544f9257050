import type { ConditionUpdate } from "../../api/conditions.ts";
import { describeRef, type KubeObject, refOf } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import { firstFew, truncate } from "../../api/text.ts";
import type { Topology } from "../../api/topology/cluster.ts";
import type { MachineGroup } from "./decision/builder.ts";
import type { CurrentState } from "./decision/current.ts";
import type { TopologyDecision } from "./decision/decide.ts";
import { workerVersionPath } from "./decision/references.ts";
import { versionAt, whyUpgradeUnfinished } from "./decision/upgrade.ts";

const conditionType = "TopologyReconciled";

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
  { groups, topology, current }: TopologyDecision,
  unowned: readonly KubeObject[] = [],
): ConditionUpdate {
  const waiting = groups.filter(({ wait }) => wait);
  // A deferral is reported last, since it alone is meant to last.
  const first = waiting.find(({ wait }) => wait?.cause !== "UpgradeDeferred") ?? waiting[0];
  if (first?.wait)
    return notReconciled(`${subjects[first.role]}${first.wait.cause}`, firstFew(waiting.map(describeWait)));
  const upgrading = whyUpgrading(topology, groups, current);
  if (upgrading) return notReconciled("ClusterUpgrading", upgrading);
  const left = firstFew(unowned.map((object) => describeRef(refOf(object))));
  const remark = left && `; delete what is no longer needed and fleetsync never applied: ${left}`;
  return {
    type: conditionType,
    status: "True",
    reason: "ReconcileSucceeded",
    message: `every object matches the class${remark}`,
  };
}

/** An upgrade lasts until the machines have the version, and not only the objects. Provisioning is no upgrade. */
function whyUpgrading(topology: Topology, groups: readonly MachineGroup[], current: CurrentState): string | undefined {
  if (!versionAt(current.controlPlane, ["status", "version"])) return undefined;
  for (const { role, name, holder, live } of groups) {
    const path = role === "controlPlane" ? ["spec", "version"] : workerVersionPath;
    const version = versionAt(holder, path);
    if (live && versionAt(live, path) !== version) return `${name} is upgrading to ${version}`;
  }
  return whyUpgradeUnfinished(topology, current);
}
