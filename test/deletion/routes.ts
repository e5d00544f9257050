import { expect } from "vitest";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { approvalOf } from "../../src/subscription/approval.ts";
import { ImitatedOcmAgent, registerImitatedCluster } from "../subscription/fleet/ocm-agent.ts";
import { SubscriptionClient, waitFor } from "../support/black-box.ts";
import { claim, configMap, ocm, subscription, yaml } from "../support/manifests.ts";
import { destroy, destroyBySharedChart } from "./destroy.ts";
import { claimType, subscribe } from "./rig.ts";

/** The routes to a deletion other than a commit that drops a file. Each is given the rig and a trusted namespace. */

const byWorks = { "fleetsync.io/delivery": "works" };
const transports = { Deliveries: {}, works: byWorks };
const workType = "work.open-cluster-management.io/v1 ManifestWork";
const subscriptionType = `${ocm}/v1 Subscription`;
const only = (...names) => ({ clusters: names.map((name) => ({ name })) });
const limits = (name, metadata) => ({ apiVersion: "v1", kind: "LimitRange", metadata: { name, ...metadata } });

/** Three guarded objects, each for a reason of its own, and one that is not. */
const objectsIn = (namespace) =>
  yaml(
    claim("data", { namespace }),
    limits("data", { namespace }),
    configMap("data", {}, { namespace, annotations: { "fleetsync.io/guard": "true" } }),
    configMap("plain", {}, { namespace }),
  );
const guardedUids = (cluster) =>
  Promise.all(
    [claimType, "LimitRange", "ConfigMap"].map(
      async (type) => (await cluster.exists(type, "data")) && cluster.uid(type, "data"),
    ),
  );
const untilPlainGone = (cluster) => waitFor(async () => expect(await cluster.exists("ConfigMap", "plain")).toBe(false));
const untilAllGone = (cluster) =>
  waitFor(async () => expect(await guardedUids(cluster)).toEqual([false, false, false]));

async function labelTypo(rig, namespace, annotations) {
  await Promise.all(["east", "west"].map((name) => rig.label(name, { [namespace]: "prod" })));
  const spec = { placement: { clusterSelector: { matchLabels: { [namespace]: "prod" } } } };
  const app = await subscribe(rig, namespace, { "app/all.yaml": objectsIn(namespace) }, { annotations, spec });
  const [east, west] = [rig.on("east", namespace), rig.on("west", namespace)];
  const everything = () => Promise.all([west.list(claimType), west.list("LimitRange"), west.list("ConfigMap")]);
  const before = await everything();

  // An approval that found nothing to release must not lie in wait.
  const { revision } = await app.status();
  await app.annotate({ "fleetsync.io/approve-prune": revision });
  await waitFor(async () =>
    expect((await app.get()).metadata.annotations).not.toHaveProperty(["fleetsync.io/approve-prune"]),
  );

  await rig.label("west", { [namespace]: "prd" });
  expect(await app.notReady("DeletionsHeld")).toContain("west is no longer chosen");
  await waitFor(async () =>
    expect(await app.hub.list("Event")).toContainEqual(
      expect.objectContaining({ type: "Warning", reason: "DeletionsHeld" }),
    ),
  );
  expect(await rig.fleetsync("plan", `${namespace}/app`)).toContain(`! hold ${claimType} ${namespace}/data`);
  await rig.label("west", { [namespace]: "prod" });
  await app.ready();
  expect(await everything()).toEqual(before);

  await rig.label("west", { [namespace]: "prd" });
  await app.notReady("DeletionsHeld");
  expect(await rig.fleetsync("approve", `${namespace}/app`)).toContain(`${claimType} ${namespace}/data on west\n`);
  await untilAllGone(west);
  await app.ready();
  expect(await guardedUids(east)).not.toContain(false);
  const approval = `fleetsync.io/approve-prune=${revision.slice(0, 10)}`;
  const line = {
    subscription: `${namespace}/app`,
    object: `${claimType} ${namespace}/data`,
    cluster: "west",
    revision,
    approval,
  };
  await waitFor(() => expect(rig.logLines()).toContainEqual(expect.objectContaining(line)));
}

/** A managed cluster of the test's own, whose objects arrive on the control plane of `west`. */
const agents = {
  async Deliveries(rig, name) {
    const member = await rig.fleet.join(name, { plane: rig.planes.west, namespace: `agent-${name}` });
    return member.stop;
  },
  works: (rig, name) => agents.Deliveries(rig, name),
  async "works and OCM's agent"(rig, name) {
    await registerImitatedCluster(rig.fleet, name);
    return new ImitatedOcmAgent(rig.fleet.admin, rig.clusters.west.admin, name).stop;
  },
};

