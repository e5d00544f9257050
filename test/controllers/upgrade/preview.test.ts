import { expect, test } from "vitest";
import { factsIn } from "../../../src/clusterversion/facts.ts";
import { probeWork } from "../../../src/clusterversion/request.ts";
import { outlookOf } from "../../../src/controllers/upgrade/preview.ts";
import { ModelCluster, to } from "./model.ts";

function warningsFor(request, fate) {
  const cluster = new ModelCluster("a", { fate });
  const probe = probeWork("a", "probe", request);
  cluster.step("2030-01-01T00:00:00Z");
  cluster.serve(probe, 0);
  expect(cluster.isAsked).toBe(false);
  const { from, warnings } = outlookOf(cluster.managed, request, factsIn(probe));
  expect(from).toBe("4.9.21");
  return warnings;
}

const image = "registry.example/release:1";

test.each([
  [to("4.9.22"), undefined, []],
  [to("4.9.21"), undefined, []],
  [{ ...to("4.9.100"), image }, undefined, []],
  [to("4.9.100"), undefined, ["4.9.100 is not offered in stable-4.9"]],
  [to("4.9.23"), undefined, ["not offered as a recommended update"]],
  [to("4.10.8"), undefined, ["what stable-4.10 offers shows only after the switch"]],
  [to("4.9.22", "stabel-4.9"), undefined, ["its release is not in the channel stabel-4.9"]],
  [{ ...to("4.9.3"), image }, undefined, ["4.9.3 is a downgrade from 4.9.21"]],
  [{ ...to("4.11.5"), image }, undefined, ["4.11.5 skips the minor version 4.10"]],
  [{ ...to("4.10.8"), image }, "not-upgradeable", ["it refuses minor updates"]],
  [to("4.9.22"), "not-upgradeable", []],
  [to("4.9.22"), "degraded", ["it is failing"]],
])("%j on a cluster that is %s warns of %j", (request, fate, expected) => {
  expect(warningsFor(request, fate)).toEqual(expected.map((words) => expect.stringContaining(words)));
});

test("an unreachable cluster is judged by what the hub last knew", () => {
  const conditions = [{ type: "ManagedClusterConditionAvailable", status: "Unknown" }];
  const cluster = {
    metadata: {},
    status: { conditions, clusterClaims: [{ name: "version.openshift.io", value: "4.10.8" }] },
  };
  expect(outlookOf(cluster, to("4.9.22"), undefined)).toEqual({
    from: "4.10.8",
    warnings: ["the cluster is unreachable", "4.9.22 is a downgrade from 4.10.8"],
  });
  expect(outlookOf({ metadata: {} }, to("4.9.22"), undefined).warnings).toEqual(["its version is unknown"]);
});
