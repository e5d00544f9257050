import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { clusterApiStandIns } from "../../src/sandbox/cluster-api/kinds.ts";
import { simulateClusterApi } from "../../src/sandbox/cluster-api/simulator.ts";
import { simulateOpenShift } from "../../src/sandbox/openshift/index.ts";
import { installStandIns } from "../../src/sandbox/stand-in-kinds.ts";
import { sampleFolder } from "../controllers/topology/support.ts";
import { destinations } from "../destinations/destinations.ts";
import { ScenarioContext } from "../destinations/scenario-context.ts";
import { NamespaceClient, waitFor } from "../support/black-box.ts";
import { startFleet } from "../support/fleet.ts";
import { startGitHost } from "../support/git-host.ts";
import { claim, configMap, crd, deployment, yaml } from "../support/manifests.ts";
import { startPlane } from "../support/plane.ts";
import {
  clusterDeployment,
  fateAnnotation,
  hostedCluster,
  nodePool,
  releaseImage,
  startProvisioning,
} from "../support/provisioning.ts";

/** Waves and the Healthy condition, on real API servers, with the sandbox's simulators writing the statuses. */

const [local, agent] = destinations;
const unused = Array.from({ length: 30 }, (_, index) => `health-${index}`);
const cleanups = new Cleanups();
const clusters = {};
let fleet;
let gitHost;
let rules;

beforeAll(async () => {
  const controllers = ["subscription", "registration", "placement", "topology"];
  const planes = [startFleet({ controllers, trustedNamespace: [...unused] }), startPlane({ bare: true, name: "east" })];
  const [started, plane] = await Promise.all(planes);
  fleet = started;
  gitHost = await startGitHost(join(fleet.folder, "repos"));
  cleanups.add(gitHost.stop, plane.stop, fleet.stop);
  clusters.hub = fleet;
  clusters.east = await fleet.join("east", { plane });
  rules = new NamespaceClient(fleet, "fleetsync-system");
  await fleet.apply([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: rules.namespace } },
    configMap("fleetsync-health-rules", {}, { namespace: rules.namespace }),
  ]);
  await installStandIns(fleet.admin, clusterApiStandIns);
  cleanups.add(
    (await startProvisioning(fleet.plane)).stop,
    await simulateClusterApi(fleet.admin),
    await simulateOpenShift(fleet.admin, { stepInterval: 50, operators: [] }),
  );
}, 300_000);

afterAll(cleanups.run);

async function place(destination) {
  const namespace = unused.shift();
  const [hub, cluster] = [fleet, clusters[destination.cluster]].map((each) => new NamespaceClient(each, namespace));
  const context = new ScenarioContext({ destination, hub, cluster, gitHost });
  await context.createNamespace();
  const colour = async () => (await cluster.data("after"))?.colour;
  return { ...context, hub, colour, reaches: (wanted) => waitFor(async () => expect(await colour()).toBe(wanted)) };
}

const wave = (number) => ({ annotations: { "fleetsync.io/wave": String(number) } });
/** The objects, and a ConfigMap in the wave after them. */
const before = (colour, ...objects) => ({ "app/all.yaml": yaml(...objects, configMap("after", { colour }, wave(1))) });
const says = (app, text, expected) => app.condition("Healthy", { message: expect.stringContaining(text), ...expected });
const setRule = (key, text) => rules.patch("ConfigMap", "fleetsync-health-rules", { data: { [key]: text } });

