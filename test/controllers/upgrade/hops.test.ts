import { describe, expect, test } from "vitest";
import { mirrored } from "../../../src/api/upgrade/mirror.ts";
import { nextHop } from "../../../src/clusterversion/hops.ts";
import { clusterPlanOf } from "../../../src/controllers/upgrade/cluster-plan.ts";
import { annotated, fleetAt, Model, named, to } from "./model.ts";

const gate = "ack-4.11-kube-1.25-api-removals-in-4.12";

describe("the next hop", () => {
  const image = "registry.example/release@sha256:1";
  const facts = {
    version: "4.10.8",
    channel: "stable-4.11",
    availableUpdates: ["4.11.9", "4.11.5", "4.10.20"],
    adminGates: [],
  };
  const refusing = { notUpgradeable: { reason: "PoolUpdating", message: "wait" } };
  const gated = { adminGates: ["a", "b"], notUpgradeable: { reason: "AdminAckRequired", message: "" } };
  const update = (version, gates = []) => ({ action: "update", version, gates });
  const blocked = (words) => ({ action: "block", why: expect.stringContaining(words) });
  test.each([
    ["an offered goal", to("4.11.5"), {}, [], update("4.11.5")],
    ["two minors on", to("4.12.7"), {}, [], update("4.11.9")],
    ["an EUS channel", to("4.12.7", "eus-4.12"), {}, [], { action: "switch", channel: "eus-4.12" }],
    [
      "an odd start towards EUS",
      to("4.12.7", "eus-4.12"),
      { version: "4.9.21" },
      [],
      { action: "switch", channel: "eus-4.10" },
    ],
    ["a patch that must come first", to("4.11.5"), { availableUpdates: ["4.10.20"] }, [], update("4.10.20")],
    [
      "a channel that leads nowhere",
      to("4.11.5", "stable-4.10"),
      { channel: "stable-4.10", availableUpdates: ["4.10.20"] },
      [],
      blocked("not offered"),
    ],
    [
      "offers that are out of date",
      to("4.11.5"),
      { availableUpdates: ["4.10.20"], isStale: true },
      [],
      { action: "switch" },
    ],
    ["a mistyped goal", to("4.11.50"), {}, [], blocked("4.11.50 is not offered to 4.10.8")],
    [
      "only a candidate on the way",
      to("4.12.7"),
      { availableUpdates: ["4.11.0-rc.1"] },
      [],
      blocked("no 4.11 release"),
    ],
    ["a risky goal", to("4.11.1"), { conditionalUpdates: ["4.11.1"] }, [], blocked("not recommended")],
    ["an image", { ...to("4.11.1"), image }, {}, [], update("4.11.1")],
    ["an image two minors on", { ...to("4.12.1"), image }, {}, [], update("4.11.9")],
    [
      "a foreign channel",
      to("4.11.5", "stabel-4.11"),
      { channels: ["stable-4.11"] },
      [],
      blocked("not in the channel"),
    ],
    ["Upgradeable=False", to("4.11.5"), refusing, [], blocked("PoolUpdating")],
    ["Upgradeable=False, and a patch", to("4.10.20", "stable-4.11"), refusing, [], update("4.10.20")],
    ["a gate that is not listed", to("4.11.5"), gated, ["a"], blocked("it asks for b;")],
    ["listed gates", to("4.11.5"), gated, ["a", "b", "c"], update("4.11.5", ["a", "b"])],
    [
      "listed gates and another objection",
      to("4.11.5"),
      { ...gated, ...refusing },
      ["a", "b"],
      blocked("PoolUpdating"),
    ],
    ["a failing cluster", to("4.11.5"), { failing: "etcd" }, [], blocked("failing: etcd")],
    ["a failure that is waived", to("4.11.5"), { failing: "etcd" }, ["Failing"], update("4.11.5")],
    ["another update", to("4.11.5"), { updatingTo: "4.10.20" }, [], blocked("still updating")],
    ["a patch for a stuck update", to("4.11.9"), { updatingTo: "4.11.5", failing: "etcd" }, [], update("4.11.9")],
    ["an update to a later patch", to("4.11.5"), { updatingTo: "4.11.9" }, [], blocked("still updating")],
    ["a cluster that is there", to("4.10.8", "stable-4.11"), { failing: "etcd" }, [], { action: "none" }],
    ["a cluster that is ahead", to("4.9.22"), {}, [], { action: "none" }],
  ])("with %s", (_name, goal, change, acknowledged, expected) => {
    expect(nextHop(goal, { ...facts, ...change }, acknowledged)).toMatchObject(expected);
  });
});

