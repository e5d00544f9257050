import type { Finding } from "../../api/conditions.ts";
import { firstFew, truncate } from "../../api/text.ts";
import type { Decision } from "./decision/decide.ts";
import type { Group } from "./decision/group.ts";

export const conditionType = "TopologyReconciled";

const subjects = {
  controlPlane: "ControlPlane",
  machineDeployments: "MachineDeployments",
  machinePools: "MachinePools",
};

export function notReconciled(reason: string, message: string): Finding {
  return { type: conditionType, status: "False", reason, message: truncate(message, 2000) };
}

export function describeWait({ name, wait, live }: Group): string {
  return `${name} waits to be ${live && wait?.cause !== "CreatePending" ? "upgraded" : "created"}: ${wait?.why}`;
}

/** For a decision that has been applied in full. A deferral is reported last, since it alone is meant to last. */
export function findingOf({ groups }: Decision): Finding {
  const waiting = groups.filter(({ wait }) => wait);
  const first = waiting.find(({ wait }) => wait?.cause !== "UpgradeDeferred") ?? waiting[0];
  if (first) return notReconciled(`${subjects[first.role]}${first.wait?.cause}`, firstFew(waiting.map(describeWait)));
  return {
    type: conditionType,
    status: "True",
    reason: "ReconcileSucceeded",
    message: "every object matches the class",
  };
}
