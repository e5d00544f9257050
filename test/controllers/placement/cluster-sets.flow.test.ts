import { expect, it } from "vitest";
import { managedClusterSetBindings, managedClusterSets } from "../../../src/api/placement/cluster-set.ts";
import { eventually } from "../../support/eventually.ts";
import { binding, clusterSet, conditionOf, managedCluster, setLabel, useOwnHub } from "../../support/placement.ts";

const world = useOwnHub(["placement"]);

const emptyCondition = (name, expected) =>
  conditionOf(world, managedClusterSets, { name }, "ClusterSetEmpty", expected);
const getSet = (name) => world.admin.client.get(managedClusterSets, { name });
const everything = { selectorType: "LabelSelector", labelSelector: {} };
const patchSet = (name, patch) => world.kubectl("patch", "mclset", name, "--type=merge", "-p", JSON.stringify(patch));

it("counts members as labels change, for both selector types", async () => {
  await world.apply([
    clusterSet("east"),
    clusterSet("gpu", { selectorType: "LabelSelector", labelSelector: { matchLabels: { gpu: "yes" } } }),
    clusterSet("nobody", { selectorType: "LabelSelector" }),
    managedCluster("one"),
    managedCluster("two", { gpu: "yes" }),
  ]);
  await emptyCondition("east", { status: "True", reason: "NoClusterMatched", message: "No ManagedCluster selected" });
  await emptyCondition("global", { message: "2 ManagedClusters selected" });

  await world.kubectl("label", "mcl", "one", `${setLabel}=east`, "gpu=yes", "--overwrite");
  expect(await emptyCondition("east", { status: "False" })).toEqual({
    type: "ClusterSetEmpty",
    status: "False",
    reason: "ClustersSelected",
    message: "1 ManagedClusters selected",
    lastTransitionTime: expect.any(String),
  });
  await emptyCondition("gpu", { message: "2 ManagedClusters selected" });
  await emptyCondition("default", { message: "1 ManagedClusters selected" });
  await emptyCondition("nobody", { status: "True" });

  await world.kubectl("delete", "mcl", "one");
  await emptyCondition("east", { status: "True" });
  await emptyCondition("gpu", { message: "1 ManagedClusters selected" });
});

it("names the field of a malformed selector", async () => {
  const labelSelector = { matchExpressions: [{ key: "a", operator: "Near" }] };
  await world.apply([clusterSet("broken", { selectorType: "LabelSelector", labelSelector })]);
  const { message } = await emptyCondition("broken", { status: "Unknown", reason: "InvalidSelector" });
  expect(message).toContain("spec.clusterSelector.labelSelector");
});

it("brings back the default and global sets", async () => {
  await eventually(async () => expect(await getSet("global")).toBeDefined());
  await world.kubectl("delete", "mclset", "default", "global", "--wait=false");
  await eventually(async () => {
    expect((await getSet("default")).spec.clusterSelector).toEqual({ selectorType: "ExclusiveClusterSetLabel" });
    expect((await getSet("global")).spec.clusterSelector).toEqual(everything);
  });
});

it("reverts an edited selector, unless the set opts out", async () => {
  const spec = { clusterSelector: { labelSelector: { matchLabels: { gpu: "never" } } } };
  const isRestored = () =>
    eventually(async () => expect((await getSet("global")).spec.clusterSelector).toEqual(everything));
  await patchSet("global", { spec });
  await isRestored();

  const optOut = "cluster.open-cluster-management.io/autoupdate";
  await patchSet("global", { spec, metadata: { annotations: { [optOut]: "false" } } });
  await emptyCondition("global", { status: "True" });
  expect((await getSet("global")).spec).toMatchObject(spec);

  await world.kubectl("annotate", "mclset", "global", `${optOut}-`);
  await isRestored();
});

it("reports whether a binding's set exists", async () => {
  const target = { namespace: "default", name: "late" };
  const bound = (expected) => conditionOf(world, managedClusterSetBindings, target, "Bound", expected);
  await world.apply([binding("default", "late")]);
  await bound({ status: "False", reason: "ClusterSetNotFound", message: "" });
  await world.apply([clusterSet("late")]);
  await bound({ status: "True", reason: "ClusterSetBound", message: "" });
  await world.kubectl("delete", "mclset", "late");
  await bound({ status: "False" });
});

it("admits a binding only under its set's name, and from a user who may bind that set", async () => {
  const group = "cluster.open-cluster-management.io";
  const rules = [
    { apiGroups: [group], resources: ["managedclustersetbindings"], verbs: ["*"] },
    { apiGroups: [group], resources: ["managedclustersets/bind"], resourceNames: ["mine"], verbs: ["create"] },
  ];
  await world.apply([
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "binder" }, rules },
  ]);
  await world.kubectl("create", "clusterrolebinding", "binder", "--clusterrole=binder", "--user=tenant");
  const asTenant = (object, ...flags) => world.apply([object], "--as=tenant", ...flags);

  await eventually(() =>
    expect(asTenant(binding("default", "theirs"), "--dry-run=server")).rejects.toThrow(
      'user "tenant" is not allowed to bind cluster set "theirs"',
    ),
  );
  await asTenant(binding("default", "mine"));
  await expect(asTenant(binding("default", "mine", "theirs"))).rejects.toThrow("must have the same name");
  await expect(world.apply([binding("default", "other", "mine")])).rejects.toThrow("must have the same name");
});
