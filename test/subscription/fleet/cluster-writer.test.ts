import { expect, test } from "vitest";
import { ApiError } from "../../../src/kube/errors.ts";
import { ClusterWriter } from "../../../src/subscription/fleet/cluster-writer.ts";
import { manualClock } from "../../support/manual-clock.ts";

const { signal } = new AbortController();

test.each([409, 500])("a write that gets a %i is retried, however long the other clusters take", async (status) => {
  const clock = manualClock();
  const writer = new ClusterWriter(clock);
  const startedAt = clock.now();
  expect(await writer.withdraw(["east"], () => Promise.reject(new ApiError(status, {})), signal)).toEqual([]);
  await clock.advance(120_000);
  expect(writer.nextRetry(startedAt)).toBeLessThan(clock.now());

  expect(await writer.withdraw(["east"], async () => true, signal)).toEqual(["east"]);
  expect(writer.nextRetry(clock.now())).toBeUndefined();
});

test("a failed cluster that the next reconcile has no write for asks for no further one", async () => {
  const clock = manualClock();
  const writer = new ClusterWriter(clock);
  await writer.withdraw(["east"], () => Promise.reject(new ApiError(500, {})), signal);
  await clock.advance(writer.nextRetry(0));
  expect(writer.nextRetry(clock.now())).toBeUndefined();
});
