import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { notifierRecords, notifiers } from "../../../src/api/notifier.ts";
import { refuse } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { notifierFor, notifierStatus, startReceiver } from "../../support/receivers.ts";
import { useWorld } from "../../support/world.ts";

let hook;
beforeAll(async () => {
  hook = await startReceiver();
});
afterAll(() => hook.stop());
const world = useWorld(() => ({ controllers: ["subscription", "notifier"], notifierHost: [hook.host] }));

const good = { "app/a.yaml": yaml(configMap("a")) };
const broken = { "app/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [" };
const status = (namespace, expected) => notifierStatus(world.admin.client, namespace, expected);

test("each change is sent once, through retries, restarts and a record that cannot be written", async () => {
  const app = await world.app(broken, { name: "once" });
  await app.condition("Ready", { status: "False" });
  await world.apply(notifierFor(hook, app.namespace));
  onTestFinished(() => world.admin.client.delete(notifiers, { namespace: app.namespace, name: "alerts" }));
  await status(app.namespace);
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
