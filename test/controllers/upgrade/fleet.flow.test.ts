import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { inventories } from "../../../src/api/inventory.ts";
import { hostedClusters, nodePools } from "../../../src/api/provisioning/hypershift.ts";
import { clusterVersions } from "../../../src/api/upgrade/cluster-version.ts";
import { machineConfigPools } from "../../../src/api/upgrade/machine-config-pool.ts";
import { installPlans, operatorSubscriptions } from "../../../src/api/upgrade/olm.ts";
import { manifestWorks } from "../../../src/api/work/manifest-work.ts";
import { hubRoles, installation } from "../../../src/cli/install/manifests.ts";
import { reportedVersionIn } from "../../../src/clusterversion/feedback.ts";
import { probeWork } from "../../../src/clusterversion/request.ts";
import { ProbeSweeper } from "../../../src/controllers/upgrade/probes.ts";
import { Cluster } from "../../../src/kube/cluster.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { createLogger } from "../../../src/kube/log.ts";
import {
  clusters as clusterApiClusters,
  clusterApiStandIns,
  machineDeployments,
} from "../../../src/sandbox/cluster-api/kinds.ts";
import { simulateClusterApi } from "../../../src/sandbox/cluster-api/simulator.ts";
import { simulateOpenShift } from "../../../src/sandbox/openshift/index.ts";
import { fateAnnotation } from "../../../src/sandbox/outcome.ts";
import { Daemon, scratchFolder } from "../../../src/sandbox/process.ts";
import { fixturePath, Repository } from "../../../src/sandbox/repository.ts";
import { installStandIns } from "../../../src/sandbox/stand-in-kinds.ts";
import { executable, fleetsync } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { channel, imageSet, subscription, yaml } from "../../support/manifests.ts";
import { connect, startPlane } from "../../support/plane.ts";
import {
  hostedCluster,
  managedCluster,
  namespace,
  nodePool,
  releaseImage,
  startProvisioning,
} from "../../support/provisioning.ts";
import { ShiftedClock } from "../../support/shifted-clock.ts";
import { sample } from "../topology/support.ts";
import { annotated, named, to, upgradeOf } from "./model.ts";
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
  fleet = await startFleet({
    controllers: ["registration", "subscription", "placement", "topology"],
    localRoot: [repositories.path],
  });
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

test("plan changes no cluster, and leaves nothing behind", async () => {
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
    /^default +run +4\.11\.5 +Refused +failed \(UpgradeRefused\) +spec\.upgradeStrategy\.maxConcurrency is 0/m,
  );
  expect(await works()).toEqual(["cluster3-cluster-upgrade"]);
  await setOutcome("cluster3", null);
  await fleet.apply([upgrade(2)]);
  await matching("run", { phase: "Complete" });
});

const pathOf = async (name) => (await versionOf(name)).status.history.map(({ version }) => version).reverse();
const workerOf = (name) => targets[name].admin.client.get(machineConfigPools, { name: "worker" });
const isPaused = (name, paused) => eventually(async () => expect((await workerOf(name)).spec.paused).toBe(paused));
const versions = async (...flags) => (await fleetsync(["--kubeconfig", fleet.kubeconfig, "versions", ...flags])).stdout;

/** Syncs a new repository from a trusted namespace. */
async function subscribe(name, files, spec) {
  const repository = await Repository.create(join(repositories.path, name));
  await repository.commit(files);
  const namespace = "fleetsync-system";
  await fleet.apply([
    channel(name, repository.path, { namespace }),
    subscription(name, `${namespace}/${name}`, { namespace, spec }),
  ]);
  return async (changes) => {
    await repository.commit(changes);
    const { status, stderr } = await fleetsync([
      "--kubeconfig",
      fleet.kubeconfig,
      "sync",
      `${namespace}/${name}`,
      "--wait",
    ]);
    expect(status, stderr).toBe(0);
  };
}

test("the agent's own claims and facts stop a downgrade, and show in the list of versions", async () => {
  const { clusterID } = (await versionOf("cluster3")).spec;
  await eventually(async () =>
    expect((await fleet.cluster("cluster3")).status.clusterClaims).toEqual(
      expect.arrayContaining([
        { name: "id.openshift.io", value: clusterID },
        { name: "version.openshift.io", value: "4.11.5" },
      ]),
    ),
  );
  await fleet.apply([upgradeOf({ clusters: named("cluster3"), clusterVersion: to("4.10.8") }, { name: "lower" })]);
  await matching("lower", { Failed: { message: expect.stringContaining("is at 4.11.5, so it was not asked") } });
  expect(await versions()).toMatch(
    /^cluster3 +OpenShift +4\.11\.5 +- +stable-4\.11 +x86_64 +4\.11\.9 +no +open gates: ack-4\.11-/m,
  );
});

