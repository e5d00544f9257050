import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { reconciledCondition } from "../../../src/controllers/topology/condition.ts";
import { decide, one, pass, running, sample } from "./support.ts";

const topologyKey = (name) => `topology.cluster.x-k8s.io/${name}`;
const names = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort();
const machineSpec = (decision, prefix) => one(decision.desired, "SimulatedMachineTemplate", prefix).spec.template.spec;
const selector = (kind, matchResources, area = "infrastructure") => ({
  apiVersion: `${area}.cluster.x-k8s.io/v1beta1`,
  kind,
  matchResources,
});
const onWorkers = selector("SimulatedMachineTemplate", { machineDeploymentClass: { names: ["*"] } });
const addPatch = ({ clusterClass }, jsonPatches, more = {}, on = onWorkers) =>
  clusterClass.spec.patches.push({ name: "extra", definitions: [{ selector: on, jsonPatches }], ...more });
const add = (field, source) => ({ op: "add", path: `/spec/template/spec/${field}`, ...source });

describe("the objects of a new Cluster", () => {
  test("each class of workers gets its own templates, patched with its own values", () => {
    const decision = decide(sample());
    expect(machineSpec(decision, "cluster2-control-plane-")).toEqual({ size: "small", monitoring: true });
    expect(machineSpec(decision, "cluster2-general-infra-")).toEqual({
      size: "medium",
      monitoring: true,
      diskGiB: 40,
      image: "linux-1.33.4",
    });
    expect(machineSpec(decision, "cluster2-dotnet-infra-")).toEqual({
      size: "large",
      licence: "included",
      diskGiB: 40,
      image: "windows-1.33.4",
    });
    expect(one(decision.desired, "SimulatedCluster").spec).toEqual({ loadBalancer: "internal", region: "north" });
    const { spec } = one(decision.desired, "MachineDeployment", "cluster2-dotnet-");
    expect(spec.template.spec.bootstrap.configRef.name).toBe(
      one(decision.desired, "KubeadmConfigTemplate", "cluster2-dotnet-").metadata.name,
    );
    expect(spec.template.metadata.labels).toEqual({ ...spec.selector.matchLabels, os: "windows" });
  });

  test("a pool gets objects, not templates", () => {
    const { desired } = decide(sample("cluster3"));
    const { spec } = one(desired, "MachinePool");
    expect(spec.template.spec.infrastructureRef.name).toBe(one(desired, "SimulatedMachinePool").metadata.name);
    expect(spec.template.spec.bootstrap.configRef.kind).toBe("KubeadmConfig");
    expect(spec).not.toHaveProperty("selector");
  });

  test("fixed labels beat the topology's, which beat the class's, which beat the template's", () => {
    const fixture = sample();
    const labelled = (value, ...keys) => ({ labels: Object.fromEntries(keys.map((key) => [key, value])) });
    fixture.cluster.metadata.labels = { private: "yes" };
    fixture.template("KubeadmControlPlaneTemplate", "hybrid").spec.template.metadata = labelled(
      "template",
      "a",
      "b",
      "c",
    );
    fixture.clusterClass.spec.controlPlane.metadata = labelled("class", "b", "c");
    fixture.topology.controlPlane.metadata = labelled("topology", "c", "cluster.x-k8s.io/cluster-name");
    const { metadata, spec } = decide(fixture).controlPlane;
    const shared = {
      b: "class",
      c: "topology",
      "cluster.x-k8s.io/cluster-name": "cluster2",
      [topologyKey("owned")]: "",
    };
    expect(metadata.labels).toEqual({ a: "template", ...shared });
    expect(spec.machineTemplate.metadata.labels).toEqual(shared);
  });

  test("a clone does not inherit the marks of whoever applied its template", () => {
    const fixture = sample();
    fixture.template("KubeadmConfigTemplate", "windows").metadata.annotations = {
      team: "a",
      "fleetsync.io/wave": "1",
      "apps.open-cluster-management.io/do-not-delete": "true",
      "kubectl.kubernetes.io/last-applied-configuration": "{}",
    };
    expect(
      Object.keys(one(decide(fixture).desired, "KubeadmConfigTemplate", "cluster2-dotnet").metadata.annotations),
    ).toEqual([
      "team",
      "cluster.x-k8s.io/cloned-from-name",
      "cluster.x-k8s.io/cloned-from-groupkind",
      "fleetsync.io/content-digest",
    ]);
  });

  test("the topology's health check replaces the class's whole, or turns it off", () => {
    const fixture = sample();
    expect(one(decide(fixture).desired, "MachineHealthCheck").spec).toMatchObject({
      maxUnhealthy: "100%",
      nodeStartupTimeout: "10m0s",
      unhealthyConditions: [{ type: "Ready", status: "False", timeout: "5m0s" }],
    });
    fixture.workers[0].machineHealthCheck = { maxUnhealthy: 2 };
    expect(one(decide(fixture).desired, "MachineHealthCheck").spec).not.toHaveProperty("unhealthyConditions");
    fixture.workers[0].machineHealthCheck = { enable: false };
    expect(names(decide(fixture).desired).join()).not.toContain("MachineHealthCheck");
  });

  test("settings are written in the Cluster's API version, whichever the class is in", () => {
    const fixture = sample();
    Object.assign(fixture.clusterClass.spec.workers.machineDeployments[0], {
      nodeDrainTimeout: "90s",
      minReadySeconds: 5,
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 2, deletePolicy: "Oldest" } },
    });
    fixture.workers[0].minReadySeconds = 7;
    const general = () => one(decide(fixture).desired, "MachineDeployment", "cluster2-general");
    expect(general().spec).toMatchObject({
      minReadySeconds: 7,
      strategy: { rollingUpdate: { maxSurge: 2, deletePolicy: "Oldest" } },
      template: { spec: { nodeDrainTimeout: "1m30s" } },
    });
    Object.assign(fixture.topology, { class: undefined, classRef: { name: "hybrid" } });
    expect(general()).toMatchObject({
      apiVersion: "cluster.x-k8s.io/v1beta2",
      spec: {
        rollout: { strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 2 } } },
        deletion: { order: "Oldest" },
        template: {
          spec: {
            minReadySeconds: 7,
            deletion: { nodeDrainTimeoutSeconds: 90 },
            infrastructureRef: { apiGroup: "infrastructure.cluster.x-k8s.io" },
          },
        },
      },
    });
    expect(general().spec).not.toHaveProperty("strategy");
  });

  test("naming templates are followed, and long names are cut before their suffix", () => {
    const fixture = sample();
    fixture.clusterClass.spec.workers.machineDeployments[1].namingStrategy = {
      template: "{{ .machineDeployment.topologyName }}-of-{{ .cluster.name }}-{{ .random }}",
    };
    fixture.workers[0].name = "w".repeat(60);
    const { desired } = decide(fixture);
    expect(one(desired, "MachineDeployment", "dotnet").metadata.name).toMatch(/^dotnet-of-cluster2-\w{5}$/);
    expect(Math.max(...desired.map(({ metadata }) => metadata.name.length))).toBe(63);
  });

  test("two Clusters share no name, though theirs and their workers' run together alike", () => {
    const [first, second] = ["a b-c", "a-b c"].map((pair) => {
      const fixture = sample("cluster1");
      [fixture.cluster.metadata.name, fixture.workers[0].name] = pair.split(" ");
      return names(decide(fixture).desired);
    });
    expect(first.filter((name) => second.includes(name))).toEqual([]);
  });

  test("a blank endpoint is left to the provider", () => {
    const fixture = sample();
    fixture.template("SimulatedClusterTemplate", "hybrid").spec.template.spec.controlPlaneEndpoint = {
      host: "",
      port: 0,
    };
    expect(decide(fixture).infrastructure.spec).not.toHaveProperty("controlPlaneEndpoint");
  });
});

