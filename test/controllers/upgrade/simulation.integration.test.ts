import fc from "fast-check";
import { expect, test } from "vitest";
import { Model, ModelCluster, to } from "./model.ts";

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
