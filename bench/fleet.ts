import { setTimeout } from "node:timers/promises";
import { labels } from "../src/api/keys.ts";
import { typeMeta } from "../src/api/object.ts";
import { subscriptions } from "../src/api/subscription.ts";
import { type ManifestWork, manifestWorks } from "../src/api/work/manifest-work.ts";
import { until } from "../src/sandbox/until.ts";
import { startLightAgents } from "./light-agents.ts";
import { atMost, duration, mebibytes, type Row, summarize } from "./report.ts";
import { type Rig, seconds, smallObject } from "./rig.ts";
import { filesOf, isReady, startSource, subscribe } from "./source.ts";

const timeoutSeconds = 1800;

/** One commit to many clusters, beside a bare loop that writes copies of the same works for the same agents to answer. */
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
    const copies = (await client.list(manifestWorks, { labelSelector: labels.shipment })).map(copyOf);
    return seconds(() => rig.bareApply(copies)).finally(settle);
  };
  await writeCopies(); // Creates them, as the rounds only change them.
  const { floor, written, ready, fetches } = await summarize(async () => {
    const value = String(Date.now());
    const revision = await source.repository.commit(files(value));
    await setTimeout(1500);
    const before = source.requests.fetches;
    const hasValue = ({ spec }: ManifestWork): boolean =>
      JSON.stringify(spec?.workload?.manifests?.at(-1)).includes(value);
    const written = await rig.secondsUntil(manifestWorks, { count }, hasValue, () => source.announce(hub));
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
    { measure: "The floor: changing a work for each", result: duration(floor) },
    atMost("One commit, from the webhook until every work is written", written, floor, "the floor", 1.5),
    { measure: "The same, until the status shows every agent's answer", result: duration(ready) },
    { measure: "Fetches for it", result: `${fetches}`, target: "1", met: fetches === 1 },
    { measure: "Size of the Subscription's status", result: `${size} bytes` },
    count === 1000
      ? mebibytes(`Hub's peak memory at ${fleet}`, memory, 500)
      : { measure: `Hub's peak memory at ${fleet}`, result: `${Math.round(memory)} MiB` },
  ];
}

function copyOf({ metadata: { namespace, annotations }, spec }: ManifestWork): ManifestWork {
  return { ...typeMeta(manifestWorks), metadata: { namespace, name: "bare", annotations }, spec };
}
