import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { inventories } from "../../../src/api/inventory.ts";
import { clusterVersions } from "../../../src/api/upgrade/cluster-version.ts";
import { installPlans, operatorSubscriptions } from "../../../src/api/upgrade/olm.ts";
import { manifestWorks } from "../../../src/api/work/manifest-work.ts";
import { hubRoles, installation } from "../../../src/cli/install/manifests.ts";
import { reportedVersionIn } from "../../../src/clusterversion/feedback.ts";
import { probeWork } from "../../../src/clusterversion/request.ts";
import { ProbeSweeper } from "../../../src/controllers/upgrade/probes.ts";
import { Cluster } from "../../../src/kube/cluster.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { createLogger } from "../../../src/kube/log.ts";
import { simulateOpenShift } from "../../../src/sandbox/openshift/index.ts";
import { fateAnnotation } from "../../../src/sandbox/outcome.ts";
import { Daemon, scratchFolder } from "../../../src/sandbox/process.ts";
import { fixturePath, Repository } from "../../../src/sandbox/repository.ts";
import { executable, fleetsync } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { channel, subscription, yaml } from "../../support/manifests.ts";
import { connect, startPlane } from "../../support/plane.ts";
import { ShiftedClock } from "../../support/shifted-clock.ts";
import { named, to, upgradeOf } from "./model.ts";
import { accountWith, settleQuickly, upgradeMatching } from "./support.ts";

/** Three clusters, of which the hub is the first, climb through the versions from test to test. */

const names = ["cluster1", "cluster2", "cluster3"];
const repositories = scratchFolder();
const targets = {};
const stops = [];
let fleet;
let controller;
let account;

/** The upgrade controller is a process of its own, with only its own role. */
function startController() {
  const args = [executable, "run", "--controllers", "upgrade", "--kubeconfig", account];
  controller = new Daemon(process.execPath, args, join(fleet.folder, "upgrade.log"));
}

async function startHub() {
  fleet = await startFleet({ controllers: ["registration", "subscription"], localRoot: [repositories.path] });
  await fleet.apply(hubRoles().filter(({ kind }) => kind === "ClusterRole"));
  account = await accountWith(fleet, "upgrader", "fleetsync:hub:common", "fleetsync:hub:upgrade");
  startController();
  return fleet.plane;
}

async function startSpoke(name) {
  const plane = await startPlane({ bare: true, name });
  stops.unshift(plane.stop);
  return plane;
}

beforeAll(async () => {
  const planes = await Promise.all([startHub(), ...names.slice(1).map(startSpoke)]);
  await Promise.all(
    names.map(async (name, index) => {
      const simulated = connect(planes[index].kubeconfig);
      stops.unshift(await simulateOpenShift(simulated, { stepInterval: 20 }), () => simulated.close());
      targets[name] = await fleet.join(name, { plane: planes[index] });
    }),
  );
});

afterAll(async () => {
  await controller?.stop();
  await fleet?.stopAgents();
  for (const stop of stops) await stop();
  await fleet?.stop();
  await repositories.remove();
});

const cli = (line, input) => fleetsync(["--kubeconfig", fleet.kubeconfig, "upgrade", ...line.split(" ")], { input });
const matching = (name, expected) => upgradeMatching(fleet, name, expected);
const versionOf = (name) => targets[name].admin.client.get(clusterVersions, { name: "version" });
const editVersion = (name, patch) => targets[name].admin.client.patch(clusterVersions, { name: "version" }, patch);
const setOutcome = (name, outcome) => editVersion(name, { metadata: { annotations: { [fateAnnotation]: outcome } } });
const works = async () => (await fleet.admin.client.list(manifestWorks)).map(({ metadata }) => metadata.name);
const noWorks = () => eventually(async () => expect(await works()).toEqual([]));
const everywhere = (state) => Object.fromEntries(names.map((name) => [name, state]));

