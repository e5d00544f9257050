import { expect, it } from "vitest";
import { timestamp } from "../../../src/api/conditions.ts";
import { inventories } from "../../../src/api/inventory.ts";
import { typeMeta } from "../../../src/api/object.ts";
import { placements } from "../../../src/api/placement/placement.ts";
import {
  clustersOn,
  decidedClusters,
  decisionLabels,
  placementDecisions,
} from "../../../src/api/placement/placement-decision.ts";
import { placementRules } from "../../../src/api/placement/placement-rule.ts";
import { addOnPlacementScores } from "../../../src/api/placement/placement-score.ts";
import { managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { forEachConcurrently } from "../../../src/kube/concurrency.ts";
import { refuse } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import {
  binding,
  clusterSet,
  conditionOf,
  managedCluster,
  placement,
  setLabel,
  setStatus,
  useOwnHub,
  withLabels,
} from "../../support/placement.ts";

const world = useOwnHub(["placement"]);

/** A namespace bound to a set of its own, whose clusters go by short names. */
async function corner(members) {
  const namespace = world.unique("n");
  const { client } = world.admin;
  const full = (name) => `${namespace}-${name}`;
  const short = (name) => name.slice(namespace.length + 1);
  const add = (name, labels = {}, extra = {}) =>
    client.create(managedClusters, managedCluster(full(name), { [setLabel]: namespace, ...labels }, extra));
  await world.apply([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    clusterSet(namespace),
    binding(namespace, namespace),
  ]);
  await forEachConcurrently(Object.entries(members), 8, ([name, labels]) => add(name, labels));
  const decisions = async (owner = "p") =>
    (await client.list(placementDecisions, { namespace })).filter(({ metadata }) =>
      metadata.name.startsWith(`${owner}-`),
    );
  const pages = async (owner) =>
    (await decisions(owner)).map((decision) => decision.status && clustersOn(decision).map(short));
  return {
    namespace,
    full,
    add,
    decisions,
    pages,
    edit: (name, patch) => client.patch(managedClusters, { name: full(name) }, patch),
    place: (spec, name = "p") => world.apply([placement(namespace, name, spec)]),
    rule: (spec, metadata = {}) =>
      world.apply([{ ...typeMeta(placementRules), metadata: { namespace, name: "r", ...metadata }, spec }]),
    decides: (expected, owner) => eventually(async () => expect(await pages(owner)).toEqual(expected)),
    condition: (type, expected, name = "p") =>
      conditionOf(world, placements, { namespace, name }, `Placement${type}`, expected),
  };
}

/** Follows every state that a namespace's decisions pass through. The result gives the clusters ever missing from all. */
async function watchForGaps(namespace, expected) {
  const { informer, release } = world.admin.watches.open(placementDecisions, { namespace });
  await informer.ready();
  const missing = new Set();
  informer.listen(() => {
    const decided = decidedClusters(informer.items());
    for (const name of expected) if (!decided.has(name)) missing.add(name);
  });
  return async () => {
    const versions = (items) => items.map(({ metadata }) => metadata.resourceVersion).sort();
    await eventually(async () =>
      expect(versions(informer.items())).toEqual(
        versions(await world.admin.client.list(placementDecisions, { namespace })),
      ),
    );
    release();
    return [...missing];
  };
}

const group = (groupName, matchLabels) => ({ groupName, groupClusterSelector: { labelSelector: { matchLabels } } });

it("follows bindings, predicates and numberOfClusters", async () => {
  const here = await corner({ a: { env: "dev" }, b: { env: "prod" }, c: { env: "prod" } });
  await here.place(withLabels({ env: "prod" }));
  await here.decides([["b", "c"]]);
  await here.condition("Satisfied", { status: "True", reason: "AllDecisionsScheduled" });
  await here.condition("Misconfigured", { status: "False", reason: "Succeedconfigured" });
  expect(await world.kubectl("get", "placement", "-n", here.namespace)).toMatch(/p +True +AllDecisionsScheduled +2/);
  expect((await here.decisions())[0]).toMatchObject({
    metadata: {
      name: "p-decision-1",
      labels: { [decisionLabels.placement]: "p", [decisionLabels.groupIndex]: "0", [decisionLabels.groupName]: "" },
      ownerReferences: [{ kind: "Placement", name: "p", controller: true }],
    },
    status: { decisions: ["b", "c"].map((name) => ({ clusterName: here.full(name), reason: "" })) },
  });

  await here.place({ numberOfClusters: 1 });
  await here.decides([["b"]]);
  await here.place({ numberOfClusters: 4 });
  await here.condition("Satisfied", { status: "False", message: "1 cluster decisions unscheduled" });

  const claimSelector = { matchExpressions: [{ key: "cloud", operator: "Exists" }] };
  await here.place({ predicates: [{ requiredClusterSelector: { claimSelector } }] });
  await here.decides([[]]);
  await setStatus(
    world,
    managedClusters,
    { name: here.full("c") },
    { clusterClaims: [{ name: "cloud", value: "aws" }] },
  );
  await here.decides([["c"]]);

  await world.kubectl("delete", "mclsetbinding", "-n", here.namespace, "--all");
  await here.decides([[]]);
  await here.condition("Satisfied", { reason: "NoManagedClusterSetBindings" });
});

it("pages 101 clusters, and drops none while pages shift, split and merge", async () => {
  const names = Array.from({ length: 101 }, (_, index) => `m${100 + index}`);
  const here = await corner(Object.fromEntries(names.map((name) => [name, { name }])));
  await here.place({});
  await here.decides([names.slice(0, 100), ["m200"]]);
  const gaps = await watchForGaps(here.namespace, names.slice(1).map(here.full));

  await here.add("a");
  await here.decides([["a", ...names.slice(0, 99)], names.slice(99)]);
  await world.kubectl("delete", "mcl", here.full("a"), here.full("m100"));
  await here.decides([names.slice(1)]);
  for (const canary of ["m150", "m160"]) {
    await here.place({ decisionStrategy: { groupStrategy: { decisionGroups: [group("canary", { name: canary })] } } });
    await here.decides([[canary], names.slice(1).filter((name) => name !== canary)]);
  }
  const labels = (await here.decisions()).map(({ metadata }) => metadata.labels);
  expect(labels.map((of) => [of[decisionLabels.groupIndex], of[decisionLabels.groupName]])).toEqual([
    ["0", "canary"],
    ["1", ""],
  ]);
  await here.place({});
  await here.decides([names.slice(1)]);
  expect(await gaps()).toEqual([]);
});

it("restores deleted and edited decisions as they were, and drops a cluster being deleted", async () => {
  const here = await corner({ b: {}, c: {} });
  await here.place({ numberOfClusters: 2 });
  await here.decides([["b", "c"]]);
  await here.add("a");
  await world.kubectl("delete", "placementdecision", "-n", here.namespace, "--all", "--wait=false");
  await here.decides([["b", "c"]]);
  await setStatus(world, placementDecisions, { namespace: here.namespace, name: "p-decision-1" }, { decisions: [] });
  await here.decides([["b", "c"]]);

  await here.edit("b", { metadata: { finalizers: ["example.com/hold"] } });
  await world.kubectl("delete", "mcl", here.full("b"), "--wait=false");
  await here.decides([["a", "c"]]);
});

it("drops a cluster when its toleration runs out", async () => {
  const here = await corner({ a: {} });
  await here.place({ tolerations: [{ key: "repair", operator: "Exists", tolerationSeconds: 60 }] });
  await here.decides([["a"]]);
  const timeAdded = timestamp(Date.now() - 57_000);
  await here.edit("a", { spec: { taints: [{ key: "repair", effect: "NoSelect", timeAdded }] } });
  await here.decides([[]]);
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(timeAdded) + 60_000);
});

