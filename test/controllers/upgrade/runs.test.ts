import { describe, expect, test } from "vitest";
import { versionWork } from "../../../src/clusterversion/request.ts";
import { settingsOf } from "../../../src/controllers/upgrade/settings.ts";
import { Model, ModelCluster, named, operators, to, upgradeOf } from "./model.ts";

const patch = { clusterSelector: {}, clusterVersion: to("4.9.22") };
const strategy = (settings) => ({ upgradeStrategy: { clusterUpgradeTimeout: "30s", ...settings } });
const canary = (...names) => ({ canaryClusters: { clusters: named(...names) } });

/** `fleet` maps names to their options. */
function model(spec, fleet, metadata) {
  const entries = Array.isArray(fleet) ? fleet.map((name) => [name]) : Object.entries(fleet);
  return new Model(
    { ...patch, ...spec },
    entries.map(([name, options]) => new ModelCluster(name, options)),
    metadata,
  );
}

describe("settings", () => {
  test("defaults apply without an upgradeStrategy", () => {
    expect(settingsOf(upgradeOf(patch))).toMatchObject({
      maxConcurrency: 10,
      timeouts: { platform: 3 * 36e5, operators: 20 * 6e4 },
    });
  });

  test("however high the limit, the record fits in an annotation", () => {
    const names = Array.from({ length: 2000 }, (_, index) => `${index}`.padStart(63, "c"));
    const run = model(strategy({ maxConcurrency: 5000 }), names);
    run.reconcile();
    expect(run.started).toHaveLength(500);
    // For one write it holds the clusters that have just finished as well.
    expect(2 * JSON.stringify(run.decision.record).length).toBeLessThan(256 * 1024);
  });

  test.each([
    [strategy({ maxConcurrency: 0 }), "spec.upgradeStrategy.maxConcurrency is 0"],
    [strategy({ maxConcurrency: -3 }), "spec.upgradeStrategy.maxConcurrency is -3"],
    ...["3", "1w", "-1h", "0s", "", "1h ", "99999h"].map((text) => [
      strategy({ clusterUpgradeTimeout: text }),
      `clusterUpgradeTimeout is "${text}"`,
    ]),
    [strategy({ operatorsUpgradeTimeout: "soon" }), "spec.upgradeStrategy.operatorsUpgradeTimeout"],
    ...["4.9", "v4.9.22", '4.9.22")]', ""].map((version) => [
      { clusterVersion: to(version) },
      "spec.clusterVersion.version",
    ]),
    [strategy({ canaryClusters: {} }), "spec.upgradeStrategy.canaryClusters is empty"],
    [strategy(canary()), "spec.upgradeStrategy.canaryClusters is empty"],
    [{ clusterVersion: { ...to("4.9.22"), upstream: "graph" } }, "spec.clusterVersion.upstream"],
    [{ clusterSelector: { matchExpressions: [{ key: "a", operator: "Is" }] } }, "spec.clusterSelector"],
    [{ ocpOperators: { exclude: operators("a/b", "a/*") } }, "spec.ocpOperators.exclude[1].name"],
    [{ clusterVersion: undefined, ocpOperators: { exclude: operators("a/b") } }, "nothing to upgrade"],
  ])("%j is refused by name", (spec, words) => {
    expect(() => settingsOf(upgradeOf({ ...patch, ...spec }))).toThrow(words);
  });
});

describe("selection", () => {
  test("a selector's matches go by name, and listed clusters as listed", () => {
    expect(model(strategy({ maxConcurrency: 1 }), ["c10", "c2", "a"]).finish().started).toEqual(["a", "c2", "c10"]);
    const listed = model(
      { clusters: named("b", "alias", "gone", "b") },
      { a: { labels: { name: "alias" } }, b: {}, c: {} },
    ).finish();
    expect(listed.started).toEqual(["b", "a"]);
    expect(listed.condition("Selected").message).toContain("does not have gone");
  });

  test("no selector selects nothing, and a cluster being deleted is skipped", () => {
    expect(model({ clusterSelector: undefined }, ["a"]).run(3).condition("Selected").status).toBe("False");
    const run = model({}, ["a", "b"]);
    run.clusters.get("a").managed.metadata.deletionTimestamp = "2030-01-01T00:00:00Z";
    expect(run.finish().started).toEqual(["b"]);
  });

  test("clusters that stop matching leave unless they have begun, and new ones go last", () => {
    const labels = () => ({ labels: { wave: "1" } });
    const spec = { clusterSelector: { matchLabels: { wave: "1" } }, ...strategy({ maxConcurrency: 1 }) };
    const run = model(spec, { a: {}, b: labels(), c: labels(), d: labels(), e: labels() }).run(1);
    for (const name of ["b", "c", "d"]) run.clusters.get(name).managed.metadata.labels = {};
    run.clusters.get("a").managed.metadata.labels.wave = "1";
    expect(run.finish().entries.map(({ name }) => name)).toEqual(["b", "e", "a"]);
  });

  test("without the label clusterID the cluster is upgraded, and tells its id", () => {
    expect(model({}, ["a"]).finish().entry("a")).toMatchObject({
      clusterID: "id-a",
      clusterUpgradeStatus: { state: "Completed", verified: true },
    });
  });
});

