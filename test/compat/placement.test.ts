import { describe, expect, it } from "vitest";
import { typeMeta } from "../../src/api/object.ts";
import { clusterManagementAddOns } from "../../src/api/placement/cluster-management-add-on.ts";
import { managedClusterAddOns } from "../../src/api/placement/managed-cluster-add-on.ts";
import { placements } from "../../src/api/placement/placement.ts";
import { clustersOn, placementDecisions } from "../../src/api/placement/placement-decision.ts";
import { placementRules } from "../../src/api/placement/placement-rule.ts";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { eventually } from "../support/eventually.ts";
import { conditionOf, managedCluster, placement, setLabel, setStatus, useOwnHub } from "../support/placement.ts";
import { originalCrds, sharedData } from "../support/shared-data.ts";

describe.each([
  ["our CRDs", false],
  ["the original CRDs", true],
])("on %s", (_title, isOriginal) => {
  const world = useOwnHub(["placement", "addon"], () => ({
    crds: isOriginal ? originalCrds(/_(addon|clusters)\.open-cluster|placementrules/) : [],
  }));
  const sample = { namespace: "default", name: "nginx-demo-placement" };
  const decides = (owner, expected) =>
    eventually(async () => {
      const decision = await world.admin.client.get(placementDecisions, {
        namespace: "default",
        name: `${owner}-decision-1`,
      });
      expect(clustersOn(decision)).toEqual(expected);
    });

  it("schedules the published Placement and binding", async () => {
    await world.apply([
      managedCluster("cluster1", { [setLabel]: "default" }),
      managedCluster("cluster2", { [setLabel]: "default" }),
      managedCluster("outsider", { [setLabel]: "other" }),
    ]);
    for (const file of ["01-clustersetbinding.yaml", "02-placement.yaml"])
      await world.kubectl("apply", "-f", sharedData(`subscriptions/remote-git-sub/${file}`));
    await decides(sample.name, ["cluster1", "cluster2"]);
    await conditionOf(world, placements, sample, "PlacementSatisfied", {
      reason: "NotAllDecisionsScheduled",
      message: "8 cluster decisions unscheduled",
    });
  });

  it("installs an add-on by that Placement, and translates its status only where the CRD has room", async () => {
    await world.kubectl("create", "namespace", "cluster1");
    const installStrategy = { type: "Placements", placements: [sample] };
    await world.apply([
      { ...typeMeta(clusterManagementAddOns), metadata: { name: "logs" }, spec: { installStrategy } },
    ]);
    const target = { namespace: "cluster1", name: "logs" };
    const conditions = [
      { type: "Available", status: "True", reason: "Up", message: "", lastTransitionTime: "2030-01-01T00:00:00Z" },
    ];
    const status = { conditions, registrations: [{ signerName: "example.com/signer" }] };
    await eventually(() => setStatus(world, managedClusterAddOns, target, status));
    await eventually(async () => {
      const { metadata } = await world.admin.client.get(managedClusters, { name: "cluster1" });
      expect(metadata.labels["feature.open-cluster-management.io/addon-logs"]).toBe("available");
      expect(world.api.writes("managedclusteraddons/logs/status").length > 0).toBe(!isOriginal);
    });
  });

  it("keeps a misconfigured PlacementRule's picks, and does not loop over its condition", async () => {
    const rule = (spec) =>
      world.apply([{ ...typeMeta(placementRules), metadata: { namespace: "default", name: "rule" }, spec }]);
    await rule({ clusterReplicas: 1 });
    await decides("rule", ["cluster1"]);
    world.api.reset();
    await rule({ resourceHint: { type: "disk" } });
    await eventually(async () => expect(await world.kubectl("get", "events")).toContain("spec.resourceHint.type"));
    await world.apply([placement("default", "sentinel")]);
    await decides("sentinel", ["cluster1", "cluster2"]);
    await decides("rule", ["cluster1"]);
    expect(world.api.writes("placementrules/rule").length).toBeLessThanOrEqual(2);
  });
});
