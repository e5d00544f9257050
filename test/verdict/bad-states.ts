import { expect } from "vitest";
import { clustersInReport, subscriptionReports } from "../../src/api/subscription-report.ts";
import { clusterVersions } from "../../src/api/upgrade/cluster-version.ts";
import { fateAnnotation } from "../../src/sandbox/outcome.ts";
import { named, to, upgradeOf } from "../controllers/upgrade/model.ts";
import { waitFor } from "../support/black-box.ts";
import { only } from "../support/fleet-world.ts";
import { configMap, configMapFiles, deployment, yaml } from "../support/manifests.ts";

const web = (name, image) => ({ [`${name}/web.yaml`]: yaml(deployment("web", { image })) });
const on = (...clusters) => ({ spec: { placement: only(...clusters) } });

const editCluster = ({ fleet }, name, spec) =>
  fleet.kubectl("patch", "managedcluster", name, "--type=merge", "-p", JSON.stringify({ spec }));

/** Stops an agent, and shortens the time that the hub takes to notice. */
async function silence(rig, name) {
  await rig.agents[name].stop();
  await editCluster(rig, name, { leaseDurationSeconds: 1 });
  await rig.fleet.condition(name, "available", { status: "Unknown" });
}

async function targetOf({ fleet }, { namespace, name }, cluster) {
  const report = await fleet.admin.client.get(subscriptionReports, { namespace, name });
  return clustersInReport(report).find((each) => each.name === cluster);
}

const setFate = ({ agents }, fate) =>
  agents.east.admin.client.patch(
    clusterVersions,
    { name: "version" },
    { metadata: { annotations: { [fateAnnotation]: fate } } },
  );

/**
 * Each is independent of the others, so all are made at once. `files` and `options` make a healthy Subscription with
 * the name `app` or `name`, in a namespace of that name, which `make` and `fix` are given. `subject` is what is judged, if it is
 * not that Subscription. `events` are the notifications of the trouble, and last that of its end.
 */
