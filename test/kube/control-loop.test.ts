import { expect, test } from "vitest";
import { ControlLoop } from "../../src/kube/control-loop.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { createLogger } from "../../src/kube/log.ts";
import { manualClock } from "../support/manual-clock.ts";

/** A cluster whose one collection holds `names`, and is listed when `finishList` is called. */
function clusterOf(names = []) {
  let resolve;
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  const informer = {
    listed: () => promise,
    items: () => names.map((name) => ({ metadata: { name } })),
    listen: () => () => {},
  };
  const watches = { open: () => ({ informer, release() {} }) };
  return { clock: manualClock(), log: createLogger("silent"), watches, finishList: () => resolve(true) };
}

test.each([
  [{}, [0, 1000]],
  [{ conflictRetry: 500 }, [0, 500, 1000]],
  [{ conflictRetry: "backoff", backoff: { first: 100, longest: 400 } }, [0, 100, 300, 700]],
])("with the options %j, a key that keeps conflicting runs at %j", async (options, expected) => {
  const cluster = clusterOf();
  const runs = [];
  const reconcile = async () => {
    runs.push(cluster.clock.now());
    throw new ApiError(409, {});
  };
  const loop = new ControlLoop(cluster, "test", reconcile, options);
  void loop.start();
  loop.add("a");
  await cluster.clock.advance(1050);
  expect(runs).toEqual(expected);
});

test("nothing runs until the watches are listed, and then only replayed objects do", async () => {
  const cluster = clusterOf(["a", "b"]);
  const runs = [];
  const loop = new ControlLoop(cluster, "test", async (key) => void runs.push(key));
  loop.watch({}, (_before, _after, key) => [`replayed ${key}`], { replay: true });
  loop.watch({}, (_before, _after, key) => [`plain ${key}`]);
  const started = loop.start();
  loop.add("early");
  await cluster.clock.advance(10);
  expect(runs).toEqual([]);

  cluster.finishList();
  expect(await started).toBe(true);
  await cluster.clock.advance(10);
  expect(runs).toEqual(["replayed a", "replayed b"]);
});

test("pre-emption aborts a run, concurrency holds other keys back, and clean-ups come last", async () => {
  const cluster = clusterOf();
  const events = [];
  const reconcile = async (key, signal) => {
    events.push(`run ${key}`);
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    events.push(`aborted ${key}`);
  };
  const loop = new ControlLoop(cluster, "test", reconcile, { concurrency: 1 });
  loop.onStop(() => events.push("clean-up"));
  await loop.start();
  loop.add("a");
  loop.add("b");
  await cluster.clock.advance(10);
  loop.preempt("a");
  await cluster.clock.advance(10);
  await loop.stop();
  expect(events).toEqual(["run a", "aborted a", "run b", "aborted b", "clean-up"]);
});
