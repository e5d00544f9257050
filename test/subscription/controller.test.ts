import { expect, onTestFinished, test, vi } from "vitest";
import { Cluster } from "../../src/kube/cluster.ts";
import { createLogger } from "../../src/kube/log.ts";
import { SubscriptionController } from "../../src/subscription/controller.ts";
import { Tracker } from "../../src/subscription/source/tracker.ts";
import { manualClock } from "../support/manual-clock.ts";

test("a source is rendered again when a CRD changes, and once more when discovery has caught up", async () => {
  const clock = manualClock();
  const client = { connection: {}, restores: { listen() {} } };
  const cluster = new Cluster({}, createLogger("silent"), clock, undefined, undefined, client);
  const subscription = { metadata: { namespace: "team", name: "web", uid: "1" }, spec: { channel: "app" } };
  const crdListeners = new Set();
  cluster.watches.open = ({ kind }) => {
    const items = kind === "Subscription" ? [subscription] : [];
    const listeners = kind === "CustomResourceDefinition" ? crdListeners : new Set();
    const listen = (listener) => {
      listeners.add(listener);
      return () => listeners.delete(listener);
    };
    return { informer: { listed: async () => true, items: () => items, get: () => items[0], listen }, release() {} };
  };
  onTestFinished(() => vi.restoreAllMocks());
  vi.spyOn(SubscriptionController.prototype, "reconcile").mockResolvedValue(undefined);
  vi.spyOn(Tracker.prototype, "follow").mockReturnValue(undefined);
  const renderAgain = vi.spyOn(Tracker.prototype, "renderAgain");
  const controller = new SubscriptionController(cluster, undefined, undefined, {
    trust: { trustedNamespaces: [], tenantClusterKinds: [] },
    environment: {},
    healthRules: "none",
    serves: () => true,
    isInOtherShard: () => false,
  });
  await controller.start();

  for (const listener of crdListeners) listener(undefined, {}, "servicemonitors.monitoring.coreos.com");
  expect(renderAgain).toHaveBeenCalledTimes(1);
  await clock.advance(3000);
  expect(renderAgain).toHaveBeenCalledTimes(2);
  await controller.stop();
  expect(crdListeners.size).toBe(0);
});
