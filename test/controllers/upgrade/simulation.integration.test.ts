import fc from "fast-check";
import { expect, test } from "vitest";
import { annotated, Model, ModelCluster, to } from "./model.ts";

const size = 1000;
const maxConcurrency = 150;
const fates = ["failing", "slow", "refused", "unreachable"];

/** Runs to the end. With `isKilled`, two passes in five stop after one of their first two writes. */
function simulate({ seed, canariesMayFail, isKilled }) {
  const random = (arbitrary) => fc.sample(fc.noBias(arbitrary), { seed, numRuns: size });
  const doomed = new Set();
  const canaries = [];
  const clusters = random(fc.tuple(fc.nat(99), fc.nat(39), fc.constantFrom(...fates))).map(
    ([luck, role, outcome], index) => {
      const name = `c${index}`;
      const isCanary = role === 0;
      if (isCanary) canaries.push(name);
      if (luck < 12 && (canariesMayFail || !isCanary)) doomed.add(name);
      const cluster = new ModelCluster(name, {
        labels: { canary: `${isCanary}` },
        outcome: doomed.has(name) ? outcome : undefined,
      });
      return Object.assign(cluster, { isReachable: !doomed.has(name) || outcome !== "unreachable" });
    },
  );
  const canaryClusters = { clusterSelector: { matchLabels: { canary: "true" } } };
  const upgradeStrategy = { canaryClusters, maxConcurrency, clusterUpgradeTimeout: "9s" };
  const run = new Model({ clusterSelector: {}, clusterVersion: to("4.9.22"), upgradeStrategy }, clusters);
  run.prunes = isKilled;

  const isUpgraded = (name) =>
    run.clusters.get(name).version.status?.history.filter(({ state }) => state === "Completed").length === 2;
  for (const writes of random(fc.constantFrom(1, 2, 3, 3, 3))) {
    run.reconcile(isKilled ? writes : 3);
    if (run.started.length > canaries.length) expect(canaries.every(isUpgraded)).toBe(true);
    if (run.hasEnded && run.works.size === 0) break;
    run.passTime(run.busy, 3);
  }
  return { run, doomed, canaries, isUpgraded };
}

test("1,000 clusters with random failures end as they must, within the limit, whenever the hub is killed", () => {
  const { run, doomed, isUpgraded } = simulate({ seed: 1, canariesMayFail: false, isKilled: true });
  expect(doomed.size).toBeGreaterThan(50);
  expect([run.phase, run.mostAtOnce, run.started.length]).toEqual(["Failed", maxConcurrency, size]);
  const names = [...run.clusters.keys()];
  expect(run.states).toEqual(
    Object.fromEntries(names.map((name) => [name, `${doomed.has(name) ? "Failed" : "Completed"}/NotStart`])),
  );
  expect(names.filter((name) => isUpgraded(name) === doomed.has(name))).toEqual([]);
});

test.each([2, 3])("among 1,000 clusters a failing canary leaves the others untouched (seed %i)", (seed) => {
  const { run, doomed, canaries } = simulate({ seed, canariesMayFail: true, isKilled: seed !== 2 });
  expect(canaries.filter((name) => doomed.has(name))).not.toEqual([]);
  expect([run.phase, run.started]).toEqual(["Failed", canaries]);
  expect([...run.clusters].filter(([name, { isAsked }]) => isAsked && !canaries.includes(name))).toEqual([]);
});

/** Whole-hour zones, of which each has its window at another time. January has no daylight saving in these. */
const zones = { "Etc.UTC": 0, "Europe.Berlin": 1, "Europe.Athens": 2 };

