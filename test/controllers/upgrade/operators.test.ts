import { expect, test } from "vitest";
import { readListing, writeListing } from "../../../src/controllers/upgrade/operators/listing.ts";
import { Model, ModelCluster, operators, to } from "./model.ts";

const all = { approveAllUpgrades: true };

function model(ocpOperators, installed, spec = {}) {
  const cluster = new ModelCluster("a", { operators: installed });
  const upgradeStrategy = { operatorsUpgradeTimeout: "90s" };
  const run = new Model({ clusterSelector: {}, ocpOperators, upgradeStrategy, ...spec }, [cluster]);
  const upgraded = () => installed.filter((key) => cluster.installed(key) !== "1.0.0");
  return { run, cluster, upgraded, message: () => run.entry("a").operatorsStatus.message };
}

const fleet = ["a/log", "b/log-store", "c/log", "d/mesh"];

test.each([
  [all, fleet],
  [{ ...all, exclude: operators("a/log", "d/mesh") }, ["b/log-store", "c/log"]],
  [{ include: operators("a/log", "d/mesh") }, ["a/log", "d/mesh"]],
  [{ ...all, include: operators("a/log") }, ["a/log"]],
  [{ include: operators("a/log", "c/log"), exclude: operators("a/log") }, ["c/log"]],
])("%j upgrades exactly those, through every hop", (choice, expected) => {
  const { run, cluster, upgraded } = model(choice, fleet);
  expect([run.finish().states, upgraded()]).toEqual([{ a: "NotStart/Completed" }, expected]);
  expect(expected.map(cluster.installed)).toEqual(expected.map(() => "1.2.0"));
});

test("operators wait for the platform, and keep the cluster's slot", () => {
  const { run, cluster } = model(all, ["a/log"], { clusterVersion: to("4.9.22") });
  cluster.setOutcome("slow");
  expect([run.run(30).states, cluster.approvals]).toEqual([{ a: "Partial/NotStart" }, []]);
  cluster.setOutcome(undefined);
  run.until(() => cluster.approvals.length > 0);
  expect([...run.works.keys()]).toEqual(["a/a-cluster-upgrade", "a/a-operators-upgrade"]);
  expect(run.finish().states).toEqual({ a: "Completed/Completed" });
});

test.each([
  [{ ...all, exclude: operators("ns/two") }, "it also upgrades ns/two, which is excluded"],
  [{ include: operators("ns/one") }, "it also upgrades ns/two, which is not included"],
])("%j holds a shared plan, says why, and upgrades the rest", (choice, why) => {
  const { run, upgraded, message } = model(
    { ...choice, include: choice.include && [...choice.include, ...operators("own/three")] },
    ["ns/one", "ns/two", "own/three"],
  );
  run.run(8);
  expect(message()).toMatch(new RegExp(`^ns/one: InstallPlan install-\\w+ for one.v1.1.0 is held, as ${why}`));
  run.prunes = true;
  expect(run.finish().entry("a").clusterUpgradeStatus.message).toContain(why);
  expect([run.phase, upgraded()]).toEqual(["Failed", ["own/three"]]);
});

test("a plan is held even before the excluded operator's status names it", () => {
  const { run, cluster } = model({ ...all, exclude: operators("ns/two") }, ["ns/one", "ns/two"]);
  run.until(() => cluster.objects.get("Subscription ns/one").status.installPlanRef);
  cluster.step = () => {};
  cluster.objects.get("Subscription ns/two").status = { currentCSV: "two.v1.0.0", installedCSV: "two.v1.0.0" };
  expect(run.run(10).condition("InProgress").message).toContain("which is excluded");
  expect(cluster.approvals).toEqual([]);
});

test.each([
  ["a new dependency is approved with it", (plan) => plan.spec.clusterServiceVersionNames.push("library.v3"), true],
  [
    "a plan of unknown owners is held",
    (plan) =>
      Object.assign(plan.metadata, { ownerReferences: [] }) && plan.spec.clusterServiceVersionNames.push("library.v3"),
    false,
  ],
  [
    "a plan too long to read is held",
    (plan) => plan.spec.clusterServiceVersionNames.push(...Array(30).fill("one.v1.1.0")),
    false,
  ],
])("%s", (_title, change, isApproved) => {
  const { run, cluster } = model({ include: operators("ns/one") }, ["ns/one"]);
  run.until(() => cluster.all("InstallPlan").length > 0);
  change(cluster.all("InstallPlan")[0]);
  run.run(8);
  expect([cluster.approvals.length > 0, run.condition("InProgress").message.includes("is held")]).toEqual([
    isApproved,
    !isApproved,
  ]);
});

