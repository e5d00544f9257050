import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { timestamp } from "../../../src/api/conditions.ts";
import { typeMeta } from "../../../src/api/object.ts";
import { clusterManagementAddOns } from "../../../src/api/placement/cluster-management-add-on.ts";
import { installNamespaceAnnotation, managedClusterAddOns } from "../../../src/api/placement/managed-cluster-add-on.ts";
import { placementDecisions } from "../../../src/api/placement/placement-decision.ts";
import { managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { AddOnLeaseController } from "../../../src/controllers/addon/lease-health.ts";
import { eventually } from "../../support/eventually.ts";
import {
  binding,
  conditionOf,
  managedCluster,
  placement,
  setStatus,
  useOwnHub,
  withLabels,
} from "../../support/placement.ts";
import { connect } from "../../support/plane.ts";

const world = useOwnHub(["placement", "addon"]);

const beta = (resource) => ({ ...resource, version: "v1beta1" });
const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
const addOn = (metadata, spec = {}, resource = managedClusterAddOns) => ({ ...typeMeta(resource), metadata, spec });
const definition = (name, spec = {}, resource = clusterManagementAddOns) => addOn({ name }, spec, resource);
const byPlacements = (name, ...names) =>
  definition(name, {
    installStrategy: { type: "Placements", placements: names.map((name) => ({ namespace: "default", name })) },
  });
const becomes = (resource, target, expected) =>
  eventually(async () => expect(await world.admin.client.get(resource, target)).toMatchObject(expected));
const hosts = async (name) =>
  (await world.admin.client.list(managedClusterAddOns, { fieldSelector: `metadata.name=${name}` })).map(
    ({ metadata }) => metadata.namespace,
  );
const isOn = (name, clusters) => eventually(async () => expect(await hosts(name)).toEqual(clusters));
const featureIs = (cluster, name, expected) =>
  eventually(async () => {
    const { metadata } = await world.admin.client.get(managedClusters, { name: cluster });
    expect(metadata.labels?.[`feature.open-cluster-management.io/addon-${name}`]).toBe(expected);
  });
const warned = (text) =>
  eventually(async () => expect((await world.list("Event")).map(({ message }) => message).join("\n")).toContain(text));

async function members(...labelSets) {
  const prefix = world.unique("c");
  const names = labelSets.map((_, index) => `${prefix}-${index}`);
  await world.apply(names.flatMap((name, index) => [namespace(name), managedCluster(name, labelSets[index])]));
  return names;
}

/** A connection with only the add-on rights that an agent has on the hub. */
async function agentOf(cluster) {
  const role = ["-n", cluster, "create", "role"];
  await world.kubectl(...role, "read", "--verb=get,list,watch", "--resource=managedclusteraddons");
  await world.kubectl(...role, "report", "--verb=patch", "--resource=managedclusteraddons/status");
  for (const name of ["read", "report"])
    await world.kubectl(
      "-n",
      cluster,
      "create",
      "rolebinding",
      name,
      `--role=${name}`,
      `--serviceaccount=${cluster}:agent`,
    );
  await world.kubectl("-n", cluster, "create", "serviceaccount", "agent");
  const config = parse(readFileSync(world.kubeconfig, "utf8"));
  config.users[0].user = { token: (await world.kubectl("-n", cluster, "create", "token", "agent")).trim() };
  writeFileSync(join(world.folder, cluster), JSON.stringify(config));
  return connect(join(world.folder, cluster));
}

describe("health", () => {
  it("follows the lease into the add-on's condition and the cluster's label", async () => {
    const [cluster] = await members({});
    const [target, custom] = ["logs", "custom"].map((name) => ({ namespace: cluster, name }));
    await world.apply([namespace("logging"), addOn(target, { installNamespace: "logging" }), addOn(custom)]);
    await setStatus(world, managedClusterAddOns, custom, { healthCheck: { mode: "Customized" } });
    const hub = await agentOf(cluster);
    const agent = new AddOnLeaseController({ hub, spoke: world.admin, clusterName: cluster }, 100);
    onTestFinished(() => agent.stop().then(() => hub.close()));
    await agent.start();
    const available = (expected) => conditionOf(world, managedClusterAddOns, target, "Available", expected);
    const renew = (age) => {
      const spec = { renewTime: new Date(Date.now() - age).toISOString().replace("Z", "000Z") };
      return world.apply([
        { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { namespace: "logging", name: "logs" }, spec },
      ]);
    };

    await available({ status: "Unknown", reason: "ManagedClusterAddOnLeaseNotFound" });
    await featureIs(cluster, "logs", "unreachable");
    await renew(0);
    await featureIs(cluster, "logs", "available");
    await renew(301_000);
    await featureIs(cluster, "logs", "unhealthy");
    await setStatus(world, managedClusterAddOns, target, { namespace: "default" });
    await available({ status: "Unknown" });
    expect((await world.admin.client.get(managedClusterAddOns, custom)).status.conditions).toBeUndefined();

    await world.kubectl("delete", "mca", "logs", "-n", cluster);
    await featureIs(cluster, "logs", undefined);
  });

  it("copies a cluster's Unknown to its add-ons", async () => {
    const [cluster] = await members({});
    const target = { namespace: cluster, name: "metrics" };
    const condition = (type, status, reason) => ({
      type,
      status,
      reason,
      message: `so: ${reason}`,
      lastTransitionTime: timestamp(0),
    });
    await world.apply([addOn(target)]);
    const degraded = condition("Degraded", "False", "Fine");
    await setStatus(world, managedClusterAddOns, target, {
      conditions: [degraded, condition("Available", "True", "Up")],
    });
    await featureIs(cluster, "metrics", "available");

    const silent = condition("ManagedClusterConditionAvailable", "Unknown", "Silent");
    await setStatus(world, managedClusters, { name: cluster }, { conditions: [silent] });
    await featureIs(cluster, "metrics", "unreachable");
    const copied = { type: "Available", status: "Unknown", reason: "Silent", message: "so: Silent" };
    await becomes(managedClusterAddOns, target, { status: { conditions: [degraded, copied] } });
  });

  it("lets placements select by feature label", async () => {
    const [cluster] = await members({});
    const spec = withLabels({ "feature.open-cluster-management.io/addon-search": "unreachable" });
    await world.apply([binding("default", "global"), placement("default", "featured", spec)]);
    const target = { namespace: "default", name: "featured-decision-1" };
    await becomes(placementDecisions, target, { status: { decisions: [] } });
    await world.apply([addOn({ namespace: cluster, name: "search" })]);
    await becomes(placementDecisions, target, { status: { decisions: [{ clusterName: cluster }] } });
  });
});

describe("install by placement", () => {
  const selecting = (name, tier) => [binding("default", "global"), placement("default", name, withLabels({ tier }))];

  it("installs, heals and removes, and leaves alone an add-on that a user made", async () => {
    const [first, second, manual] = await members({ tier: "gold" }, { tier: "gold" }, { tier: "gold" });
    const theirs = { namespace: manual, name: "backup" };
    await world.apply([addOn(theirs, { installNamespace: "mine" }), managedCluster("unaccepted", { tier: "gold" })]);
    await world.apply([...selecting("gold", "gold"), byPlacements("backup", "gold")]);
    await isOn("backup", [first, second, manual]);
    const owned = {
      metadata: { ownerReferences: [{ kind: "ClusterManagementAddOn", name: "backup", controller: true }] },
    };
    await becomes(managedClusterAddOns, { namespace: first, name: "backup" }, owned);
    await becomes(managedClusterAddOns, theirs, { ...owned, spec: { installNamespace: "mine" } });
    expect(await world.get("Namespace", "unaccepted")).toBeUndefined();

    await world.kubectl("delete", "mca", "backup", "-n", first, "--wait=false");
    await world.kubectl("create", "namespace", "unaccepted");
    await world.kubectl("label", "mcl", second, manual, "tier-");
    await isOn("backup", [first, manual, "unaccepted"]);

    await world.kubectl(
      "patch",
      "mca",
      "backup",
      "-n",
      first,
      "--type=merge",
      "-p",
      '{"spec":{"installNamespace":"tuned"}}',
    );
    const tuned = {
      metadata: { annotations: { [installNamespaceAnnotation]: "tuned" } },
      spec: { installNamespace: "tuned" },
    };
    await becomes(managedClusterAddOns, { namespace: first, name: "backup" }, tuned);
  });

  it("deletes nothing while a placement is missing or misconfigured", async () => {
    const [cluster, late, later] = await members({ tier: "silver" }, {}, {});
    await world.apply([...selecting("silver", "silver"), byPlacements("scan", "silver")]);
    await isOn("scan", [cluster]);
    world.api.reset();

    await world.apply([...selecting("bronze", "bronze"), byPlacements("scan", "bronze", "typo")]);
    await warned("Placement default/typo does not exist");
    await world.kubectl("label", "mcl", late, "tier=bronze");
    await isOn("scan", [cluster, late]);
    await world.apply([placement("default", "typo", { tolerations: [{ value: "x" }] })]);
    await warned("Placement default/typo is misconfigured");

    // Another add-on's removal shows that the time for this one's has passed.
    await world.apply([byPlacements("sentinel", "silver")]);
    await isOn("sentinel", [cluster]);
    await world.apply([byPlacements("sentinel")]);
    await isOn("sentinel", []);
    await world.kubectl("label", "mcl", later, "tier=bronze");
    await isOn("scan", [cluster, late, later]);
    expect(world.api.writes("managedclusteraddons/scan").filter(({ method }) => method === "DELETE")).toEqual([]);

    await world.apply([byPlacements("scan", "bronze")]);
    await isOn("scan", [late, later]);
  });

  it("keeps an add-on whose cluster passes from one placement to another", async () => {
    const [mover, leaver] = await members({ tier: "left" }, { tier: "left" });
    await world.apply([
      ...selecting("left", "left"),
      selecting("right", "right")[1],
      byPlacements("mesh", "left", "right"),
    ]);
    await isOn("mesh", [mover, leaver]);
    const target = { namespace: mover, name: "mesh" };
    const { uid } = (await world.admin.client.get(managedClusterAddOns, target)).metadata;
    await world.kubectl("label", "mcl", mover, "tier=right", "--overwrite");
    await world.kubectl("label", "mcl", leaver, "tier-");
    await isOn("mesh", [mover]);
    await becomes(managedClusterAddOns, target, { metadata: { uid } });
  });

  it("names the rollout settings that it does not act on", async () => {
    const placements = [{ namespace: "default", name: "none", rolloutStrategy: { type: "Progressive" } }];
    await world.apply([definition("staged", { installStrategy: { type: "Placements", placements } })]);
    await warned("spec.installStrategy.placements[0].rolloutStrategy is not supported");
  });
});

describe("two API versions", () => {
  const client = "kubernetes.io/kube-apiserver-client";

  it("shows each version's registrations to the other", async () => {
    const target = { namespace: "default", name: "signed" };
    const subject = { user: "u", groups: ["g"] };
    await world.apply([addOn(target)]);
    const registrations = [
      { signerName: client, subject },
      { signerName: "example.com/s", subject: { user: "v", organizationUnit: ["o"] } },
    ];
    await setStatus(world, managedClusterAddOns, target, { registrations });
    const signed = {
      type: "customSigner",
      customSigner: { signerName: "example.com/s", subject: { user: "v", organizationUnits: ["o"] } },
    };
    await becomes(beta(managedClusterAddOns), target, {
      status: { registrations: [{ type: "kubeClient", kubeClient: { subject } }, signed] },
    });

    const fromAgent = [{ type: "kubeClient", kubeClient: { driver: "csr", subject } }, signed];
    await setStatus(world, beta(managedClusterAddOns), target, { registrations: fromAgent });
    await becomes(managedClusterAddOns, target, { status: { registrations, kubeClientDriver: "csr" } });

    const edit = [{ op: "replace", path: "/status/registrations/0/kubeClient/subject/user", value: "edited" }];
    await world.admin.client.patch(beta(managedClusterAddOns), target, edit, {
      subresource: "status",
      manager: "editor",
    });
    await becomes(managedClusterAddOns, target, {
      status: { registrations: [{ subject: { user: "edited" } }, registrations[1]] },
    });
  });

  it("carries the install namespace both ways, through a client that drops it", async () => {
    const { client } = world.admin;
    const target = { namespace: "default", name: "homed" };
    const isIn = (name) =>
      becomes(managedClusterAddOns, target, {
        metadata: { annotations: { [installNamespaceAnnotation]: name } },
        spec: { installNamespace: name },
      });
    await world.apply([addOn(target, { installNamespace: "one" })]);
    await isIn("one");
    await client.replace(
      beta(managedClusterAddOns),
      { ...(await client.get(beta(managedClusterAddOns), target)), spec: {} },
      { manager: "typed" },
    );
    await isIn("one");
    await world.apply([
      addOn({ ...target, annotations: { [installNamespaceAnnotation]: "two" } }, {}, beta(managedClusterAddOns)),
    ]);
    await isIn("two");
  });

  it("carries default configs both ways, and their removal", async () => {
    const target = { name: "configured" };
    const kind = { group: "example.com", resource: "settings" };
    await world.apply([
      definition("configured", {
        supportedConfigs: [{ ...kind, defaultConfig: { name: "a" } }, { resource: "configmaps" }],
      }),
    ]);
    const defaultConfigs = [
      { ...kind, name: "a" },
      { group: "", resource: "configmaps", name: "__reserved_no_default__" },
    ];
    await becomes(beta(clusterManagementAddOns), target, { spec: { defaultConfigs } });
    await world.apply([definition("configured")]);
    await eventually(async () =>
      expect((await world.admin.client.get(clusterManagementAddOns, target)).spec).toEqual({
        installStrategy: { type: "Manual" },
      }),
    );

    await world.apply([
      definition("configured", { defaultConfigs: [{ ...kind, name: "b" }] }, beta(clusterManagementAddOns)),
    ]);
    await becomes(clusterManagementAddOns, target, {
      spec: { supportedConfigs: [{ ...kind, defaultConfig: { name: "b" } }] },
    });
    await setStatus(world, beta(clusterManagementAddOns), target, { defaultConfigReferences: [kind] });
    await becomes(clusterManagementAddOns, target, { status: { defaultconfigReferences: [kind] } });
  });
});

it("writes nothing to add-ons or clusters after a restart", async () => {
  const [cluster] = await members({ tier: "idle" });
  await world.apply([
    binding("default", "global"),
    placement("default", "idle", withLabels({ tier: "idle" })),
    byPlacements("idle", "idle"),
  ]);
  await featureIs(cluster, "idle", "unreachable");
  await world.stopHub();
  world.api.reset();
  await world.startHub();
  const [sentinel] = await members({ tier: "idle" });
  await featureIs(sentinel, "idle", "unreachable");
  const writes = [...world.api.writes("addons/"), ...world.api.writes("/managedclusters/")];
  expect(writes.map(({ path }) => path).filter((path) => !path.includes(sentinel))).toEqual([]);
});