describe("canaries", () => {
  test("go first, once each, and Complete waits for the others", () => {
    const run = model(strategy(canary("c")), ["a", "b", "c"]).until(
      (run) => run.condition("CanaryComplete").status === "True",
    );
    expect(run.condition("Complete").status).toBe("False");
    expect(run.finish().started).toEqual(["c", "a", "b"]);
    expect(run.condition("Selected").message).toContain("3 clusters");
  });

  test("alone are complete only when they are", () => {
    const run = model({ clusterSelector: undefined, ...strategy(canary("a")) }, ["a", "b"]).run(2);
    expect(run.phase).toBe("InProgress");
    expect(run.finish().states).toEqual({ a: "Completed/NotStart" });
  });

  test("stop the run by failing, once those under way have finished", () => {
    const run = model(strategy({ ...canary("a", "b", "c"), maxConcurrency: 1 }), {
      a: {},
      b: { outcome: "failing" },
      c: {},
      d: {},
    }).finish();
    expect(run.states).toEqual({
      a: "Completed/NotStart",
      b: "Failed/NotStart",
      c: "NotStart/NotStart",
      d: "NotStart/NotStart",
    });
    expect([run.phase, run.condition("CanaryFailed").status, run.started]).toEqual(["Failed", "True", ["a", "b"]]);
  });

  test.each([
    [{ canaryClusters: { clusterSelector: { matchLabels: { no: "one" } } } }, "clusterSelector matches no cluster"],
    [canary("a", "typo"), "clusters names typo"],
  ])("that are missing refuse the run", (settings, words) => {
    const run = model(strategy(settings), ["a", "b"]).run(5);
    expect([run.phase, run.started]).toEqual(["Refused", []]);
    expect(run.condition("Selected").message).toContain(words);
  });

  test("stay failed when their label is taken off", () => {
    const spec = strategy({ canaryClusters: { clusterSelector: { matchLabels: { canary: "yes" } } } });
    const run = model(spec, { a: { labels: { canary: "yes" }, outcome: "failing" }, b: {} }).run(5);
    run.clusters.get("a").managed.metadata.labels = {};
    expect([run.finish().phase, run.started]).toEqual(["Failed", ["a"]]);
  });
});