describe("patches", () => {
  const templated = (template) => ({ valueFrom: { template } });
  test.each([
    [
      "output read as YAML",
      [add("x", templated("a: [{{ .builtin.machineDeployment.replicas }}, yes]"))],
      { a: [3, true] },
    ],
    ["a list's two ends", [add("x", { value: [2] }), add("x/0", { value: 1 }), add("x/-", { value: 3 })], [1, 2, 3]],
    ["an escaped key", [add("x", { value: {} }), add("x/a~1b", { value: 1 })], { "a/b": 1 }],
    ["a removal", [add("x", { value: { a: 1, b: 2 } }), { op: "remove", path: "/spec/template/spec/x/a" }], { b: 2 }],
    ["an index in a variable", [add("x", { valueFrom: { variable: "builtin.cluster.network.pods[1]" } })], "fd00::/48"],
    ["the address family", [add("x", { valueFrom: { variable: "builtin.cluster.network.ipFamily" } })], "DualStack"],
  ])("%s", (_name, operations, expected) => {
    const fixture = sample();
    fixture.cluster.spec.clusterNetwork = { pods: { cidrBlocks: ["10.0.0.0/16", "fd00::/48"] } };
    addPatch(fixture, operations);
    expect(machineSpec(decide(fixture), "cluster2-general-infra").x).toEqual(expected);
  });

  test("enabledIf is evaluated for each worker, with its overrides", () => {
    const fixture = sample();
    addPatch(fixture, [add("x", { value: 1 })], { enabledIf: '{{ eq .workerSize "large" }}' });
    const decision = decide(fixture);
    expect(["general", "dotnet"].map((name) => machineSpec(decision, `cluster2-${name}-infra`).x)).toEqual([
      undefined,
      1,
    ]);
  });

  test("bootstrap data that holds the machine template's name rotates with it, once", () => {
    const fixture = sample();
    const source = { valueFrom: { variable: "builtin.machineDeployment.infrastructureRef.name" } };
    addPatch(
      fixture,
      [add("secret", source)],
      {},
      selector("KubeadmConfigTemplate", { machineDeploymentClass: { names: ["win*"] } }, "bootstrap"),
    );
    pass(fixture);
    fixture.template("SimulatedMachineTemplate", "windows").spec.template.spec.licence = "own";
    const { desired, deleted } = pass(fixture);
    expect(deleted.map(({ kind }) => kind).sort()).toEqual(["KubeadmConfigTemplate", "SimulatedMachineTemplate"]);
    expect(one(desired, "KubeadmConfigTemplate", "cluster2-dotnet").spec.template.spec.secret).toBe(
      one(desired, "SimulatedMachineTemplate", "cluster2-dotnet").metadata.name,
    );
    expect(pass(fixture).deleted).toEqual([]);
  });
});