async function widgets({ cluster, namespace }) {
  const group = `${namespace}.example.com`;
  const definition = crd(group, "Widget");
  definition.spec.versions[0].subresources = { status: {} };
  await cluster.create(definition);
  return {
    key: `Widget.${group}`,
    widget: (size) => ({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" }, spec: { size } }),
    report: (status) => waitFor(() => cluster.patch(`${group}/v1 Widget`, "w", { status }, { subresource: "status" })),
  };
}

describe.each(destinations)("$name", (destination) => {
  test.concurrent("a user's rule gates waves, and a change of it is judged at once and applies nothing", async () => {
    const at = await place(destination);
    const { key, widget, report } = await widgets(at);
    await setRule(key, "current: status.stage == 'up'\nfailed: status.stage == 'down'");
    const app = await at.subscribe(before("blue", widget(1)));
    await report({ stage: "down", load: 9 });
    await says(app, `the health rule ${key} says failed`, { reason: "Failed" });
    expect(await at.colour()).toBeUndefined();
    await report({ stage: "up" });
    await app.healthy();

    const sent = async () => {
      const east = at.hub.in("east");
      const mine = ({ metadata }) => metadata.name.startsWith(`${at.namespace}-app`);
      const deliveries = (await east.list("fleetsync.io/v1 Delivery")).filter(mine);
      const works = (await east.list("work.open-cluster-management.io/v1 ManifestWork")).filter(mine);
      return [
        deliveries.map(({ spec }) => [spec.digest, spec.since, spec.progress]),
        works.map(({ metadata, spec }) => [metadata.annotations, spec.workload]),
        (await at.cluster.get("ConfigMap", "after")).metadata.resourceVersion,
        (await app.get()).status.history?.length,
      ];
    };
    const asSent = await sent();
    await setRule(key, "current: status.load < 5\nfailed: status.load > 8");
    await says(app, "says failed", { reason: "Failed" });
    await setRule(key, "current: status.isUp()");
    await says(app, `the health rule ${key} is broken: current: unknown function isUp`, { status: "Unknown" });
    await setRule(key, null);
    await app.healthy();
    expect(await sent()).toEqual(asSent);
    const events = await rules.list("Event");
    expect(events).toContainEqual(
      expect.objectContaining({ reason: "InvalidHealthRule", message: expect.stringContaining(key) }),
    );
  }, 240_000);

  test.concurrent("a generation that is written as text holds the next wave until it is the newest", async () => {
    const at = await place(destination);
    const { widget, report } = await widgets(at);
    const app = await at.subscribe(before("blue", widget(1)));
    await report({ observedGeneration: "1", conditions: [{ type: "Available", status: "True" }] });
    await app.healthy();
    await app.push(before("red", widget(2)));
    await waitFor(async () =>
      expect(JSON.stringify((await app.get()).status)).toContain("not yet seen the latest change"),
    );
    expect(await at.colour()).toBe("blue");
    await report({ observedGeneration: "2" });
    await at.reaches("red");
  }, 240_000);

  test.concurrent("a paused Deployment holds no wave, and keeps the ConfigMap that its Pods use", async () => {
    const at = await place(destination);
    const objects = (name, paused) => {
      const web = deployment("web", { container: { envFrom: [{ configMapRef: { name } }] } });
      return [configMap(name), { ...web, spec: { ...web.spec, paused } }];
    };
    const app = await at.subscribe(before("blue", ...objects("old", false)));
    await app.healthy();
    await app.push(before("red", ...objects("new", true)));
    await at.reaches("red");
    await app.status({ notices: expect.arrayContaining([expect.stringContaining("kept until Deployment web")]) });
    await app.push(before("red", ...objects("new", false)));
    await waitFor(async () => expect(await at.cluster.exists("ConfigMap", "old")).toBe(false));
  }, 240_000);
});

describe.each([local, agent])("$name, by related objects", (destination) => {
  test.concurrent("a claim holds the next wave unless it waits for its first consumer", async () => {
    const at = await place(destination);
    // The simulator binds no claim of a class with this in its name.
    const name = `never-ready-${at.namespace}`;
    const data = claim("data");
    const app = await at.subscribe(before("blue", { ...data, spec: { ...data.spec, storageClassName: name } }));
    await says(app, "it is not bound");
    const later = { provisioner: "disk.example", volumeBindingMode: "WaitForFirstConsumer" };
    await at.cluster.create({ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name }, ...later });
    await app.healthy();
    const annotations = { "volume.kubernetes.io/selected-node": "n" };
    await at.cluster.patch("PersistentVolumeClaim", "data", { metadata: { annotations } });
    await says(app, "a Pod waits for it to be bound");
  }, 240_000);

  test.concurrent("a Deployment fails while its Pod keeps crashing", async () => {
    const at = await place(destination);
    const web = deployment("web", { image: "never-ready:1" });
    const app = await at.subscribe(before("blue", web));
    await says(app, "0 of 1 replicas are ready", { reason: "Progressing" });
    const { uid } = (await at.cluster.get("apps/v1 Deployment", "web")).metadata;
    // No ReplicaSet controller runs, and the garbage collector would take a Pod whose owner is not there.
    const replicaSet = {
      ...web,
      kind: "ReplicaSet",
      metadata: { name: "web-5d8f" },
      spec: { ...web.spec, replicas: 0 },
    };
    replicaSet.metadata.ownerReferences = [{ apiVersion: "apps/v1", kind: "Deployment", name: "web", uid }];
    await at.cluster.create(replicaSet, { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "web" } });
    const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web-5d8f", controller: true };
    const ownerReferences = [{ ...owner, uid: await at.cluster.uid("apps/v1 ReplicaSet", owner.name) }];
    await at.cluster.create({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "web-5d8f-a", labels: { "pod-template-hash": "5d8f" }, ownerReferences },
      spec: { serviceAccountName: "web", containers: [{ name: "main", image: "web:1" }] },
    });
    const container = { name: "main", restartCount: 4, state: { waiting: { reason: "CrashLoopBackOff" } } };
    await at.cluster.patch(
      "Pod",
      "web-5d8f-a",
      { status: { containerStatuses: [container] } },
      { subresource: "status" },
    );
    await says(app, "Pod web-5d8f-a: its container main keeps crashing, after 4 restarts", { reason: "Failed" });
    await at.cluster.delete("Pod", "web-5d8f-a");
    await says(app, "0 of 1 replicas are ready", { reason: "Progressing" });
  }, 240_000);
});