describe("progress", () => {
  test("passes through the states, with Applied staying true and transitions dated", () => {
    const run = model({}, ["a"]);
    const seen = new Set();
    run.until(() => {
      seen.add(run.entry("a").clusterUpgradeStatus.state);
      expect(run.condition("Applied").status).toBe("True");
      return run.hasEnded;
    });
    expect([...seen]).toEqual(["Initialized", "Partial", "Completed"]);
    for (const type of ["InProgress", "Complete"])
      expect(Date.parse(run.condition(type).lastTransitionTime)).toBe(run.now);
    expect(Date.parse(run.condition("Selected").lastTransitionTime)).toBeLessThan(run.now);
    expect(run.works.size).toBe(0);
  });

  test.each([
    ["4.9.2", undefined, "Initialized", "Invalid=True"],
    ["4.9.22", "refused", "Initialized", "ReleaseAccepted=False (RetrievePayload)"],
    ["4.10.8", "not-upgradeable", "Initialized", "ReleaseAccepted=False (PreconditionChecks)"],
    ["4.9.22", "failing", "Partial", "Failing=True (ClusterOperatorNotAvailable)"],
    ["4.9.22", "slow", "Partial", "Failing=Unknown (SlowClusterOperator)"],
  ])(
    "to %s on a cluster that is %s shows the reason at once, and fails only in time",
    (version, outcome, state, words) => {
      const run = model({ clusterVersion: to(version), ...strategy() }, { a: { outcome } }).run(6);
      expect(run.entry("a").clusterUpgradeStatus).toMatchObject({ state, message: expect.stringContaining(words) });
      expect(run.condition("InProgress").message).toContain(words);
      expect(run.finish().condition("Failed").message).toContain(`timed out after 30s: ${words}`);
    },
  );

  test("a cluster that recovers in time succeeds", () => {
    const run = model(strategy(), { a: { outcome: "failing" } }).run(20);
    run.clusters.get("a").setOutcome(undefined);
    expect(run.finish().phase).toBe("Complete");
  });

  test("a failed cluster frees its slot, and the run ends as failed", () => {
    const run = model(strategy({ maxConcurrency: 1 }), { a: { outcome: "slow" }, b: {} }).finish();
    expect([run.phase, run.states, run.mostAtOnce]).toEqual([
      "Failed",
      { a: "Failed/NotStart", b: "Completed/NotStart" },
      1,
    ]);
  });

  test("an unreachable cluster goes last and fails, though its work was never answered", () => {
    const run = model(strategy({ maxConcurrency: 1 }), ["a", "b"]);
    Object.assign(run.clusters.get("a"), { isReachable: false });
    run.clusters.get("a").managed.status = {
      conditions: [{ type: "ManagedClusterConditionAvailable", status: "Unknown" }],
    };
    expect(run.finish().started).toEqual(["b", "a"]);
    expect(run.condition("Failed").message).toContain("a: timed out after 30s: the cluster is unreachable");
  });

  test.each([
    [undefined, "Complete", ["b", "c"]],
    ["registry.example/release@sha256:4922", "Complete", ["a", "b", "c"]],
  ])("with the image %s, a run that meets a cluster of a later version is %s", (image, phase, started) => {
    const at = (openshiftVersion) => ({ labels: { openshiftVersion } });
    const fleet = { a: at("4.9.100"), b: at("4.9.22"), c: at("unknown") };
    const run = model({ clusterVersion: { ...to("4.9.22"), image } }, fleet).finish();
    expect([run.phase, run.started]).toEqual([phase, started]);
    if (!image) expect(run.entry("a").clusterUpgradeStatus.message).toContain("past 4.9.22, so it was not asked");
  });

  test("the agent is given ClusterVersion alone, and the work orphans it by its exact name", () => {
    const { workload, deleteOption } = model({}, ["a"]).run(1).works.get("a/a-cluster-upgrade").spec;
    const subject = { apiGroups: ["config.openshift.io"], resources: ["clusterversions"] };
    expect(workload.manifests.map(({ kind }) => kind)).toEqual(["ClusterRole", "ClusterVersion"]);
    expect(workload.manifests[0].rules).toEqual([
      { ...subject, verbs: ["get", "list", "watch"] },
      { ...subject, resourceNames: ["version"], verbs: ["patch"] },
    ]);
    expect(deleteOption.selectivelyOrphans.orphaningRules).toEqual([
      { group: "config.openshift.io", resource: "clusterversions", name: "version" },
      { group: "", resource: "configmaps", namespace: "openshift-config", name: "admin-acks" },
    ]);
  });

  test("a cluster that is removed fails at once", () => {
    const run = model({}, { a: { outcome: "slow" } }).run(5);
    run.clusters.delete("a");
    expect(run.run(1).condition("Failed").message).toContain("removed");
  });

  test.each([false, true])("a deadline outlasts a deleted work (pruned status: %s)", (prunes) => {
    const run = Object.assign(model(strategy(), { a: { outcome: "slow" } }), { prunes }).run(20);
    run.works.clear();
    expect(run.run(10).states).toEqual({ a: "Partial/NotStart" });
    expect(run.decision.wakeAt).toBe(run.now + 1000);
    expect(run.run(1).phase).toBe("Failed");
  });

  test("a cluster that finished while the hub was down is complete, however late the hub looks", () => {
    const run = model(strategy(), ["a"]).run(1);
    for (let second = 0; second < 100; second++) run.passTime();
    expect(run.run(1).phase).toBe("Complete");
  });

  test("the pause label stops new clusters from starting", () => {
    const run = model(strategy({ maxConcurrency: 1 }), ["a", "b"]).run(1);
    run.upgrade.metadata.labels = { "subscription-pause": "true" };
    expect([run.run(60).phase, run.states]).toEqual(["Paused", { a: "Completed/NotStart", b: "NotStart/NotStart" }]);
    run.upgrade.metadata.labels = {};
    expect(run.finish().phase).toBe("Complete");
  });

  test("a run that the original controller completed is not run again", () => {
    const run = model({}, ["a"]);
    run.upgrade.status = { conditions: ["Selected", "Applied", "Complete"].map((type) => ({ type, status: "True" })) };
    expect(run.run(3).started).toEqual([]);
  });
});