function model(clusterVersion, fleet, annotations = { acknowledge: gate }, spec = {}) {
  const upgradeStrategy = { clusterUpgradeTimeout: "30s" };
  return new Model(
    { clusterSelector: {}, clusterVersion, upgradeStrategy, ...spec },
    fleetAt(fleet),
    annotated(annotations),
  );
}

describe("an upgrade over several minor versions", () => {
  const eus = to("4.12.7", "eus-4.12");

  test.each([[[3]], [[1, 2, 3]]])(
    "takes each cluster its own way, with workers behind only between EUS versions (writes: %j)",
    (writes) => {
      const run = model(eus, { a: "4.9.21", b: "4.10.8", c: "4.11.5", d: "4.12.7", e: "4.13.9" });
      const workers = { a: new Set(), b: new Set(), c: new Set() };
      for (let pass = 0; pass < 200 && !run.hasEnded; pass++) {
        for (const amount of writes) run.reconcile(amount);
        run.passTime();
        for (const [name, seen] of Object.entries(workers))
          seen.add(run.clusters.get(name).worker.status.configuration.name.split("-")[2]);
      }
      expect(run.phase).toBe("Complete");
      expect([...run.clusters.values()].map(({ path }) => path.join(" "))).toEqual([
        "4.9.21 4.10.20 4.11.9 4.12.7",
        "4.10.8 4.11.9 4.12.7",
        "4.11.5 4.12.7",
        "4.12.7",
        "4.13.9",
      ]);
      expect(Object.values(workers).map((seen) => [...seen].join(" "))).toEqual([
        "4.9.21 4.10.20 4.12.7",
        "4.10.8 4.12.7",
        "4.11.5 4.12.7",
      ]);
      expect([...run.clusters.values()].filter(({ version }) => version.spec.desiredUpdate?.force)).toEqual([]);
      expect(Object.keys(run.clusters.get("b").acknowledgements)).toEqual([gate]);
      expect(run.clusters.get("d").acknowledgements).toEqual({});
    },
  );

  test("pauses nothing outside an EUS channel", () => {
    const run = model(to("4.12.7"), { a: "4.10.8" }).until(
      (run) => run.hasEnded || run.clusters.get("a").worker.spec.paused,
    );
    expect([run.phase, run.clusters.get("a").path]).toEqual(["Complete", ["4.10.8", "4.11.9", "4.12.7"]]);
  });

  test.each([
    ["times out", (_run, cluster) => cluster.setOutcome("slow")],
    ["is deleted", (run) => Object.assign(run, { isDeleted: true })],
    ["leaves the cluster out", (run) => run.edit({ clusters: named("b") })],
    [
      "lacks the next acknowledgement",
      (run) => delete run.upgrade.metadata.annotations["fleetsync.io/upgrade-acknowledge"],
    ],
  ])("resumes the pools if it %s", (_name, interrupt) => {
    const run = model(eus, { a: "4.10.8", b: "4.12.7" });
    const cluster = run.clusters.get("a");
    run.until(() => cluster.path.includes("4.11.9"));
    expect(cluster.worker.spec.paused).toBe(true);
    interrupt(run, cluster);
    run.run(40);
    expect([cluster.worker.spec.paused, cluster.path.at(-1), run.works.size]).toEqual([false, "4.11.9", 0]);
  });

  test("leaves a pool that someone else paused as it is", () => {
    const run = model(eus, { a: "4.10.8" });
    run.clusters.get("a").worker.spec.paused = true;
    expect([run.finish().phase, run.clusters.get("a").worker.spec.paused]).toEqual(["Complete", true]);
  });

  test("goes on if someone resumes a pool on the way", () => {
    const run = model(eus, { a: "4.10.8" });
    const cluster = run.clusters.get("a");
    run.until(() => cluster.path.includes("4.11.9"));
    cluster.worker.spec.paused = false;
    expect([run.finish().run(3).phase, cluster.worker.metadata.annotations]).toEqual(["Complete", {}]);
  });

  test("is planned with its hops and blocks", () => {
    const run = model(eus, { a: "4.9.21", b: { version: "4.10.8", channel: "eus-4.12" }, c: "4.11.5" }, {}).run(1);
    const plans = [...run.clusters.values()].map(({ managed }) => clusterPlanOf(run.decision, managed));
    expect(plans).toMatchObject([
      { from: "4.9.21", hops: ["4.10.z", "4.11.z", "4.12.7"] },
      { hops: ["4.11.9", "4.12.7"], warnings: [] },
      { hops: [], blocked: expect.stringContaining(gate) },
    ]);
  });

  test("is blocked where the agent reports no offers", () => {
    const run = model(eus, { a: { labels: { openshiftVersion: "4.10.8" } } }).run(1);
    expect([run.states.a, run.started]).toEqual(["Blocked/NotStart", []]);
  });
});