describe("refusals name the field and the fault", () => {
  const linux = ({ clusterClass }) => clusterClass.spec.workers.machineDeployments[0];
  test.each([
    [(f) => f.topology.variables.shift(), 'lacks the required variable "region"'],
    [(f) => f.topology.variables.push({ name: "zone", value: 1 }), 'no variable "zone" (it has: region, workerSize)'],
    [(f) => f.topology.variables.push({ name: "region", value: "south" }), 'sets "region" twice'],
    [(f) => Object.assign(f.topology.variables[0], { value: "east" }), "spec.topology.variables[region].value"],
    [
      (f) => Object.assign(f.workers[1].variables.overrides[0], { value: 3 }),
      "machineDeployments[1].variables.overrides",
    ],
    [(f) => Object.assign(f.topology, { version: "1.33" }), "must look like v1.31.2"],
    [(f) => Object.assign(f.workers[0], { replicas: "two" }), "machineDeployments[0].replicas: expected number"],
    [(f) => Object.assign(f.workers[0], { name: "dotnet" }), 'has "dotnet" twice'],
    [(f) => Object.assign(f.workers[0], { name: "../x" }), "machineDeployments[0].name must be"],
    [(f) => Object.assign(f.workers[0], { class: "mac" }), 'no "mac" in machineDeployments (it has: linux, windows)'],
    [(f) => Object.assign(f.workers[1], { machineHealthCheck: { enable: true } }), "neither it nor the class defines"],
    [
      (f) =>
        Object.assign(f.workers[0], {
          metadata: { annotations: { "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "9" } },
        }),
      "remove replicas",
    ],
    [
      (f) => Object.assign(f.cluster.spec, { clusterNetwork: { pods: { cidrBlocks: ["10.0.0.0/40"] } } }),
      "no CIDR block",
    ],
    [(f) => Object.assign(f, { clusterClass: undefined }), "there is no ClusterClass default/hybrid"],
    [(f) => f.templates.pop(), "KubeadmConfigTemplate default/windows, which does not exist"],
    [
      (f) => Object.assign(f.clusterClass.spec.infrastructure.ref, { apiVersion: "v1", kind: "PodTemplate" }),
      "a provider's kind",
    ],
    [(f) => Object.assign(f.clusterClass.spec.infrastructure.ref, { namespace: "other" }), "the class's own namespace"],
    [(f) => Object.assign(linux(f), { namingStrategy: { template: "{{ .nope }}" } }), "the naming template"],
    [(f) => addPatch(f, [{ op: "add", path: "/metadata/name", value: "x" }]), "must start with /spec"],
    [(f) => addPatch(f, [add("x", { valueFrom: { template: "{{ frob 1 }}" } })], { enabledIf: "false" }), "frob"],
    [(f) => addPatch(f, [add("x", { valueFrom: { variable: "nope" } })]), 'does not define "nope"'],
    [(f) => addPatch(f, [add("x", { valueFrom: { variable: "builtin.controlPlane.name" } })]), "is not set"],
    [(f) => addPatch(f, [add("x", {})]), "exactly one of value"],
    [(f) => addPatch(f, [add("x/1", { value: 1 })]), "at 0 or -"],
    [(f) => addPatch(f, [add("a/b", { value: 1 })]), "the template has no /spec/template/spec/a;"],
    [(f) => addPatch(f, [{ ...add("x", { value: 1 }), op: "replace" }]), "use add"],
    [(f) => addPatch(f, [], {}, { ...onWorkers, kind: "Other" }), "its selector finds no Other"],
  ])("case %#", (edit, message) => {
    const fixture = sample();
    edit(fixture);
    expect(() => decide(fixture)).toThrow(message);
  });

  test.each([
    ["a downgrade", (f) => Object.assign(f.topology, { version: "v1.33.3" }), "never downgraded"],
    ["two minor versions", (f) => Object.assign(f.topology, { version: "v1.35.0" }), "first to v1.34"],
    [
      "another provider",
      (f) => Object.assign(f.clusterClass.spec.controlPlane.machineInfrastructure.ref, { kind: "OtherTemplate" }),
      "must keep that kind",
    ],
    [
      "a lost control plane",
      (f) => f.live.splice(f.live.indexOf(one(f.live, "KubeadmControlPlane")), 1),
      "which does not exist",
    ],
    [
      "an object of no topology",
      (f) => delete one(f.live, "SimulatedCluster").metadata.labels,
      "is not part of a topology",
    ],
    [
      "a renamed copy that still has the original's references",
      (f) => Object.assign(f.cluster.metadata, { name: "copy" }),
      "belongs to the Cluster cluster2",
    ],
    [
      "two deployments for one entry",
      (f) =>
        Object.assign(one(f.live, "MachineDeployment", "cluster2-dotnet").metadata.labels, {
          [topologyKey("deployment-name")]: "general",
        }),
      "the same place",
    ],
  ])("in a running cluster, %s", (_name, edit, message) => {
    const fixture = running();
    fixture.clusterClass = structuredClone(fixture.clusterClass);
    edit(fixture);
    expect(() => decide(fixture)).toThrow(message);
  });
});

describe("a running cluster", () => {
  test("keeps its stored default when the class's changes", () => {
    const fixture = running();
    fixture.clusterClass = structuredClone(fixture.clusterClass);
    fixture.clusterClass.spec.variables[1].schema.openAPIV3Schema.default = "huge";
    expect(machineSpec(decide(fixture), "cluster2-general-infra").size).toBe("medium");
  });

  test("keeps its machines when a provider's new default appears in a template and its clones alike", () => {
    const fixture = running();
    const before = names(fixture.live);
    for (const { kind, spec } of [...fixture.templates, ...fixture.live])
      if (kind === "SimulatedMachineTemplate") spec.template.spec.tenancy = "shared";
    expect(names(pass(fixture).desired)).toEqual(before);
    delete fixture.template("SimulatedMachineTemplate", "windows").spec.template.spec.tenancy;
    expect(pass(fixture).deleted).toHaveLength(1);
  });

  test("finds its control plane again after losing its references", () => {
    const fixture = running();
    one(fixture.live, "KubeadmControlPlane").metadata.name = "older-name";
    delete fixture.cluster.spec.controlPlaneRef;
    expect(decide(fixture).cluster.spec.controlPlaneRef.name).toBe("older-name");
  });

  test("keeps an old template while a MachineSet refers to it", () => {
    const fixture = running();
    const { metadata, spec, apiVersion } = one(fixture.live, "MachineDeployment", "cluster2-general");
    fixture.live.push({ apiVersion, kind: "MachineSet", metadata, spec });
    fixture.template("SimulatedMachineTemplate", "linux").spec.template.spec.monitoring = false;
    const { deleted, retained } = decide(fixture);
    expect(names(deleted)).toEqual([expect.stringContaining("cluster2-control-plane-")]);
    expect(retained.map((object) => object.metadata.name)).toEqual([spec.template.spec.infrastructureRef.name]);
  });

  test("whatever its workers and values, a second pass changes nothing, and key order changes no name", () => {
    const worker = fc.record({
      class: fc.constantFrom("linux", "windows"),
      name: fc.stringMatching(/^[a-z]{1,60}$/),
      replicas: fc.nat(9),
    });
    const workers = fc.uniqueArray(worker, { selector: ({ name }) => name, maxLength: 4 });
    const content = fc.dictionary(fc.stringMatching(/^x[a-z]{1,4}$/), fc.oneof(fc.string(), fc.nat()));
    fc.assert(
      fc.property(workers, workers, content, (first, second, fields) => {
        const fixture = sample();
        const { template } = fixture.template("SimulatedMachineTemplate", "linux").spec;
        fixture.topology.workers.machineDeployments = first;
        pass(fixture);
        fixture.topology.workers.machineDeployments = second;
        Object.assign(template.spec, fields);
        const { desired } = pass(fixture);
        expect(names(fixture.live)).toEqual(names(desired));
        template.spec = Object.fromEntries(Object.entries(template.spec).reverse());
        expect(decide(fixture)).toMatchObject({ desired, deleted: [] });
      }),
      { seed: 4, numRuns: 20 },
    );
  });
});

describe("upgrades", () => {
  const versions = ({ live }) => [
    one(live, "KubeadmControlPlane").spec.version,
    ...["general", "dotnet"].map(
      (name) => one(live, "MachineDeployment", `cluster2-${name}`).spec.template.spec.version,
    ),
  ];
  const [old, next] = ["v1.33.4", "v1.34.1"];
  const upgrading = () => {
    const fixture = running();
    fixture.topology.version = next;
    return fixture;
  };
  const machineOf = (worker, version) => ({
    apiVersion: "cluster.x-k8s.io/v1beta1",
    kind: "Machine",
    metadata: {
      name: worker,
      namespace: "default",
      labels: { "cluster.x-k8s.io/cluster-name": "cluster2", [topologyKey("deployment-name")]: worker },
    },
    spec: { version },
  });

  test("the control plane goes first, then one worker at a time, each once the last one's machines have followed", () => {
    const fixture = upgrading();
    const machine = machineOf("general", old);
    fixture.live.push(machine);
    fixture.workers[1].replicas = 9;
    for (const _twice of [1, 2]) {
      expect(reconciledCondition(pass(fixture, { reach: false })).reason).toBe("MachineDeploymentsUpgradePending");
      expect(versions(fixture)).toEqual([next, old, old]);
    }
    pass(fixture);
    for (const _twice of [1, 2]) {
      expect(reconciledCondition(pass(fixture)).message).toBe("dotnet waits to be upgraded: general must finish first");
      expect(versions(fixture)).toEqual([next, next, old]);
    }
    expect(one(fixture.live, "MachineDeployment", "cluster2-dotnet").spec.replicas).toBe(2);
    machine.spec.version = next;
    expect(reconciledCondition(pass(fixture)).message).toBe(`dotnet is upgrading to ${next}`);
    expect(reconciledCondition(pass(fixture)).status).toBe("True");
    expect(one(fixture.live, "MachineDeployment", "cluster2-dotnet").spec).toMatchObject({
      replicas: 9,
      template: { spec: { version: next } },
    });
  });

  test.each([
    ["upgrade-concurrency", (f) => f.cluster, [next, next, next], "ClusterUpgrading"],
    ["defer-upgrade", (f) => f.workers[0], [next, old, next], "MachineDeploymentsUpgradeDeferred"],
    ["hold-upgrade-sequence", (f) => f.workers[0], [next, old, old], "MachineDeploymentsUpgradeDeferred"],
  ])("%s", (key, holderOf, expected, reason) => {
    const fixture = upgrading();
    const holder = holderOf(fixture);
    holder.metadata = { ...holder.metadata, annotations: { [topologyKey(key)]: "2" } };
    pass(fixture);
    expect(reconciledCondition(pass(fixture)).reason).toBe(reason);
    expect(versions(fixture)).toEqual(expected);
  });

  test("the control plane waits while it is provisioned, and so does a worker that is added", () => {
    const fixture = upgrading();
    delete one(fixture.live, "KubeadmControlPlane").status;
    fixture.workers.push({ class: "linux", name: "late" });
    const decision = decide(fixture);
    expect(reconciledCondition(decision)).toMatchObject({
      reason: "ControlPlaneUpgradePending",
      message: expect.stringContaining("late waits to be created"),
    });
    expect(names(decision.desired).join()).not.toMatch(/-late-|KubeadmControlPlane/);
    expect(decision.deleted).toEqual([]);
  });

  test("a class that lists its versions is climbed step by step, with the workers never more than one behind", () => {
    const fixture = running();
    fixture.clusterClass = structuredClone(fixture.clusterClass);
    fixture.clusterClass.spec.kubernetesVersions = [old, "v1.34.0", next, "v1.35.2"];
    fixture.topology.version = "v1.35.2";
    const minors = Array.from(
      { length: 6 },
      () =>
        pass(fixture) &&
        versions(fixture)
          .map((version) => version.slice(3))
          .join(" "),
    );
    expect(minors).toEqual([
      "34.1 33.4 33.4",
      "34.1 34.1 33.4",
      "34.1 34.1 34.1",
      "35.2 34.1 34.1",
      "35.2 35.2 34.1",
      "35.2 35.2 35.2",
    ]);
  });

  test("the unsafe annotation lifts the version rules", () => {
    const fixture = running();
    fixture.topology.version = "v1.30.0";
    fixture.cluster.metadata.annotations = { [`unsafe.${topologyKey("disable-update-version-check")}`]: "" };
    expect(decide(fixture).controlPlane.spec.version).toBe("v1.30.0");
  });
});