test("deleting an upgrade withdraws its request, even one whose fields another manager shares", async () => {
  const shared = {
    apiVersion: "config.openshift.io/v1",
    kind: "ClusterVersion",
    metadata: { name: "version" },
    spec: { desiredUpdate: { force: false } },
  };
  await targets.cluster2.admin.client.apply(clusterVersions, shared, { manager: "oc" });
  const both = ["cluster1", "cluster2"];
  for (const name of both) await setOutcome(name, "refused");
  await fleet.apply([upgradeOf({ clusters: named(...both), clusterVersion: to("4.10.20") }, { name: "armed" })]);
  await matching("armed", {
    InProgress: { message: expect.stringMatching(/cluster1: ReleaseAccepted=False.*cluster2: ReleaseAccepted=False/) },
  });
  await fleet.kubectl("delete", "mcu", "armed");
  await noWorks();
  const [first, second] = await Promise.all(both.map((name) => setOutcome(name, null)));
  expect([first.spec.desiredUpdate, first.spec.channel, second.spec.desiredUpdate.version]).toEqual([
    undefined,
    "stable-4.10",
    "4.10.8",
  ]);
});

test("clusters on different versions cross two minor versions from one object, though the hub is killed on the way", async () => {
  await setOutcome("cluster1", "slow");
  await fleet.kubectl("apply", "-f", join(fixturePath("upgrades"), "eus/upgrade.yaml"));
  await matching("eus", { states: { cluster1: "Partial/NotStart" } });
  await controller.stop("KILL");
  await setOutcome("cluster1", null);
  await eventually(async () =>
    expect((await versionOf("cluster1")).status.history[0]).toMatchObject({ version: "4.11.9", state: "Completed" }),
  );
  expect(await workerOf("cluster1")).toMatchObject({
    spec: { paused: true },
    status: { configuration: { name: "rendered-worker-4.10.8" } },
  });

  startController();
  await matching("eus", { phase: "Complete" });
  const paths = await Promise.all(names.map(pathOf));
  expect(paths.map((path) => path.slice(3).join(" "))).toEqual([
    "4.11.9 4.12.3",
    "4.11.9 4.12.3",
    "4.10.20 4.11.5 4.12.3",
  ]);
  for (const name of names)
    expect(await workerOf(name)).toMatchObject({
      spec: { paused: false },
      status: { configuration: { name: "rendered-worker-4.12.3" } },
    });
  await noWorks();
  expect(
    await targets.cluster2.kubectl("get", "cm", "-n", "openshift-config", "admin-acks", "-o", "jsonpath={.data}"),
  ).toContain("ack-4.11");
});

test("a stream from Git keeps to its Subscription's window and its Placement's groups, and leaves a blocked cluster alone", async () => {
  const group = "cluster.open-cluster-management.io";
  const decisionGroups = [
    { groupName: "first", groupClusterSelector: { labelSelector: { matchLabels: { name: "cluster2" } } } },
  ];
  await fleet.apply([
    {
      apiVersion: `${group}/v1beta2`,
      kind: "ManagedClusterSetBinding",
      metadata: { name: "global", namespace: "default" },
      spec: { clusterSet: "global" },
    },
    {
      apiVersion: `${group}/v1beta1`,
      kind: "Placement",
      metadata: { name: "rings", namespace: "default" },
      spec: { decisionStrategy: { groupStrategy: { decisionGroups } } },
    },
  ]);
  const stream = upgradeOf(
    {},
    {
      name: "stream",
      ...annotated({
        stream: "stable",
        "stream-range": "4.12.x",
        "stream-subscription": "fleetsync-system/releases",
        placement: "rings",
      }),
    },
  );
  const commit = await subscribe("releases", {
    "stream.yaml": yaml(stream),
    "stable/old.yaml": yaml(imageSet("4.12.3-multi")),
  });
  await matching("stream", { phase: "Complete", status: { release: "4.12.3" } });
  await setOutcome("cluster2", "slow");
  const { spec } = await setOutcome("cluster3", "degraded");
  await commit({ "stable/new.yaml": yaml(imageSet("4.12.7-multi")) });
  await matching("stream", {
    states: { cluster1: "NotStart/NotStart", cluster2: "Partial/NotStart", cluster3: "Blocked/NotStart" },
  });

  const setWindow = (timewindow) =>
    fleet.kubectl(
      "patch",
      "appsub",
      "-n",
      "fleetsync-system",
      "releases",
      "--type=merge",
      "-p",
      JSON.stringify({ spec: { timewindow } }),
    );
  await setWindow({
    daysofweek: [new Date(Date.now() + 3 * 864e5).toLocaleString("en", { weekday: "long", timeZone: "UTC" })],
  });
  await matching("stream", {
    status: {
      clusters: expect.arrayContaining([
        expect.objectContaining({
          clusterUpgradeStatus: expect.objectContaining({ message: expect.stringContaining("its window opens") }),
        }),
      ]),
    },
  });
  await setOutcome("cluster2", null);
  await matching("stream", { InProgress: { message: expect.stringContaining("cluster1: its window opens") } });
  expect((await versions("--behind")).match(/^cluster\d/gm)).toEqual(["cluster1", "cluster3"]);

  await setWindow(null);
  await matching("stream", {
    phase: "Blocked",
    states: { cluster1: "Completed/NotStart" },
    Blocked: { message: expect.stringContaining("cluster3: it is failing") },
  });
  expect((await versionOf("cluster3")).spec).toEqual(spec);
  await fleet.kubectl("delete", "mcu", "stream");
});

