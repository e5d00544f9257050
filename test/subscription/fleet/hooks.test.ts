import { expect, test } from "vitest";
import { ApiError } from "../../../src/kube/errors.ts";
import { AnsibleHookRunner } from "../../../src/subscription/fleet/hooks/runner.ts";
import { manualClock } from "../../support/manual-clock.ts";

test("a hook is not launched while its record cannot be stored, since a successor would launch it again", async () => {
  const launched = [];
  const informer = { ready: async () => {}, listen: () => () => {}, get: () => undefined, assume: (job) => job };
  const apply = async (_resource, job) => launched.push(job.metadata.name) && job;
  const runner = new AnsibleHookRunner(
    { watches: { open: () => ({ informer }) }, client: { apply }, clock: manualClock() },
    () => {},
  );
  let remembered;
  let isStorable = false;
  const run = {
    subscription: { metadata: { namespace: "shop", name: "app", generation: 1 }, spec: {} },
    hooks: [{ type: "prehook", object: { metadata: { name: "open" }, spec: {} } }],
    revision: "a".repeat(40),
    run: "first",
    clusters: ["east"],
    record: () => remembered,
    // As an Inventory does, it remembers what it could not store.
    async save(record) {
      remembered = record;
      if (!isStorable) throw new ApiError(500, { message: "etcd is away" });
    },
  };
  for (let attempt = 0; attempt < 4; attempt++)
    await expect(runner.run("prehook", run)).rejects.toThrow("etcd is away");
  expect(launched).toEqual([]);

  isStorable = true;
  expect(await runner.run("prehook", run)).toMatchObject({ reason: "PrehookRunning" });
  expect(launched).toEqual(["open-1-aaaaaa"]);
});
