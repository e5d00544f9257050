import { expect, test } from "vitest";
import { reportedVersionIn } from "../../../src/clusterversion/feedback.ts";
import { probeWork } from "../../../src/clusterversion/request.ts";
import { previewOf } from "../../../src/controllers/upgrade/preview.ts";
import { ModelCluster, to } from "./model.ts";

function warningsFor(request, outcome) {
  const cluster = new ModelCluster("a", { outcome });
  const probe = probeWork("a", "probe", request);
  cluster.step("2030-01-01T00:00:00Z");
  cluster.serve(probe, 0);
  expect(cluster.isAsked).toBe(false);
  const { from, warnings } = previewOf(cluster.managed, request, reportedVersionIn(probe));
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
])("%j on a cluster that is %s warns of %j", (request, outcome, expected) => {
  expect(warningsFor(request, outcome)).toEqual(expected.map((words) => expect.stringContaining(words)));
});

test("an unreachable cluster is previewed from the version on the hub", () => {
  const conditions = [{ type: "ManagedClusterConditionAvailable", status: "Unknown" }];
  const cluster = {
    metadata: {},
    status: { conditions, clusterClaims: [{ name: "version.openshift.io", value: "4.10.8" }] },
  };
  expect(previewOf(cluster, to("4.9.22"), undefined)).toEqual({
    from: "4.10.8",
    warnings: ["the cluster is unreachable", "4.9.22 is a downgrade from 4.10.8"],
  });
  expect(previewOf({ metadata: {} }, to("4.9.22"), undefined).warnings).toEqual(["its version is unknown"]);
});
