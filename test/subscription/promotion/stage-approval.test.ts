import { expect, test } from "vitest";
import { rolloutSettingsOf } from "../../../src/subscription/fleet/rollout/settings.ts";
import { stagesOf } from "../../../src/subscription/fleet/rollout/stages.ts";
import { rolloutFailure, rolloutStatus } from "../../../src/subscription/fleet/rollout/status.ts";
import { configMap, subscription } from "../../support/manifests.ts";
import { FleetModel } from "../fleet/model.ts";

const settings = (version) => configMap("settings", { version });
const approve = (fleet, ...stages) => {
  fleet.settings = { ...fleet.settings, approved: { run: fleet.record.rollout.run, stages } };
};
const statusOf = async (fleet, overrides) =>
  rolloutStatus((await fleet.settle(overrides)).rollout, fleet.revision, fleet.now, "team/app");

/** Healthy on v1, with v2 committed. */
async function deployed(rollout = {}) {
  const fleet = new FleetModel(["canary", "east"], { canary: "tier=canary" }).commit("v1", settings("1"));
  await fleet.settle();
  fleet.settings = new FleetModel([], { canary: "tier=canary", approval: "rest", ...rollout }).settings;
  return fleet.commit("v2", settings("2"));
}

test("a stage waits after the soak, for as long as it takes, and its approval covers one rollout", async () => {
  const fleet = await deployed({ soak: "1m" });
  expect(await statusOf(fleet)).toMatchObject({ phase: "Soaking" });
  fleet.now += 86_400_000;
  const message = expect.stringContaining("fleetsync promote team/app");
  expect(await statusOf(fleet)).toMatchObject({ phase: "AwaitingApproval", stage: "rest", message });
  expect(fleet.revisions()).toEqual({ canary: "v2", east: "v1" });
  approve(fleet, "rest");
  expect(await statusOf(fleet)).toMatchObject({ phase: "Complete" });

  await fleet.commit("v3", settings("3")).settle();
  fleet.now += 60_000;
  expect(await statusOf(fleet)).toMatchObject({ phase: "AwaitingApproval" });
  expect(fleet.revisions()).toEqual({ canary: "v3", east: "v2" });
});

test("an unreachable cluster does not catch up unapproved", async () => {
  const fleet = await deployed();
  fleet.unreachable.add("east");
  expect(await statusOf(fleet)).toMatchObject({ phase: "AwaitingApproval" });
  fleet.unreachable.clear();
  await fleet.settle();
  expect(fleet.revisions().east).toBe("v1");
});

test("the first stage can wait too, and a rollout that changes nothing does not", async () => {
  const fleet = await deployed({ approval: "canary,rest" });
  expect(await statusOf(fleet)).toMatchObject({ phase: "AwaitingApproval", stage: "canary" });
  approve(fleet, "canary");
  expect(await statusOf(fleet)).toMatchObject({ phase: "AwaitingApproval", stage: "rest" });
  approve(fleet, "canary", "rest");
  await fleet.settle();
  expect(await statusOf(fleet, { refresh: "again" })).toMatchObject({ phase: "Complete" });
});

test("a canary that fails during the wait halts the rollout, and its stage is named", async () => {
  const fleet = await deployed();
  await fleet.settle();
  fleet.report("canary", "Failed");
  expect(await statusOf(fleet)).toMatchObject({ phase: "Halted", stage: "canary", run: undefined });
});

test("a misspelt stage starts nothing", async () => {
  const fleet = await deployed({ approval: "rset" });
  const message = expect.stringMatching(/"rset".* canary, rest$/);
  expect(rolloutFailure((await fleet.settle()).rollout, "v2")).toMatchObject({ reason: "UnknownStage", message });
  expect(fleet.revisions()).toEqual({ canary: "v1", east: "v1" });
});

test("the approval of a group with no clusters passes to the next stage", () => {
  const groups = [
    { name: "first", clusters: [] },
    { name: "second", clusters: ["east"] },
  ];
  const selection = { selected: [{ metadata: { name: "east" } }], kept: [], groups, isComplete: true };
  const stages = stagesOf(selection, { byGroups: true, maxFailures: { objects: 0 }, needApproval: ["first"] });
  expect(stages).toMatchObject([{ name: "second", needsApproval: true }]);
});

test("local placement has no stage to wait before", () => {
  const annotations = { "fleetsync.io/rollout-approval": "all" };
  expect(() => rolloutSettingsOf(subscription("app", "source", { annotations }))).toThrow("local placement");
});
