import { expect, onTestFinished, test } from "vitest";
import { configMaps } from "../../src/api/builtin.ts";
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

test("a dropped watch resumes without a list, and an expired one lists again and reports what it missed", async () => {
  const { open, create, path, namespace } = await watching();
  await create("a");
  const { informer } = open();
  await informer.ready();
  const changes = [];
  informer.listen((before, after) => changes.push(`${before ? "-" : "+"}${(after ?? before).metadata.name}`));
  await create("b");
  await eventually(() => expect(changes).toEqual(["+b"]));

  world.api.cutWatches();
  await create("c");
  await eventually(() => expect(changes).toEqual(["+b", "+c"]));
  expect(world.api.matching(path)).toHaveLength(1);

  world.api.intercept = (request, response) => request.path.includes(path) && refuse(response, 503);
  world.api.cutWatches();
  await world.kubectl("-n", namespace, "delete", "configmap", "a");
  await create("d");
  expect(namesIn(informer)).toEqual(["a", "b", "c"]);
  world.api.intercept = (request, response) => {
    if (!request.isWatch || !request.path.includes(path)) return false;
    world.api.intercept = undefined;
    return response.end('{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}\n');
  };
  await eventually(() => expect(changes).toEqual(["+b", "+c", "-a", "+d"]));
  expect(world.api.matching(path)).toHaveLength(2);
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
