import { describe, expect, test } from "vitest";
import { refuse } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap } from "../../support/manifests.ts";
import { useAgents, workApi } from "./harness.ts";

const { world, newCluster } = useAgents();
const holdersOf = async (at, name) => (await at.get("ConfigMap", name)).metadata.ownerReferences?.length ?? 0;
const dropFinalizers = (at, ...target) =>
  at.kubectl("patch", ...target, "--type=merge", "-p", '{"metadata":{"finalizers":null}}');

describe("deleting a work", () => {
  test("removes its objects, and waits for one that a finalizer holds", async () => {
    const at = await newCluster();
    await at.send([configMap("plain"), configMap("held", {}, { finalizers: ["example.com/hold"] })]);
    await at.kubectl("delete", "manifestwork", "w", "--wait=false");
    await eventually(async () =>
      expect((await at.record()).status.appliedResources.map(({ name }) => name)).toEqual(["held"]),
    );
    await eventually(async () =>
      expect((await at.work()).status.conditions).toContainEqual(
        expect.objectContaining({ type: "Deleting", reason: "WorkDeleting" }),
      ),
    );
    await dropFinalizers(at, "configmap", "held");
    await eventually(async () =>
      expect([await at.work(), await at.record(), await at.names()]).toEqual([undefined, undefined, []]),
    );
  });

  test("leaves an object that another work shares, with that work's values", async () => {
    const at = await newCluster();
    await at.send([configMap("c", { key: "first" })], { name: "first" });
    await at.send([configMap("c", { key: "second" })], { name: "second" });
    const { uid } = (await at.get("ConfigMap", "c")).metadata;
    expect(await holdersOf(at, "c")).toBe(2);
    await at.kubectl("delete", "manifestwork", "second");
    await eventually(async () =>
      expect(await at.get("ConfigMap", "c")).toMatchObject({ metadata: { uid }, data: { key: "first" } }),
    );
    expect(await holdersOf(at, "c")).toBe(1);
    await at.kubectl("delete", "manifestwork", "first");
    expect(await at.names()).toEqual([]);
  });

  test("leaves a Namespace in which another work has objects", async () => {
    const at = await newCluster();
    const name = world.unique();
    await at.send([{ apiVersion: "v1", kind: "Namespace", metadata: { name } }]);
    await at.send([configMap("c", {}, { namespace: name })], { name: "tenant" });
    await at.kubectl("delete", "manifestwork", "w");
    const { metadata } = await world.get("Namespace", name);
    expect([metadata.deletionTimestamp, metadata.ownerReferences]).toEqual([undefined, undefined]);
  });

  test("leaves an object that someone made anew under the same name", async () => {
    const at = await newCluster();
    await at.send([configMap("c")]);
    await at.stop();
    await at.kubectl("delete", "configmap", "c");
    await at.kubectl("create", "configmap", "c");
    await at.kubectl("delete", "manifestwork", "w", "--wait=false");
    await at.start();
    await eventually(async () => expect(await at.work()).toBeUndefined());
    expect(await at.names()).toEqual(["c"]);
  });
});

describe("orphaning", () => {
  test("spares the chosen objects, and lifting it restores the clean-up", async () => {
    const at = await newCluster();
    const objects = [configMap("a"), configMap("b"), configMap("c")];
    const rule = (name) => ({ resource: "configmaps", namespace: at.namespace, name });
    await at.send(objects, { deleteOption: { propagationPolicy: "Orphan" } });
    expect(await holdersOf(at, "a")).toBe(0);
    await at.send(objects, {
      deleteOption: {
        propagationPolicy: "SelectivelyOrphan",
        selectivelyOrphans: { orphaningRules: [rule("b"), rule("*")] },
      },
    });
    await at.kubectl("delete", "manifestwork", "w");
    expect(await at.names()).toEqual(["b"]);
  });

  test("keeps the Namespace that an orphan is in", async () => {
    const at = await newCluster();
    const name = world.unique();
    const selectivelyOrphans = { orphaningRules: [{ resource: "configmaps", namespace: name, name: "c" }] };
    await at.send(
      [{ apiVersion: "v1", kind: "Namespace", metadata: { name } }, configMap("c", {}, { namespace: name })],
      { deleteOption: { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans } },
    );
    await at.kubectl("delete", "manifestwork", "w");
    expect((await world.get("Namespace", name)).metadata.deletionTimestamp).toBeUndefined();
  });

  test("holds even if the work is deleted before the agent has seen the option", async () => {
    const at = await newCluster();
    await at.send([configMap("c")]);
    await at.stop();
    await at.kubectl(
      "patch",
      "manifestwork",
      "w",
      "--type=merge",
      "-p",
      '{"spec":{"deleteOption":{"propagationPolicy":"Orphan"}}}',
    );
    await at.kubectl("delete", "manifestwork", "w", "--wait=false");
    await at.start();
    await eventually(async () => expect(await at.work()).toBeUndefined());
    expect(await holdersOf(at, "c")).toBe(0);
  });

  test("a record deleted by hand is made again, and its objects stay in place", async () => {
    const at = await newCluster();
    await at.send([configMap("c")]);
    const [before, { metadata }] = [await at.record(), await at.get("ConfigMap", "c")];
    await world.kubectl("delete", "appliedmanifestwork", before.metadata.name, "--wait=false");
    await eventually(async () => {
      const { uid } = (await at.record()).metadata;
      expect(uid).not.toBe(before.metadata.uid);
      expect((await at.get("ConfigMap", "c")).metadata).toMatchObject({
        uid: metadata.uid,
        ownerReferences: [{ uid }],
      });
    });
  });
});