test("taking the operator off the exclusions releases the plan", () => {
  const { run, upgraded } = model({ ...all, exclude: operators("ns/two") }, ["ns/one", "ns/two"]);
  run.run(20).edit({ ocpOperators: all });
  expect([run.finish().phase, upgraded()]).toEqual(["Complete", ["ns/one", "ns/two"]]);
});

test("a failed plan fails the cluster at once, and deleting it allows a retry", () => {
  const { run, cluster, message } = model(all, ["ns/one"]);
  cluster.setOutcome("failing", "ns/one");
  expect([run.run(12).phase, message()]).toEqual([
    "Failed",
    expect.stringContaining("failed: a component was refused"),
  ]);
  cluster.setOutcome(undefined, "ns/one");
  cluster.objects.delete(`InstallPlan ns/${cluster.all("InstallPlan")[0].metadata.name}`);
  run.edit({});
  expect([run.finish().phase, cluster.installed("ns/one")]).toEqual(["Complete", "1.2.0"]);
});

test.each([
  ["slow", "installing one.v1.1.0"],
  ["degraded", "one.v1.1.0 is Failed: its deployment is not available"],
])("a %s operator times out on the hub, and nothing is approved afterwards", (outcome, words) => {
  const { run, cluster, message } = model(all, ["ns/one"]);
  cluster.setOutcome(outcome, "ns/one");
  expect(run.run(80).states).toEqual({ a: "NotStart/Partial" });
  expect([run.finish().phase, message()]).toEqual(["Failed", `timed out after 1m30s: ns/one: ${words}`]);
  cluster.setOutcome(undefined, "ns/one");
  run.run(30);
  expect([cluster.approvals, cluster.all("InstallPlan").at(-1).status.phase]).toEqual([
    ["one.v1.1.0"],
    "RequiresApproval",
  ]);
});

test("the last report of a cluster that becomes unreachable is not taken for success", () => {
  const { run, cluster, message } = model(all, ["ns/one"]);
  run.until(() => message().includes("watching for further upgrades"));
  cluster.isReachable = false;
  cluster.managed.status = { conditions: [{ type: "ManagedClusterConditionAvailable", status: "Unknown" }] };
  expect([run.finish().phase, message()]).toEqual(["Failed", expect.stringContaining("the cluster is unreachable")]);
});

test("an included operator that a cluster lacks is named, and is no failure", () => {
  const { run, message } = model({ include: operators("ns/one", "ns/none") }, ["ns/one"]);
  expect([run.finish().phase, message()]).toEqual(["Complete", "1 operator up to date; not installed: ns/none"]);
});

test("OCM's own agent serves include, and approveAllUpgrades says what it lacks", () => {
  const [listed, everything] = [model({ include: operators("ns/one") }, ["ns/one"]), model(all, ["ns/one"])];
  for (const { cluster } of [listed, everything]) cluster.listsOperators = false;
  expect(listed.run.finish().phase).toBe("Complete");
  expect([everything.run.finish().phase, everything.message()]).toEqual([
    "Failed",
    expect.stringContaining("spec.ocpOperators.include"),
  ]);
});

test("the agent may patch only the plans that are approved", () => {
  const { run, cluster } = model({ include: operators("ns/one") }, ["ns/one", "other/two"]);
  const writing = () =>
    run.works
      .get("a/a-operators-upgrade")
      .spec.workload.manifests[0].rules.filter(({ verbs }) => verbs.join() !== "get,list,watch");
  expect(run.run(1) && writing()).toEqual([]);
  run.until(() => writing().length > 0);
  const name = cluster.objects.get("Subscription ns/one").status.installPlanRef.name;
  expect(writing()).toEqual([
    { apiGroups: ["operators.coreos.com"], resources: ["installplans"], resourceNames: [name], verbs: ["patch"] },
  ]);
});

test("a listing is whole or refused, never cut short", () => {
  const names = (amount) =>
    Array.from({ length: amount }, (_, index) => `openshift-operators/operator-${1000 + index}`);
  for (const amount of [0, 1, 400]) expect(readListing(writeListing(names(amount)))).toEqual(names(amount));
  expect(readListing(writeListing(names(500)))).toBe("overflow");
});
