import { expect, test } from "vitest";
import { healthOf } from "../../src/apply/rules/health.ts";
import { clusterDeployment, hostedCluster } from "../support/provisioning.ts";

function stateOf(object, statuses, reason) {
  const conditions = Object.entries(statuses).map(([type, status]) => ({ type, status, reason }));
  return healthOf({ ...object, status: conditions.length > 0 ? { conditions } : undefined }, true).state;
}

const running = { Available: "True", ClusterVersionAvailable: "True", Progressing: "False", Degraded: "False" };
test.each([
  [{}, undefined, "Unknown"],
  [{ Available: "False", Degraded: "True", Progressing: "False" }, undefined, "Progressing"],
  [{ ...running, Degraded: "True", ClusterVersionProgressing: "True" }, undefined, "Progressing"],
  [running, "Blocked", "Progressing"],
  [running, "AsExpected", "Healthy"],
  [{ ...running, Degraded: "True" }, undefined, "Failed"],
])("a HostedCluster with %j, for the reason %s, is %s", (statuses, reason, expected) => {
  expect(stateOf(hostedCluster("c"), statuses, reason)).toBe(expected);
});

test.each([
  [undefined, {}, "Unknown"],
  [undefined, { Provisioned: "False" }, "Progressing"],
  [undefined, { ProvisionStopped: "True" }, "Failed"],
  [undefined, { Ready: "True" }, "Healthy"],
  ["Hibernating", { Ready: "True", Hibernating: "False" }, "Progressing"],
  ["Hibernating", { Ready: "False", Hibernating: "True" }, "Healthy"],
  ["Running", { Ready: "False", Hibernating: "True" }, "Progressing"],
])("a ClusterDeployment that is to be %s, with %j, is %s", (powerState, statuses, expected) => {
  expect(stateOf(clusterDeployment("c", { powerState }), statuses)).toBe(expected);
});