describe("a work that vanishes", () => {
  async function vanish(at) {
    await at.stop();
    await dropFinalizers(at, "manifestwork", "w");
    await at.kubectl("delete", "manifestwork", "w");
  }

  test("keeps its objects through the grace, and for good if it returns", async () => {
    const at = await newCluster();
    await at.send([configMap("c")]);
    const { uid } = (await at.get("ConfigMap", "c")).metadata;
    await vanish(at);
    await at.start();
    await eventually(async () => expect((await at.record()).status.evictionStartTime).toBeDefined());
    await at.send([configMap("c")]);
    expect([(await at.record()).status.evictionStartTime, (await at.get("ConfigMap", "c")).metadata.uid]).toEqual([
      undefined,
      uid,
    ]);
  });

  test("is evicted after the grace, but not by another agent, nor while the hub cannot confirm it", async () => {
    const at = await newCluster({ evictionGrace: 0 });
    await at.send([configMap("c")]);
    await vanish(at);
    await at.start({ agentId: "another" });
    await at.send([configMap("sentinel")], { name: "sentinel" });
    expect((await at.record()).status.evictionStartTime).toBeUndefined();

    const isConfirmation = ({ query }) => query.has("fieldSelector");
    at.hubApi.intercept = (request, response) => isConfirmation(request) && refuse(response, 503);
    await at.start();
    await eventually(() => expect(at.hubApi.requests.filter(isConfirmation).length).toBeGreaterThan(1));
    expect(await at.names()).toEqual(["c", "sentinel"]);
    at.hubApi.intercept = undefined;
    await eventually(async () => expect([await at.names(), await at.record()]).toEqual([["sentinel"], undefined]));
  });

  test("a cluster's new name evicts nothing of its old one", async () => {
    const [at, renamed] = [await newCluster(), await newCluster()];
    await at.send([configMap("c")]);
    await Promise.all([at.stop(), renamed.stop()]);
    await at.start({ clusterName: renamed.namespace, evictionGrace: 0 });
    await renamed.send([configMap("sentinel")], { name: "sentinel" });
    expect([(await at.record()).status.evictionStartTime, await at.names()]).toEqual([undefined, ["c"]]);
  });

  test("moving to a hub that has the same work keeps its objects", async () => {
    const at = await newCluster();
    await at.send([configMap("c")]);
    const [old, { metadata }] = [await at.record(), await at.get("ConfigMap", "c")];
    await at.start({ hubKubeconfig: world.kubeconfig });
    await eventually(async () => expect(await holdersOf(at, "c")).toBe(2));
    await at.start({ hubKubeconfig: world.kubeconfig, evictionGrace: 0 });
    await eventually(async () =>
      expect(await world.get(`${workApi} AppliedManifestWork`, old.metadata.name)).toBeUndefined(),
    );
    expect([(await at.get("ConfigMap", "c")).metadata.uid, await holdersOf(at, "c")]).toEqual([metadata.uid, 1]);
  });
});

test("while the hub is unreachable drift is repaired and nothing is deleted; afterwards the agent catches up", async () => {
  const at = await newCluster({ evictionGrace: 0 });
  await at.send([configMap("a"), configMap("b")]);
  at.hubApi.intercept = (_request, response) => response.destroy();
  at.hubApi.cutWatches();
  await at.kubectl(
    "patch",
    "manifestwork",
    "w",
    "--type=json",
    "-p",
    '[{"op":"remove","path":"/spec/workload/manifests/1"}]',
  );
  await at.kubectl("delete", "configmap", "a", "--wait=false");
  await eventually(async () => expect(await at.names()).toEqual(["a", "b"]));
  at.hubApi.intercept = undefined;
  await at.matches({ Applied: { status: "True" } });
  expect(await at.names()).toEqual(["a"]);
});

test("what OCM's agent applied is taken over from its record, trimmed and pruned", async () => {
  const at = await newCluster();
  await at.send([configMap("placeholder")]);
  await at.stop();
  const { name, uid } = (await at.record()).metadata;
  const metadata = {
    namespace: at.namespace,
    ownerReferences: [{ apiVersion: workApi, kind: "AppliedManifestWork", name, uid }],
  };
  await world.apply(
    ["c", "dropped"].map((each) => configMap(each, { key: "value", stale: "yes" }, metadata)),
    "--field-manager=registration-operator",
  );
  const objects = await world.list("ConfigMap", { namespace: at.namespace });
  const appliedResources = objects.map((object) => ({
    version: "v1",
    resource: "configmaps",
    namespace: at.namespace,
    name: object.metadata.name,
    uid: object.metadata.uid,
  }));
  await world.kubectl(
    "patch",
    "appliedmanifestwork",
    name,
    "--subresource=status",
    "--type=merge",
    "-p",
    JSON.stringify({ status: { appliedResources } }),
  );
  await at.kubectl(
    "patch",
    "manifestwork",
    "w",
    "--type=merge",
    "-p",
    JSON.stringify({ spec: { workload: { manifests: [configMap("c", undefined, { namespace: at.namespace })] } } }),
  );
  await at.start();
  await at.matches({ Applied: { status: "True" } });
  expect([await at.names(), (await at.get("ConfigMap", "c")).data]).toEqual([["c"], { key: "value" }]);
});
