import { describe, expect, test } from "vitest";
import { noInstallationObjects } from "../../../src/clusterversion/installations.ts";
import { clusterApiDriver } from "../../../src/controllers/upgrade/platform/cluster-api.ts";
import { versionRowsOf } from "../../../src/controllers/upgrade/versions.ts";
import { offersFrom } from "../../../src/sandbox/openshift/releases.ts";
import { fleetAt, Model, to } from "./model.ts";

const imageOf = (version, registry = "mirror.example/ocp") => `${registry}:${version}-x86_64`;
const versionIn = (image) => /:([\d.]+)/.exec(image)[1];

/** A hosted cluster `a` with one pool. Each pass, HyperShift finishes what it was given in the one before. */
function hostedModel(
  goal,
  version,
  {
    namespace = "a",
    isRefusing = false,
    conditions = [],
    channel = to(version).channel,
    image = imageOf(version),
  } = {},
) {
  const hosted = {
    metadata: { name: "a", namespace },
    spec: { channel, release: { image } },
    status: { version: { history: [] } },
  };
  const pool = { metadata: { name: "blue", namespace }, spec: { clusterName: "a", release: { image } } };
  const run = new Model(
    { clusterSelector: {}, clusterVersion: goal, upgradeStrategy: { clusterUpgradeTimeout: "20s" } },
    fleetAt({ a: {} }),
  );
  run.installations = { ...noInstallationObjects, hosted: [hosted], nodePools: [pool] };
  const edits = [];
  const step = () => {
    const { history } = hosted.status.version;
    const wanted = hosted.spec.release.image;
    const isBlocked = isRefusing && history.length > 0 && history[0].image !== wanted;
    if (history[0]?.image === wanted) history[0].state = "Completed";
    else if (!isBlocked) history.unshift({ state: "Partial", image: wanted, version: versionIn(wanted) });
    hosted.status.conditions = isBlocked
      ? [{ type: "Progressing", status: "False", reason: "Blocked", message: "no" }]
      : conditions;
    Object.assign(hosted.status.version, {
      desired: history[0],
      availableUpdates: offersFrom(history[0].version, hosted.spec.channel)?.available,
    });
    pool.status = { version: versionIn(pool.spec.release.image) };
  };
  const finish = (afterEdit) => {
    for (let pass = 0; pass < 60; pass++) {
      step();
      if (pass > 0) run.run(1);
      for (const { object, spec } of run.decision?.edits ?? []) {
        if (spec.release)
          edits.push(`${object.metadata.name} ${spec.release.image} at ${hosted.status.version.history[0].state}`);
        Object.assign(object.spec, spec);
        afterEdit?.();
      }
    }
    return run;
  };
  return { run, hosted, pool, edits, finish };
}

describe("a hosted cluster", () => {
  test.each([
    ["stable-4.18", ["a 4.17.9", "blue 4.17.9", "a 4.18.9", "blue 4.18.9"]],
    ["eus-4.18", ["a 4.17.9", "a 4.18.9", "blue 4.18.9"]],
  ])(
    "in %s goes control plane first, keeps its repository and architecture, and its ClusterVersion is not asked",
    (channel, order) => {
      const { edits, finish } = hostedModel(to("4.18.9", channel), "4.16.9");
      const run = finish();
      expect(edits).toEqual(order.map((each) => `${each.split(" ")[0]} ${imageOf(each.split(" ")[1])} at Completed`));
      expect([run.phase, run.clusters.get("a").isAsked, run.works.size]).toEqual(["Complete", false, 0]);
    },
  );

  test("without an update service is asked by tag, from the hub's mirror", () => {
    const image = imageOf("4.20.0", "quay.io/openshift-release-dev/ocp-release");
    const { run, hosted, finish } = hostedModel({ version: "4.20.2" }, "4.20.0", { channel: "", image });
    run.surroundings.mirror = "mirror.example/ocp";
    expect([finish().phase, hosted.spec.release.image]).toEqual(["Complete", imageOf("4.20.2")]);
  });

  test("is not asked for a version that it is not offered", () => {
    const { edits, finish } = hostedModel(to("4.20.99"), "4.20.0");
    expect([finish().states.a, edits]).toEqual(["Blocked/NotStart", []]);
  });

  test("gets its image back if HyperShift never takes the new one", () => {
    const { hosted, edits, finish } = hostedModel(to("4.20.2"), "4.20.0", { isRefusing: true });
    expect([finish().phase, edits.length, hosted.spec.release.image]).toEqual(["Failed", 2, imageOf("4.20.0")]);
  });

  test.each(["4.20.0", "4.20.2"])("at %s does not take back a pool that is past the version", (version) => {
    const { pool, finish } = hostedModel(to("4.20.2"), version);
    pool.spec.release.image = imageOf("4.20.3");
    expect([finish().phase, pool.status.version]).toEqual(["Complete", "4.20.3"]);
  });

  test("keeps a later release that Git gives it in mid-update", () => {
    const { hosted, edits, finish } = hostedModel(to("4.20.2"), "4.20.0");
    const run = finish(() => Object.assign(hosted.spec, { release: { image: imageOf("4.20.3") } }));
    expect([run.phase, edits.length]).toEqual(["Complete", 1]);
    expect(run.entry("a").clusterUpgradeStatus.message).toContain("past 4.20.2");
  });

  test("that is paused until a date is not given a release to start on then", () => {
    const conditions = [{ type: "ReconciliationActive", status: "False" }];
    const { edits, finish } = hostedModel(to("4.20.2"), "4.20.0", { conditions });
    expect([finish().states.a, edits]).toEqual(["Blocked/NotStart", []]);
  });

  test("is not one that only has the cluster's name", () => {
    const { edits, finish } = hostedModel(to("4.9.22"), "4.9.21", { namespace: "tenant" });
    expect([finish().clusters.get("a").isAsked, edits]).toEqual([true, []]);
  });
});