it("follows add-on scores as they come and expire", async () => {
  const here = await corner({ a: {}, b: {} });
  const scoreCoordinate = { type: "AddOn", addOn: { resourceName: "load", scoreName: "idle" } };
  await here.place({
    numberOfClusters: 1,
    prioritizerPolicy: { mode: "Exact", configurations: [{ scoreCoordinate }] },
  });
  await here.decides([["a"]]);
  const metadata = { namespace: here.full("b"), name: "load" };
  await world.kubectl("create", "namespace", metadata.namespace);
  await world.apply([{ ...typeMeta(addOnPlacementScores), metadata }]);
  await setStatus(world, addOnPlacementScores, metadata, { scores: [{ name: "idle", value: 50 }] });
  await here.decides([["b"]]);
  await setStatus(world, addOnPlacementScores, metadata, { validUntil: timestamp(Date.now() + 1500) });
  await here.decides([["a"]]);
});

it("spreads placements that are made together", async () => {
  const here = await corner({ a: {}, b: {}, c: {} });
  await world.apply(["x", "y", "z"].map((name) => placement(here.namespace, name, { numberOfClusters: 1 })));
  await eventually(async () =>
    expect((await Promise.all(["x", "y", "z"].map(here.pages))).flat(2).sort()).toEqual(["a", "b", "c"]),
  );
});

