import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startHub } from "../../src/runtime/hub.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, deployment, subscription, yaml } from "../support/manifests.ts";
import { connect } from "../support/plane.ts";
import { ShiftedClock } from "../support/shifted-clock.ts";
import { useWorld } from "../support/world.ts";

// The world's own hub stands idle, and one on a clock that the tests can set takes its place.
const world = useWorld({ controllers: [] });
const clock = new ShiftedClock();
let stopHub: () => Promise<void>;

async function start() {
  const cluster = Object.assign(connect(world.api.kubeconfig), { clock });
  const options = { controllers: ["subscription"], watchNamespace: [`${world.prefix}-*`] };
  const hub = await startHub(cluster, { ...options, cacheDir: join(world.folder, "cache") });
  stopHub = () => hub.stop().then(() => cluster.close());
}
beforeAll(start);
afterAll(() => stopHub());

const eventsOf = async ({ namespace, name }) =>
  (await world.list("Event", { namespace }))
    .filter(({ involvedObject }) => involvedObject.name === name)
    .map(({ type, reason }) => `${type} ${reason}`);
const recorded = (app, event) => eventually(async () => expect(await eventsOf(app)).toContain(event));

test("an object on a finalizer is terminating, then stuck, and pruned only when it is gone", async () => {
  const held = configMap("held", {}, { finalizers: ["example.com/hold"] });
  const app = await world.app({ ...configMapFiles(2), "app/held.yaml": yaml(held) });
  await app.ready();
  await app.push({ "app/held.yaml": null });
  expect(await app.notReady("Terminating")).toMatch(/ConfigMap \S+held: .*example\.com\/hold/);
  clock.set(new Date(clock.now() + 301_000).toISOString());
  await app.condition("Failing", { reason: "DeletionStuck" });
  await recorded(app, "Warning DeletionStuck");
  expect(await eventsOf(app)).not.toContain("Normal Pruned");

  await app.kubectl("patch", "configmap/held", "--type=merge", "-p", '{"metadata":{"finalizers":null}}');
  await app.ready();
  await recorded(app, "Normal Pruned");
});

test("a dependency whose workload has failed records a Warning, and holds its dependant until it is fixed", async () => {
  const first = await world.app({
    "app/web.yaml": yaml(deployment("web", { image: "failing:1" })),
    ...configMapFiles(1, "next"),
  });
  const second = await first.sibling("second", { path: "next", annotations: { "fleetsync.io/depends-on": "app" } });
  await first.condition("Failing", { reason: "Unhealthy" });
  await recorded(first, "Warning Unhealthy");
  await second.condition("Ready", { reason: "DependencyNotReady", message: expect.stringContaining("not Healthy") });
  expect(await second.names()).toEqual([]);
  expect((await first.details()).statuses.packages).toMatchObject([{ name: "web", phase: "Failed" }]);

  await first.push({ "app/web.yaml": yaml(deployment("web")) });
  await second.ready();
  await recorded(first, "Normal TroubleEnded");
});

test("a Subscription that includes itself is Healthy, and one that it declares may depend on it", async () => {
  const child = subscription("child", "source", { path: "child", annotations: { "fleetsync.io/depends-on": "app" } });
  const root = await world.app({
    "app/all.yaml": yaml(subscription("app", "source", { path: "app" }), child),
    ...configMapFiles(1, "child"),
  });
  await root.condition("Healthy", { status: "True" });
  expect(await root.names()).toEqual(["c0"]);
});

test("the last change outlasts unrelated commits and a restart, and is a range if commits arrive together", async () => {
  const app = await world.app(configMapFiles(1));
  await app.ready();
  const { revision, lastChange } = await app.push({ "app/c0.yaml": yaml(configMap("c0", { key: "new" })) });
  const [subject, author] = (await app.repository.git("log", "-1", "--format=%s%n%an")).split("\n");
  expect(lastChange).toEqual({ revision, subject, author });
  await stopHub();
  await start();
  const later = await app.push({ "README.md": "Unrelated." });
  expect(later.revision).not.toBe(revision);
  expect(later.lastChange).toEqual(lastChange);

  await stopHub();
  await app.repository.commit({ "app/c0.yaml": yaml(configMap("c0", { key: "newer" })) });
  const newest = await app.repository.commit({ "README.md": "Unrelated again." });
  await start();
  await app.status({ lastChange: { revision: newest, comparedWith: later.revision } });
  const { stdout } = await world.fleetsync("status", `${app.namespace}/app`);
  expect(stdout).toContain(`, or another commit between it and ${later.revision.slice(0, 10)}`);
});