async function deletionsOnHub(rig, namespace, transport, finish) {
  const name = `${namespace}-cluster`;
  finish(await agents[transport](rig, name));
  const options = { annotations: transports[transport], spec: { placement: only(name) } };
  const folders = ["app", "ordered", "doomed"];
  const files = Object.fromEntries(folders.map((each) => [`${each}/all.yaml`, objectsIn(`${namespace}-${each}`)]));
  const app = await subscribe(rig, namespace, files, options);
  const [kept, ordered, doomed] = folders.map((each) => rig.on("west", `${namespace}-${each}`));
  const uids = await guardedUids(kept);

  const second = await new SubscriptionClient(app.hub, app.repository, "ordered").create(options);
  await second.ready();
  await second.delete();
  await untilAllGone(ordered);

  const inDoomed = rig.on("hub", `${namespace}-doomed`);
  await inDoomed.createNamespace();
  await inDoomed.create(subscription("app", `${namespace}/source`, { ...options, path: "doomed" }));
  await new SubscriptionClient(inDoomed, app.repository, "app").ready();
  const doomedUids = await guardedUids(doomed);
  await inDoomed.delete("Namespace", inDoomed.namespace);
  await untilPlainGone(doomed);
  await waitFor(async () => expect(await inDoomed.names(subscriptionType)).toEqual([]));

  const carrierType = transport === "Deliveries" ? "fleetsync.io/v1 Delivery" : workType;
  const carriers = rig.on("hub", name);
  const [{ metadata }] = await waitFor(async () => {
    const all = await carriers.list(carrierType);
    expect(all).toHaveLength(1);
    return all;
  });
  expect(await guardedUids(doomed)).toEqual(doomedUids);
  await carriers.delete(carrierType, metadata.name);
  await waitFor(async () =>
    expect(await carriers.list(carrierType)).toMatchObject([
      { metadata: { uid: expect.not.stringMatching(metadata.uid) }, status: {} },
    ]),
  );
  await app.sync({ "app/more.yaml": yaml(configMap("more", {}, { namespace: kept.namespace })) });
  expect(await guardedUids(kept)).toEqual(uids);

  await rig.fleet.admin.client.delete(managedClusters, { name });
  await untilPlainGone(kept);
  await waitFor(async () => expect(await rig.fleet.cluster(name)).toBeUndefined());
  expect(await guardedUids(kept)).toEqual(uids);
}

async function clusterNamespace(rig, namespace, finish) {
  const name = `${namespace}-cluster`;
  finish(await agents["works and OCM's agent"](rig, name));
  await subscribe(rig, namespace, { "app/all.yaml": objectsIn(namespace) }, { spec: { placement: only(name) } });
  const west = rig.on("west", namespace);
  const [uids, plain] = [await guardedUids(west), await west.uid("ConfigMap", "plain")];
  await rig.on("hub").delete("Namespace", name);
  await waitFor(async () => expect((await west.get("ConfigMap", "plain"))?.metadata.uid).not.toBe(plain));
  expect(await guardedUids(west)).toEqual(uids);
}

const child = (name, path, options) => yaml(subscription(name, "source", { path, ...options }));
const both = { placement: only("east", "west") };
const claimUids = (rig, namespace, name) =>
  Promise.all(
    ["east", "west"].map(async (cluster) => {
      const client = rig.on(cluster, namespace);
      return (await client.exists(claimType, name)) && client.uid(claimType, name);
    }),
  );

async function droppedChild(rig, namespace, annotations) {
  const files = {
    "app/stays.yaml": yaml(configMap("stays")),
    "app/team.yaml": child("team", "team"),
    "team/objects.yaml": yaml(claim("on-hub")),
    "team/ledger.yaml": child("ledger", "ledger", { annotations, spec: both }),
    "ledger/objects.yaml": yaml(claim("ledger"), configMap("plain")),
  };
  const app = await subscribe(rig, namespace, files);
  const ledger = new SubscriptionClient(app.hub, app.repository, "ledger");
  await ledger.ready();

  await app.push({ "app/team.yaml": null });
  await app.notReady("DeletionsHeld");
  const cascade = [
    `${claimType} ${namespace}/on-hub, with Subscription ${namespace}/team`,
    `Subscription ${namespace}/ledger, with Subscription ${namespace}/team`,
    `${claimType} ${namespace}/ledger on east, west, with Subscription ${namespace}/ledger`,
    `ConfigMap ${namespace}/plain on east, west, with Subscription ${namespace}/ledger`,
  ];
  const [listed, plan] = await Promise.all([
    rig.fleetsync("approve", `${namespace}/app`, "--dry-run"),
    rig.fleetsync("plan", "--namespace", namespace),
  ]);
  expect(listed).toContain("deletes 7 objects");
  for (const line of cascade) {
    expect(listed).toContain(line);
    expect(plan).toContain(`and with it ${line.replace(`, with Subscription ${namespace}/team`, "")}`);
  }
  expect(plan).not.toContain("No change");
  expect(plan).toContain("7 held for approval");

  // The list grows between its review and the approval.
  const { heldDeletions } = await app.status();
  await app.pause();
  await ledger.sync({ "ledger/late.yaml": yaml(claim("late")) });
  const head = await app.repository.git("rev-parse", "HEAD");
  await app.annotate(approvalOf(await app.get(), { ...heldDeletions, revision: head }));
  await app.resume();
  await app.status({ heldDeletions: { revision: head, count: 9 } });
  expect(await claimUids(rig, namespace, "late")).not.toContain(false);

  await rig.fleetsync("approve", `${namespace}/app`);
  for (const name of ["ledger", "late"])
    await waitFor(async () => expect(await claimUids(rig, namespace, name)).toEqual([false, false]));
  await waitFor(async () => expect(await app.hub.names(subscriptionType)).toEqual(["app"]));
  expect(await app.hub.exists(claimType, "on-hub")).toBe(false);
}

