import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { topologyEffects } from "../../../src/cli/topology/effects.ts";
import { effectLines } from "../../../src/cli/topology/text.ts";
import { clusterApiStandIns } from "../../../src/sandbox/cluster-api/kinds.ts";
import { simulateClusterApi } from "../../../src/sandbox/cluster-api/simulator.ts";
import { installStandIns } from "../../../src/sandbox/stand-in-kinds.ts";
import { refuse } from "../../support/api-proxy.ts";
import { channel, crd, subscription, yaml } from "../../support/manifests.ts";
import { useOwnWorld } from "../../support/own-plane.ts";
import { App } from "../../support/world.ts";
import { load, one, sample, sampleFolder } from "./support.ts";

/** The hub starts before Cluster API's kinds exist. What its other controllers would do is simulated. */
const world = useOwnWorld(undefined, { controllers: ["subscription", "topology"] });
const core = "cluster.x-k8s.io/v1beta1";
/** Each look lists a dozen kinds, which at the usual pace would starve the controller. */
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 400 });
let stopSimulating;
beforeAll(async () => {
  await installStandIns(world.admin, clusterApiStandIns);
  await world.apply([crd("cluster.x-k8s.io", "MachineSet", { versions: ["v1beta1"] })]);
  stopSimulating = await simulateClusterApi(world.admin);
});
afterAll(() => stopSimulating?.());

/** A namespace that the world does not tidy, since these tests run side by side. */
async function place(name = "cluster2") {
  const namespace = world.unique("n");
  await world.kubectl("create", "namespace", namespace);
  const kubectl = (...args) => world.kubectl("-n", namespace, ...args);
  const cluster = (named = name) => world.get(`${core} Cluster`, named, namespace);
  const owned = async () => {
    const kinds = clusterApiStandIns.filter(({ kind }) => kind !== "Cluster");
    const selection = { namespace, labelSelector: "topology.cluster.x-k8s.io/owned" };
    return (await Promise.all(kinds.map((kind) => world.admin.client.list(kind, selection)))).flat();
  };
  return {
    namespace,
    kubectl,
    cluster,
    owned,
    fixture: sample(name, namespace),
    names: async () => (await owned()).map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort(),
    condition: (expected, named) =>
      eventually(async () => expect((await cluster(named)).status?.conditions).toMatchObject([expected])),
    setTopology: (topology) =>
      kubectl("patch", "cluster", name, "--type=merge", "-p", JSON.stringify({ spec: { topology } })),
    async subscribe(files) {
      const app = new App(world, namespace, "app", await world.repository(files));
      await app.apply(channel("source", app.repository.url), subscription("app", "source", { path: "app" }));
      return app;
    },
  };
}

async function started() {
  const at = await place();
  await world.apply(at.fixture.all());
  await at.condition({ status: "True" });
  await eventually(async () => expect((await at.cluster()).status.phase).toBe("Simulated"));
  return at;
}

const rows = (text, action) =>
  [...text.matchAll(new RegExp(`^ +\\S+ +(\\w+) +(\\S+) +${action}$`, "gm"))].map(
    ([, kind, name]) => `${kind} ${name}`,
  );

