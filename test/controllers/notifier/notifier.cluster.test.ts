import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { notifierRecords, notifiers } from "../../../src/api/notifier.ts";
import { refuse } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { notifierFor, notifierStatus, startReceiver } from "../../support/receivers.ts";
import { useWorld } from "../../support/world.ts";

/** Tenants may reach these two. */
let hook;
let slow;
beforeAll(async () => {
  [hook, slow] = await Promise.all([startReceiver(), startReceiver()]);
});
afterAll(() => [hook, slow].map((each) => each.stop()));
const world = useWorld(() => ({ controllers: ["subscription", "notifier"], notifierHost: [hook.host, slow.host] }));

const good = { "app/a.yaml": yaml(configMap("a")) };
const broken = { "app/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [" };
const status = (namespace, expected, name) => notifierStatus(world.admin.client, namespace, expected, name);

async function notify(receiver, namespace, spec = {}, expected = undefined) {
  await world.apply(notifierFor(receiver, namespace, spec));
  onTestFinished(() => world.admin.client.delete(notifiers, { namespace, name: spec.name ?? "alerts" }));
  return status(namespace, expected, spec.name);
}

test("each change is sent once, through retries, restarts and a record that cannot be written", async () => {
  const app = await world.app(broken, { name: "once" });
  await app.condition("Ready", { status: "False" });
  await notify(hook, app.namespace);
  await app.kubectl("annotate", "notifier/alerts", "fleetsync.io/send-test=1");
  await hook.hears("alerts", "Test");
  await app.push(good);
  await hook.hears("once", "Recovered");

  const revision = (await app.push(broken)).attemptedRevision;
  expect(await hook.hears("once", "Recovered", "Failed")).toMatchObject({
    namespace: app.namespace,
    revision,
    message: expect.stringContaining("app/a.yaml"),
  });
  await app.refresh();
  await world.restartHub();
  await app.refresh();

  // The receiver takes the message, and then the record refuses to say so.
  hook.intercept = () => {
    world.api.intercept = ({ method, path }, response) =>
      method === "PUT" && path.includes("notifierrecords") && refuse(response, 500);
  };
  await app.push({ "app/a.yaml": yaml(configMap("a")) });
  await status(app.namespace, { reason: "WriteFailed" });
  hook.intercept = undefined;
  world.api.intercept = undefined;
  await status(app.namespace);
  expect([hook.events("alerts"), hook.events("once")]).toEqual([["Test"], ["Recovered", "Failed", "Recovered"]]);

  world.api.reset();
  await app.push({ "app/b.yaml": yaml(configMap("b")) });
  await app.push({ "app/a.yaml": null, "app/b.yaml": null, "app/README.md": "nothing" });
  const held = await hook.hears("once", "Recovered", "Failed", "Recovered", "DeletionsHeld");
  expect(held.message).toMatch(/^2 deletions held \(ConfigMap .*fleetsync approve -n \S+ once$/);
  await eventually(() => expect(world.api.writes("notifierrecords")).toHaveLength(2));

  const [record] = await world.admin.client.list(notifierRecords, { namespace: app.namespace });
  expect(record.metadata.ownerReferences).toMatchObject([{ kind: "Notifier", name: "alerts" }]);
});

test("a receiver that hangs and then fails delays nothing else, shows in the status, and gets all in order", async () => {
  const app = await world.app(good, { name: "late" });
  await app.ready();
  await notify(hook, app.namespace);
  await notify(slow, app.namespace, { name: "slow" });
  const hanging = [];
  slow.intercept = (response) => hanging.push(response);
  await app.push(broken);
  await hook.hears("late", "Failed");
  await app.push(good);
  await hook.hears("late", "Failed", "Recovered");
  expect(hanging.map(({ destroyed }) => destroyed)).toEqual([false]);

  slow.intercept = (response, { path }) => response.writeHead(503).end(`private words about ${path}`);
  hanging[0].writeHead(503).end();
  const failing = await status(app.namespace, { status: "False", reason: "SendFailed", pending: 2 }, "slow");
  expect(failing.message).toBe(`${slow.host}: the server failed (HTTP 503); it will be tried again`);
  const findings = JSON.parse((await world.fleetsync("doctor", "-o", "json")).stdout);
  expect(findings).toContainEqual(
    expect.objectContaining({ state: "problem", message: `Notifier ${app.namespace}/slow: ${failing.message}` }),
  );

  await world.stopHub();
  slow.intercept = undefined;
  await world.startHub();
  await slow.hears("late", "Failed", "Recovered");
  expect((await status(app.namespace, undefined, "slow")).lastSentTime).toBeDefined();
  expect(new Set(slow.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(2);
  expect(world.hubLog()).not.toMatch(/s3cr3t|private words/);
});

test("a tenant hears of its own namespace, at allowed hosts; a trusted namespace of others, anywhere", async () => {
  const unlisted = await startReceiver();
  onTestFinished(unlisted.stop);
  const [mine, theirs] = [await world.app(good, { name: "mine" }), await world.app(good, { name: "theirs" })];
  await Promise.all([mine.ready(), theirs.ready()]);
  await notify(unlisted, await world.namespace({ trusted: true }), { namespaces: [theirs.namespace] });
  await notify(hook, mine.namespace, { name: "greedy", namespaces: ["*"] }, { reason: "InvalidNotifier" });
  const refusal = await notify(unlisted, mine.namespace, {}, { reason: "HostNotAllowed" });
  expect(refusal.message).toContain(`may not reach ${unlisted.host}; ask an administrator`);

  await theirs.push(broken);
  await mine.push(broken);
  await unlisted.hears("theirs", "Failed");
  await status(mine.namespace, { reason: "HostNotAllowed", pending: 1 });
  // Correcting the Secret is enough.
  await world.apply(notifierFor(hook, mine.namespace));
  await hook.hears("mine", "Failed");
  expect([hook.events("theirs"), unlisted.events("mine")]).toEqual([[], []]);
});
