import { expect, test } from "vitest";
import { refKey } from "../../src/api/object.ts";
import { MemoryInventory } from "../../src/apply/inventory/store.ts";
import { Convergence } from "../../src/apply/sync/sole-owner.ts";
import { manualClock } from "../support/manual-clock.ts";

test("a failed Job that deletes itself right after we edit it stays failed", async () => {
  const ref = { group: "batch", kind: "Job", namespace: "n", name: "j" };
  const body = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "j" }, spec: { ttlSecondsAfterFinished: 9 } };
  const declared = {
    key: refKey(ref),
    ref,
    resource: { version: "v1" },
    body,
    digest: "new",
    origin: {},
    option: "merge",
  };
  const health = { state: "Failed", message: "BackoffLimitExceeded" };
  const live = { uid: "1", owner: "us", appliedByUs: true, health };
  let exists = true;
  const client = { get: async () => (exists ? body : undefined), apply: async () => body };
  const pass = {
    policy: { owner: "us", drift: "repair", client },
    inventory: new MemoryInventory(),
    retries: { succeed() {} },
    driftChecks: new Map(),
    cluster: { clock: manualClock() },
  };
  const converge = () => {
    const view = { get: () => (exists ? live : undefined), summarize: () => live, assume: () => live };
    return new Convergence(pass, declared, view, () => undefined).run();
  };
  expect(await converge()).toEqual({ state: "configured", health });
  exists = false;
  expect(await converge()).toEqual({ state: "unchanged", health, message: "it has run and deleted itself" });
});
