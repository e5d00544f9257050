import { expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { configMapFiles } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";
import { scrape } from "./support.ts";

const world = useWorld({ listen: "127.0.0.1:0" });
const shows = (expected) => eventually(async () => expect(await scrape(world.hub.url)).toMatchObject(expected));
const writes = (action) => `fleetsync_object_writes_total{owner="Subscription",action="${action}"}`;
const fetches = 'fleetsync_source_fetch_duration_seconds_count{type="Git",result="success"}';

test("the metrics follow a Subscription through a sync, drift, a held deletion, an outage and its removal", async () => {
  const app = await world.app(configMapFiles(3));
  const identity = `subscription_namespace="${app.namespace}",subscription_name="app"`;
  await shows({
    'fleetsync_subscriptions{ready="True",reason="Applied",healthy="True"}': 1,
    [writes("created")]: 3,
    [writes("repaired")]: 0,
    [fetches]: 1,
    'fleetsync_queue_depth{queue="subscription",state="waiting"}': 0,
    [`git_successful_pull_time_count{${identity}}`]: 1,
    [`local_deployment_successful_time_count{${identity}}`]: expect.any(Number),
  });

  await app.kubectl("patch", "configmap", "c0", "-p", '{"data":{"key":"edited"}}');
  // A request for a sync would interrupt the reconcile that repairs it, before that has counted its write.
  await shows({ [writes("repaired")]: 1 });
  await app.refresh();
  await shows({ [writes("created")]: 3, [writes("repaired")]: 1, [fetches]: 1 });

  await app.push({ "app/c0.yaml": null, "app/c1.yaml": null, "app/c2.yaml": null, "app/README": "empty" });
  await shows({
    [`fleetsync_held_deletions{${identity}}`]: 3,
    [`fleetsync_subscription_trouble{${identity},trouble="NotReady",reason="DeletionsHeld"}`]: 1,
    [fetches]: 2,
  });

  world.git.intercept = (_seen, response) => response.writeHead(500).end();
  await app.refresh();
  const failures = 'fleetsync_source_check_duration_seconds_count{type="Git",result="failure"}';
  expect((await scrape(world.hub.url))[failures]).toBeGreaterThan(0);

  await shows({ [`git_failed_pull_time_count{${identity}}`]: expect.any(Number) });

  await app.kubectl("delete", "appsub", "app");
  await shows({ [writes("deleted")]: 3 });
  await eventually(async () => expect(Object.keys(await scrape(world.hub.url)).join()).not.toContain(app.namespace));
});
