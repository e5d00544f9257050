import { randomBytes } from "node:crypto";
import { bundles, clusterInfos, deliveries } from "../src/api/delivery.ts";
import type { KubeObject } from "../src/api/object.ts";
import { mebibyte } from "../src/api/quantity.ts";
import { type Subscription, subscriptions } from "../src/api/subscription.ts";
import { until } from "../src/sandbox/until.ts";
import { startLightAgents } from "./light-agents.ts";
import { mebibytes, type Row } from "./report.ts";
import { type Rig, smallObject } from "./rig.ts";
import { filesOf, isReady, startSource, subscribe } from "./source.ts";

const clusters = 100;
const objects = 500;

/** A ConfigMap of 10 KB of random text, which compresses as little as text can. */
function largeObject(index: number): KubeObject {
  return { ...smallObject(index), data: { value: randomBytes(7500).toString("base64") } };
}

/** What 5 MB for 100 clusters costs the hub: to store, to change, and to start up with. */
export async function benchStorage(rig: Rig): Promise<Row[]> {
  const { client } = rig.cluster;
  const content = Array.from({ length: objects }, (_, index) => largeObject(index));
  const source = await startSource(rig, filesOf("app", content));
  const target = { namespace: await rig.namespace(), name: "app" };
  const first = await rig.hub(target.namespace);
  const agents = startLightAgents(rig.cluster, clusters);
  await agents.declare();
  await until("the agents", () => agents.isSettled(), 600);
  await source.offer(target.namespace);
  await rig.secondsUntil(subscriptions, target, isReady, () => subscribe(rig, target, "app", { clusterSelector: {} }));
  const stored = await Promise.all([client.list(bundles), client.list(deliveries), client.list(clusterInfos)]);
  const [inBundles = 0, ...perCluster] = stored.map((list) => JSON.stringify(list).length);
  const [delivery = 0, info = 0] = perCluster.map((bytes) => Math.round(bytes / clusters));
  await first.stop();

  const hub = await rig.hub(target.namespace);
  const before = await rig.objectRequests("bundles");
  const revision = await source.repository.commit(filesOf("app", [largeObject(0)]));
  const isDelivered = (each: Subscription): boolean => isReady(each) && each.status?.revision === revision;
  await rig.secondsUntil(subscriptions, target, isDelivered, () => source.announce(hub));
  const written = (await rig.objectRequests("bundles")).writes - before.writes;
  const memory = hub.peakMebibytes();
  await Promise.all([hub.stop(), agents.stop(), source.stop()]);

  const total = (inBundles + clusters * (delivery + info)) / mebibyte;
  return [
    {
      measure: "5 MB to 100 clusters: Bundles, Deliveries and ClusterInfos, as JSON",
      result: `${total.toFixed(1)} MiB: ${stored[0].length} Bundles, and ${delivery} + ${info} bytes for each cluster`,
      target: "15 MiB",
      met: total < 15,
    },
    mebibytes("Hub's peak memory over a restart with an empty cache, and one commit", memory, 250),
    { measure: "Bundles written for one changed file", result: `${written}`, target: "1", met: written === 1 },
  ];
}
