import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { refOf } from "../../../src/api/object.ts";
import { nameOfCluster } from "../../../src/apply/rules/deletion-order.ts";
import { decideFleet } from "../../../src/subscription/fleet/decide.ts";
import { departureDelay } from "../../../src/subscription/fleet/departures.ts";
import { describeDecision } from "../../../src/subscription/fleet/preview.ts";
import { summarizeDeletions } from "../../../src/subscription/fleet/result.ts";
import { rolloutFailure, rolloutStatus } from "../../../src/subscription/fleet/rollout/status.ts";
import { configMap } from "../../support/manifests.ts";
import { FleetModel } from "./model.ts";

const settings = (version) => configMap("settings", { version });
const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" } };
const byRevision = { order: { source: "test", names: [], scope: "Revision" } };
const naming = (...clusters) => ({ order: { source: "test", names: clusters.map(nameOfCluster) } });
const staged = { canary: "tier=canary" };

/** Three clusters that are healthy on the revision v1. */
async function deployed(rollout, ...more) {
  const fleet = new FleetModel(["canary", "east", "west"], rollout).commit("v1", settings("1"), ...more);
  while ((await fleet.settle()).rollout.record.phase !== "Complete") fleet.now += 60_000;
  return fleet;
}

describe("a rollout", () => {
  test("without stages goes to every cluster at once, and is proven once all are healthy", async () => {
    const fleet = (await deployed()).commit("v2", settings("2"));
    expect(await fleet.reconcile()).toMatchObject({ isProven: false, record: { good: "v1" } });
    expect(fleet.revisions()).toEqual({ canary: "v2", east: "v2", west: "v2" });
    for (const cluster of fleet.chosen) fleet.report(cluster);
    expect(await fleet.reconcile()).toMatchObject({ isProven: true, record: { good: "v2" } });
  });

  test("leaves the canary only when it has been healthy for the whole soak", async () => {
    const fleet = (await deployed({ ...staged, soak: "1m" })).commit("v2", settings("2"));
    const { rollout } = await fleet.settle();
    expect(rolloutStatus(rollout, "v2", fleet.now)).toMatchObject({ phase: "Soaking", stage: "canary" });
    expect(rollout.step.wakeAt).toBe(fleet.now + 60_000);

    fleet.now += 59_999;
    await fleet.settle();
    expect(fleet.revisions()).toEqual({ canary: "v2", east: "v1", west: "v1" });
    fleet.now += 1;
    await fleet.settle();
    expect(fleet.revisions()).toEqual({ canary: "v2", east: "v2", west: "v2" });
  });

  test.each([
    ["fails", (fleet) => fleet.report("canary", "Failed"), "it crashed"],
    ["misses its deadline", (fleet) => Object.assign(fleet, { now: fleet.now + 700_000 }), "has not yet applied"],
    [
      "falls silent",
      (fleet) => Object.assign(fleet, { now: fleet.now + 700_000, unreachable: new Set(["canary"]) }),
      "it stopped answering",
    ],
  ])("halts when the canary %s, and says why", async (_title, happen, why) => {
    const fleet = (await deployed(staged)).commit("v2", settings("2"));
    await fleet.reconcile();
    happen(fleet);
    const { rollout } = await fleet.reconcile();
    expect(rolloutFailure(rollout, "v2")).toEqual({ reason: "RolloutHalted", message: expect.stringContaining(why) });
    expect(fleet.revisions()).toEqual({ canary: "v2", east: "v1", west: "v1" });
  });

  test("does not count an outage of the hub against a deadline", async () => {
    const fleet = (await deployed(staged)).commit("v2", settings("2"));
    await fleet.reconcile();
    fleet.now += 700_000;
    expect((await fleet.reconcile({ activeSince: fleet.now })).record.rollout.phase).toBe("Progressing");
  });

  test("rolls back to the last good revision, and has deleted nothing that it needs", async () => {
    const fleet = await deployed({ ...staged, "on-failure": "rollback" }, configMap("old"));
    await fleet.commit("v2", settings("2")).reconcile();
    fleet.report("canary", "Progressing");
    await fleet.reconcile();
    fleet.report("canary", "Failed");
    expect((await fleet.reconcile()).record.rollout.phase).toBe("RolledBack");
    expect(fleet.namesOn("canary")).toEqual(["settings", "old"]);

    const { rollout, isProven } = await fleet.settle();
    expect(fleet.revisions()).toEqual({ canary: "v1", east: "v1", west: "v1" });
    expect(isProven).toBe(false);
    expect(rolloutFailure(rollout, "v2").message).toContain("the clusters are held to v1");
  });

  test("never rolls back to a revision whose values have changed since, until another has completed", async () => {
    const fleet = await deployed({ ...staged, "on-failure": "rollback" });
    const fail = async (revision) => {
      fleet.report("canary");
      await fleet.commit(revision, settings(revision)).reconcile();
      fleet.report("canary", "Progressing");
      await fleet.reconcile();
      fleet.report("canary", "Failed");
      return (await fleet.reconcile()).record.rollout.phase;
    };
    fleet.values = { "Secret/login": "tried" };
    await fleet.settle();
    fleet.values = { "Secret/login": "untried" };
    expect([await fail("v1"), await fail("v2")]).toEqual(["Halted", "Halted"]);

    await fleet.commit("v3", settings("3")).settle();
    expect(await fail("v4")).toBe("RolledBack");
  });

  test("of a first revision has nothing to roll back to, and halts", async () => {
    const fleet = new FleetModel(["canary", "east"], { ...staged, "on-failure": "rollback" });
    await fleet.commit("v1", settings("1")).reconcile();
    fleet.report("canary", "Failed");
    expect((await fleet.reconcile()).record.rollout.phase).toBe("Halted");
  });

  test("writes and deletes nothing until its prehooks have succeeded", async () => {
    const fleet = (await deployed()).commit("v2", settings("2"));
    Object.assign(fleet, { hooks: [{ type: "prehook" }], chosen: ["canary", "east"] });
    await fleet.reconcile();
    fleet.now += departureDelay;
    expect(await fleet.reconcile()).toMatchObject({ awaitsPrehooks: true, departures: { due: [] } });
    expect(fleet.revisions()).toEqual({ canary: "v1", east: "v1", west: "v1" });
  });

  test("however agents report, never passes an unhealthy canary or exceeds its concurrency", async () => {
    const names = ["canary", "a", "b", "c", "d"];
    const report = fc.tuple(fc.constantFrom(...names), fc.constantFrom("Healthy", "Healthy", "Progressing", "Failed"));
    let reachedRest = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(report, { minLength: 10, maxLength: 30 }), async (reports) => {
        const fleet = new FleetModel(names, { ...staged, concurrency: "2", "max-failures": "100%" });
        fleet.commit("v1", settings("1"));
        const reported = new Map();
        for (const [cluster, state] of reports) {
          const before = new Set(fleet.works.keys());
          await fleet.reconcile();
          const started = [...fleet.works.keys()].filter((name) => !before.has(name) && name !== "canary");
          const running = [...fleet.works.keys()].filter((name) => !["Healthy", "Failed"].includes(reported.get(name)));
          if (started.length > 0) {
            reachedRest++;
            expect(reported.get("canary")).toBe("Healthy");
            expect(running.length).toBeLessThanOrEqual(2);
          }
          if (!fleet.works.has(cluster)) continue;
          fleet.report(cluster, state);
          reported.set(cluster, state);
        }
      }),
      { seed: 3, numRuns: 40 },
    );
    expect(reachedRest).toBeGreaterThan(0);
  });
});