async function renamedChild(rig, namespace, annotations) {
  const named = (name) => ({ "app/child.yaml": child(name, "ledger", { annotations, spec: both }) });
  const files = { ...named("old"), "ledger/objects.yaml": yaml(claim("data"), configMap("plain")) };
  const app = await subscribe(rig, namespace, files);
  await new SubscriptionClient(app.hub, app.repository, "old").ready();
  const uids = await claimUids(rig, namespace, "data");

  await app.push(named("new"));
  await app.status({ heldDeletions: { objects: [`Subscription ${namespace}/old`] } });
  await rig.fleetsync("approve", `${namespace}/app`);
  await new SubscriptionClient(app.hub, app.repository, "new").ready();
  await waitFor(async () => expect(await app.hub.names(subscriptionType)).toEqual(["app", "new"]));
  expect(await claimUids(rig, namespace, "data")).toEqual(uids);

  // The user's order is for the parent, which does not declare the claim.
  await app.delete();
  for (const cluster of ["east", "west"]) await untilPlainGone(rig.on(cluster, namespace));
  expect(await claimUids(rig, namespace, "data")).toEqual(uids);
}

async function selfManaged(rig, namespace) {
  const ledgerAt = (path) => ({
    "app/ledger.yaml": child("ledger", path, { spec: both }),
    [`${path}/objects.yaml`]: yaml(claim("ledger")),
  });
  const app = await subscribe(rig, namespace, { "app/self.yaml": child("app", "app"), ...ledgerAt("first") });
  await new SubscriptionClient(app.hub, app.repository, "ledger").ready();
  await app.healthy();

  const plan = async (branch, changes) => {
    await app.repository.git("checkout", "-b", branch, "main");
    await app.repository.commit(changes);
    await app.repository.git("checkout", "main");
    return rig.fleetsync("plan", "--namespace", namespace, "--ref", branch);
  };
  expect(await plan("moved", { first: null, ...ledgerAt("second") })).toContain("Plan: 1 to change.");
  const dropped = await plan("dropped", { "app/ledger.yaml": null });
  expect(dropped).toContain(`and with it ${claimType} ${namespace}/ledger on east, west`);
  expect(dropped).not.toContain("No change");
}

const overTransports = (title, run) =>
  Object.entries(transports).map(([name, annotations]) => [
    `${title}, by ${name}`,
    (rig, namespace) => run(rig, namespace, annotations),
  ]);

/** Each is `[title, run]`. `run` is also given a function that takes its clean-ups. */
export const routes = [
  ...overTransports("a typo in a label waits for approval, and undoing it changes nothing", labelTypo),
  ...Object.keys(agents).map((transport) => [
    `no deletion on the hub but the Subscription's own takes a guarded object, by ${transport}`,
    (rig, namespace, finish) => deletionsOnHub(rig, namespace, transport, finish),
  ]),
  ["deleting the cluster's namespace on the hub takes no guarded object from OCM's agent", clusterNamespace],
  ...overTransports("a dropped child's whole cascade is listed, and nothing else goes", droppedChild),
  ["a hub that manages itself is Healthy, and plans a moved and a dropped child", selfManaged],
  ...overTransports("a renamed child hands its objects over, and a deleted parent leaves its claim", renamedChild),
  ...Object.entries({
    local: { cluster: "hub" },
    Deliveries: { cluster: "east", spec: { placement: only("east") } },
    works: { cluster: "west", spec: { placement: only("west") }, annotations: byWorks },
  }).map(([name, options]) => [
    `destroying more than one cluster waits for approval, by ${name}`,
    (rig, namespace) => destroy(rig, namespace, options),
  ]),
  ["a shared chart that destroys one cluster in each Subscription waits for approval", destroyBySharedChart],
];
