import { setTimeout } from "node:timers/promises";
import { configMaps } from "../src/api/builtin.ts";
import { labels } from "../src/api/keys.ts";
import type { KubeObject } from "../src/api/object.ts";
import { subscriptions } from "../src/api/subscription.ts";
import { forEachConcurrently } from "../src/kube/concurrency.ts";
import { until } from "../src/sandbox/until.ts";
import { atMost, duration, mebibytes, type Row, summarize } from "./report.ts";
import { type Rig, type Running, seconds, smallObject, smallObjects } from "./rig.ts";
import { type BenchSource, filesOf, isReady, startSource, subscribe } from "./source.ts";

const [count, each] = [1000, 4];
const indexes = Array.from({ length: count }, (_, index) => index);
/** It is the last to be created and the last by name, so nothing but its change can put it first. */
const last = `s${count - 1}`;

/** A hub, and the Subscriptions that it serves. */
interface Served {
  readonly rig: Rig;
  readonly source: BenchSource;
  readonly hub: Running;
  readonly namespace: string;
  readonly count: number;
}

/** 1,000 Subscriptions to one repository: their first sync, a commit that changes all, and one that changes one. */
export async function benchMany(rig: Rig): Promise<Row[]> {
  const source = await startSource(rig, allFiles("first"));
  const [bare, namespace] = [await rig.namespace(), await rig.namespace()];
  const firstFloor = await seconds(() => rig.bareApply(smallObjects(count * each, bare)));
  await source.offer(namespace);
  await forEachConcurrently(
    indexes,
    16,
    async (index) => void (await subscribe(rig, { namespace, name: `s${index}` }, `s${index}`)),
  );

  const starting = rig.hub(namespace);
  const first = await rig.secondsUntil(subscriptions, { namespace, count }, isReady, () => starting);
  const served = { rig, source, hub: await starting, namespace, count };
  const firstFetches = source.requests.fetches;
  await settledWrites(rig);

  const { floor, stored, ready, fetches } = await summarize(() => changeAll(served, bare), ["fetches"]);
  const amongMany = await summarize(() => changeOne(served), ["writes"]);
  const memory = served.hub.peakMebibytes();
  await served.hub.stop();
  const alone = await changeOneAlone(rig, source);
  await source.stop();

  const mostFetches = Math.max(fetches, firstFetches);
  const othersWrites = amongMany.writes - alone.writes;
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
      1.75,
    ),
    { measure: "The same, until every status says so", result: duration(ready) },
    atMost("Their first sync, from starting the hub until all are Ready; one run", first, firstFloor, "the floor", 2.5),
    { measure: "Fetches for either", result: `${mostFetches}`, target: "1", met: mostFetches === 1 },
    atMost("A commit changes one of them, until it is stored", amongMany.stored, alone.stored, "the time alone", 3),
    {
      measure: `Writes for the other ${count - 1}`,
      result: `${othersWrites}`,
      target: "one each",
      met: othersWrites <= count - 1,
    },
    mebibytes("Hub's peak memory with them", memory, 300),
  ];
}

function allFiles(value: string): Record<string, string> {
  const objectsOf = (index: number): KubeObject[] =>
    Array.from({ length: each }, (_, own) => smallObject(index * each + own, value));
  return Object.assign({}, ...indexes.map((index) => filesOf(`s${index}`, objectsOf(index))));
}

async function changeAll(
  served: Served,
  bare: string,
): Promise<Record<"floor" | "stored" | "ready" | "fetches", number>> {
  const { rig, source, hub, namespace } = served;
  const value = String(Date.now());
  const edited = smallObjects(count * each).map((_, index) => smallObject(index, value, bare));
  const written = { count: count * each, metadataOnly: true };
  const floor = await rig.secondsUntil(
    configMaps,
    { ...written, namespace: bare },
    () => true,
    () => rig.bareApply(edited),
  );
  const revision = await source.repository.commit(allFiles(value));
  const before = source.requests.fetches;
  const stored = await rig.secondsUntil(
    configMaps,
    { ...written, namespace, labelSelector: labels.managed },
    () => true,
    () => source.announce(hub),
  );
  const ready = stored + (await seconds(() => untilReported(served, revision)));
  await settledWrites(rig);
  return { floor, stored, ready, fetches: source.requests.fetches - before };
}

async function changeOne(served: Served): Promise<Record<"stored" | "writes", number>> {
  const { rig, source, hub, namespace } = served;
  const object = smallObject(count * each - 1, String(Date.now()));
  const revision = await source.repository.commit(filesOf(last, [object]));
  const before = await settledWrites(rig);
  const stored = await rig.secondsUntil(
    configMaps,
    { namespace, name: object.metadata.name },
    () => true,
    () => source.announce(hub),
  );
  await untilReported(served, revision);
  return { stored, writes: (await settledWrites(rig)) - before };
}

/** The same commits to the same repository, for a hub that has no other Subscription. */
async function changeOneAlone(rig: Rig, source: BenchSource): ReturnType<typeof changeOne> {
  const namespace = await rig.namespace();
  await source.offer(namespace);
  const served = { rig, source, hub: await rig.hub(namespace), namespace, count: 1 };
  await rig.secondsUntil(subscriptions, { namespace }, isReady, () => subscribe(rig, { namespace, name: last }, last));
  await changeOne(served); // The other hub is warm too.
  return summarize(() => changeOne(served), ["writes"]).finally(served.hub.stop);
}

async function untilReported({ rig, namespace, count }: Served, revision: string): Promise<void> {
  const { informer, release } = rig.cluster.watches.open(subscriptions, { namespace });
  const isReported = (): boolean =>
    informer.items().filter(({ status }) => status?.revision === revision).length === count;
  await until("the statuses", isReported, 600).finally(release);
}

/** How many writes there have been, once they have ended. Events trail a sync, and must not slow the next floor. */
async function settledWrites(rig: Rig): Promise<number> {
  for (let before = -1; ; await setTimeout(500)) {
    const { writes } = await rig.objectRequests("configmaps|subscriptions|subscriptionstatuses|inventories|events");
    if (writes === before) return writes;
    before = writes;
  }
}