describe("a blocked cluster", () => {
  const fleet = { a: { version: "4.9.21", outcome: "not-upgradeable" }, b: "4.9.21" };
  const limited = (strategy) => ({ upgradeStrategy: { clusterUpgradeTimeout: "30s", maxConcurrency: 1, ...strategy } });

  test("is named, takes no slot and is not written to, and fails the run in the end", () => {
    const run = model(to("4.10.8"), fleet, {}, limited()).until(({ phase }) => phase === "Blocked");
    expect(run.condition("Blocked").message).toContain("a: it refuses minor updates");
    expect([run.run(28).phase, run.run(3).phase]).toEqual(["Blocked", "Failed"]);
    expect([run.states, run.started]).toEqual([{ a: "Blocked/NotStart", b: "Completed/NotStart" }, ["b"]]);
    run.clusters.get("a").setOutcome(undefined);
    expect(run.run(5).started).toEqual(["b"]);
    run.upgrade.metadata.annotations["fleetsync.io/upgrade-retry"] = "1";
    expect(run.run(1).finish().phase).toBe("Complete");
  });

  test("that is a canary holds up the rest, until it is freed", () => {
    const run = model(to("4.10.8"), fleet, {}, limited({ canaryClusters: { clusters: named("a") } })).run(20);
    expect([run.phase, run.started]).toEqual(["Blocked", []]);
    run.clusters.get("a").setOutcome(undefined);
    expect([run.finish().phase, run.started]).toEqual(["Complete", ["a", "b"]]);
  });

  test("frees its slot when the new channel turns out not to offer the version", () => {
    const run = model(to("4.10.80"), { a: "4.9.21" }).until(({ phase }) => phase === "Blocked");
    expect([run.clusters.get("a").isAsked, run.works.size]).toEqual([false, 0]);
  });

  test.each([
    ["aarch64", [], "Blocked"],
    ["multi", [], "Blocked"],
    ["multi", ["MultiArchitecture"], "Initialized"],
    ["x86_64", [], "Initialized"],
  ])("an image for %s with the acknowledgements %j leaves an x86 cluster %s", (architecture, listed, state) => {
    const goal = { ...to("4.9.22"), image: `registry.example/release:4.9.22-${architecture}` };
    expect(model(goal, { a: "4.9.21" }, { acknowledge: listed.join() }).run(1).states.a).toBe(`${state}/NotStart`);
  });
});

describe("a request that was never accepted", () => {
  test.each([
    ["fails", (run) => run.finish()],
    ["is deleted", (run) => Object.assign(run, { isDeleted: true })],
    ["is given a version that is not offered", (run) => run.edit({ clusterVersion: to("4.9.99") })],
  ])("is withdrawn when its upgrade %s", (_name, endRun) => {
    const run = model(to("4.9.22"), { a: { version: "4.9.21", outcome: "refused" } }).run(5);
    const cluster = run.clusters.get("a");
    expect(cluster.isAsked).toBe(true);
    endRun(run);
    run.run(4);
    cluster.setOutcome(undefined);
    run.run(10);
    expect([cluster.path, cluster.version.spec.channel, run.works.size]).toEqual([["4.9.21"], "stable-4.9", 0]);
  });
});

test.each([
  [{ clusters: named("a") }, "Failed"],
  [{ clusters: named("a", "b") }, "Complete"],
  [{ clusterSelector: { matchLabels: { name: "a" } } }, "Complete"],
])("a cluster past the version is not asked, and %j ends %s", (selection, phase) => {
  const run = model(to("4.9.22"), { a: "4.9.24", b: "4.9.21" }, {}, selection).finish();
  expect([run.phase, run.started.includes("a")]).toEqual([phase, false]);
});

test.each([
  [
    "m.example:5000",
    "quay.io/openshift-release-dev/ocp-release:4.20.2-multi",
    "m.example:5000/openshift-release-dev/ocp-release:4.20.2-multi",
  ],
  ["m.example/ocp", "quay.io/openshift-release-dev/ocp-release@sha256:1", "m.example/ocp@sha256:1"],
  [
    "m.example",
    "quay.io/openshift-release-dev/ocp-release-nightly:1",
    "quay.io/openshift-release-dev/ocp-release-nightly:1",
  ],
  ["m.example", "r.example/ocp-release:4.20.2", "r.example/ocp-release:4.20.2"],
])("the mirror %s turns %s into %s", (mirror, image, expected) => {
  expect(mirrored(image, mirror)).toBe(expected);
  const run = model({ ...to("4.9.22"), image }, { a: {} });
  run.surroundings.mirror = mirror;
  expect(run.run(2).clusters.get("a").version.spec.desiredUpdate.image).toBe(expected);
});
