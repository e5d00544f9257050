import { describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { channel, configMap, configMapFiles, imageSet, ocm, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const ownerOf = (object) => object.metadata.annotations[`${ocm}/hosting-subscription`];
const off = { annotations: { [`${ocm}/reconcile-rate`]: "off" } };

describe("one owner", () => {
  const twoDeclare = {
    "app/x.yaml": yaml(configMap("x", { by: "app" })),
    "second/x.yaml": yaml(configMap("x", { second: "yes" })),
  };

  test("a second Subscription gets a conflict that names the first, and takes over in place when that is paused", async () => {
    const app = await world.app(twoDeclare);
    await app.ready();
    const { uid } = (await app.get("ConfigMap", "x")).metadata;
    world.api.reset();
    const second = await app.sibling("second", { path: "second" });
    expect(await second.notReady("Conflict")).toContain(`belongs to Subscription ${app.namespace}/app`);
    expect(world.api.writes("/configmaps")).toEqual([]);

    await app.pause();
    await second.ready();
    const taken = await app.get("ConfigMap", "x");
    expect([taken.metadata.uid, taken.data]).toEqual([uid, { second: "yes" }]);

    await app.pause(false);
    await app.notReady("Conflict");
    await app.kubectl("delete", "appsub", "app");
    expect((await app.get("ConfigMap", "x")).metadata.uid).toBe(uid);
  });

  test("deleting the owner leaves the object to an active Subscription that declares it too", async () => {
    const app = await world.app(twoDeclare);
    await app.ready();
    const { uid } = (await app.get("ConfigMap", "x")).metadata;
    const second = await app.sibling("second", { path: "second" });
    await second.notReady("Conflict");
    await app.kubectl("delete", "appsub", "app");
    await second.ready();
    expect((await app.get("ConfigMap", "x")).metadata.uid).toBe(uid);
  });

  test("mergeAndOwn takes from an active owner, but two that both say so do not fight", async () => {
    const app = await world.app(twoDeclare, { trusted: true });
    await app.ready();
    const second = await app.sibling("second", {
      path: "second",
      annotations: { [`${ocm}/reconcile-option`]: "mergeAndOwn" },
    });
    await second.ready();
    await app.notReady("Conflict");
    await app.annotate(`${ocm}/reconcile-option=mergeAndOwn`);
    await app.refresh();
    expect(ownerOf(await app.get("ConfigMap", "x"))).toBe(`${app.namespace}/second`);
  });

  test("what a paused standby has always declared too is still pruned by the active one", async () => {
    const app = await world.app({ ...configMapFiles(3), ...configMapFiles(3, "standby") });
    await app.sibling("standby", { path: "standby", labels: { "subscription-pause": "true" } });
    await app.ready();
    await app.push({ "app/c2.yaml": null });
    expect(await app.names()).toEqual(["c0", "c1"]);
  });
});

describe("a file moved between two Subscriptions in one commit keeps its object", () => {
  async function move(channel, alsoCommit = {}) {
    const giver = await world.app({ ...configMapFiles(2), "taker/own.yaml": yaml(configMap("own")) }, { channel });
    const taker = await giver.sibling("taker", { path: "taker" });
    await Promise.all([giver.ready(), taker.ready()]);
    const { uid } = (await giver.get("ConfigMap", "c1")).metadata;
    const commit = () =>
      giver.repository.commit({ "app/c1.yaml": null, "taker/c1.yaml": yaml(configMap("c1")), ...alsoCommit });
    const arrives = async () => {
      await eventually(async () =>
        expect(ownerOf(await giver.get("ConfigMap", "c1"))).toBe(`${giver.namespace}/taker`),
      );
      await Promise.all([giver.ready(), taker.ready()]);
      expect((await giver.get("ConfigMap", "c1")).metadata.uid).toBe(uid);
    };
    return { giver, taker, commit, arrives };
  }

  test("when both see it at once", async () => {
    const { giver, commit, arrives } = await move();
    await commit();
    await giver.refresh();
    await arrives();
  });

  test("when the giver syncs first", async () => {
    const { giver, taker, commit, arrives } = await move(off);
    await commit();
    expect((await giver.refresh()).notices).toEqual([
      expect.stringContaining(`left for Subscription ${giver.namespace}/taker`),
    ]);
    await taker.refresh();
    await arrives();
  });

  test("when the taker syncs first", async () => {
    const { giver, taker, commit, arrives } = await move(off);
    await commit();
    await taker.refresh();
    await giver.refresh();
    await arrives();
  });

  test("when the taker is paused, across a restart", async () => {
    const { giver, taker, commit, arrives } = await move();
    await taker.pause();
    await commit();
    await giver.refresh();
    await world.restartHub();
    await giver.refresh();
    await taker.pause(false);
    await arrives();
  });

  test("when the same commit also breaks it", async () => {
    const { giver, taker, commit, arrives } = await move(undefined, { "taker/c1.yaml": "kind: [" });
    await commit();
    await giver.refresh();
    await taker.push({ "taker/c1.yaml": yaml(configMap("c1")) });
    await arrives();
  });
});

describe("adoption", () => {
  test("kubectl's fields become ours, so what Git lacks leaves; safeguards and other managers' fields stay", async () => {
    const namespace = await world.namespace();
    const kubectl = (...args) => world.kubectl("-n", namespace, ...args);
    await world.apply(
      [configMap("c0", { key: "old", stale: "yes" }, { finalizers: ["example.com/hold"] })],
      "-n",
      namespace,
    );
    await kubectl("annotate", "configmap", "c0", `${ocm}/do-not-delete=true`);
    await kubectl("patch", "configmap", "c0", "--field-manager=an-operator", "-p", '{"data":{"theirs":"yes"}}');
    await kubectl("patch", "configmap", "c0", "--field-manager=helm", "-p", '{"data":{"charted":"yes"}}');
    const { uid } = (await world.get("ConfigMap", "c0", namespace)).metadata;

    const app = await world.app(configMapFiles(1), { namespace });
    await app.ready();
    const { data, metadata } = await app.get("ConfigMap", "c0");
    expect(data).toEqual({ key: "value", theirs: "yes" });
    expect(metadata).toMatchObject({ uid, finalizers: ["example.com/hold"] });
    expect(Object.keys(metadata.annotations).sort()).toEqual([`${ocm}/do-not-delete`, `${ocm}/hosting-subscription`]);
  });

  test("a cluster-scoped object is adopted by a trusted Subscription only", async () => {
    const name = world.unique();
    await world.apply([imageSet(name, { made: "by-hand" })]);
    const files = { "app/set.yaml": yaml(imageSet(name)) };
    const tenant = await world.app(files);
    expect(await tenant.notReady("Conflict")).toContain("only a trusted namespace");
    await tenant.kubectl("delete", "appsub", "app");
    expect((await world.get("hive.openshift.io/v1 ClusterImageSet", name)).metadata.labels).toEqual({
      made: "by-hand",
    });
    await (await world.app(files, { trusted: true })).ready();
  });

  test("what OCM's controller applied is taken over in place, and pruned or trimmed as Git says", async () => {
    const namespace = await world.namespace();
    const annotations = { [`${ocm}/hosting-subscription`]: `${namespace}/app` };
    const lastUpdateTime = "2024-01-01T00:00:00Z";
    const packages = ["c0", "c1", "dropped", "bystander"].map((name) => ({
      apiVersion: "v1",
      kind: "ConfigMap",
      namespace,
      name,
      lastUpdateTime,
    }));
    await world.apply(
      [
        ...["c0", "c1", "dropped"].map((name) => configMap(name, { key: "value", extra: "yes" }, { annotations })),
        configMap("bystander"),
        {
          apiVersion: `${ocm}/v1alpha1`,
          kind: "SubscriptionStatus",
          metadata: { name: "app" },
          statuses: { packages },
        },
      ],
      "-n",
      namespace,
      "--field-manager=multicluster-operators-subscription",
    );
    const { uid } = (await world.get("ConfigMap", "c0", namespace)).metadata;

    const app = await world.app(
      { ...configMapFiles(2), "app/c0.yaml": yaml(configMap("c0", { key: "value", extra: "yes" })) },
      { namespace },
    );
    await app.ready();
    expect(await app.names()).toEqual(["bystander", "c0", "c1"]);
    await app.push(configMapFiles(2));
    const adopted = await app.get("ConfigMap", "c0");
    expect([adopted.metadata.uid, adopted.data]).toEqual([uid, { key: "value" }]);
  });
});

test("a moved file's object waits for a new owner that cannot fetch", async () => {
  const app = await world.app({ ...configMapFiles(2), "other/own.yaml": yaml(configMap("own")) });
  const login = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "login" },
    stringData: { user: "u", accessToken: "t" },
  };
  await app.apply(login, channel("private", app.repository.url, { secretRef: { name: "login" } }));
  const other = await app.sibling("other", { path: "other", spec: { channel: "private" } });
  await Promise.all([app.ready(), other.ready()]);
  const { uid } = (await app.get("ConfigMap", "c0")).metadata;

  world.git.intercept = (_seen, response, { headers }) => headers.authorization && response.writeHead(503).end();
  const { notices } = await app.push({ "app/c0.yaml": null, "other/c0.yaml": yaml(configMap("c0")) });
  expect(notices).toEqual([expect.stringContaining("may have moved there")]);
  world.git.intercept = undefined;
  await other.refresh();
  await other.status({ objects: 2 });
  expect((await app.get("ConfigMap", "c0")).metadata.uid).toBe(uid);
});