/** A stream with a nightly window from 2:00 to 3:59, a soak and a budget. A pass is ten minutes, and the hub is often killed. */
function followStream({ seed, failuresInHundred, canaryFails }) {
  const random = (arbitrary) => fc.sample(fc.noBias(arbitrary), { seed, numRuns: size });
  const roles = new Map();
  const clusters = random(fc.tuple(fc.nat(99), fc.constantFrom(...Object.keys(zones)))).map(([luck, zone], index) => {
    const isCanary = index < 6;
    const role = isCanary
      ? canaryFails && index === 0
        ? "slow"
        : "canary"
      : luck < failuresInHundred
        ? "slow"
        : luck > 96
          ? "degraded"
          : "plain";
    roles.set(`c${index}`, role);
    return new ModelCluster(`c${index}`, { version: "4.20.1", labels: { canary: `${isCanary}`, zone }, outcome: role });
  });
  const canaries = [...roles.keys()].slice(0, 6);
  const upgradeStrategy = {
    canaryClusters: { clusterSelector: { matchLabels: { canary: "true" } } },
    maxConcurrency,
    clusterUpgradeTimeout: "30m",
  };
  const window = "hours: [{start: 2:00AM, end: 3:59AM}]";
  const settings = {
    stream: "stable",
    "stream-range": "4.20.x",
    "stream-subscription": "releases/stable",
    window,
    "zone-label": "zone",
    soak: "1h",
    "max-failures": "5%",
  };
  const run = Object.assign(new Model({ clusterSelector: {}, upgradeStrategy }, clusters, annotated(settings)), {
    tick: 600_000,
    prunes: true,
  });
  run.release("4.20.2");

  const startedAt = new Map();
  let canariesDoneAt;
  for (const writes of random(fc.constantFrom(1, 2, 3, 3, 3))) {
    const failedBefore = Object.values(run.upgrade.status ? run.states : {}).filter((state) =>
      state.startsWith("Failed"),
    ).length;
    if (writes < 3) run.reconcile(writes);
    run.reconcile();
    if (run.condition("CanaryComplete").status === "True") canariesDoneAt ??= run.now;
    for (const name of run.started.slice(startedAt.size)) {
      startedAt.set(name, run.now);
      const hour = (new Date(run.now).getUTCHours() + zones[run.clusters.get(name).managed.metadata.labels.zone]) % 24;
      expect([2, 3], `the hour at which ${name} started`).toContain(hour);
      expect(failedBefore).toBeLessThanOrEqual(50);
      if (!canaries.includes(name)) expect(run.now - canariesDoneAt).toBeGreaterThanOrEqual(3_600_000);
    }
    if (run.phase !== "InProgress") break;
    // An idle hub sleeps until the time that it asked to be woken at.
    if (run.works.size === 0) run.now = run.decision.wakeAt - run.tick;
    run.passTime(
      [...run.works.values()].map(({ metadata }) => metadata.namespace),
      4,
    );
  }
  expect(run.mostAtOnce).toBeLessThanOrEqual(maxConcurrency);
  return { run, roles, canaries };
}

test("a stream takes 1,000 clusters up inside their windows and after the soak, and leaves blocked ones untouched", () => {
  const { run, roles } = followStream({ seed: 4, failuresInHundred: 2 });
  const states = { canary: "Completed", plain: "Completed", slow: "Failed", degraded: "Blocked" };
  expect(new Set(roles.values()).size).toBe(4);
  expect(run.states).toEqual(Object.fromEntries([...roles].map(([name, role]) => [name, `${states[role]}/NotStart`])));
  expect(run.started.filter((name) => roles.get(name) === "degraded")).toEqual([]);
});

test("among 1,000 clusters none starts once the failure budget is spent", () => {
  const { run } = followStream({ seed: 5, failuresInHundred: 20 });
  expect(run.condition("Failed").message).toContain("the failure budget is spent");
  expect(run.started.length).toBeLessThan(size / 2);
});

test("among 1,000 clusters a failed canary stops the stream, whatever is released", () => {
  const { run, canaries } = followStream({ seed: 6, failuresInHundred: 0, canaryFails: true });
  run.release("4.20.3").now += 24 * 3_600_000;
  run.reconcile();
  expect([run.phase, run.upgrade.status.release]).toEqual(["Failed", "4.20.2"]);
  expect(canaries).toEqual(expect.arrayContaining(run.started));
});
