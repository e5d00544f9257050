import { setTimeout } from "node:timers/promises";
import { type Delivery, deliveries } from "../src/api/delivery.ts";
import { labels } from "../src/api/keys.ts";
import { typeMeta } from "../src/api/object.ts";
import { subscriptions } from "../src/api/subscription.ts";
import { until } from "../src/sandbox/until.ts";
import { startLightAgents } from "./light-agents.ts";
import { atMost, duration, mebibytes, type Row, summarize } from "./report.ts";
import { type Rig, seconds, smallObject } from "./rig.ts";
import { filesOf, isReady, startSource, subscribe } from "./source.ts";

const timeoutSeconds = 1800;

/** One commit to many clusters, beside a bare loop that writes copies of the same Deliveries for the same agents to answer. */
export async function benchFleet(rig: Rig, count: number): Promise<Row[]> {
  const { client } = rig.cluster;
  const files = (value: string): Record<string, string> =>
    filesOf(
      "app",
      [0, 1, 2, 3].map((index) => smallObject(index, value)),
    );
  const source = await startSource(rig, files("first"));
  const target = { namespace: await rig.namespace(), name: "app" };
  const hub = await rig.hub(target.namespace);
  const agents = startLightAgents(rig.cluster, count);
  const settle = (): Promise<unknown> => until("the agents", () => agents.isSettled(), timeoutSeconds);
  const joining = await seconds(() => agents.declare().then(settle));
  await source.offer(target.namespace);
  const first = await rig.secondsUntil(subscriptions, target, isReady, () =>
    subscribe(rig, target, "app", { clusterSelector: {} }),
  );

  const writeCopies = async (): Promise<number> => {
    const copies = (await client.list(deliveries, { labelSelector: labels.hostingSubscription })).map(copyOf);
    return seconds(() => rig.bareApply(copies)).finally(settle);
  };
  await writeCopies(); // Creates them, as the rounds only change them.
  const { floor, written, ready, fetches } = await summarize(async () => {
    const revision = await source.repository.commit(files(String(Date.now())));
    await setTimeout(1500);
    const before = source.requests.fetches;
    const isWritten = ({ spec }: Delivery): boolean => spec.revision === revision;
    const written = await rig.secondsUntil(deliveries, { count }, isWritten, () => source.announce(hub));
    const isReported = async (): Promise<boolean> =>
      (await client.get(subscriptions, target))?.status?.revision === revision;
    const ready = written + (await seconds(() => until("the status", isReported, timeoutSeconds)));
    return { written, ready, fetches: source.requests.fetches - before, floor: await writeCopies() };
  }, ["fetches"]);

  const size = JSON.stringify((await client.get(subscriptions, target))?.status).length;
  const memory = hub.peakMebibytes();
  await Promise.all([hub.stop(), agents.stop(), source.stop()]);
  const fleet = `${count.toLocaleString("en")} clusters`;
  return [
    {
      measure: `${fleet}: declaring, accepting and joining them; one run`,
      result: `${duration(joining)}; ${agents.lapses()} leases lapsed then or later`,
    },
    { measure: "A first delivery to them, until Ready; one run", result: duration(first) },
    { measure: "The floor: changing a Delivery for each", result: duration(floor) },
    atMost("One commit, from the webhook until every Delivery is written", written, floor, "the floor", 1.25),
    { measure: "The same, until the status shows every agent's answer", result: duration(ready) },
    { measure: "Fetches for it", result: `${fetches}`, target: "1", met: fetches === 1 },
    { measure: "Size of the Subscription's status", result: `${size} bytes` },
    count === 1000
      ? mebibytes(`Hub's peak memory at ${fleet}`, memory, 500)
      : { measure: `Hub's peak memory at ${fleet}`, result: `${Math.round(memory)} MiB` },
  ];
}

/** For a Subscription that does not exist, so that the hub has nothing to do about it. */
function copyOf({ metadata: { namespace }, spec }: Delivery): Delivery {
  return {
    ...typeMeta(deliveries),
    metadata: { namespace, name: "bare" },
    spec: { ...spec, subscription: "bare/bare" },
  };
}
