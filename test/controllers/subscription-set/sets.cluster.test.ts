import { expect, test } from "vitest";
import { refuse } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import { channel, configMap, ocm, subscription, yaml } from "../../support/manifests.ts";
import { App, useWorld } from "../../support/world.ts";

const world = useWorld({ controllers: ["subscription", "subscription-set"] });
const setType = "fleetsync.io/v1 SubscriptionSet";
const folder = (name, metadata) => ({ [`apps/${name}/c.yaml`]: yaml(configMap(name, undefined, metadata)) });
const set = (name = "all") => ({
  apiVersion: "fleetsync.io/v1",
  kind: "SubscriptionSet",
  metadata: { name },
  spec: { channel: "source", paths: ["apps/*"], template: { spec: { placement: { local: true } } } },
});

/** A tenant's set `all`. The App is its parent Subscription. */
async function start(files, objects = [set()]) {
  const parent = new App(world, await world.namespace(), "all", await world.repository(files));
  await parent.apply(channel("source", parent.repository.url), ...objects);
  const subscriptions = () => parent.names(`${ocm}/v1 Subscription`);
  return Object.assign(parent, {
    has: (...names) => eventually(async () => expect(await subscriptions()).toEqual(names)),
    setSays: (type, expected, name = "all") =>
      eventually(async () => {
        const found = (await parent.get(setType, name))?.status?.conditions.find((each) => each.type === type);
        expect(found, found?.message).toMatchObject(expected);
        return found.message;
      }),
  });
}

test("a new folder is a new app, a removed one waits for approval, and an unreadable source removes none", async () => {
  const all = await start({ ...folder("a", { namespace: "kube-system" }), ...folder("b") });
  await all.setSays("Healthy", { status: "True" });
  // Its Subscriptions are tenants too.
  expect(await all.names()).toEqual(["a", "b"]);

  await all.push(folder("c"));
  await eventually(async () => expect(await all.names()).toEqual(["a", "b", "c"]));
  await eventually(async () => expect((await all.get(setType, "all")).status.subscriptions).toBe(3));

  await all.push({ "apps/a": null, ...folder("Bad") });
  expect(await all.setSays("Ready", { status: "False", reason: "RenderFailed" })).toContain("apps/Bad");
  await all.apply(channel("source", `${world.git.url}/absent`));
  await all.setSays("Ready", { status: "False", reason: "FetchFailed" });
  await all.has("a", "all", "b", "c");

  await all.apply(channel("source", all.repository.url));
  await all.push({ "apps/Bad": null });
  await all.setSays("Ready", { status: "False", reason: "DeletionsHeld" });
  expect((await all.subscription()).status.heldDeletions.objects.join()).toContain(`Subscription ${all.namespace}/a`);
  expect(await all.names()).toEqual(["a", "b", "c"]);
  expect((await world.fleetsync("approve", `${all.namespace}/all`, "--yes")).status).toBe(0);
  await all.has("all", "b", "c");
  expect(await all.names()).toEqual(["b", "c"]);

  await all.kubectl("delete", "subscriptionset", "all");
  await all.has();
  expect(await all.names()).toEqual([]);
});

test("only a user's deletion of the set, or an approval that lists them, removes its Subscriptions", async () => {
  const all = await start({ ...folder("a"), "hub/set.yaml": yaml(set()) });
  await all.setSays("Healthy", { status: "True" });
  const uidOfApp = async () => (await all.get(`${ocm}/v1 Subscription`, "a")).metadata.uid;
  const uid = await uidOfApp();

  const { metadata } = await all.subscription();
  await all.kubectl("delete", "appsub", "all", "--wait=false");
  await eventually(async () => expect((await all.subscription()).metadata.uid).not.toBe(metadata.uid));
  await all.ready();

  await all.kubectl("delete", "subscriptionset", "all", "--cascade=orphan");
  await all.has("a", "all");

  const bootstrap = await all.sibling("bootstrap", { path: "hub" });
  await bootstrap.condition("Healthy", { status: "True" });
  await all.kubectl("delete", "appsub", "bootstrap");
  await all.has("a");
  expect([await uidOfApp(), await all.names()]).toEqual([uid, ["a"]]);

  await (await all.sibling("bootstrap", { path: "hub" })).condition("Healthy", { status: "True" });
  await bootstrap.push({ "hub/set.yaml": yaml(configMap("other")) });
  await bootstrap.notReady("DeletionsHeld");
  const { stdout } = await world.fleetsync("approve", `${all.namespace}/bootstrap`, "--yes");
  expect(stdout).toMatch(new RegExp(`Subscription ${all.namespace}/a\\b`));
  await all.has("bootstrap");
});

test.each(["is late", "lists again"])("--cascade=orphan deletes nothing when the watch of sets %s", async (fault) => {
  const all = await start(folder("a"));
  await all.setSays("Healthy", { status: "True" });
  const before = await all.get(setType, "all");
  const owners = async () => (await all.subscription()).metadata.ownerReferences ?? [];
  const isLate = fault === "is late";
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  world.api.intercept = ({ method, path, isWatch }, response) => {
    if (!isLate) return path.endsWith("/subscriptionsets") && refuse(response, 500);
    if (isWatch && path.endsWith("/subscriptionsets")) return released;
    // As if the read had been answered just before the deletion.
    const isRead = method === "GET" && path.endsWith("/subscriptionsets/all");
    return isRead && response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(before));
  };
  world.api.cutWatches();
  await all.kubectl("delete", "subscriptionset", "all", "--cascade=orphan", "--wait=false");
  await eventually(async () => expect((await all.get(setType, "all")).metadata.finalizers).not.toContain("orphan"));
  await all.refresh();
  await eventually(async () => expect(await owners()).toHaveLength(isLate ? 1 : 0));

  world.api.intercept = undefined;
  release(false);
  await eventually(async () => expect(await all.get(setType, "all")).toBeUndefined());
  await all.has("a", "all");
  expect([await owners(), await all.names()]).toEqual([[], ["a"]]);
});

test("a set takes no other Subscription of its name, and lends no rights", async () => {
  const all = await start(folder("a"), [subscription("all", "source", { path: "apps/a" })]);
  await all.ready();
  await all.apply(set(), {
    ...set("limited"),
    metadata: { name: "limited", annotations: { "fleetsync.io/service-account": "nobody" } },
  });
  expect(await all.setSays("Ready", { status: "False" })).toContain("rename the set");
  expect(await all.setSays("Ready", { status: "False" }, "limited")).toMatch(/forbidden/i);
  const findings = JSON.parse((await world.fleetsync("doctor", "-o", "json")).stdout);
  expect(JSON.stringify(findings.filter(({ check }) => check === "Sets"))).toContain(`${all.namespace}/all: `);
  await all.kubectl("delete", "subscriptionset", "all");
  await all.has("all", "limited");
  expect(await all.names()).toEqual(["a"]);

  await all.kubectl("create", "role", "sets", "--verb=*", "--resource=subscriptionsets");
  await all.kubectl("create", "rolebinding", "sets", "--role=sets", "--user=visitor");
  await eventually(() =>
    expect(world.apply([set("other")], "-n", all.namespace, "--as=visitor", "--dry-run=server")).rejects.toThrow(
      /may not create Subscriptions/,
    ),
  );
});
