import fc from "fast-check";
import { expect, test } from "vitest";
import { nextStep } from "../../src/rollout/next-step.ts";

const waiting = { state: "waiting" };
const away = { state: "away" };
const running = { state: "running" };
const failed = { state: "failed" };
const done = { state: "succeeded", at: 100 };

/** Clusters `a`, `b` are the first stage and `c`, `d`, `e` the second. Those not given are waiting. The time is 150. */
function step(progress, { concurrency = 2, soak = 0, tolerated = [0, 1], first = ["a", "b"] } = {}) {
  const stages = [
    { name: "first", clusters: first, toleratedFailures: tolerated[0] },
    { name: "second", clusters: ["c", "d", "e"], toleratedFailures: tolerated[1] },
  ];
  const result = nextStep(stages, (name) => progress[name] ?? waiting, { concurrency, soak }, 150);
  return { ...result, stage: result.stage?.name };
}

const passed = { a: done, b: done };

test.each([
  ["starts in order, up to the limit", {}, { concurrency: 1 }, { phase: "progressing", stage: "first", start: ["a"] }],
  ["does not fill spare slots from the next stage", {}, { concurrency: 5 }, { start: ["a", "b"] }],
  ["waits for a stage's last cluster", { a: done, b: running }, {}, { stage: "first", start: [], running: ["b"] }],
  ["slides the window", { ...passed, c: done, d: running }, {}, { stage: "second", start: ["e"] }],
  ["counts running clusters of every stage", { c: running }, {}, { start: ["a"] }],
  ["starts none when over a lowered limit", { ...passed, c: running, d: running }, { concurrency: 1 }, { start: [] }],
  ["halts on one failure too many", { a: failed, b: running }, {}, { phase: "halted", start: [], running: ["b"] }],
  ["goes on after a tolerated failure", { ...passed, c: failed }, {}, { start: ["d", "e"], failed: ["c"] }],
  ["halts in a later stage", { ...passed, c: failed, d: failed }, {}, { phase: "halted", stage: "second", start: [] }],
  ["halts if nothing vouches for the next stage", { a: failed, b: failed }, { tolerated: [2, 0] }, { phase: "halted" }],
  ["fails a cluster at its deadline", { a: { ...running, deadline: 150 } }, {}, { phase: "halted", failed: ["a"] }],
  [
    "wakes at the next deadline",
    { a: { ...running, deadline: 300 }, b: { ...running, deadline: 200 } },
    {},
    { wakeAt: 200 },
  ],
  [
    "soaks from the last success",
    { a: done, b: { ...done, at: 140 } },
    { soak: 20 },
    { phase: "soaking", start: [], wakeAt: 160 },
  ],
  ["goes on when the soak is over", passed, { soak: 50 }, { stage: "second", start: ["c", "d"] }],
  ["passes over a cluster that is away", { a: away, b: done }, {}, { start: ["c", "d"] }],
  ["waits for a stage that is all away", { a: away, b: away }, {}, { phase: "progressing", stage: "first", start: [] }],
  ["skips an empty stage", {}, { first: [], soak: 1000 }, { start: ["c", "d"] }],
  [
    "completes without a last soak",
    { ...passed, c: { ...done, at: 150 }, d: failed, e: away },
    { soak: 50 },
    { phase: "complete", stage: undefined, wakeAt: undefined },
  ],
])("%s", (_title, progress, options, expected) => {
  expect(step(progress, options)).toMatchObject(expected);
});

test("1,000 clusters with random failures never break the limit or the order of stages", () => {
  const endings = new Set();
  const scenario = fc.record({
    seed: fc.integer(),
    concurrency: fc.integer({ min: 5, max: 120 }),
    canaries: fc.integer({ min: 1, max: 20 }),
    failuresInThousand: fc.constantFrom(0, 10, 50, 300),
    toleratedFailures: fc.constantFrom(5, Infinity),
    soak: fc.nat(3),
  });
  const property = ({ seed, concurrency, canaries, failuresInThousand, toleratedFailures, soak }) => {
    const dice = fc.sample(fc.noBias(fc.tuple(fc.nat(999), fc.nat(3), fc.boolean())), { seed, numRuns: 1000 });
    const names = dice.map((_, index) => `${index}`);
    const stages = [
      { name: "canaries", clusters: names.slice(0, canaries), toleratedFailures: 0 },
      { name: "others", clusters: names.slice(canaries), toleratedFailures },
    ];
    const progress = names.map(() => waiting);
    const active = new Map();
    const started = [];
    const failures = ({ clusters }) => clusters.filter((name) => progress[name].state === "failed").length;

    for (let now = 0; now < 5000; now++) {
      for (const [name, end] of active) {
        const [roll, , hangs] = dice[name];
        const fails = roll < failuresInThousand;
        if (now < (fails && hangs ? progress[name].deadline : end)) continue;
        progress[name] = fails ? failed : { state: "succeeded", at: now };
        active.delete(name);
      }
      const { phase, start } = nextStep(stages, (name) => progress[name], { concurrency, soak }, now);
      if (start.some((name) => name >= canaries)) {
        expect(progress.slice(0, canaries).every(({ state, at }) => state === "succeeded" && at + soak <= now)).toBe(
          true,
        );
        expect(failures(stages[1])).toBeLessThanOrEqual(toleratedFailures);
      }
      if (failures(stages[0]) > 0) expect(start).toEqual([]);
      for (const name of start) {
        progress[name] = { ...running, deadline: now + 6 };
        active.set(name, now + 1 + dice[name][1]);
        started.push(name);
      }
      expect(active.size).toBeLessThanOrEqual(concurrency);
      if (active.size > 0 || !["complete", "halted"].includes(phase)) continue;
      expect(started).toEqual(phase === "complete" ? names : names.slice(0, started.length));
      endings.add(phase === "complete" ? phase : `halted among ${started.length > canaries ? "others" : "canaries"}`);
      return;
    }
    throw new Error("the rollout did not end");
  };
  fc.assert(fc.property(scenario, property), { seed: 7, numRuns: 40 });
  expect([...endings].sort()).toEqual(["complete", "halted among canaries", "halted among others"]);
});
