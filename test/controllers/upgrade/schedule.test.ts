import { describe, expect, test } from "vitest";
import { digestOf } from "../../../src/api/json.ts";
import { publishedGates } from "../../../src/clusterversion/admin-gates.ts";
import { settingsOf } from "../../../src/controllers/upgrade/settings.ts";
import { annotated, fleetAt, Model, named, to, upgradeOf } from "./model.ts";

const hour = 3_600_000;
const stream = { stream: "stable", "stream-range": "4.20.x", "stream-subscription": "releases/stable" };
const unreachable = { conditions: [{ type: "ManagedClusterConditionAvailable", status: "Unknown" }] };

function model(
  annotations,
  fleet,
  { canary, clusterVersion = annotations.stream ? undefined : to("4.20.2"), ...strategy } = {},
) {
  const upgradeStrategy = {
    clusterUpgradeTimeout: "30s",
    canaryClusters: canary && { clusters: named(canary) },
    ...strategy,
  };
  const options = Object.entries(fleet).map(([name, each]) => [name, { version: "4.20.0", ...each }]);
  return new Model(
    { clusterSelector: {}, clusterVersion, upgradeStrategy },
    fleetAt(Object.fromEntries(options)),
    annotated(annotations),
  );
}
const paths = (run) => [...run.clusters.values()].map(({ path }) => path.join(" "));

test.each([
  [{ windows: "x" }, "fleetsync.io/upgrade-windows is not one of"],
  [{ window: "hours: [{start: 25:00, end: 3:00AM}]" }, 'upgrade-window, hours[0].start is "25:00"'],
  [{ window: "days: [Monday]" }, "days is not one of"],
  ...["", "{}", "[", "location: UTC", "x".repeat(5000)].map((window) => [{ window }, "fleetsync.io/upgrade-window is"]),
  [{ "zone-label": "zone" }, "needs fleetsync.io/upgrade-window"],
  [{ stream: "stable" }, "needs fleetsync.io/upgrade-stream-range"],
  [{ stream: "stable", "stream-range": "*" }, "needs fleetsync.io/upgrade-stream-subscription"],
  [{ ...stream, stream: "stable-4.20" }, "upgrade-stream is"],
  [{ ...stream, "stream-range": "soon" }, "upgrade-stream-range is"],
  [stream, "are both set"],
  [{ soak: "1 hour" }, "upgrade-soak is"],
  [{ "max-failures": "-1" }, "upgrade-max-failures is"],
  [{ acknowledge: "a b" }, "upgrade-acknowledge is"],
])("bad annotations %# are refused by name", (annotations, words) => {
  expect(() => settingsOf(upgradeOf({ clusterVersion: to("4.20.2") }, annotated(annotations)))).toThrow(words);
});

test("a record that the first release wrote keeps its cluster's deadline", () => {
  const run = model({}, { a: { outcome: "slow" } }).run(5);
  const goal = (phase, value) => ({ digest: digestOf([phase, value]), generation: 1 });
  const platform = goal("platform", { version: "4.20.2", channel: "stable-4.20" });
  const timers = { a: { for: platform.digest, since: "2029-12-31T23:59:50.000Z" } };
  const record = { format: 1, uid: "uid", platform, operators: goal("operators", undefined), timers };
  run.upgrade.metadata.annotations["fleetsync.io/upgrade-record"] = JSON.stringify(record);
  expect(run.run(2).entry("a")).toMatchObject({
    deadline: "2030-01-01T00:00:20Z",
    clusterUpgradeStatus: { state: "Partial" },
  });
});