describe("an edit", () => {
  test("corrects a mistyped version in mid-run", () => {
    const run = model({ clusterVersion: to("4.9.2"), ...strategy(canary("a")) }, ["a", "b"]).run(28);
    run.edit({ clusterVersion: to("4.9.22") });
    expect(run.finish().condition("Complete")).toMatchObject({ status: "True", observedGeneration: 2 });
  });

  test("of the version goes through the canaries again, while updates under way keep their slots", () => {
    const run = model(strategy({ ...canary("a"), maxConcurrency: 2 }), {
      a: {},
      b: { outcome: "slow" },
      c: { outcome: "slow" },
    });
    run.until(() => run.states.c === "Partial/NotStart");
    run.edit({ clusterVersion: to("4.9.24") });
    expect(run.run(5).states).toEqual({ a: "NotStart/NotStart", b: "Partial/NotStart", c: "Partial/NotStart" });
    run.clusters.get("b").setOutcome(undefined);
    const asked = (name) => run.clusters.get(name).version.spec.desiredUpdate.version;
    run.until(() => run.states.a === "Completed/NotStart");
    expect([asked("a"), asked("b"), asked("c")]).toEqual(["4.9.24", "4.9.22", "4.9.22"]);
    run.clusters.get("c").setOutcome(undefined);
    expect([run.finish().phase, asked("b"), asked("c"), run.mostAtOnce]).toEqual(["Complete", "4.9.24", "4.9.24", 2]);
  });

  test("of the version is not lost if the hub is killed between its two writes", () => {
    const run = model({}, ["a"]).finish();
    run.edit({ clusterVersion: to("4.9.24") });
    run.reconcile(1);
    expect(run.finish().entry("a").clusterUpgradeStatus.message).toBe("Cluster version is 4.9.24");
  });

  test("retries failed clusters and leaves finished ones; without one, nothing follows the end", () => {
    const run = model(strategy(), { a: {}, b: { outcome: "failing" } }).finish();
    run.clusters.get("b").setOutcome(undefined);
    run.clusters.set("new", new ModelCluster("new"));
    run.started = [];
    expect([run.run(10).phase, run.started]).toEqual(["Failed", []]);
    run.edit(strategy({ clusterUpgradeTimeout: "1m" }));
    expect([run.finish().phase, run.started, run.condition("Failed")]).toEqual(["Complete", ["b", "new"], undefined]);
  });

  test("that leaves out a cluster in mid-update lets it finish, and approves nothing there", () => {
    const spec = { ocpOperators: { approveAllUpgrades: true }, ...strategy({ maxConcurrency: 1 }) };
    const run = model(spec, { a: { outcome: "slow", operators: ["ns/one"] }, b: {} }).run(5);
    run.edit({ clusters: named("b") });
    expect(run.run(5).started).toEqual(["a"]);
    run.clusters.get("a").setOutcome(undefined);
    expect([run.finish().states, run.clusters.get("a").approvals]).toEqual([{ b: "Completed/Completed" }, []]);
  });

  test("of the operators alone does not ask for the version again", () => {
    const run = model({}, { a: { operators: ["ns/one"] } }).finish();
    const cluster = run.clusters.get("a");
    cluster.version.spec.desiredUpdate = { version: "4.9.24" };
    run.edit({ ocpOperators: { approveAllUpgrades: true } });
    expect([run.finish().phase, cluster.installed("ns/one")]).toEqual(["Complete", "1.2.0"]);
    expect(cluster.version.spec.desiredUpdate.version).toBe("4.9.24");
  });
});

describe("a cluster that someone else is upgrading", () => {
  function contested() {
    const run = model(strategy({ maxConcurrency: 1, operatorsUpgradeTimeout: "10s" }), ["a", "b"]);
    const work = versionWork("a", to("4.9.24"));
    run.works.set("a/a-cluster-upgrade", {
      ...work,
      metadata: { ...work.metadata, annotations: { "fleetsync.io/owner": "ClusterCurator:a/a" } },
    });
    return run.run(20);
  }

  test("is reported, takes no slot, and starts when it is free", () => {
    const run = contested();
    expect(run.condition("Conflict").message).toBe("a is being upgraded by ClusterCurator a/a");
    run.works.clear();
    expect([run.finish().phase, run.started, run.condition("Conflict")]).toEqual(["Complete", ["b", "a"], undefined]);
  });

  test("fails if it is never free", () => {
    expect(contested().finish().condition("Failed").message).toContain(
      "a: timed out: the cluster is being upgraded by",
    );
  });
});