describe.concurrent("the topology controller", () => {
  test("a commit of a class and three Clusters creates them, and an edit rotates their templates as planned, once", async () => {
    const at = await place();
    const read = (file) => readFileSync(join(sampleFolder, file), "utf8");
    const files = Object.fromEntries(
      ["class", "templates", "clusters"].map((name) => [`app/${name}.yaml`, read(`${name}.yaml`)]),
    );
    const effectsOf = (folder) =>
      topologyEffects(
        world.admin,
        Object.keys(files).flatMap((file) => load(join(folder, basename(file)), at.namespace)),
      );
    const first = (await effectsOf(sampleFolder)).flatMap(effectLines).join("\n");
    const created = rows(first, "created").filter((row) => !row.startsWith("Secret"));
    const app = await at.subscribe(files);
    for (const name of ["cluster1", "cluster2", "cluster3"]) await at.condition({ status: "True" }, name);
    expect(await at.names()).toEqual(created.sort());
    await eventually(async () => expect(await app.names("Secret")).toEqual([]));

    app.repository.write({
      "app/class.yaml": read("class.yaml").replace("value: 40", "value: 80"),
      "app/templates.yaml": read("templates.yaml").replace(", monitoring: true", ""),
    });
    const edited = join(app.repository.path, "app");
    const { stdout: preview } = await world.fleetsync("topology", "plan", "-n", at.namespace, "-f", edited);
    expect(rows(preview, "created")).toHaveLength(7);
    expect(rows(preview, "modified").join()).not.toContain("Template");
    const proposal = ["plan", "app", "-n", at.namespace, "--dir", app.repository.path];
    const { status, stdout } = await world.fleetsync(...proposal, "-o", "json");
    expect(status).toBe(1);
    const { topology } = JSON.parse(stdout);
    expect(topology.flatMap(effectLines)).toEqual(
      preview
        .slice(preview.indexOf("Changes for"))
        .trimEnd()
        .split(/\n\n(?=Changes for)|\n/),
    );
    expect(new Set(topology.flatMap(({ changes }) => changes.flatMap(Object.keys)))).toEqual(
      new Set(["action", "ref", "replaces", "fields"]),
    );
    expect((await world.fleetsync(...proposal)).stdout).toMatch(
      /^Cluster topologies\n.*cluster1.*diskGiB: 40 -> 80.*Replaces the machines of general/ms,
    );
    await app.push({});
    const expected = [...created.filter((row) => !rows(preview, "deleted").includes(row)), ...rows(preview, "created")];
    await eventually(async () => expect(await at.names()).toEqual(expected.sort()));
    expect(
      (await at.owned()).filter(({ kind }) => kind === "MachineDeployment").map(({ metadata }) => metadata.generation),
    ).toEqual([2, 2, 2, 2]);
    expect(await effectsOf(edited)).toEqual([]);
  });

  test("what it stores in a synced Cluster is no drift and outlasts commits, while a hand edit is repaired", async () => {
    const at = await place("cluster1");
    const { fixture } = at;
    const files = () => ({ "app/all.yaml": yaml(...fixture.all()) });
    const app = await at.subscribe(files());
    await at.condition({ status: "True" });
    await eventually(async () => expect(await app.names("Secret")).toEqual([]));
    const stored = {
      version: "v1.33.4",
      variables: [
        { name: "region", value: "north" },
        { name: "workerSize", value: "medium" },
      ],
    };

    fixture.clusterClass.spec.variables[1].schema.openAPIV3Schema.default = "huge";
    fixture.workers[0].replicas = 4;
    expect(await topologyEffects(world.admin, [fixture.clusterClass, fixture.cluster])).toMatchObject([
      {
        cluster: { name: "cluster1" },
        changes: [{ fields: [{ path: ["spec", "replicas"], after: 4 }] }],
        replacements: [],
      },
    ]);
    await app.push(files());
    await eventually(async () => expect(one(await at.owned(), "MachineDeployment").spec.replicas).toBe(4));
    expect((await at.cluster()).spec).toMatchObject({
      topology: stored,
      controlPlaneRef: { kind: "KubeadmControlPlane" },
    });
    expect(await at.kubectl("get", "events", "--field-selector=involvedObject.kind=Subscription")).not.toMatch(
      /repair/i,
    );

    await at.setTopology({ variables: [{ name: "region", value: "south" }, stored.variables[1]] });
    await eventually(async () => expect((await at.cluster()).spec.topology).toMatchObject(stored));
    await eventually(async () =>
      expect(await at.kubectl("get", "events", "--field-selector=involvedObject.kind=Subscription")).toMatch(/repair/i),
    );

    const removed = { group: "cluster.x-k8s.io", kind: "ClusterClass", namespace: at.namespace, name: "hybrid" };
    expect(await topologyEffects(world.admin, [], [removed])).toMatchObject([
      { problem: expect.stringContaining("no ClusterClass") },
    ]);
  });

  test("an old template stays while a MachineSet refers to it, and a dropped worker goes", async () => {
    const at = await started();
    const { metadata, spec } = one(await at.owned(), "MachineDeployment", "cluster2-general");
    await world.apply([
      {
        apiVersion: core,
        kind: "MachineSet",
        metadata: { name: "old", namespace: at.namespace, labels: spec.selector.matchLabels },
        spec,
      },
    ]);
    const old = `SimulatedMachineTemplate ${spec.template.spec.infrastructureRef.name}`;
    const variables = { overrides: [{ name: "workerSize", value: "tiny" }] };
    await at.setTopology({ workers: { machineDeployments: [{ ...at.fixture.workers[0], variables }] } });
    await eventually(async () => expect((await at.names()).join()).not.toContain("dotnet"));
    expect(one(await at.owned(), "MachineDeployment").metadata.uid).toBe(metadata.uid);
    expect((await at.names()).filter((name) => name.includes("general-infra"))).toHaveLength(2);

    await at.kubectl("delete", "machineset", "old");
    await eventually(async () => expect(await at.names()).not.toContain(old));
  });

  test("a refused version, a lost class and a pause change nothing, and a deferred worker stays behind", async () => {
    const at = await started();
    const before = await at.names();
    await at.setTopology({ version: "v1.35.0" });
    await at.condition({ reason: "TopologyReconcileFailed", message: expect.stringContaining("first to v1.34") });
    await at.kubectl("delete", "clusterclass", "hybrid");
    await at.condition({ reason: "ClusterClassNotReconciled" });
    await at.kubectl("annotate", "cluster", "cluster2", "cluster.x-k8s.io/paused=");
    await at.condition({ reason: "Paused" });
    at.fixture.workers[1].metadata = { annotations: { "topology.cluster.x-k8s.io/defer-upgrade": "" } };
    await at.setTopology({ version: "v1.34.0", workers: at.fixture.topology.workers });
    await world.apply([at.fixture.clusterClass]);
    expect(await at.names()).toEqual(before);

    await at.kubectl("annotate", "cluster", "cluster2", "cluster.x-k8s.io/paused-");
    await at.condition({ reason: "MachineDeploymentsUpgradeDeferred" });
    const objects = await at.owned();
    expect(one(objects, "KubeadmControlPlane").status.version).toBe("v1.34.0");
    expect(
      ["general", "dotnet"].map(
        (name) => one(objects, "MachineDeployment", `cluster2-${name}`).spec.template.spec.version,
      ),
    ).toEqual(["v1.34.0", "v1.33.4"]);
    expect((await at.names()).filter((name) => name.includes("dotnet"))).toEqual(
      before.filter((name) => name.includes("dotnet")),
    );
  });

  test("it repairs its objects, and leaves those of a deleted Cluster to the garbage collector", async () => {
    const at = await started();
    const { metadata } = one(await at.owned(), "SimulatedCluster");
    await at.kubectl(
      "patch",
      "simulatedcluster",
      metadata.name,
      "--type=merge",
      "-p",
      '{"spec":{"region":"west","vpc":"theirs"}}',
    );
    await eventually(async () =>
      expect(one(await at.owned(), "SimulatedCluster").spec).toMatchObject({ region: "north", vpc: "theirs" }),
    );
    await at.kubectl("delete", "cluster", "cluster2");
    await eventually(async () =>
      expect(await world.kubectl("get", "inventories")).not.toContain(`cluster-${at.namespace}-`),
    );
    const owners = (await at.owned()).map((object) =>
      object.metadata.ownerReferences.some(({ kind }) => kind === "Cluster"),
    );
    expect(owners).not.toContain(false);
  });

  test("a Cluster gets neither another namespace's class unasked, nor a kind that is no provider's", async () => {
    const [lender, at] = [await place(), await place("cluster1")];
    const { clusterClass, templates, template } = lender.fixture;
    const group = `${at.namespace}.example.com`;
    const definition = crd(group, "FlowTemplate");
    await world.apply([definition, crd(group, "Flow")]);
    await world.kubectl("wait", "--for=condition=Established", "crd", definition.metadata.name);
    const flow = { apiVersion: `${group}/v1`, kind: "FlowTemplate" };
    Object.assign(template("SimulatedClusterTemplate", "hybrid"), flow);
    Object.assign(clusterClass.spec.infrastructure.ref, flow);
    clusterClass.spec.patches = [];
    at.fixture.topology.classNamespace = lender.namespace;
    await world.apply([clusterClass, ...templates, at.fixture.cluster]);
    await at.condition({ message: expect.stringContaining(`does not list "${at.namespace}"`) });

    await lender.kubectl("annotate", "clusterclass", "hybrid", `fleetsync.io/allowed-namespaces=${at.namespace}`);
    await at.condition({ message: expect.stringContaining("is no provider's kind") });
    expect(await at.names()).toEqual([]);

    await world.kubectl("label", "crd", definition.metadata.name, `${core}=v1`);
    await at.condition({ status: "True" });
    expect((await at.cluster()).spec.infrastructureRef.kind).toBe("Flow");
  });

  test("it builds nothing from a class with an external patch", async () => {
    const at = await place();
    at.fixture.clusterClass.spec.patches.push({ name: "hook", external: { generateExtension: "gen.acme" } });
    await world.apply(at.fixture.all());
    await at.condition({ reason: "ClusterClassNotReconciled", message: expect.stringContaining("is external") });
    expect(await at.owned()).toEqual([]);
  });

  test("get kubeconfig prints a Cluster's kubeconfig as it is stored", async () => {
    const at = await place();
    const get = () => world.fleetsync("get", "kubeconfig", "east", "-n", at.namespace);
    expect(await get()).toMatchObject({ status: 1, stderr: expect.stringContaining("/east-kubeconfig") });
    await at.kubectl(
      "create",
      "secret",
      "generic",
      "east-kubeconfig",
      "--from-literal=value=kind: Config\r\nusers: []",
    );
    expect(await get()).toMatchObject({ status: 0, stdout: "kind: Config\r\nusers: []" });
  });

  test("it leaves alone a Cluster that Cluster API has written to, whose objects no Subscription prunes", async () => {
    const at = await place();
    const { clusterClass, templates, cluster } = at.fixture;
    const workers = { apiVersion: core, kind: "MachineDeployment", metadata: { name: "handed-over" }, spec: {} };
    await world.apply([clusterClass, ...templates]);
    await world.apply([cluster], "--server-side", "--field-manager=capi-topology");
    await eventually(async () => expect(await at.kubectl("get", "events")).toContain("LeftToClusterApi"));

    const app = await at.subscribe({ "app/workers.yaml": yaml(workers), "app/class.yaml": yaml(clusterClass) });
    await app.ready();
    await at.kubectl("label", "machinedeployment", "handed-over", "topology.cluster.x-k8s.io/owned=");
    await app.push({ "app/workers.yaml": null });
    await app.ready();
    expect(await at.names()).toEqual(["MachineDeployment handed-over"]);
    expect((await at.cluster()).status).toBeUndefined();
  });
});