describe("a stream", () => {
  const canaryFirst = (annotations, fleet = { a: {}, b: {} }) =>
    model({ ...stream, ...annotations }, fleet, { canary: "b" });
  const retry = (run) => Object.assign(run.upgrade.metadata.annotations, annotated({ retry: "now" }).annotations);

  test("waits for a release of its channel and range that is old enough", () => {
    const run = canaryFirst({ "stream-min-age": "1h" });
    run.release("4.21.0").release("4.20.3", { channel: "fast" }).release("4.20.4-rc.1").release("4.20.1").run(3);
    expect([run.phase, run.started, run.decision.wakeAt]).toEqual(["Waiting", [], run.now - 3000 + hour]);
    run.now = run.decision.wakeAt;
    expect([run.finish().phase, paths(run)]).toEqual(["Complete", ["4.20.0 4.20.1", "4.20.0 4.20.1"]]);
  });

  test.each([[[3]], [[1, 2, 3]], [[2, 1, 3]]])(
    "ends one run before the next, which begins with the canary (writes: %j)",
    (writes) => {
      const run = canaryFirst().release("4.20.1").run(2).release("4.20.2").release("4.20.3");
      const order = new Set();
      for (let pass = 0; pass < 60; pass++) {
        for (const amount of writes) run.reconcile(amount);
        run.passTime();
        for (const [name, { path }] of run.clusters) if (path.length > 1) order.add(`${name} ${path.at(-1)}`);
      }
      expect([run.phase, ...order]).toEqual(["Complete", "b 4.20.1", "a 4.20.1", "b 4.20.3", "a 4.20.3"]);
    },
  );

  test.each([
    ["a retry", retry],
    ["an edit", (run) => run.edit({})],
  ])("is stopped by a failed canary until %s, and then takes the newest release", (_name, act) => {
    const run = canaryFirst({}, { a: {}, b: { outcome: "slow" } })
      .release("4.20.1")
      .finish();
    run.clusters.get("b").setOutcome(undefined);
    run.release("4.20.2").surroundings.imageSets.shift();
    expect([run.run(10).phase, run.started]).toEqual(["Failed", ["b"]]);
    act(run);
    expect([run.run(1).finish().phase, paths(run)]).toEqual(["Complete", ["4.20.0 4.20.2", "4.20.0 4.20.1 4.20.2"]]);
  });

  test("goes on past a blocked cluster, which catches up once it is freed", () => {
    const run = canaryFirst({}, { a: { outcome: "degraded" }, b: {} })
      .release("4.20.1")
      .run(50);
    expect(run.phase).toBe("Blocked");
    expect(paths(run.release("4.20.2").run(15))).toEqual(["4.20.0", "4.20.0 4.20.1 4.20.2"]);
    run.clusters.get("a").setOutcome(undefined);
    expect([run.finish().phase, paths(run)[0]]).toEqual(["Complete", "4.20.0 4.20.2"]);
  });

  test("gives no further cluster a release that has left Git", () => {
    const run = canaryFirst().release("4.20.1").run(3);
    run.surroundings.imageSets.length = 0;
    expect(paths(run.run(20))).toEqual(["4.20.0", "4.20.0 4.20.1"]);
    expect(paths(run.release("4.20.2").finish())).toEqual(["4.20.0 4.20.2", "4.20.0 4.20.1 4.20.2"]);
  });

  test("whose record is lost takes no old result for the new release's", () => {
    const run = canaryFirst().release("4.20.1").finish().release("4.20.2");
    delete run.upgrade.metadata.annotations["fleetsync.io/upgrade-record"];
    expect(paths(run.run(1).finish())).toEqual(["4.20.0 4.20.1 4.20.2", "4.20.0 4.20.1 4.20.2"]);
  });

  test("is neither started nor stopped by the sets of others", () => {
    const run = canaryFirst().release("4.20.3", { owner: "tenant/stable" }).release("4.20.2", { owner: "" }).run(2);
    expect([run.phase, run.started]).toEqual(["Waiting", []]);
    expect(run.condition("Stream").message).toContain("that Subscription releases/stable has synced");
    expect(paths(run.release("4.20.1").finish())).toEqual(["4.20.0 4.20.1", "4.20.0 4.20.1"]);
  });
});