it("does not move to a new cluster that only looks unused", async () => {
  const here = await corner({ a: {} });
  await here.place({ numberOfClusters: 1 });
  await here.decides([["a"]]);
  await here.place({}, "all");
  await here.decides([["a"]], "all");
  await here.add("b");
  await here.decides([["a", "b"]], "all");
  await here.place({ numberOfClusters: 1, tolerations: [] });
  await here.condition("Satisfied", { observedGeneration: 2 });
  expect(await here.pages()).toEqual([["a"]]);
});

it("follows whatever a CEL selector reads: an annotation, and a score", async () => {
  const here = await corner({ a: {}, b: {} });
  const { client } = world.admin;
  const expression =
    "'wanted' in managedCluster.metadata.annotations || managedCluster.scores('load').exists(s, s.value > 50)";
  await here.place({ predicates: [{ requiredClusterSelector: { celSelector: { celExpressions: [expression] } } }] });
  await here.condition("Satisfied", { reason: "NoManagedClusterMatched" });
  await client.patch(managedClusters, { name: here.full("a") }, { metadata: { annotations: { wanted: "" } } });
  await here.decides([["a"]]);

  const metadata = { namespace: here.full("b"), name: "load" };
  await world.apply([{ apiVersion: "v1", kind: "Namespace", metadata: { name: metadata.namespace } }]);
  await client.create(addOnPlacementScores, { ...typeMeta(addOnPlacementScores), metadata });
  const status = { scores: [{ name: "cpu", value: 90 }] };
  await client.patch(addOnPlacementScores, metadata, { status }, { subresource: "status" });
  await here.decides([["a", "b"]]);
});

it("keeps the decisions of a misconfigured placement, across a restart too", async () => {
  const here = await corner({ a: {}, b: {} });
  await here.place({});
  await here.decides([["a", "b"]]);
  await here.place({ predicates: [{ requiredClusterSelector: { celSelector: { celExpressions: ["isBig()"] } } }] });
  const { message } = await here.condition("Misconfigured", { status: "True", reason: "Misconfigured" });
  expect(message).toContain("celSelector.celExpressions[0]: unknown function isBig");
  await world.restartHub();
  await here.place({ tolerations: [{ value: "x" }] });
  await here.condition("Misconfigured", { message: expect.stringContaining("spec.tolerations[0]") });
  expect(await here.pages()).toEqual([["a", "b"]]);

  await expect(here.place({ numberOfClusters: -1 })).rejects.toThrow("spec.numberOfClusters");
  await here.place({ numberOfClusters: 1, sortBy: "Score" });
  await here.decides([["a"]]);
  await here.condition("Misconfigured", {
    status: "False",
    message: expect.stringContaining("spec.sortBy has no effect"),
  });
});