describe("a guarded deletion", () => {
  test("is held on every cluster while the rest of the revision goes out, and is listed once", async () => {
    const fleet = (await deployed(staged, claim)).commit("v2", settings("2"));
    const decision = await fleet.settle();
    expect(fleet.revisions()).toEqual({ canary: "v2", east: "v2", west: "v2" });
    expect(decision.isProven).toBe(false);
    expect(summarizeDeletions(fleet.observe(), decision).held).toMatchObject({
      count: 3,
      objects: ["PersistentVolumeClaim team/data on canary, east, west"],
    });
  });

  test("goes through the stages on one approval, which covers no later deletion", async () => {
    const other = { ...claim, metadata: { name: "logs" } };
    const fleet = (await deployed(staged, claim, other)).commit("v2", settings("1"), other);
    await fleet.settle();
    expect((await fleet.reconcile(byRevision)).usedApproval).toBe(true);
    expect(fleet.chosen.map((name) => fleet.namesOn(name).includes("data"))).toEqual([false, true, true]);
    fleet.report("canary");
    await fleet.settle();
    expect(fleet.namesOn("west")).toEqual(["settings", "logs"]);

    await fleet.commit("v3", settings("1")).settle();
    expect(fleet.namesOn("west")).toEqual(["settings", "logs"]);
  });

  test("is not released while the newest revision cannot be read", async () => {
    const fleet = (await deployed({}, claim)).commit("v2", settings("1"));
    expect((await fleet.settle({ ...byRevision, mayPrune: false })).usedApproval).toBe(false);
    expect(fleet.namesOn("east")).toContain("data");
  });
});