test("plan asks the clusters, changes none, and leaves nothing behind", async () => {
  const file = join(fixturePath("upgrades"), "minor/upgrade.yaml");
  const { status, stdout } = await cli(`plan -f ${file} --strict`);
  expect(status).toBe(1);
  expect(stdout).toMatch(/^1 +cluster1 +canary +4\.9\.21 +4\.10\.20 +4\.10\.20 is not offered in stable-4\.9/m);
  expect(stdout).toMatch(/^3 +cluster3 +main/m);
  expect((await versionOf("cluster2")).metadata.generation).toBe(1);
  await noWorks();

  const mistyped = upgradeOf({ clusterVersion: to("4.9.22"), upgradeStrategy: { canaries: {} } });
  expect((await cli("plan -f -", yaml(mistyped))).stderr).toContain(
    "spec.upgradeStrategy.canaries: there is no such field",
  );
});

test("the probes of a plan that was killed are deleted later", async () => {
  const clock = new ShiftedClock();
  const later = new Cluster(loadClusterAccess(fleet), createLogger("silent"), clock);
  const sweeper = new ProbeSweeper(later);
  onTestFinished(() => sweeper.stop().then(() => later.close()));
  await sweeper.start();
  const probe = await fleet.admin.client.create(manifestWorks, probeWork("cluster2", "abandoned", to("4.9.22")));
  await eventually(async () =>
    expect(reportedVersionIn(await fleet.admin.client.get(manifestWorks, probe.metadata))).toBeDefined(),
  );
  clock.set(new Date(Date.now() + 16 * 60_000).toISOString());
  await noWorks();
});

test("an upgrade from Git takes the fleet and its operators up, and writes only its own fields", async () => {
  const overrides = [{ kind: "Deployment", group: "apps", namespace: "a", name: "b", unmanaged: true }];
  const { spec } = await editVersion("cluster2", { spec: { overrides, upstream: "https://graph.example" } });
  const repository = await Repository.create(join(repositories.path, "upgrades"), { from: fixturePath("upgrades") });
  const namespace = "fleetsync-system";
  const packageOverrides = [
    { packageName: "patch", packageOverrides: [{ path: "metadata.annotations", value: settleQuickly }] },
  ];
  await fleet.apply([
    channel("upgrades", repository.path, { namespace }),
    subscription("patch", `${namespace}/upgrades`, { namespace, path: "patch", spec: { packageOverrides } }),
  ]);

  const { status } = await matching("patch", {
    metadata: { annotations: settleQuickly },
    states: everywhere("Completed/Completed"),
    Selected: { status: "True", reason: "ManagedClustersSelected", message: expect.stringContaining("3 clusters") },
    Applied: { status: "True", reason: "ManagedClustersUpgradeApplied" },
    InProgress: { status: "False", reason: "ManagedClustersUpgradeComplete" },
    Complete: { status: "True", reason: "ManagedClustersUpgradeComplete" },
  });
  expect(status.clusters[1]).toMatchObject({ clusterID: spec.clusterID, clusterUpgradeStatus: { verified: true } });
  await noWorks();
  expect((await versionOf("cluster2")).spec).toEqual({
    ...spec,
    desiredUpdate: { version: "4.9.24", image: "", force: false },
  });
  const { client } = targets.cluster3.admin;
  const installed = (await client.list(operatorSubscriptions)).map(({ status }) => status.installedCSV);
  expect(installed).toEqual(["local-storage", "gitops", "pipelines"].map((name) => `${name}-operator.v1.2.0`));
  expect((await client.list(installPlans)).map(({ status }) => status.phase)).toEqual(Array(4).fill("Complete"));
});

test("a failing canary leaves the others untouched, and an edit tries again", async () => {
  const strategy = { canaryClusters: { clusters: named("cluster2") }, maxConcurrency: 1 };
  const upgrade = (clusterUpgradeTimeout, labels) =>
    upgradeOf(
      { clusterSelector: {}, clusterVersion: to("4.10.8"), upgradeStrategy: { ...strategy, clusterUpgradeTimeout } },
      { name: "minor", labels },
    );
  const others = () => Promise.all(["cluster1", "cluster3"].map(versionOf));
  const before = await others();
  await setOutcome("cluster2", "failing");
  await fleet.apply([upgrade("1h")]);
  await matching("minor", {
    phase: "InProgress",
    InProgress: { message: expect.stringContaining("cluster2: Failing=True") },
  });
  await fleet.apply([upgrade("1ms")]);
  expect(await cli("status minor --watch")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("a canary failed"),
  });
  expect(await others()).toEqual(before);

  await setOutcome("cluster2", null);
  await setOutcome("cluster1", "slow");
  await fleet.apply([upgrade("1h")]);
  await matching("minor", {
    states: { cluster2: "Completed/NotStart", cluster1: "Partial/NotStart", cluster3: "NotStart/NotStart" },
  });
});

