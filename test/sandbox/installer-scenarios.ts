import { expect, test } from "vitest";
import { findCondition } from "../../src/api/conditions.ts";
import { clusterDeployments, machinePools } from "../../src/api/provisioning/hive.ts";
import { hostedClusters, nodePools } from "../../src/api/provisioning/hypershift.ts";
import { eventually } from "../support/eventually.ts";
import { imageSet } from "../support/manifests.ts";
import {
  clusterDeployment,
  fateAnnotation,
  hostedCluster,
  machinePool,
  namespace,
  nodePool,
  releaseImage,
} from "../support/provisioning.ts";

const pause = "hive.openshift.io/reconcile-pause";

/** What the simulated installers do, on our CRDs and on the originals alike. `hub()` gives `apply` and `admin`. */
export function installerScenarios(hub) {
  const handle = (kind, { metadata }) => {
    const get = () => hub().admin.client.get(kind, metadata);
    const patch = (change) => hub().admin.client.patch(kind, metadata, change);
    return {
      get,
      patch,
      annotate: (key, value) => patch({ metadata: { annotations: { [key]: value } } }),
      delete: () => hub().admin.client.delete(kind, metadata),
      shows: (status) => eventually(async () => expect((await get()).status).toMatchObject(status)),
      has: (type, expected) =>
        eventually(async () => expect(findCondition((await get()).status?.conditions, type)).toMatchObject(expected)),
      goes: () => eventually(async () => expect(await get()).toBeUndefined()),
    };
  };

  test("Hive waits while paused and for its image set, then installs, scales and destroys", async () => {
    const provisioning = { imageSetRef: { name: "img4.20.1-multi" } };
    const objects = [
      clusterDeployment("paper", { annotations: { [pause]: "true" }, provisioning }),
      machinePool("paper"),
    ];
    const [paper, pool] = [handle(clusterDeployments, objects[0]), handle(machinePools, objects[1])];
    const later = clusterDeployment("later");
    await hub().apply([namespace("paper"), namespace("later"), ...objects, later]);
    await handle(clusterDeployments, later).has("Provisioned", { status: "True" });
    expect((await paper.get()).status).toBeUndefined();

    await paper.annotate(pause, null);
    await paper.has("RequirementsMet", { status: "False", reason: "ClusterImageSetNotFound" });
    await hub().apply([imageSet("img4.20.1-multi")]);
    await paper.shows({ installVersion: "4.20.1", webConsoleURL: expect.stringContaining("paper") });
    await pool.shows({ machineSets: [{ readyReplicas: 3 }] });

    await pool.patch({ metadata: { annotations: { [fateAnnotation]: "failing" } }, spec: { replicas: 5 } });
    await pool.shows({ machineSets: [{ replicas: 5, readyReplicas: 3, errorReason: "InsufficientResources" }] });
    await pool.annotate(fateAnnotation, null);
    await pool.shows({ machineSets: [{ readyReplicas: 5 }] });

    await paper.annotate(fateAnnotation, "failing");
    await paper.delete();
    await paper.has("DeprovisionLaunchError", { status: "True" });
    await paper.annotate(fateAnnotation, null);
    await paper.goes();
  });

  test("Hive stops for good when it has no attempts, or when the install fails", async () => {
    const objects = [clusterDeployment("held", { installAttemptsLimit: 0 }), clusterDeployment("failing")];
    const [held, failing] = objects.map((object) => handle(clusterDeployments, object));
    await hub().apply([namespace("held"), namespace("failing"), ...objects]);
    await failing.has("ProvisionFailed", { status: "True" });
    await failing.has("ProvisionStopped", { status: "True" });
    await held.has("ProvisionStopped", { status: "True" });
    await held.patch({ spec: { installAttemptsLimit: 1 } });
    const later = clusterDeployment("after-held");
    await hub().apply([namespace("after-held"), later]);
    await handle(clusterDeployments, later).has("Provisioned", { status: "True" });
    await held.has("Provisioned", { status: "False", reason: "ProvisionStopped" });
  });

  test("HyperShift installs, upgrades, scales and destroys", async () => {
    const objects = [hostedCluster("west", { pausedUntil: "true" }), nodePool("west")];
    const [west, pool] = [handle(hostedClusters, objects[0]), handle(nodePools, objects[1])];
    const broken = hostedCluster("failing");
    await hub().apply([namespace("clusters"), ...objects, broken]);
    await handle(hostedClusters, broken).has("Degraded", { status: "True" });
    expect((await west.get()).status).toBeUndefined();

    await west.patch({ spec: { pausedUntil: null } });
    await west.has("ClusterVersionAvailable", { message: expect.stringContaining("Done applying 4.19.10") });
    await pool.shows({ version: "4.19.10", replicas: 2 });

    const release = { image: releaseImage("4.19.11") };
    const installed = { state: "Completed", version: "4.19.10" };
    await west.patch({ metadata: { annotations: { [fateAnnotation]: "failing" } }, spec: { release } });
    await west.has("ClusterVersionSucceeding", { status: "False" });
    await west.shows({ version: { history: [{ state: "Partial", version: "4.19.11" }, installed] } });
    await west.annotate(fateAnnotation, null);
    await west.shows({ version: { history: [{ state: "Completed", version: "4.19.11" }, installed] } });
    await pool.patch({ spec: { release, replicas: 0 } });
    await pool.shows({ version: "4.19.11", replicas: 0 });

    await west.delete();
    await west.goes();
    await pool.goes();
  });
}
