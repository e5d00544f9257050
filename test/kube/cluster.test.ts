import { expect, test } from "vitest";
import { Cluster } from "../../src/kube/cluster.ts";
import { createLogger } from "../../src/kube/log.ts";
import { manualClock } from "../support/manual-clock.ts";

test("a group whose discovery lagged its CRD's last event is read again, once", async () => {
  const clock = manualClock();
  const resources = [];
  const client = { connection: { json: async () => ({ resources }) }, restores: { listen() {} } };
  const cluster = new Cluster({}, createLogger("silent"), clock, undefined, undefined, client);
  let announce;
  cluster.onKindsChanged = (listener) => {
    announce = listener;
    return () => {};
  };
  const found = [];
  const stop = cluster.onDiscoveryChanged((group) => found.push(cluster.discovery.find(`${group}/v1`, "Thing")));

  announce("example.com");
  await clock.advance(2000);
  announce("example.com");
  expect(await cluster.discovery.find("example.com/v1", "Thing")).toBeUndefined();
  resources.push({ name: "things", kind: "Thing" });
  await clock.advance(3000);
  expect(await Promise.all(found)).toMatchObject([undefined, undefined, { plural: "things" }]);

  announce("example.com");
  stop();
  expect(clock.pending()).toEqual([]);
});
