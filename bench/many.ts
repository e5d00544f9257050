import { configMaps } from "../src/api/builtin.ts";
import { labels } from "../src/api/keys.ts";
import { subscriptions } from "../src/api/subscription.ts";
import { forEachConcurrently } from "../src/kube/concurrency.ts";
import { until } from "../src/sandbox/until.ts";
import { atMost, duration, type Row, summarize } from "./report.ts";
import { type Rig, seconds, smallObject, smallObjects } from "./rig.ts";
import { filesOf, isReady, startSource, subscribe } from "./source.ts";

const [count, each] = [1000, 4];
const indexes = Array.from({ length: count }, (_, index) => index);

/** One commit that changes every object of 1,000 Subscriptions to one repository. */
export async function benchMany(rig: Rig): Promise<Row[]> {
  const files = (value: string): Record<string, string> =>
    Object.assign(
      {},
      ...indexes.map((index) =>
        filesOf(
          `s${index}`,
          Array.from({ length: each }, (_, own) => smallObject(index * each + own, value)),
        ),
      ),
    );
  const source = await startSource(rig, files("first"));
  const [bare, namespace] = [await rig.namespace(), await rig.namespace()];
  const firstFloor = await seconds(() => rig.bareApply(smallObjects(count * each, bare)));
  await source.offer(namespace);
  await forEachConcurrently(
    indexes,
    16,
    async (index) => void (await subscribe(rig, { namespace, name: `s${index}` }, `s${index}`)),
  );

  const all = { namespace, count };
  const starting = rig.hub(namespace);
  const first = await rig.secondsUntil(subscriptions, all, isReady, () => starting);
  const hub = await starting;
  const firstFetches = source.requests.fetches;

  const { floor, stored, ready, fetches } = await summarize(async () => {
    const value = String(Date.now());
    const edited = smallObjects(count * each).map((_, index) => smallObject(index, value, bare));
    const written = { count: count * each, metadataOnly: true };
    const floor = await rig.secondsUntil(
      configMaps,
      { ...written, namespace: bare },
      () => true,
      () => rig.bareApply(edited),
    );
    const revision = await source.repository.commit(files(value));
    const before = source.requests.fetches;
    const selection = { ...written, namespace, labelSelector: labels.managed };
    const stored = await rig.secondsUntil(
      configMaps,
      selection,
      () => true,
      () => source.announce(hub),
    );
    const { informer, release } = rig.cluster.watches.open(subscriptions, { namespace });
    const isReported = (): boolean =>
      informer.items().filter(({ status }) => status?.revision === revision).length === count;
    const ready = stored + (await seconds(() => until("the statuses", isReported, 600)));
    release();
    return { floor, stored, ready, fetches: source.requests.fetches - before };
  }, ["fetches"]);
  const memory = hub.peakMebibytes();
  await hub.stop();
  await source.stop();
  const most = Math.max(fetches, firstFetches);
  return [
    {
      measure: "4,000 objects: the floor to create them, and to change them",
      result: `${duration(firstFloor)}, ${duration(floor)}`,
    },
    atMost(
      "1,000 Subscriptions of 4 objects: one commit changes all, until the last is stored",
      stored,
      floor,
      "the floor",
      2,
    ),
    { measure: "The same, until every status says so", result: duration(ready) },
    atMost("Their first sync, from starting the hub until all are Ready; one run", first, firstFloor, "the floor", 2),
    { measure: "Fetches for either", result: `${most}`, target: "1", met: most === 1 },
    { measure: "Hub's peak memory with them", result: `${Math.round(memory)} MiB` },
  ];
}