describe("a window", () => {
  const hours = (start, end) => ({ hours: [{ start, end }] });
  const firstMinute = { window: JSON.stringify(hours("12:00AM", "12:00AM")).replace('end":"12:00', 'end":"12:01') };
  /** The window is open for this many seconds more. */
  const closingIn = (run, seconds) => Object.assign(run, { now: run.now + (120 - seconds) * 1000 });
  const sleep = (run) => Object.assign(run, { now: run.decision.wakeAt });

  test("is in each cluster's own zone, and one that is shut takes no slot", () => {
    const zone = (name) => ({ labels: { zone: name } });
    const annotations = { window: JSON.stringify(hours("9:00AM", "10:00AM")), "zone-label": "zone" };
    const run = model(annotations, { a: {}, b: zone("Asia.Tokyo"), c: zone("Mars") }, { maxConcurrency: 1 }).run(20);
    expect(run.states).toEqual({ a: "NotStart/NotStart", b: "Completed/NotStart", c: "Blocked/NotStart" });
    expect(run.condition("InProgress").message).toContain("a: its window opens at 2030-01-01T09:00:00Z");
    expect(sleep(run).run(10).started).toEqual(["b", "a"]);
  });

  test("of the Subscription holds the next cluster, and lets the one under way finish", () => {
    const run = closingIn(model({}, { a: {}, b: {} }, { canary: "a" }), 5);
    run.surroundings.inheritedWindow = { subscription: "ns/night", window: hours("12:00AM", "12:01AM") };
    expect(run.run(30).states).toEqual({ a: "Completed/NotStart", b: "NotStart/NotStart" });
    expect(sleep(run).finish().phase).toBe("Complete");
  });

  test("that never overlaps the Subscription's blocks every cluster", () => {
    const run = model(firstMinute, { a: {} });
    run.surroundings.inheritedWindow = { subscription: "ns/night", window: hours("3:00AM", "4:00AM") };
    expect(run.run(1).condition("Blocked").message).toContain("never overlap");
  });

  test("holds the second hop, with no deadline, until it opens again", () => {
    const run = model(firstMinute, { a: { version: "4.16.9" } }, { clusterVersion: to("4.18.9", "eus-4.18") });
    const cluster = run.clusters.get("a");
    run.until(() => cluster.path.includes("4.17.9")).now += hour;
    run.clusters.get("a").step("2030-01-01T01:00:00Z");
    run.run(60);
    expect([cluster.path, cluster.worker.spec.paused, run.entry("a").deadline]).toEqual([
      ["4.16.9", "4.17.9"],
      true,
      undefined,
    ]);
    expect([sleep(run).finish().phase, cluster.path.at(-1), cluster.worker.spec.paused]).toEqual([
      "Complete",
      "4.18.9",
      false,
    ]);
  });

  test("that shuts between two EUS updates leaves the pools running", () => {
    const annotations = { acknowledge: ["4.12.7", "4.13.9"].flatMap(publishedGates).join() };
    const run = model(annotations, { a: { version: "4.12.7" } }, { clusterVersion: to("4.16.9", "eus-4.16") });
    const cluster = run.clusters.get("a");
    run.until(() => cluster.path.includes("4.14.9"));
    run.upgrade.metadata.annotations["fleetsync.io/upgrade-window"] = "daysofweek: [Sunday]";
    run.run(15);
    const paused = Array.from({ length: 10 }, () => run.run(1) && cluster.worker.spec.paused);
    expect([cluster.path.at(-1), ...new Set(paused)]).toEqual(["4.14.9", false]);
  });

  test("that can never open again frees the pools of a cluster between two hops", () => {
    const annotations = { ...firstMinute, "zone-label": "zone" };
    const run = model(annotations, { a: { version: "4.16.9" } }, { clusterVersion: to("4.18.9", "eus-4.18") });
    const cluster = run.clusters.get("a");
    run.until(() => cluster.path.includes("4.17.9"));
    cluster.managed.metadata.labels.zone = "Mars";
    expect([run.run(15).states.a, cluster.worker.spec.paused]).toEqual(["Blocked/NotStart", false]);
  });

  test("takes back a request that is not accepted before it shuts", () => {
    const run = closingIn(model(firstMinute, { a: { outcome: "refused" } }), 8).run(12);
    run.clusters.get("a").setOutcome(undefined);
    expect([paths(run.run(10)), run.phase]).toEqual([["4.20.0"], "Failed"]);
  });

  test("blocks an unreachable cluster, which could come back at any hour", () => {
    const run = model(firstMinute, { a: {} });
    Object.assign(run.clusters.get("a").managed.status, unreachable);
    expect([run.run(2).states.a, run.started]).toEqual(["Blocked/NotStart", []]);
  });
});

describe("stages", () => {
  const rings = { placement: "rings" };

  test("are a Placement's groups, each after the soak of the one before", () => {
    const run = model({ ...rings, soak: "1h" }, { a: {}, b: {}, c: {}, d: {} })
      .place({ first: ["c"], second: ["a", "b"] })
      .run(30);
    expect([run.started, run.entry("c").stage]).toEqual([["c"], "first"]);
    expect(run.condition("InProgress").message).toContain("first soaks until 2030-01-01T01:00");
    run.now = run.decision.wakeAt;
    expect([run.finish().phase, run.started]).toEqual(["Complete", ["c", "a", "b"]]);
  });

  test("do not begin while the first group is empty", () => {
    const run = model(rings, { a: {} })
      .place({ first: [], second: ["a"] })
      .run(3);
    expect([run.started, run.condition("InProgress").message]).toEqual([
      [],
      expect.stringContaining("first, has no cluster"),
    ]);
  });

  test.each([
    ["turns unhealthy", (canary) => canary.setOutcome("degraded"), "Failed"],
    ["falls silent", (canary) => Object.assign(canary.managed.status, unreachable), "InProgress"],
  ])("stop at a canary that %s during the soak", (_name, harm, phase) => {
    const run = model({ soak: "1h" }, { a: {}, b: {} }, { canary: "a" }).run(20);
    harm(run.clusters.get("a"));
    run.now += 2 * hour;
    expect([run.run(3).phase, run.started]).toEqual([phase, ["a"]]);
  });

  test("share one failure budget", () => {
    const slow = { outcome: "slow" };
    const run = model(
      { ...rings, "max-failures": "1" },
      { a: slow, b: {}, c: slow, d: {} },
      { maxConcurrency: 1, clusterUpgradeTimeout: "10s" },
    );
    run.place({ first: ["a", "b"], second: ["c", "d"] }).finish();
    expect([run.started, run.condition("Failed").message]).toEqual([
      ["a", "b", "c"],
      expect.stringContaining("budget is spent"),
    ]);
  });
});