it("keeps decisions while clusters cannot be listed, and retries failed writes", async () => {
  const here = await corner({ a: {}, b: {} });
  await here.place({});
  await here.rule({ clusterSelector: { matchLabels: { [setLabel]: here.namespace } } });
  await here.decides([["a", "b"]], "r");
  await world.stopHub();
  await here.place({ numberOfClusters: 1 });

  world.api.reset();
  world.api.intercept = ({ path }, response) => path.endsWith("/managedclusters") && refuse(response, 403);
  await world.startHub();
  await eventually(() => expect(world.api.matching("/managedclusters").length).toBeGreaterThan(3));
  expect(world.api.writes("/placement")).toEqual([]);

  world.api.intercept = ({ path }, response) => path.endsWith("-decision-1/status") && refuse(response, 403);
  await eventually(() => expect(world.api.writes("-decision-1/status").length).toBeGreaterThan(1));
  expect(await here.pages()).toEqual([["a", "b"]]);
  world.api.intercept = undefined;
  await here.decides([["a"]]);
});

it.each(["managedclusters", "managedclustersetbindings"])(
  "removes nothing because of a stale watch of %s",
  async (plural) => {
    const here = await corner({ a: { tier: "old" } });
    await here.place(withLabels({ tier: "old" }));
    await here.decides([["a"]]);
    const gaps = await watchForGaps(here.namespace, [here.full("a")]);
    const isLagging = ({ path, isWatch }) => isWatch && path.endsWith(`/${plural}`);
    world.api.reset();
    world.api.intercept = (seen, response) => isLagging(seen) && refuse(response, 403);
    world.api.cutWatches();
    await eventually(() => expect(world.api.requests.some(isLagging)).toBe(true));

    await here.edit("a", { metadata: { labels: { tier: here.namespace } } });
    await world.apply([binding(here.namespace, "global")]);
    await here.place({ ...withLabels({ tier: here.namespace }), clusterSets: ["global"] });
    const confirmations = () =>
      world.api.matching(`${here.namespace}/managedclustersetbindings`).filter(({ method }) => method === "GET");
    await eventually(() => expect(confirmations().length).toBeGreaterThan(1));
    world.api.intercept = undefined;
    await here.condition("Satisfied", { status: "True", observedGeneration: 2 });
    expect(await gaps()).toEqual([]);
  },
);

it("keeps the members of a built-in set while that set is being restored", async () => {
  const here = await corner({ a: { only: "this" } });
  await world.apply([binding(here.namespace, "global")]);
  await here.place({ ...withLabels({ only: "this" }), clusterSets: ["global"] });
  await here.decides([["a"]]);
  const gaps = await watchForGaps(here.namespace, [here.full("a")]);
  world.api.intercept = ({ path, method }, response) =>
    method === "PATCH" && path.endsWith("sets/global") && refuse(response, 403);
  await world.kubectl("delete", "mclset", "global");
  await here.add("b", { only: "this" });
  await here.decides([["a", "b"]]);
  expect(await gaps()).toEqual([]);
});

it("takes over the decisions that another scheduler left", async () => {
  const here = await corner({ a: {}, b: {} });
  const metadata = { namespace: here.namespace, name: "p-decision-7", labels: { [decisionLabels.placement]: "p" } };
  await world.apply([{ ...typeMeta(placementDecisions), metadata }]);
  await setStatus(world, placementDecisions, metadata, { decisions: [{ clusterName: here.full("b"), reason: "" }] });
  await here.place({ numberOfClusters: 1 });
  await here.decides([["b"]]);
  await eventually(async () => expect(await here.decisions()).toMatchObject([{ metadata: { name: "p-decision-1" } }]));
});

