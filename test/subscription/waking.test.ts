import { expect, test } from "vitest";
import { Waiters } from "../../src/subscription/ownership/waiters.ts";
import { Upstreams } from "../../src/subscription/promotion/upstreams.ts";
import { RenderOrder } from "../../src/subscription/source/render-order.ts";

test("a change wakes those that wait, and those that turn out to, but no one else who was running", () => {
  const woken = [];
  const waiters = new Waiters((key) => woken.push(key));
  waiters.begin("waits")(true);
  waiters.begin("cause")(true);
  const [willWait, willNot] = [waiters.begin("will wait"), waiters.begin("will not")];
  waiters.changed("cause");
  willWait(true);
  willNot(false);
  expect(woken).toEqual(["waits", "will wait"]);
});

test("a Channel bears only on those that are promoted from its Subscriptions", () => {
  const all = new Map();
  const upstreams = new Upstreams(
    (key) => all.get(key),
    () => undefined,
  );
  const set = (name, channel, from) => {
    const annotations = from ? { "fleetsync.io/promote-from": from, "fleetsync.io/promote-after": "1s" } : {};
    all.set(`team/${name}`, { metadata: { namespace: "team", name, annotations }, spec: { channel } });
    return upstreams.observe(`team/${name}`);
  };
  set("web-dev", "web");
  set("api-dev", "api");
  set("web", "web-prod", "web-dev");
  set("api", "api-prod", "api-dev");
  expect(upstreams.followersOfChannel("team/web")).toEqual(["team/web"]);
  expect(upstreams.followersOfChannel("team/other")).toEqual([]);

  expect(set("web", "web-prod", "api-dev")).toEqual(["team/api-dev"]);
  expect(upstreams.followersOfChannel("team/web")).toEqual([]);
  expect(upstreams.soaksOn("team/api-dev")).toEqual([1000, 1000]);
});

test("a folder that a commit changed is rendered before those that it left", async () => {
  const orders = { a: new RenderOrder(), b: new RenderOrder(), c: new RenderOrder() };
  const commit = async (ids) => {
    const entries = Object.entries(ids).map(([name, id]) => ({ name, id, type: "folder" }));
    const tree = { root: { name: "", id: "", type: "folder" }, list: async () => entries };
    const rendered = [];
    await Promise.all(Object.keys(ids).map((name) => orders[name].turnFor(tree, name).then(() => rendered.push(name))));
    return rendered;
  };
  expect(await commit({ a: "1", b: "2", c: "3" })).toEqual(["a", "b", "c"]);
  expect(await commit({ a: "1", b: "2", c: "4" })).toEqual(["c", "a", "b"]);
});
