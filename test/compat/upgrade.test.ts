import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { crdOf } from "../../src/api/kind.ts";
import { clusterVersions } from "../../src/api/upgrade/cluster-version.ts";
import { installPlans, operatorSubscriptions } from "../../src/api/upgrade/olm.ts";
import { appliedManifestWorks } from "../../src/api/work/applied-manifest-work.ts";
import { manifestWorks } from "../../src/api/work/manifest-work.ts";
import { ensure } from "../../src/apply/ensure.ts";
import { OperatorLister } from "../../src/controllers/upgrade/operators/lister.ts";
import { WorkAgent } from "../../src/controllers/work/agent.ts";
import { simulateOpenShift } from "../../src/sandbox/openshift/index.ts";
import { fateAnnotation } from "../../src/sandbox/outcome.ts";
import { operators, to, upgradeOf } from "../controllers/upgrade/model.ts";
import { accountWith, settleQuickly, upgradeMatching } from "../controllers/upgrade/support.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { startFleet } from "../support/fleet.ts";
import { connect } from "../support/plane.ts";
import { originalCrds } from "../support/shared-data.ts";

/** One control plane with the published CRDs. Like OCM's, its agent has no right to OpenShift's kinds but what a work grants. */

const role = (name, content) => ({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRole",
  metadata: { name },
  ...content,
});
const agentRoles = [
  role("work-base", {
    rules: [
      { apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterroles"], verbs: ["*"] },
      { apiGroups: ["work.open-cluster-management.io"], resources: ["*"], verbs: ["*"] },
      { apiGroups: [""], resources: ["configmaps"], verbs: ["*"] },
      {
        apiGroups: ["apiextensions.k8s.io"],
        resources: ["customresourcedefinitions"],
        verbs: ["get", "list", "watch"],
      },
    ],
  }),
  role("work-granted", {
    aggregationRule: {
      clusterRoleSelectors: [{ matchLabels: { "open-cluster-management.io/aggregate-to-work": "true" } }],
    },
  }),
];

const stops = [];
let fleet;
let api;

beforeAll(async () => {
  const crds = originalCrds(
    /managedclustersupgrades|clusterversions|operators\.coreos\.com|manifestworks|_managedclusters\.crd/,
  );
  expect(crds).toHaveLength(7);
  fleet = await startFleet({ crds });
  api = await startApiProxy(fleet.kubeconfig, join(fleet.folder, "proxy"));
  await fleet.startHub({ kubeconfig: api.kubeconfig, controllers: ["upgrade"] });
  await ensure(fleet.admin, [crdOf(appliedManifestWorks)], () => true);
  stops.push(await simulateOpenShift(fleet.admin, { stepInterval: 20 }), api.stop);
  const cluster = {
    apiVersion: "cluster.open-cluster-management.io/v1",
    kind: "ManagedCluster",
    metadata: { name: "east" },
    spec: { hubAcceptsClient: true },
  };
  await fleet.apply([...agentRoles, { apiVersion: "v1", kind: "Namespace", metadata: { name: "east" } }, cluster]);

  const spoke = connect(await accountWith(fleet, "agent", "work-base", "work-granted"));
  const agents = [
    new WorkAgent({ spoke, hub: fleet.admin, clusterName: "east", agentId: "east" }),
    new OperatorLister(spoke),
  ];
  await Promise.all(agents.map((agent) => agent.start()));
  stops.unshift(...agents.map((agent) => () => agent.stop()), () => spoke.close());
});

afterAll(async () => {
  await fleet?.stopHub();
  for (const stop of stops) await stop();
  await fleet?.stop();
});

const matching = (name, expected) => upgradeMatching(fleet, name, expected);
const editVersion = (patch) => fleet.admin.client.patch(clusterVersions, { name: "version" }, patch);
const noWorks = () => eventually(async () => expect(await fleet.admin.client.list(manifestWorks)).toEqual([]));

test("an upgrade runs, keeps its deadline and stays idle, though the CRD prunes our status fields", async () => {
  const desiredUpdate = { version: "4.9.21", image: "registry.example/release:4.9.21", force: true };
  const { spec, metadata } = await editVersion({
    metadata: { annotations: { [fateAnnotation]: "slow" } },
    spec: { desiredUpdate, capabilities: { baselineCapabilitySet: "v4.11" } },
  });
  const ocpOperators = { include: operators("openshift-local-storage/local-storage-operator") };
  await fleet.apply([
    upgradeOf({ clusterSelector: {}, clusterVersion: to("4.10.8"), ocpOperators }, { annotations: settleQuickly }),
  ]);
  const slow = await matching("run", { InProgress: { message: expect.stringContaining("SlowClusterOperator") } });
  expect(slow.status.clusters[0]).not.toHaveProperty("deadline");

  // Each change to the cluster is a pass. The last one has something to write, which shows that all have run.
  api.reset();
  for (const round of ["1", "2", "3"])
    await fleet.kubectl("label", "--overwrite", "managedcluster", "east", `round=${round}`);
  await fleet.kubectl("label", "mcu", "run", "subscription-pause=true");
  await matching("run", { phase: "Paused" });
  expect(api.writes("managedclustersupgrades")).toHaveLength(1);

  await fleet.startHub({ controllers: ["upgrade"] });
  await fleet.kubectl("label", "mcu", "run", "subscription-pause-");
  await matching("run", {
    phase: "InProgress",
    metadata: {
      annotations: { "fleetsync.io/upgrade-record": slow.metadata.annotations["fleetsync.io/upgrade-record"] },
    },
  });

  await editVersion({ metadata: { annotations: { [fateAnnotation]: null } } });
  await matching("run", {
    phase: "Complete",
    states: { east: "Completed/Completed" },
    status: { clusters: [{ clusterID: spec.clusterID }] },
  });
  await noWorks();
  expect(await fleet.admin.client.get(clusterVersions, { name: "version" })).toMatchObject({
    metadata: { uid: metadata.uid },
    spec: { ...spec, channel: "stable-4.10", desiredUpdate: { version: "4.10.8", image: "", force: false } },
  });
  expect(
    await fleet.kubectl("get", "clusterroles", "-l", "open-cluster-management.io/aggregate-to-work", "-o", "name"),
  ).toBe("");
});

test("a plan shared with an excluded operator is held, with the reason, until the exclusion goes", async () => {
  const upgrade = (exclude) =>
    upgradeOf(
      { clusterSelector: {}, ocpOperators: { approveAllUpgrades: true, exclude } },
      { name: "operators", annotations: settleQuickly },
    );
  const shared = (kind) => fleet.admin.client.list(kind, { namespace: "openshift-operators" });
  await fleet.apply([upgrade(operators("openshift-operators/pipelines-operator"))]);
  await matching("operators", {
    InProgress: { message: expect.stringContaining("pipelines-operator, which is excluded") },
  });
  expect((await shared(installPlans)).map(({ spec }) => spec.approved)).toEqual([false]);

  await fleet.apply([upgrade([])]);
  await matching("operators", { phase: "Complete" });
  await noWorks();
  expect((await shared(operatorSubscriptions)).map(({ status }) => status.installedCSV)).toEqual([
    "gitops-operator.v1.2.0",
    "pipelines-operator.v1.2.0",
  ]);
  expect((await shared(installPlans)).map(({ spec }) => spec.approved)).toEqual([true, true]);
});
