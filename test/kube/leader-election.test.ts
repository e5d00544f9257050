import fc from "fast-check";
import { expect, test } from "vitest";
import { sleep } from "../../src/kube/clock.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { LeaderElection } from "../../src/kube/leader-election.ts";
import { createLogger } from "../../src/kube/log.ts";
import { manualClock } from "../support/manual-clock.ts";

const duration = 15_000;
const log = createLogger("silent");

/** The election's arithmetic, on one Lease in memory. test/operate has it on a real API server. */
function election() {
  const clock = manualClock();
  const store = { lease: undefined, versions: 0 };
  const write = (lease) => {
    if (lease.metadata.resourceVersion !== store.lease?.metadata.resourceVersion) throw new ApiError(409, {});
    store.lease = { ...lease, metadata: { ...lease.metadata, resourceVersion: String(++store.versions) } };
    return store.lease;
  };
  const join = (identity, skew = 0) => {
    const replica = { terms: [], isCut: false, isFrozen: false, lag: 0 };
    const call = (act) => async (_resource, lease) => {
      if (replica.isCut) throw new Error("unreachable");
      const answer = act(lease);
      if (replica.lag) await sleep(clock, replica.lag);
      return answer;
    };
    replica.election = new LeaderElection({
      client: { get: call(() => store.lease), create: call(write), replace: call(write) },
      clock: {
        now: () => clock.now() + skew,
        after: (delay, callback) => clock.after(delay, () => replica.isFrozen || callback()),
      },
      log,
      lease: { namespace: "system", name: "lock" },
      identity,
      duration,
      onElected: (term) => replica.terms.push(term),
    });
    replica.leads = () => replica.terms.some((term) => term.isCurrent());
    return replica;
  };
  return { clock, store, join };
}

async function pair() {
  const { clock, store, join } = election();
  const first = join("first");
  await clock.advance(500);
  const second = join("second", -1e9);
  await clock.advance(60_000);
  expect([first.terms.length, second.terms.length]).toEqual([1, 0]);
  return { clock, store, first, second };
}

test("a leader that cannot renew stops before the other starts, and its old term never returns", async () => {
  const { clock, first, second } = await pair();
  first.isCut = true;
  await clock.advance(10_000);
  expect([first.terms[0].ended.aborted, first.leads(), second.leads()]).toEqual([true, false, false]);
  expect(first.election.lastError).toContain("unreachable");
  await clock.advance(10_000);
  expect(second.leads()).toBe(true);

  first.isCut = false;
  await second.election.stop();
  await clock.advance(2000);
  expect(first.terms.map((term) => term.isCurrent())).toEqual([false, true]);
});

test("a frozen leader knows that its term is over before any of its timers has run", async () => {
  const { clock, first } = await pair();
  first.isFrozen = true;
  await clock.advance(10_000);
  expect([first.terms[0].ended.aborted, first.terms[0].isCurrent()]).toEqual([false, false]);
});

test("a deleted Lease is restored by its leader, in the same term", async () => {
  const { clock, store, first, second } = await pair();
  store.lease = undefined;
  second.election.wake();
  await clock.advance(30_000);
  expect([first.terms.length, first.leads(), second.terms.length]).toEqual([1, true, 0]);
});

test("whatever the cuts, delays and deletions, two never lead at once, and one leads in the end", async () => {
  const who = fc.nat(2);
  const event = fc.oneof(
    fc.record({ who, isCut: fc.boolean() }),
    fc.record({ who, lag: fc.constantFrom(0, 900, 4000, 12_000) }),
    fc.record({ wait: fc.integer({ min: 1, max: 30 }) }),
    fc.record({ deletes: fc.constant(true) }),
  );
  const property = fc.asyncProperty(fc.array(event, { maxLength: 20, size: "max" }), async (events) => {
    const { clock, store, join } = election();
    const replicas = [join("a"), join("b", 1e7), join("c", -1e7)];
    const leaders = () => replicas.filter((replica) => replica.leads()).length;
    const pass = async (seconds) => {
      for (let step = 0; step < seconds * 2; step++) {
        await clock.advance(500);
        expect(leaders()).toBeLessThan(2);
      }
    };
    await pass(3);
    for (const { who, wait = 1, deletes, ...fault } of events) {
      if (deletes) store.lease = undefined;
      if (who !== undefined) Object.assign(replicas[who], fault);
      await pass(wait);
    }
    for (const replica of replicas) Object.assign(replica, { isCut: false, lag: 0 });
    await pass(50);
    expect(leaders()).toBe(1);
  });
  await fc.assert(property, { seed: 7, numRuns: 60 });
});
