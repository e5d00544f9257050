import fc from "fast-check";
import { expect, test } from "vitest";
import { createLogger } from "../../src/kube/log.ts";
import { longestGiveWay, WorkQueue } from "../../src/kube/work-queue.ts";
import { manualClock } from "../support/manual-clock.ts";

function queueOf(reconcile, concurrency = 2) {
  const clock = manualClock();
  const options = { concurrency, clock, log: createLogger("silent"), backoff: { first: 100, longest: 400 } };
  return { clock, queue: new WorkQueue({ ...options, reconcile: (key, signal) => reconcile(key, signal, clock) }) };
}
const taking = (clock, milliseconds) => new Promise((resolve) => clock.after(milliseconds, resolve));

test("a burst starts one run, and adds during a run one more", async () => {
  const starts = [];
  const { queue, clock } = queueOf(async (_key, _signal, time) => {
    starts.push(time.now());
    await taking(time, 10);
  });
  for (let round = 0; round < 2; round++) {
    for (let index = 0; index < 5; index++) queue.add("a");
    await clock.advance(5);
  }
  await clock.advance(100);
  expect(starts).toEqual([0, 10]);
});

test("a failing key backs off by itself, and success resets that", async () => {
  const runs = { bad: [], good: [] };
  const { queue, clock } = queueOf(async (key, _signal, time) => {
    runs[key].push(time.now());
    if (key === "bad" && runs.bad.length !== 5) throw new Error("no");
    return time.now() + 1000;
  });
  queue.add("bad");
  queue.add("good");
  await clock.advance(2200);
  expect(runs).toEqual({ bad: [0, 100, 300, 700, 1100, 2100, 2200], good: [0, 1000, 2000] });
});

test("pre-empting aborts the current run and starts another; stopping waits and starts none", async () => {
  const signals = [];
  const { queue, clock } = queueOf(
    (_key, signal) =>
      new Promise((resolve) => signals.push(signal) && signal.addEventListener("abort", () => resolve())),
  );
  queue.add("a");
  await clock.advance(0);
  queue.preempt("a");
  await clock.advance(0);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  await queue.stop();
  queue.add("a");
  await clock.advance(0);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});

test("whatever the adds, concurrency is bounded, no key overlaps itself, and no add goes unanswered", async () => {
  const adds = fc.array(fc.record({ key: fc.constantFrom("a", "b", "c", "d"), gap: fc.nat(12) }), { maxLength: 25 });
  await fc.assert(
    fc.asyncProperty(adds, async (events) => {
      const [running, unanswered, faults] = [new Set(), new Set(), []];
      const { queue, clock } = queueOf(async (key, _signal, time) => {
        if (running.has(key) || running.size >= 2) faults.push(key);
        running.add(key);
        unanswered.delete(key);
        await taking(time, 10);
        running.delete(key);
      });
      for (const { key, gap } of events) {
        unanswered.add(key);
        queue.add(key);
        await clock.advance(gap);
      }
      await clock.advance(1000);
      expect([faults, [...unanswered]]).toEqual([[], []]);
    }),
    { seed: 1, numRuns: 100 },
  );
});

/** One worker. Each run syncs for `syncTime`, gives way, and then reports. */
function reportingQueue(syncTime) {
  const steps = [];
  const clock = manualClock();
  const reconcile = async (key, _signal, giveWay) => {
    steps.push(`sync ${key}`);
    await taking(clock, syncTime);
    await giveWay();
    steps.push(`report ${key}`);
    await taking(clock, 1);
  };
  const queue = new WorkQueue({ concurrency: 1, clock, log: createLogger("silent"), reconcile });
  for (const key of "abcd") queue.add(key);
  return { steps, clock, queue };
}

test.each([
  ["goes on when no key waits", 10, "sync a,sync b,sync c,sync d,report d,report a,report b,report c"],
  ["is not starved", longestGiveWay / 2, "sync a,sync b,sync c,report a,sync d,report d,report b,report c"],
])("a run that gives way %s", async (_name, syncTime, expected) => {
  const { steps, clock } = reportingQueue(syncTime);
  await clock.advance(syncTime * 5);
  expect(steps.join()).toBe(expected);
});

test("a run that has given way ends before its key runs again, and ahead of the others that have", async () => {
  const { steps, clock, queue } = reportingQueue(10);
  await clock.advance(25);
  queue.add("b");
  await clock.advance(100);
  expect(steps.slice(4, 6)).toEqual(["report b", "sync b"]);
  expect(steps).toHaveLength(10);
});

test("stopping does not wait for the runs that have given way", async () => {
  const { steps, clock, queue } = reportingQueue(10);
  await clock.advance(25);
  await Promise.all([queue.stop(), clock.advance(100)]);
  expect(steps.join()).toBe("sync a,sync b,sync c,report c");
});