export const badStates = [
  {
    title: "a halted rollout, and then an unrelated commit",
    name: "halted",
    files: web("halted", "web:1"),
    options: { ...on("east"), annotations: { "fleetsync.io/rollout-canary": "name=east" } },
    async make(rig, app) {
      const bad = await app.repository.commit(web("halted", "failing:2"), "Release a bad image");
      await rig.fetch(app);
      await app.notReady("RolloutHalted");
      await app.push({ "README.md": "Unrelated." });
      const blamed = bad.slice(0, 10);
      expect(await app.notReady("RolloutHalted")).toContain(`the rollout of ${blamed} failed`);
      const { stdout } = await rig.fleetsync("status", "halted/halted");
      expect(stdout).toMatch(new RegExp(`^Last change: +${blamed} Release a bad image \\(fleetsync sandbox\\)$`, "m"));
      expect(stdout).toContain(`Halted (${blamed})`);
    },
    verdict: ["failed", "RolloutHalted"],
    condition: { type: "Failing", status: "True", reason: "RolloutHalted" },
    events: ["RolloutHalted", "Recovered"],
    fix: (_rig, app) => app.push(web("halted", "web:3")),
  },
  {
    title: "a YAML error, while every cluster is healthy at the commit before",
    name: "typo",
    files: configMapFiles(1, "typo"),
    options: on("east"),
    make: (_rig, app) => app.push({ "typo/bad.yaml": "kind: [" }),
    verdict: ["failed", "RenderFailed"],
    condition: { type: "Failing", status: "True", reason: "RenderFailed" },
    events: ["Failed", "Recovered"],
    fix: (_rig, app) => app.push({ "typo/bad.yaml": null }),
  },
  {
    title: "a failed workload whose Subscription was then paused",
    name: "paused",
    files: web("paused", "web:1"),
    async make(_rig, app) {
      await app.push(web("paused", "failing:2"));
      await app.condition("Healthy", { reason: "Failed" });
      await app.pause();
    },
    verdict: ["failed", "Unhealthy"],
    condition: { type: "Failing", status: "True", reason: "Unhealthy" },
    events: ["Failed", "Recovered"],
    fix: (_rig, app) => app.push(web("paused", "web:3")).then(app.resume),
  },
  {
    title: "held deletions",
    name: "held",
    files: configMapFiles(2, "held"),
    options: on("east"),
    make: (_rig, app) => app.push({ "held/c0.yaml": null, "held/c1.yaml": null, "held/README.md": "Empty." }),
    verdict: ["waiting", "DeletionsHeld"],
    condition: { type: "Ready", status: "False", reason: "DeletionsHeld" },
    events: ["DeletionsHeld", "Recovered"],
    fix: (rig) => rig.fleetsync("approve", "held/held"),
  },
  {
    title: "a denied cluster",
    name: "shut-out",
    files: configMapFiles(1, "shut-out"),
    options: on("east", "denied"),
    make: (rig) => editCluster(rig, "denied", { hubAcceptsClient: false }),
    verdict: ["waiting", "ClusterDenied"],
    condition: { type: "Ready", status: "False", reason: "ClusterDenied" },
    events: ["Degraded", "Recovered"],
    fix: (rig) => editCluster(rig, "denied", { hubAcceptsClient: true }),
  },
  {
    title: "a Subscription with an unreachable cluster, which misses a commit",
    name: "behind",
    files: configMapFiles(1, "behind"),
    options: on("east", "silent"),
    async make(rig, app) {
      const { revision } = await app.status();
      await rig.fleet.condition("silent", "available", { status: "Unknown" });
      const missed = await app.push({ "behind/c0.yaml": yaml(configMap("c0", { key: "new" })) });
      await app.status({ revision: missed });
      expect(await targetOf(rig, app, "silent")).toMatchObject({ sync: "Unreachable", revision });
    },
    verdict: ["unknown", "ClustersUnreachable"],
    condition: { type: "Healthy", status: "Unknown", reason: "ClustersUnreachable" },
    events: ["Unreachable", "Recovered"],
    fix: (rig) => rig.fleet.condition("silent", "available"),
  },
  {
    title: "an unreachable cluster",
    name: "silent",
    subject: "cluster",
    make: (rig) => silence(rig, "silent"),
    verdict: ["failed", "Unreachable"],
    condition: { type: "ManagedClusterConditionAvailable", status: "Unknown" },
    events: ["ClusterFailed", "ClusterRecovered"],
    async fix(rig) {
      await editCluster(rig, "silent", { leaseDurationSeconds: 60 });
      await rig.agents.silent.start();
    },
  },
  {
    title: "a cluster that never had an agent, and was sent works",
    name: "agentless",
    files: configMapFiles(1, "agentless"),
    options: { ...on("east"), annotations: { "fleetsync.io/delivery": "works" } },
    async make(rig, app) {
      const kind = { apiVersion: "cluster.open-cluster-management.io/v1", kind: "ManagedCluster" };
      await rig.fleet.apply([{ ...kind, metadata: { name: "late" }, spec: { hubAcceptsClient: true } }]);
      await app.patch(on("east", "late"));
      await waitFor(async () =>
        expect(await targetOf(rig, app, "late")).toMatchObject({ message: "no agent has joined" }),
      );
      expect((await targetOf(rig, app, "late")).revision).toBeUndefined();
    },
    verdict: ["unknown", "ClustersUnreachable"],
    condition: { type: "Healthy", status: "Unknown", reason: "ClustersUnreachable" },
    events: ["Unreachable", "Recovered"],
    fix: (rig) => rig.fleet.join("late"),
  },
  {
    title: "a cluster stuck in Deleting",
    name: "leaving",
    subject: "cluster",
    app: "left-behind",
    files: configMapFiles(1, "left-behind"),
    options: on("east", "leaving"),
    async make(rig) {
      await silence(rig, "leaving");
      await rig.hook.hears("leaving", "ClusterFailed");
      await rig.fleet.kubectl("delete", "managedcluster", "leaving", "--wait=false");
    },
    verdict: ["failed", "DeletionStuck"],
    condition: { type: "Deleting", status: "False" },
    events: ["ClusterFailed", "ClusterFailed", "Removed"],
    async fix(rig, app) {
      await app.patch(on("east"));
      await rig.fleet.kubectl("delete", "deliveries", "--all", "-n", "leaving");
    },
    endsGone: true,
  },
  {
    title: "an upgrade whose canary reports Failing=True",
    name: "minor",
    subject: "upgrade",
    async make(rig) {
      await setFate(rig, "failing");
      const upgradeStrategy = { canaryClusters: { clusters: named("east") } };
      await rig.fleet.apply([upgradeOf({ clusterVersion: to("4.10.8"), upgradeStrategy }, { name: "minor" })]);
    },
    verdict: ["failed", "UpgradeFailing"],
    condition: { type: "Failing", status: "True" },
    events: ["UpgradeFailed", "UpgradeSucceeded"],
    fix: (rig) => setFate(rig, null),
  },
];