const topologyOf = (version, spec, name = "lab") => ({
  metadata: { name, namespace: "default" },
  spec: { ...spec, topology: { class: "small", version } },
});

describe("a Cluster API cluster", () => {
  const worker = (version, status) => ({
    kind: "MachineDeployment",
    metadata: { name: "w" },
    spec: { template: { spec: { version } } },
    status,
  });
  const partsAt = (version, more) => ({
    controlPlane: { status: { version } },
    workers: [worker(version)],
    classVersions: [],
    ...more,
  });

  test.each([
    ["v1.32.4", {}, {}, "update"],
    ["1.31.2", {}, {}, "none"],
    ["v1.30.0", {}, {}, "none"],
    ["v1.33.0", {}, {}, "lists no v1.32"],
    ["v1.33.0", { classVersions: ["1.32.4", "1.33.0"] }, {}, "update"],
    ["v1.32.9", { classVersions: ["1.32.4"] }, {}, "not among"],
    ["v1.32.4", { workers: [worker("v1.30.0")] }, {}, "has not finished"],
    ["v1.32.4", {}, { paused: true }, "paused"],
  ])("at v1.31.2, to %s with %j %j: %s", (version, parts, spec, expected) => {
    const step = clusterApiDriver({ version }, topologyOf("v1.31.2", spec), partsAt("v1.31.2", parts)).next();
    expect(step.why ?? step.action).toContain(expected);
  });

  test.each([
    [partsAt("v1.31.2"), "Partial"],
    [partsAt("v1.32.4", { workers: [worker("v1.32.4", { replicas: 3, updatedReplicas: 2 })] }), "Partial"],
    [partsAt("v1.32.4"), "Completed"],
  ])("is done only when its machines are (%#)", (parts, state) => {
    const { progress, orders } = clusterApiDriver({ version: "v1.32.4" }, topologyOf("v1.32.4"), parts).follow(
      "v1.32.4",
    );
    expect([progress.state, orders.edits]).toEqual([state, []]);
  });

  test.each([
    ["v1.31.2", "Partial"],
    ["v1.32.9", "Completed"],
  ])("keeps a later version that Git gives it in mid-update, and at %s is %s", (version, state) => {
    const driver = clusterApiDriver({ version: "v1.32.4" }, topologyOf("v1.32.9"), partsAt(version));
    expect(driver.follow("v1.32.4")).toMatchObject({ progress: { state }, orders: { edits: [] } });
  });
});

test("the list of versions compares each kind of cluster with its own newest release", () => {
  const fleet = {
    a: {},
    east: "4.19.10",
    fast: { version: "4.20.2", channel: "fast-4.20" },
    ocm: { labels: { openshiftVersion: "4.20.2" } },
    plain: {},
  };
  const { run, hosted, finish } = hostedModel(to("4.20.2"), "4.20.2");
  finish().installations.nodePools[0].status.version = "4.20.1";
  run.release("4.20.2").release("4.20.3", { channel: "fast" }).release("4.21.0", { channel: "candidate" });
  const clusters = fleetAt(fleet);
  const rows = versionRowsOf({
    ...run.installations,
    hosted: [hosted],
    infos: clusters.flatMap(({ info }) => info ?? []),
    clusters: clusters.map(({ managed }) => managed),
    imageSets: run.surroundings.imageSets,
    topologies: [topologyOf("v1.31.2")],
    classes: [
      { metadata: { name: "small", namespace: "default" }, spec: { kubernetesVersions: ["v1.31.2", "v1.32.4"] } },
    ],
  });
  expect(rows).toMatchObject([
    { name: "a", type: "Hosted", newest: "4.20.2", isBehind: true, notes: ["NodePool blue is at 4.20.1"] },
    { name: "default/lab", type: "Cluster API", offered: ["1.32.4"], isBehind: true },
    {
      name: "east",
      newest: "4.20.2",
      architecture: "x86_64",
      offered: ["4.19.11"],
      upgradeable: false,
      adminGates: [expect.stringContaining("ack-4.19")],
      isBehind: true,
    },
    { name: "fast", newest: "4.20.3", upgradeable: true, isBehind: true },
    { name: "ocm", version: "4.20.2", notes: ["its agent reports only the version"] },
  ]);
});
