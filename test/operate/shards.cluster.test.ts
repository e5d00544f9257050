import { expect, test } from "vitest";
import { chooseControllers } from "../../src/runtime/hub-controllers.ts";
import { refuse } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, ocm, subscription, yaml } from "../support/manifests.ts";
import { App } from "../support/world.ts";
import { useReplicas } from "./replicas.ts";
import { deliverPush, scrape } from "./support.ts";

const { world, ground, replica } = useReplicas();
const file = (name) => yaml(configMap(name));
const blueLabel = { "fleetsync.io/shard": "blue" };
const files = { "app/a.yaml": file("a"), "app/moved.yaml": file("moved"), "other/b.yaml": file("b") };
const onWebhooks = { annotations: { [`${ocm}/webhook-enabled`]: "true", [`${ocm}/reconcile-rate`]: "off" } };
const uidOf = async (app, name) => (await app.get("ConfigMap", name)).metadata.uid;
const ownerOf = async (app, name) =>
  (await app.get("ConfigMap", name)).metadata.annotations[`${ocm}/hosting-subscription`];
const objectWrites = ({ api }) => api.writes("/configmaps").filter(({ path }) => !path.endsWith("/fleetsync-webhooks"));

async function twoShards() {
  const namespace = await ground();
  const [main, blue] = await Promise.all([replica(namespace), replica(namespace, { shard: "blue" })]);
  const app = await world.app(files, { namespace, channel: onWebhooks });
  await app.ready();
  return { main, blue, app };
}

test("a shard runs the Subscription controller alone", () => {
  expect(Object.keys(chooseControllers({ shard: "blue" }))).toEqual(["subscription"]);
  expect(() => chooseControllers({ shard: "blue", controllers: ["*"] })).toThrow("the hub that has no --shard");
});

test("a Subscription changes shard and back with no object written, and each shard prunes what the other made", async () => {
  const { main, blue, app } = await twoShards();
  const serves = (shard, amount) =>
    eventually(async () => {
      const ready = 'fleetsync_subscriptions{ready="True",reason="Applied",healthy="True"}';
      expect((await scrape(shard.url))[ready]).toBe(amount);
    });
  expect(objectWrites(blue)).toEqual([]);
  main.api.reset();
  await app.kubectl("label", "appsub", "app", "fleetsync.io/shard=blue");
  await app.refresh();
  await Promise.all([serves(blue, 1), serves(main, undefined)]);
  expect([objectWrites(main), objectWrites(blue)]).toEqual([[], []]);

  // The webhook reaches the shard that does not serve it.
  const commit = await app.repository.commit({ "app/a.yaml": null, "app/new.yaml": file("new") });
  await deliverPush(main.url, app.repository);
  await app.ready(commit);
  expect(await app.get("ConfigMap", "a")).toBeUndefined();
  expect(main.api.writes().filter(({ path }) => /subscription|inventor/.test(path))).toEqual([]);

  await app.kubectl("label", "appsub", "app", "fleetsync.io/shard-");
  await app.push({ "app/new.yaml": null });
  expect(await app.get("ConfigMap", "new")).toBeUndefined();
  await Promise.all([serves(main, 1), serves(blue, undefined)]);
});

test("a file that moves between shards keeps its object, whichever syncs first", async () => {
  const { app } = await twoShards();
  const other = await app.sibling("other", { path: "other", labels: blueLabel });
  await other.ready();
  const uid = await uidOf(app, "moved");

  const left = await app.push({ "app/moved.yaml": null, "other/moved.yaml": file("moved") });
  expect(left.notices).toEqual([expect.stringContaining(`left for Subscription ${app.namespace}/other`)]);
  await other.refresh();
  await eventually(async () => expect(await ownerOf(app, "moved")).toBe(`${app.namespace}/other`));

  // Back again, and this time the taker is first.
  const commit = await app.repository.commit({ "app/moved.yaml": file("moved"), "other/moved.yaml": null });
  await app.refresh();
  await other.refresh();
  await Promise.all([app.ready(commit), other.ready(commit)]);
  expect([await uidOf(app, "moved"), await ownerOf(app, "moved")]).toEqual([uid, `${app.namespace}/app`]);

  await app.push({ "app/moved.yaml": null });
  expect(await app.get("ConfigMap", "moved")).toBeUndefined();
});

test("an object that two shards declare from different repositories has one owner, and passes on in place", async () => {
  const { app } = await twoShards();
  const uid = await uidOf(app, "moved");
  const { url } = await world.repository({ "moved.yaml": file("moved") });
  const channel = {
    apiVersion: `${ocm}/v1`,
    kind: "Channel",
    metadata: { name: "second" },
    spec: { type: "Git", pathname: url },
  };
  await app.apply(channel, subscription("rival", "second", { labels: blueLabel }));
  const rival = new App(world, app.namespace, "rival");
  expect(await rival.notReady("Conflict")).toContain(`belongs to Subscription ${app.namespace}/app`);

  await app.push({ "app/moved.yaml": null });
  await rival.ready();
  expect([await uidOf(app, "moved"), await ownerOf(app, "moved")]).toEqual([uid, `${app.namespace}/rival`]);
});

test("a shard whose watch has stalled deletes nothing of a Subscription that has left it", async () => {
  const { main, app } = await twoShards();
  main.api.intercept = ({ path, isWatch }, response) =>
    isWatch && path.endsWith("/subscriptions") && refuse(response, 500);
  main.api.cutWatches();
  const uid = await uidOf(app, "moved");
  const patch = {
    metadata: { labels: blueLabel, annotations: { [`${ocm}/git-desired-commit`]: (await app.status()).revision } },
  };
  await app.kubectl("patch", "appsub", "app", "--type=merge", "-p", JSON.stringify(patch));
  await app.refresh();

  // Only the stalled shard, which knows nothing of the pin, follows this commit.
  await app.repository.commit({ "app/moved.yaml": null });
  await deliverPush(main.url, app.repository);
  await eventually(async () =>
    expect(Object.keys(await scrape(main.url)).join()).not.toContain("fleetsync_subscriptions{"),
  );
  expect(await uidOf(app, "moved")).toBe(uid);
});