test("killing the hub in mid-run changes neither the deadline, the limit nor the outcome", async () => {
  const { deadline } = (await matching("minor", {})).status.clusters[0];
  await controller.stop("KILL");
  await fleet.kubectl("delete", "manifestwork", "-n", "cluster1", "cluster1-cluster-upgrade");
  startController();
  const watching = cli("status minor --watch");
  await eventually(async () => expect(await works()).toEqual(["cluster1-cluster-upgrade"]));
  await matching("minor", { states: { cluster3: "NotStart/NotStart" }, status: { clusters: [{ deadline }, {}] } });

  await setOutcome("cluster1", null);
  expect(await watching).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("Complete: 3 of 3 clusters upgraded"),
  });
  for (const name of names)
    expect((await versionOf(name)).status.history[0]).toMatchObject({ version: "4.10.8", state: "Completed" });
  await noWorks();
});

test("two upgrades of one cluster report it, and deleting the first spares ClusterVersion and frees the cluster", async () => {
  const { metadata } = await setOutcome("cluster3", "refused");
  const upgrade = (name, version) => upgradeOf({ clusters: named("cluster3"), clusterVersion: to(version) }, { name });
  await fleet.apply([upgrade("first", "4.11.5")]);
  await matching("first", { InProgress: { message: expect.stringContaining("ReleaseAccepted=False") } });
  await fleet.apply([upgrade("second", "4.10.20")]);
  await matching("second", {
    Conflict: { message: "cluster3 is being upgraded by ManagedClustersUpgrade default/first" },
  });
  await matching("first", {
    Conflict: { message: "cluster3 is also wanted by ManagedClustersUpgrade default/second" },
  });

  await fleet.kubectl("delete", "mcu", "first");
  await matching("second", { InProgress: { message: expect.stringContaining('version="4.10.20"') } });
  await setOutcome("cluster3", null);
  await matching("second", { phase: "Complete" });
  await noWorks();
  expect((await versionOf("cluster3")).metadata.uid).toBe(metadata.uid);
  expect((await fleet.admin.client.list(inventories)).filter(({ spec }) => spec.owner.name === "first")).toEqual([]);
});

test("a bad value is refused by name and leaves a running cluster's work alone", async () => {
  await setOutcome("cluster3", "slow");
  const upgrade = (maxConcurrency) =>
    upgradeOf({ clusters: named("cluster3"), clusterVersion: to("4.11.5"), upgradeStrategy: { maxConcurrency } });
  await fleet.apply([upgrade(1)]);
  await matching("run", { states: { cluster3: "Partial/NotStart" } });
  await fleet.apply([upgrade(0)]);
  await matching("run", { phase: "Refused", states: { cluster3: "Partial/NotStart" } });
  expect((await cli("status")).stdout).toMatch(
    /^default +run +4\.11\.5 +Refused +spec\.upgradeStrategy\.maxConcurrency is 0/m,
  );
  expect(await works()).toEqual(["cluster3-cluster-upgrade"]);
  await setOutcome("cluster3", null);
  await fleet.apply([upgrade(2)]);
  await matching("run", { phase: "Complete" });
});

test("no role of ours lets a namespace's admin or tenant create an upgrade", async () => {
  const roles = [...installation(false), ...hubRoles()].filter(({ kind }) => kind === "ClusterRole");
  const labels = roles.flatMap(({ metadata }) => Object.keys(metadata.labels ?? {}));
  expect(labels.filter((label) => label.startsWith("rbac.authorization.k8s.io/aggregate"))).toEqual([]);
  await accountWith(fleet, "tenant", "admin", "fleetsync:subscriber");
  const rights = await fleet.kubectl("auth", "can-i", "--list", "--as", "system:serviceaccount:default:tenant");
  expect([rights.includes("channels"), rights.includes("managedclustersupgrades")]).toEqual([true, false]);
});