it("mirrors a PlacementRule, and keeps its picks when it is misconfigured", async () => {
  const here = await corner({ a: {}, b: {} });
  const target = { namespace: here.namespace, name: "r" };
  const clusterSelector = { matchLabels: { [setLabel]: here.namespace } };
  await here.rule({ clusterSelector, clusterReplicas: 1, clusterConditions: [{ type: "Up", status: "True" }] });
  await here.decides([["a"]], "r");
  const down = { type: "Up", status: "False", reason: "Down", message: "", lastTransitionTime: timestamp(0) };
  await setStatus(world, managedClusters, { name: here.full("a") }, { conditions: [down] });
  await eventually(async () =>
    expect((await world.admin.client.get(placementRules, target)).status).toEqual({
      decisions: [{ clusterName: here.full("b"), clusterNamespace: here.full("b") }],
    }),
  );
  expect((await here.decisions("r"))[0].metadata.labels[decisionLabels.placementRule]).toBe("r");

  await here.rule({ clusterSelector, resourceHint: { type: "disk" } });
  await conditionOf(world, placementRules, target, "PlacementMisconfigured", { status: "True" });
  expect(await here.pages("r")).toEqual([["b"]]);

  await here.rule({ schedulerName: "custom" });
  await setStatus(world, placementRules, target, { decisions: [{ clusterName: here.full("theirs") }] });
  await here.decides([["theirs"]], "r");

  await here.place({}, "r");
  await here.condition(
    "Satisfied",
    { status: "False", message: expect.stringContaining("belongs to PlacementRule") },
    "r",
  );
  expect(await here.pages("r")).toEqual([["theirs"]]);
  await world.kubectl("delete", "placement", "r", "-n", here.namespace);
});

it("limits a PlacementRule to the clusters that its author may get", async () => {
  const here = await corner({ a: {}, b: {} });
  await world.kubectl(
    "create",
    "clusterrole",
    "one",
    "--verb=get",
    "--resource=managedclusters",
    `--resource-name=${here.full("b")}`,
  );
  await world.kubectl("create", "clusterrolebinding", "one", "--clusterrole=one", "--group=team");
  const annotations = {
    "open-cluster-management.io/user-identity": btoa("author"),
    "open-cluster-management.io/user-group": btoa("staff,team"),
  };
  await here.rule({ clusterSelector: { matchLabels: { [setLabel]: here.namespace } } }, { annotations });
  await here.decides([["b"]], "r");
});

it("forgets a placement that was deleted while the hub was down", async () => {
  const here = await corner({ a: {} });
  const records = async () =>
    (await world.admin.client.list(inventories)).filter(({ spec }) => spec.owner.namespace === here.namespace);
  await here.place({});
  await here.decides([["a"]]);
  await world.stopHub();
  expect(await records()).toHaveLength(1);
  await world.kubectl("delete", "placement", "p", "-n", here.namespace);
  await world.startHub();
  await eventually(async () => expect(await records()).toEqual([]));
});

it("writes nothing for a restart, or for changes that no placement can see", async () => {
  const here = await corner({ a: { env: "prod" }, b: { env: "dev" } });
  const other = await corner({});
  await here.place(withLabels({ env: "prod" }));
  await here.rule({ clusters: [{ name: here.full("a") }] });
  await here.condition("Satisfied", { status: "True" });
  await here.decides([["a"]], "r");
  // Its status is the last thing that the hub writes for a rule.
  const rule = () => world.admin.client.get(placementRules, { namespace: here.namespace, name: "r" });
  await eventually(async () => expect((await rule()).status?.decisions).toHaveLength(1));
  await world.stopHub();
  world.api.reset();
  await world.startHub();
  const settle = async (name) => {
    await other.place({}, name);
    await other.condition("Satisfied", { status: "False" }, name);
  };
  await settle("first");
  expect(world.api.writes(here.namespace)).toEqual([]);

  world.api.reset();
  for (let round = 0; round < 10; round++) {
    await setStatus(world, managedClusters, { name: here.full("a") }, { allocatable: { cpu: round } });
    await here.edit("a", { metadata: { labels: { noise: `n${round}` } } });
  }
  await settle("second");
  expect(world.api.matching(here.namespace)).toEqual([]);
});
