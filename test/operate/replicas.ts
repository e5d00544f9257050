import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startHub } from "../../src/runtime/hub.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { connect } from "../support/plane.ts";
import { useWorld } from "../support/world.ts";

/** A world whose own hub runs nothing: each test starts its replicas, and each of those has a recording proxy. */
export function useReplicas() {
  const world = useWorld({ controllers: [] });

  async function proxy() {
    const api = await startApiProxy(world.kubeconfig, join(world.folder, world.unique("kubeconfig")));
    onTestFinished(api.stop);
    return api;
  }

  /** A namespace for one test's Leases and Subscriptions. */
  async function ground() {
    const namespace = world.unique("ground");
    await world.kubectl("create", "namespace", namespace);
    return namespace;
  }

  async function replica(namespace, { intercept, ...options } = {}) {
    const api = await proxy();
    api.intercept = intercept;
    const cluster = connect(api.kubeconfig);
    const hub = await startHub(cluster, {
      controllers: ["subscription"],
      watchNamespace: [namespace],
      cacheDir: join(world.folder, world.unique("cache")),
      listen: "127.0.0.1:0",
      leaderElect: true,
      leaseNamespace: namespace,
      // No test waits this long, so a successor proves a hand-over.
      leaseDuration: 600_000,
      ...options,
    });
    let stopping;
    const stop = () => (stopping ??= hub.stop().then(() => cluster.close()));
    onTestFinished(stop);
    return { api, url: hub.url, stop };
  }

  return { world, proxy, ground, replica };
}