describe.concurrent("clusters and operators", () => {
  const within = ({ namespace }, object) => ({ ...object, metadata: { ...object.metadata, namespace } });

  test("a failed Hive install holds the next wave, and a hibernating cluster does not", async () => {
    const at = await place(local);
    const doomed = within(at, clusterDeployment("doomed", { annotations: { [fateAnnotation]: "failing" } }));
    await says(await at.subscribe(before("blue", doomed)), "ProvisionStopped is True", { reason: "Failed" });
    expect(await at.colour()).toBeUndefined();

    const other = await place(local);
    await other.subscribe(before("blue", within(other, clusterDeployment("asleep", { powerState: "Hibernating" }))));
    await other.reaches("blue");
    const { status } = await other.cluster.get("hive.openshift.io/v1 ClusterDeployment", "asleep");
    expect(status.powerState).toBe("Hibernating");
  }, 240_000);

  test("a hosted cluster and its pool install and upgrade, and a refused release fails", async () => {
    const at = await place(local);
    const objects = (version) => {
      const options = { namespace: at.namespace, release: { image: releaseImage(version) } };
      return [hostedCluster("guest", options), nodePool("guest", options)];
    };
    const poolVersion = async () =>
      (await at.cluster.get("hypershift.openshift.io/v1beta1 NodePool", "guest-workers")).status.version;
    const app = await at.subscribe(before("blue", ...objects("4.18.9")));
    await at.reaches("blue");
    await app.push(before("red", ...objects("4.19.10")));
    await at.reaches("red");
    expect(await poolVersion()).toBe("4.19.10");
    await app.push(before("green", ...objects("4.18.9")));
    await says(app, "Blocked", { reason: "Failed" });
    expect(await at.colour()).toBe("red");
  }, 240_000);

  test("a Cluster API canary that cannot upgrade holds production", async () => {
    const at = await place(local);
    const cluster = (name, number, version, region = "north") => ({
      apiVersion: "cluster.x-k8s.io/v1beta1",
      kind: "Cluster",
      metadata: { name, ...wave(number) },
      spec: {
        topology: {
          class: "hybrid",
          version,
          controlPlane: { replicas: 1 },
          variables: [{ name: "region", value: region }],
        },
      },
    });
    const both = (version, region) => ({
      "app/clusters.yaml": yaml(cluster("canary", 1, version, region), cluster("prod", 2, version)),
    });
    const versions = async () =>
      (await at.cluster.list("controlplane.cluster.x-k8s.io/v1beta1 KubeadmControlPlane")).map(
        ({ status }) => status?.version,
      );
    const sample = ["class", "templates"].map((name) => [
      `app/${name}.yaml`,
      readFileSync(join(sampleFolder, `${name}.yaml`), "utf8"),
    ]);
    const app = await at.subscribe({ ...Object.fromEntries(sample), ...both("v1.32.8") });
    await app.healthy();

    await app.push(both("v1.33.4", "nowhere"));
    await says(app, "TopologyReconcileFailed", { reason: "Failed" });
    expect((await at.cluster.get("cluster.x-k8s.io/v1beta1 Cluster", "prod")).spec.topology.version).toBe("v1.32.8");
    await app.push(both("v1.33.4"));
    await app.healthy();
    expect(await versions()).toEqual(["v1.33.4", "v1.33.4"]);
  }, 240_000);

  test("an operator releases the next wave once it runs, and fails with its ClusterServiceVersion", async () => {
    const at = await place(local);
    const type = "operators.coreos.com/v1alpha1 ClusterServiceVersion";
    const operator = {
      apiVersion: "operators.coreos.com/v1alpha1",
      kind: "Subscription",
      metadata: { name: "db" },
      spec: { name: "db" },
    };
    const app = await at.subscribe(before("blue", operator));
    await at.reaches("blue");
    expect((await at.cluster.get(type, "db.v1.2.0")).status.phase).toBe("Succeeded");
    // The simulator degrades only an operator that has replaced another.
    await at.cluster.patch("operators.coreos.com/v1alpha1 Subscription", "db", {
      metadata: { annotations: { [fateAnnotation]: "degraded" } },
    });
    await at.cluster.patch(type, "db.v1.2.0", { spec: { replaces: "db.v1.1.0" } });
    await says(app, "ClusterServiceVersion db.v1.2.0: its phase is Failed", { reason: "Failed" });
  }, 240_000);
});

test("an agent that restarts with the hub gone still goes by the rules", async () => {
  const at = await place(agent);
  const { key, widget, report } = await widgets(at);
  await setRule(key, "current: status.stage == 'up'");
  const app = await at.subscribe(before("blue", widget(1)));
  // The built-in check would never pass this.
  await report({ stage: "starting", conditions: [{ type: "Degraded", status: "True" }] });
  await says(app, "does not yet say current");

  await clusters.east.stop();
  await fleet.stopHub();
  await fleet.plane.stopApiServer();
  await clusters.east.start();
  await report({ stage: "up" });
  await at.reaches("blue");
}, 240_000);
