import { afterAll, beforeAll, expect, test } from "vitest";
import { cniBundle, namespaceWithCluster } from "../controllers/resource-set/support.ts";
import { configMap } from "../support/manifests.ts";
import { useOwnWorld } from "../support/own-plane.ts";
import { startPlane } from "../support/plane.ts";
import { sharedData } from "../support/shared-data.ts";

const names = [
  "cluster.x-k8s.io_clusters",
  "addons.cluster.x-k8s.io_clusterresourcesets",
  "addons.cluster.x-k8s.io_clusterresourcesetbindings",
];
const crds = names.map((name) => sharedData(`crds/capi/${name}.yaml`));
const world = useOwnWorld(() => ({ crds }), { controllers: ["resource-set"] });

let workload;
beforeAll(async () => {
  workload = await startPlane({ bare: true, name: "workload" });
});
afterAll(() => workload?.stop());

test("a set is delivered on Cluster API's own v1beta1 CRDs, and what they prune is not written again", async () => {
  const fixture = await namespaceWithCluster(world, workload, "v1beta1");
  const cni = configMap("cni", { "cni.yaml": cniBundle(fixture.namespace) });
  await fixture.apply(cni, fixture.set("cni", [cni]), fixture.cluster(), fixture.kubeconfig());
  await fixture.condition("cni", "Applied", "1 Cluster");
  expect((await fixture.delivered("daemonset", "cni")).metadata.name).toBe("cni");
  expect((await fixture.binding()).spec.bindings).toMatchObject([{ resources: [{ name: "cni", applied: true }] }]);

  await world.stopHub();
  world.api.reset();
  await world.startHub();
  await fixture.apply(fixture.set("later", []));
  await fixture.condition("later", "Applied", "1 Cluster");
  expect(world.api.writes(fixture.namespace).filter(({ path }) => !path.includes("/later"))).toEqual([]);
});