test("a Cluster deleted with --cascade=orphan keeps its objects while the watch of Clusters lags", async () => {
  const orphan = (at) => at.kubectl("delete", "cluster", "cluster2", "--cascade=orphan");
  // The garbage collector disowns nothing until it has discovered the kinds. This deletion waits for that.
  await orphan(await started());
  const at = await started();
  await eventually(async () => expect(await at.kubectl("get", "secrets", "-o", "name")).toBe(""));
  const before = await at.names();
  world.api.intercept = ({ path }, response) => path.endsWith("/clusters") && refuse(response, 500);
  world.api.cutWatches();
  await orphan(at);
  world.api.reset();
  await at.kubectl("annotate", "machinedeployments", "--all", "example.com/edited=true");
  await eventually(() => expect(world.api.matching(at.namespace)).not.toEqual([]));
  expect(world.api.writes(at.namespace)).toEqual([]);
  expect(await at.names()).toEqual(before);
});

test("after a restart it writes nothing to settled Clusters, and it stops once Cluster API admits classes", async () => {
  const at = await started();
  await eventually(async () => expect(await at.kubectl("get", "secrets", "-o", "name")).toBe(""));
  await world.restartHub();
  world.api.reset();
  // A later Cluster that is reconciled shows that the earlier one has had its turn.
  await world.apply([sample("cluster1", at.namespace).cluster]);
  await at.condition({ status: "True" }, "cluster1");
  expect(world.api.writes(at.namespace).filter(({ path }) => path.includes("cluster2"))).toEqual([]);

  const webhook = {
    name: "validation.clusterclass.cluster.x-k8s.io",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace: "capi-system", name: "capi-webhook-service" } },
  };
  await world.apply([
    {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: "capi" },
      webhooks: [webhook],
    },
  ]);
  await eventually(async () =>
    expect(await at.kubectl("get", "events")).toContain("its webhook for classes is registered"),
  );
});
