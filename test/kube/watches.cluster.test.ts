import { describe, expect, onTestFinished, test } from "vitest";
import { configMaps, secrets } from "../../src/api/builtin.ts";
import { forEachConcurrently } from "../../src/kube/concurrency.ts";
import { refuse } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, crd } from "../support/manifests.ts";
import { connect } from "../support/plane.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();

async function watching() {
  const namespace = await world.namespace();
  const cluster = connect(world.api.kubeconfig);
  onTestFinished(() => cluster.close());
  const path = `/namespaces/${namespace}/configmaps`;
  const create = (name) => world.admin.client.create(configMaps, configMap(name, {}, { namespace }));
  return { cluster, namespace, path, create, open: () => cluster.watches.open(configMaps, { namespace }) };
}
const namesIn = (informer) =>
  informer
    .items()
    .map(({ metadata }) => metadata.name)
    .sort();

test("a list is paged, and shared until its last user lets go", async () => {
  const { open, create, path } = await watching();
  await forEachConcurrently(
    Array.from({ length: 501 }, (_, index) => `c${index}`),
    16,
    create,
  );
  const [first, second] = [open(), open()];
  await first.informer.ready();
  expect(second.informer.items()).toHaveLength(501);
  expect(world.api.matching(path).map(({ query }) => query.has("continue"))).toEqual([false, true]);

  first.release();
  await create("late");
  await eventually(() => expect(second.informer.get({ namespace: path.split("/")[2], name: "late" })).toBeDefined());
});

describe("an interrupted watch", () => {
  async function interrupted() {
    const { cluster, open, create, path, namespace } = await watching();
    await create("a");
    const { informer } = open();
    await informer.ready();
    const changes = [];
    informer.listen((before, after) => changes.push(`${after ? "+" : "-"}${(after ?? before).metadata.name}`));
    await create("b");
    await eventually(() => expect(changes).toEqual(["+b"]));
    const lists = () => world.api.matching(path).filter(({ query }) => query.get("limit") !== "1");
    const intercept = (answer) => {
      world.api.intercept = (request, response) => request.path.includes(path) && answer(request, response);
      world.api.cutWatches();
    };
    return { cluster, create, namespace, informer, changes, lists, intercept };
  }

  test("resumes without a list", async () => {
    const { create, changes, lists } = await interrupted();
    world.api.cutWatches();
    await create("c");
    await eventually(() => expect(changes).toEqual(["+b", "+c"]));
    expect(lists()).toHaveLength(1);
  });

  test("lists again once it has expired", async () => {
    const { lists, intercept } = await interrupted();
    intercept(({ isWatch }, response) => {
      if (isWatch) world.api.intercept = undefined;
      return isWatch && response.end('{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}\n');
    });
    await eventually(() => expect(lists()).toHaveLength(2));
  });

  test("lists again after an outage, reports what it missed, and takes that for no restore", async () => {
    const { cluster, create, namespace, informer, changes, lists, intercept } = await interrupted();
    intercept((_request, response) => refuse(response, 503));
    await world.kubectl("-n", namespace, "delete", "configmap", "a");
    await create("d");
    await eventually(() => expect(lists().length).toBeGreaterThan(1));
    expect(namesIn(informer)).toEqual(["a", "b"]);
    world.api.intercept = undefined;
    await eventually(() => expect(changes).toEqual(["+b", "-a", "+d"]));
    expect(cluster.client.restores.count).toBe(0);
  });

  test.each([
    ["is behind it", "1", false],
    ["has caught up with it during an outage", "99999999999", true],
  ])("notices a restored server that %s, and the other watches list again too", async (_, resourceVersion, isAway) => {
    const { cluster, informer, namespace, intercept } = await interrupted();
    const secretLists = () => world.api.matching(`${namespace}/secrets`).filter(({ query }) => query.get("limit") > 1);
    await cluster.watches.open(secrets, { namespace }).informer.ready();
    const items = [configMap("a", { restored: "yes" }, { namespace, resourceVersion: "1" })];
    let refusals = isAway ? 1 : 0;
    intercept(({ isWatch }, response) => {
      if (refusals-- > 0) return refuse(response, 503);
      return isWatch || response.end(JSON.stringify({ metadata: { resourceVersion }, items }));
    });
    await eventually(() => expect(informer.items().map(({ data }) => data)).toEqual([{ restored: "yes" }]));
    await eventually(() => expect(secretLists()).toHaveLength(2));
    expect(cluster.client.restores.count).toBe(1);
  });
});

test("our own write is readable at once, and listeners still hear what it changed", async () => {
  const { open, create, path } = await watching();
  const created = await create("a");
  world.api.intercept = (request, response) => request.isWatch && request.path.includes(path) && refuse(response, 503);
  const { informer } = open();
  await informer.ready();
  const heard = [];
  informer.listen((before, after) => heard.push([before.data, after.data]));
  informer.assume(await world.admin.client.patch(configMaps, created.metadata, { data: { key: "new" } }));
  expect([informer.get(created.metadata).data, heard]).toEqual([{ key: "new" }, []]);
  world.api.intercept = undefined;
  await eventually(() => expect(heard).toEqual([[undefined, { key: "new" }]]));
});

test("a collection that cannot be listed is not ready, rather than empty", async () => {
  const { open, path } = await watching();
  world.api.intercept = (request, response) => request.path.includes(path) && refuse(response, 403, "not for you");
  const { informer } = open();
  await expect(informer.ready()).rejects.toThrow("not for you");
  world.api.intercept = undefined;
  expect(await informer.listed()).toBe(true);
});

test("discovery notices a CRD's coming and going", async () => {
  const { cluster } = await watching();
  const group = `${world.unique()}.example.com`;
  const changed = new Set();
  cluster.onKindsChanged((name) => changed.add(name));
  expect(await cluster.discovery.find(`${group}/v1`, "Widget")).toBeUndefined();
  await world.apply([crd(group, "Widget", { scope: "Cluster" })]);
  await eventually(async () =>
    expect(await cluster.discovery.find(`${group}/v1`, "Widget")).toMatchObject({
      plural: "widgets",
      namespaced: false,
    }),
  );
  await eventually(() => expect(changed).toContain(group));
  await world.kubectl("delete", "crd", `widgets.${group}`);
  await eventually(async () => expect(await cluster.discovery.findAnyVersion(group, "Widget")).toBeUndefined());
});

test("a repeated Event raises a count", async () => {
  const { cluster, create, namespace } = await watching();
  const subject = await create("a");
  for (const message of ["same", "same", "other"]) cluster.events.record(subject, "Warning", "Trouble", message);
  await cluster.events.flush();
  const events = await world.list("Event", { namespace });
  expect(events.map(({ message, count }) => [message, count]).sort()).toEqual([
    ["other", 1],
    ["same", 2],
  ]);
});
