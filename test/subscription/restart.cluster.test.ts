import { describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();

/** Each as its method and its path from the resource on. */
const requests = () =>
  world.api
    .matching("")
    .map(({ method, path }) => `${method} ${path.replace(/^.*?\/v1\w*\/(namespaces\/.*?\/)?/, "")}`);

describe("cost follows the change", () => {
  test("one changed file is one object request, a commit elsewhere only the status, and an idle poll nothing", async () => {
    const app = await world.app(configMapFiles(300), { channel: { annotations: { "fleetsync.io/schedule": "1s" } } });
    await app.ready();
    expect(world.api.matching(`/${app.namespace}/configmaps`)).toHaveLength(300);
    expect(Object.keys((await app.status()).statuses["/"].packages)).toHaveLength(250);
    expect((await app.details()).statuses.packages).toHaveLength(300);

    world.api.reset();
    const changed = await app.repository.commit({ "app/c7.yaml": yaml(configMap("c7", { key: "new" })) });
    await app.ready(changed);
    expect(world.api.matching("/configmaps").map(({ method, path }) => [method, path.split("/").at(-1)])).toEqual([
      ["PATCH", "c7"],
    ]);

    await eventually(async () => expect(await app.kubectl("get", "events")).toContain(changed.slice(0, 10)));
    world.api.reset();
    await app.ready(await app.repository.commit({ "docs/notes.md": "unrelated" }));
    const polls = () => world.git.seen(app.repository.name, "refs").length;
    const before = polls();
    await eventually(() => expect(polls()).toBeGreaterThan(before + 1));
    expect(requests()).toEqual(["PATCH subscriptions/app/status"]);
  });

  test("a first sync reads only its inventory, and makes six writes beside its objects", async () => {
    world.api.reset();
    const app = await world.app(configMapFiles(1));
    await app.ready();
    await eventually(() => expect(requests()).toContain("POST events"));
    const own = requests().filter((each) => /subscription|inventories|events/.test(each));
    expect(own.map((each) => each.replace(/(inventories)\/.*/, "$1")).sort()).toEqual([
      "GET inventories",
      "PATCH subscriptions/app",
      "PATCH subscriptions/app/status",
      "POST events",
      "POST inventories",
      "POST subscriptionstatuses",
      "PUT inventories",
    ]);
  });

  test("a commit elsewhere is still the revision in force after a restart without Git", async () => {
    const app = await world.app(configMapFiles(2));
    await app.ready();
    const unrelated = await app.repository.commit({ "docs/notes.md": "unrelated" });
    await app.annotate("example.com/edited=true");
    expect(await app.status({ revision: unrelated })).toHaveProperty("sameObjectsAs");

    await world.stopHub();
    await app.kubectl("delete", "configmap", "c1");
    world.git.intercept = (_seen, response) => response.writeHead(503).end();
    await world.startHub();
    await app.notReady("FetchFailed");
    expect(await app.status()).toMatchObject({ revision: unrelated });
    await eventually(async () => expect(await app.names()).toEqual(["c0", "c1"]));
    await eventually(async () => expect(await app.status()).not.toHaveProperty("sameObjectsAs"));
    expect(await app.status()).toMatchObject({ revision: unrelated });
  });

  test("a restart writes nothing that is unchanged, and repairs what drifted meanwhile", async () => {
    const app = await world.app(configMapFiles(20));
    await app.ready();
    await world.stopHub();
    await app.kubectl("patch", "configmap", "c3", "-p", '{"data":{"key":"edited"}}');
    await app.kubectl("delete", "configmap", "c4");
    world.api.reset();
    await world.startHub();
    await eventually(() => expect(world.api.writes("/inventories/").length).toBeGreaterThan(0));
    await app.refresh();
    expect(
      world.api
        .writes("/configmaps")
        .map(({ path }) => path.split("/").at(-1))
        .sort(),
    ).toEqual(["c3", "c4"]);
    expect(world.git.seen(app.repository.name, "fetch")).toHaveLength(1);
  });
});

describe("kill -9", () => {
  const generation = (name) =>
    Object.fromEntries([0, 1, 2].map((index) => [`app/${index}.yaml`, yaml(configMap(`${name}-${index}`))]));
  const points = {
    "before the inventory is written": ({ path, method }) => method === "PUT" && path.includes("/inventories/"),
    "among the applies": ({ path, method }) => method === "PATCH" && path.endsWith("/dropped-2"),
    "among the deletions": ({ path, method }) => method === "DELETE" && path.endsWith("/first-2"),
    "before the result is recorded": ({ path }) =>
      path.includes("/inventories/") && world.api.requests.some(({ method }) => method === "DELETE"),
  };

  test.each(Object.keys(points))(
    "%s leaves no orphan, even if the interrupted revision is never synced again",
    async (point) => {
      const app = await world.app(generation("first"), { annotations: { "fleetsync.io/prune-limit": "100%" } });
      await app.ready();
      await world.stopHub();
      await app.repository.commit(generation("dropped"));
      world.api.reset();
      const reached = new Promise((resolve) => {
        world.api.intercept = (request) => points[point](request) && !resolve();
      });
      await world.startHub({ asProcess: true });
      await reached;
      await world.stopHub("KILL");

      world.api.intercept = undefined;
      const revision = await app.repository.commit(generation("last"));
      await world.startHub();
      await app.ready(revision);
      expect(await app.names()).toEqual(["last-0", "last-1", "last-2"]);
    },
  );
});

test("a termination signal ends the controller cleanly", async () => {
  await world.restartHub({ asProcess: true });
  await (await world.app(configMapFiles(1))).ready();
  expect(await world.stopHub("TERM")).toBe(0);
  expect(JSON.parse(world.hubLog().trim().split("\n").at(-1))).toMatchObject({ level: "info", msg: "stopping" });
});