test.each([
  ["one of three", ["canary", "east"], {}, ["west"]],
  ["one of three, while the revision is unreadable", ["canary", "east"], { mayPrune: false }, []],
  ["one whose object another is about to take", ["canary", "east"], { handovers: new Map([["west", "why"]]) }, []],
  ["two of three", ["canary"], {}, []],
  ["two of three, with approval", ["canary"], naming("east", "west"), ["east", "west"]],
  ["two of three, with an approval that listed one", ["canary"], naming("west"), ["west"]],
  ["two of three, with an approval that listed neither", ["canary"], byRevision, []],
  ["two of three, approved for an unreadable revision", ["canary"], { ...naming("east", "west"), mayPrune: false }, []],
])("the clusters that lose their works: %s", async (_title, chosen, overrides, due) => {
  const fleet = Object.assign(await deployed(), { chosen });
  expect((await fleet.reconcile()).departures.due).toEqual([]);
  fleet.now += departureDelay;
  expect((await fleet.reconcile(overrides)).departures.due).toEqual(due);
});

test("a cluster that would lose a guarded object waits for an approval that listed both", async () => {
  const fleet = Object.assign(await deployed({}, claim), { chosen: ["canary", "east"] });
  const decision = await fleet.reconcile();
  const { why, objects, names } = summarizeDeletions(fleet.observe(), decision).held;
  expect(why).toBe("west is no longer chosen, and PersistentVolumeClaim team/data is of a guarded kind");
  expect(objects).toEqual(["PersistentVolumeClaim team/data on west", "ConfigMap team/settings on west"]);

  fleet.now += departureDelay;
  const dueWith = (overrides) => decideFleet(fleet.observe(overrides)).departures.due;
  const listed = { order: { source: "test", names } };
  expect([{}, byRevision, naming("west"), listed].map(dueWith)).toEqual([[], [], [], ["west"]]);
  fleet.chosen = ["canary", "west"];
  expect(dueWith(listed)).toEqual([]);
});

test("a plan prints the decision: the stages, the changes and what is held", async () => {
  const fleet = (await deployed(staged, claim)).commit("v2", settings("2"));
  const planWith = (overrides) => {
    const observed = fleet.observe(overrides);
    return describeDecision(observed, decideFleet(observed), []);
  };
  const { groups, stages } = planWith();
  expect(stages.map(({ clusters }) => clusters)).toEqual([["canary"], ["east", "west"]]);
  expect(groups).toMatchObject([{ clusters: fleet.chosen, changes: [{ action: "change" }, { action: "hold" }] }]);
  expect(planWith(byRevision).groups[0].changes[1].action).toBe("delete");
});

test.each([
  ["a ConfigMap", settings("1"), 5],
  ["a cluster", { apiVersion: "cluster.x-k8s.io/v1beta1", kind: "Cluster", metadata: { name: "lab" } }, 60],
])("a deleted work with %s is under way, and stuck in the end", async (_title, object, minutes) => {
  const fleet = new FleetModel(["east"]).commit("v1", settings("1"));
  await fleet.settle();
  const [work] = fleet.works.get("east");
  const ref = refOf(object);
  const manifests = new Map(
    [...work.manifests].map(([key, manifest]) => [key, Object.assign(Object.create(manifest), { ref })]),
  );
  const deleted = {
    ...work,
    name: "old",
    index: 1,
    manifests,
    isDeleting: true,
    deletedAt: new Date(fleet.now).toISOString(),
  };
  fleet.works.set("east", [work, deleted]);
  const diff = () => fleet.observe().newest.clusters[0].diff;
  expect(diff()).toMatchObject({ isApplied: false, failure: undefined, changesAt: fleet.now + minutes * 60_000 });
  fleet.now = diff().changesAt;
  expect(diff().failure).toMatchObject({
    reason: "DeletionStuck",
    message: expect.stringContaining("ManifestWork old"),
  });
});
