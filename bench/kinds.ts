import { setTimeout } from "node:timers/promises";
import type { KubeObject } from "../src/api/object.ts";
import { subscriptions } from "../src/api/subscription.ts";
import { ensure } from "../src/apply/ensure.ts";
import { type Row, summarize } from "./report.ts";
import { type Rig, withVariables } from "./rig.ts";
import { type BenchSource, filesOf, isReady, startSource, subscribe } from "./source.ts";

const group = "bench.fleetsync.io";
const kinds = Array.from({ length: 60 }, (_, index) => `Kind${index}`);

/** The sockets that a hub opens for one Subscription of 60 kinds, each of which it watches. */
export async function benchKinds(rig: Rig): Promise<Row[]> {
  await ensure(rig.cluster, kinds.map(definitionOf));
  const objects = kinds.map((kind) => ({ apiVersion: `${group}/v1`, kind, metadata: { name: kind.toLowerCase() } }));
  const source = await startSource(rig, filesOf("app", objects));
  const { http2, http1 } = await summarize(
    async () => ({
      http2: await socketsAdded(rig, source),
      http1: await withVariables({ DISABLE_HTTP2: "true" }, () => socketsAdded(rig, source)),
    }),
    ["http2"],
  );
  await source.stop();
  const result = `${http2} more; ${http1} by HTTP/1.1`;
  return [{ measure: "Sockets for 60 kinds in one Subscription", result, target: "under 10", met: http2 < 10 }];
}

async function socketsAdded(rig: Rig, source: BenchSource): Promise<number> {
  const target = { namespace: await rig.namespace(), name: "app" };
  const hub = await rig.hub(target.namespace);
  await source.offer(target.namespace);
  // For the hub's own watches to open.
  await setTimeout(1500);
  const before = hub.openSockets();
  await rig.secondsUntil(subscriptions, target, isReady, () => subscribe(rig, target, "app"));
  const added = hub.openSockets() - before;
  await hub.stop();
  return added;
}

function definitionOf(kind: string): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const version = { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions: [version] },
  };
}