test("the pools are resumed when an upgrade is deleted between EUS versions", async () => {
  await setOutcome("cluster1", "slow");
  const metadata = { name: "left", ...annotated({ acknowledge: "ack-4.12-kube-1.26-api-removals-in-4.13" }) };
  await fleet.apply([upgradeOf({ clusters: named("cluster1"), clusterVersion: to("4.14.9", "eus-4.14") }, metadata)]);
  await matching("left", { states: { cluster1: "Partial/NotStart" } });
  await isPaused("cluster1", true);
  await fleet.kubectl("delete", "mcu", "left");
  await isPaused("cluster1", false);
  await noWorks();
});

test("a hosted cluster goes by its HostedCluster, and a Cluster API cluster by its topology, which Git leaves alone", async () => {
  const { client } = fleet.admin;
  await installStandIns(fleet.admin, clusterApiStandIns);
  stops.unshift((await startProvisioning(fleet.plane)).stop, await simulateClusterApi(fleet.admin));
  const { all, cluster } = sample("cluster1");
  cluster.metadata.name = "lab";
  await fleet.apply([
    namespace("clusters"),
    hostedCluster("guest"),
    nodePool("guest"),
    managedCluster("guest", { importFrom: "clusters" }),
    managedCluster("lab", { importFrom: "default" }),
    ...all().filter((object) => object !== cluster),
  ]);
  const commit = await subscribe("lab", { "cluster.yaml": yaml(cluster) });
  await eventually(async () =>
    expect(await versions()).toMatch(/^guest +Hosted +4\.19\.10 .*\n^lab +Cluster API +1\.33\.4/m),
  );
  await fleet.apply([
    upgradeOf({ clusters: named("guest"), clusterVersion: { version: "4.19.11" } }, { name: "hosted" }),
    upgradeOf({ clusters: named("lab"), clusterVersion: { version: "v1.34.1" } }, { name: "topology" }),
  ]);

  await matching("hosted", { phase: "Complete" });
  const release = { image: releaseImage("4.19.11") };
  expect([...(await client.list(hostedClusters)), ...(await client.list(nodePools))]).toMatchObject([
    { spec: { release } },
    { spec: { release }, status: { version: "4.19.11" } },
  ]);
  await matching("topology", { phase: "Complete" });
  expect((await client.list(machineDeployments)).map(({ spec }) => spec.template.spec.version)).toEqual(["v1.34.1"]);
  cluster.metadata.labels = { edited: "true" };
  await commit({ "cluster.yaml": yaml(cluster) });
  expect(await client.list(clusterApiClusters)).toMatchObject([
    { metadata: { labels: { edited: "true" } }, spec: { topology: { version: "v1.34.1" } } },
  ]);
});

test("no role of ours lets a namespace's admin or tenant create an upgrade", async () => {
  const roles = [...installation(false), ...hubRoles()].filter(({ kind }) => kind === "ClusterRole");
  const labels = roles.flatMap(({ metadata }) => Object.keys(metadata.labels ?? {}));
  expect(labels.filter((label) => label.startsWith("rbac.authorization.k8s.io/aggregate"))).toEqual([]);
  await accountWith(fleet, "tenant", "admin", "fleetsync:subscriber");
  const rights = await fleet.kubectl("auth", "can-i", "--list", "--as", "system:serviceaccount:default:tenant");
  expect([rights.includes("channels"), rights.includes("managedclustersupgrades")]).toEqual([true, false]);
});
