import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { writeConcurrency } from "../../src/apply/sync/pass.ts";
import { startHub } from "../../src/runtime/hub.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, ocm, yaml } from "../support/manifests.ts";
import { connect } from "../support/plane.ts";
import { ShiftedClock } from "../support/shifted-clock.ts";
import { useWorld } from "../support/world.ts";

// The world's own hub stands idle, and one on a clock that the tests can set takes its place.
const world = useWorld({ controllers: [] });
const clock = new ShiftedClock();
let stopHub: () => Promise<void>;

async function start() {
  // The connection keeps the real clock, or each jump would time out the requests under way.
  const cluster = Object.assign(connect(world.api.kubeconfig), { clock });
  const options = { controllers: ["subscription"], watchNamespace: [`${world.prefix}-*`] };
  const hub = await startHub(cluster, { ...options, cacheDir: join(world.folder, "cache") });
  stopHub = () => hub.stop().then(() => cluster.close());
}
beforeAll(start);
afterAll(() => stopHub());

const timewindow = { hours: [{ start: "10:00PM", end: "2:00AM" }] };
let day = 0;
const at = (time, later = 0) => `2040-01-${String(day + later).padStart(2, "0")}T${time}Z`;
const close = () => clock.set(at("02:01:00", 1));
const reopen = () => clock.set(at("22:00:00", 1));
const nightly = (files, options) => world.app(files, { spec: { timewindow }, ...options });
const writes = (app) => world.api.writes(`${app.namespace}/configmaps`).filter(({ query }) => !query.has("dryRun"));

beforeEach(() => {
  day += 2;
  clock.set(at("23:00:00"));
});

test("a closed window stops commits, pruning, repairs and manual syncs, and its opening lets them all through", async () => {
  const app = await nightly(configMapFiles(3));
  await app.ready();
  close();
  await app.status({ message: "Blocked", phase: "Subscribed", windowOpensAt: at("22:00:00", 1) });
  await app.condition("Healthy", { status: "True" });
  await app.ready();
  world.api.reset();

  await app.kubectl("patch", "configmap", "c0", "-p", '{"data":{"key":"edited"}}');
  expect((await app.condition("Drifted", { status: "True" })).message).toContain("next opens");
  const status = await app.push({ "app/c1.yaml": null, "app/new.yaml": yaml(configMap("new")) });
  expect(status).toMatchObject({ message: "Blocked", phase: "Subscribed" });
  expect(status.reason).toContain(`waits with 2 changes; the time window next opens at ${at("22:00:00", 1)}`);
  expect((await world.fleetsync("status", "-n", app.namespace)).stdout).toMatch(/app +Blocked +True/);
  expect(writes(app)).toEqual([]);

  reopen();
  await app.ready();
  expect(await app.status({ message: "Active" })).not.toHaveProperty("windowOpensAt");
  expect(await app.names()).toEqual(["c0", "c2", "new"]);
  expect((await app.get("ConfigMap", "c0")).data.key).toBe("value");
});

test("one that is up to date stays Ready over a restart and an unrelated commit, and its dependents go ahead", async () => {
  const app = await nightly({ ...configMapFiles(1), "later/x.yaml": yaml(configMap("x")) });
  await app.ready();
  await stopHub();
  close();
  await app.repository.commit({ "README.md": "news" });
  await start();
  await app.status({ message: "Blocked" });
  const dependent = await app.sibling("later", { path: "later", annotations: { "fleetsync.io/depends-on": "app" } });
  await dependent.ready();

  await app.push({ "app/c0.yaml": yaml(configMap("c0", { key: "new" })), "later/y.yaml": yaml(configMap("y")) });
  await dependent.refresh();
  await dependent.notReady("DependencyNotReady");
});

test("the opening checks the source, so a window between two polls misses no commit", async () => {
  clock.set(at("21:58:00", 1));
  const channel = { annotations: { [`${ocm}/reconcile-rate`]: "low" } };
  const app = await nightly(configMapFiles(1), { channel });
  await app.notReady("Blocked");
  const revision = await app.repository.commit(configMapFiles(2));
  reopen();
  await app.ready(revision);
  expect(await app.names()).toEqual(["c0", "c1"]);
});

test("with polling off the window still gates, and a sync asked for meanwhile is served at the opening", async () => {
  const annotations = { [`${ocm}/reconcile-rate`]: "off", "fleetsync.io/drift": "report" };
  const app = await nightly(configMapFiles(1), { annotations });
  await app.ready();
  close();
  await app.status({ message: "Blocked" });
  await app.kubectl("delete", "configmap", "c0");
  await app.condition("Drifted", { status: "True" });
  await app.refresh();
  expect(await app.names()).toEqual([]);
  reopen();
  await eventually(async () => expect(await app.names()).toEqual(["c0"]));
});

test("the closing stops a sync that is under way, and the next window finishes it", async () => {
  const app = await nightly(configMapFiles(1));
  await app.ready();
  const held = [];
  world.api.intercept = ({ method, path }) =>
    method === "PATCH" && path.includes("/configmaps/") && new Promise((release) => held.push(release));
  await app.repository.commit(configMapFiles(60));
  await app.annotate(`${ocm}/manual-refresh-time=now`);
  await eventually(() => expect(held).toHaveLength(writeConcurrency));
  world.api.intercept = undefined;
  close();
  await new Promise((resolve) => clock.after(0, resolve));
  for (const release of held) release(false);

  await app.status({ message: "Blocked" });
  expect(await app.names()).toHaveLength(writeConcurrency + 1);
  reopen();
  await app.ready();
  expect(await app.names()).toHaveLength(60);
});

test("held deletions stay on show while it is closed, and an approval takes effect at the opening", async () => {
  const app = await nightly(configMapFiles(3), { annotations: { "fleetsync.io/prune-limit": "0" } });
  await app.ready();
  await app.push({ "app/c0.yaml": null });
  close();
  await app.status({ message: "Blocked", heldDeletions: { count: 1 } });
  expect((await world.fleetsync("approve", "-n", app.namespace, "app")).status).toBe(0);
  await app.refresh();
  expect(await app.names()).toHaveLength(3);
  reopen();
  await app.ready();
  expect(await app.names()).toEqual(["c1", "c2"]);
});

test("a bad value writes nothing until it is corrected", async () => {
  const app = await world.app(configMapFiles(1), { spec: { timewindow: { location: "Toronto" } } });
  expect(await app.notReady("InvalidTimeWindow")).toContain('spec.timewindow.location is "Toronto"');
  await app.status({ phase: "Failed", message: "Blocked" });
  expect(await app.names()).toEqual([]);
  await app.kubectl("patch", "appsub", "app", "--type=merge", "-p", '{"spec":{"timewindow":{"location":"UTC"}}}');
  await app.ready();
});

test("deleting a Subscription does not wait for its window", async () => {
  const app = await nightly(configMapFiles(1));
  await app.ready();
  close();
  await app.status({ message: "Blocked" });
  await app.kubectl("delete", "appsub", "app", "--timeout=40s");
  expect(await app.names()).toEqual([]);
});
