import { expect, test } from "vitest";
import { configMapFiles, ocm } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const run = (app, ...args) => world.fleetsync("-n", app.namespace, ...args);

test("sync --wait returns once the newest commit is applied, and fails with the cause when it cannot be", async () => {
  const app = await world.app(configMapFiles(1));
  await app.ready();
  const revision = await app.repository.commit(configMapFiles(2));
  expect(await run(app, "sync", "app", "--wait")).toMatchObject({
    status: 0,
    stdout: `${app.namespace}/app: 2 objects applied from ${revision.slice(0, 10)}\n`,
  });
  await app.repository.commit({ "app/c0.yaml": "kind: [" });
  expect(await run(app, "sync", "app", "--wait")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("RenderFailed: app/c0.yaml:1"),
  });
});

test("a selector pauses and resumes across namespaces, and one refusal does not stop the others", async () => {
  const labels = { team: world.prefix };
  const [one, two] = await Promise.all([0, 1].map(() => world.app(configMapFiles(1), { labels })));
  const bystander = await one.sibling("other", { path: "nowhere" });
  const selector = ["-A", "-l", `team=${world.prefix}`, "--wait"];
  await Promise.all([one.ready(), two.ready()]);
  expect((await world.fleetsync("pause", ...selector)).status).toBe(0);
  for (const app of [one, two]) expect((await app.subscription()).status.message).toBe("Paused");
  expect((await bystander.subscription()).metadata.labels).toBeUndefined();

  await one.kubectl("delete", "configmap", "c0");
  expect((await run(one, "resume", "app", "--wait")).status).toBe(0);
  expect(await one.names()).toEqual(["c0"]);
  expect((await one.subscription()).metadata.annotations[`${ocm}/manual-refresh-time`]).toBeUndefined();

  const { status, stdout, stderr } = await world.fleetsync("sync", ...selector);
  expect(status).toBe(1);
  expect(stdout).toContain(`${one.namespace}/app: 1 object applied`);
  expect(stderr).toContain(`${two.namespace}/app: it is paused`);
});

test("sync --wait fails when a time window puts the sync off, or nothing answers in time", async () => {
  const hours = [{ start: "12:00AM", end: "12:00AM" }];
  const app = await world.app(configMapFiles(1));
  await app.ready();
  await app.kubectl(
    "patch",
    "appsub/app",
    "--type=merge",
    "-p",
    JSON.stringify({ spec: { timewindow: { windowtype: "blocked", hours } } }),
  );
  expect(await run(app, "sync", "app", "--wait")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("put off: the time window never opens"),
  });
  await world.stopHub();
  expect(await run(app, "sync", "app", "--wait", "--timeout", "1s")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("timed out: no answer has come"),
  });
});

test("an ambiguous selection changes nothing", async () => {
  const app = await world.app(configMapFiles(1));
  const refusals = [
    [[], "in one way"],
    [["-l", ""], "the selector is empty"],
    [["-l", "team=none"], 'no Subscription that matches "team=none"'],
    [["app", "typo"], 'no Subscription "typo"'],
    [["app", "--timeout", "soon"], "such as 90s"],
  ];
  for (const [args, text] of refusals)
    expect(await run(app, "pause", ...args)).toMatchObject({ status: 1, stderr: expect.stringContaining(text) });
  expect((await app.subscription()).metadata.labels).toBeUndefined();
});
