import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { annotations } from "../src/api/keys.ts";
import { mebibyte } from "../src/api/quantity.ts";
import { type Subscription, subscriptions } from "../src/api/subscription.ts";
import { sourceChecks } from "../src/channel/metrics.ts";
import { until } from "../src/sandbox/until.ts";
import { benchChartIndex } from "./chart-index.ts";
import type { Row } from "./report.ts";
import { type Rig, type Running, smallObjects } from "./rig.ts";
import { type BenchSource, filesOf, isReady, startSource, subscribe } from "./source.ts";

/** What a source costs when most of it is of no concern to the Subscription. */
export async function benchSources(rig: Rig): Promise<Row[]> {
  const source = await startSource(rig, filesOf("app", smallObjects(10)));
  const { repository } = source;
  // Random bytes do not compress, so Git need not try.
  await repository.git("config", "core.compression", "0");
  const commit = await repository.commit({ "media/dump.yaml": randomBytes(130 * mebibyte) });
  await repository.git("gc", "--quiet");
  const rows = [...(await largeFile(rig, source, true)), ...(await largeFile(rig, source, false))];

  await repository.git("config", "uploadpack.allowFilter", "true");
  const names = Array.from({ length: 2500 }, (_, index) => [`heads/topic-${index}`, `tags/v1.0.${index}`]).flat();
  const lines = ["heads/main", ...names].map((name) => `${commit} refs/${name}\n`);
  writeFileSync(join(repository.path, ".git/packed-refs"), lines.join(""));
  rows.push(await poll(rig, source));
  await source.stop();
  return [...rows, ...(await benchChartIndex(rig))];
}

async function largeFile(rig: Rig, source: BenchSource, hasFilters: boolean): Promise<Row[]> {
  await source.repository.git("config", "uploadpack.allowFilter", String(hasFilters));
  const namespace = await rig.namespace();
  await source.offer(namespace);
  const hub = await rig.hub(namespace);
  const subscribeUntil = (name: string, isWanted: (subscription: Subscription) => boolean): Promise<number> =>
    rig.secondsUntil(subscriptions, { namespace, name }, isWanted, () => subscribe(rig, { namespace, name }, name));

  const before = source.bytes();
  await subscribeUntil("app", isReady);
  const bytes = source.bytes() - before;
  await subscribeUntil("media", ({ status }) => /media\/dump\.yaml.*larger than/.test(JSON.stringify(status ?? {})));
  const peak = hub.peakMebibytes();
  await hub.stop();

  const server = hasFilters ? "with filters" : "without";
  const size = bytes < mebibyte ? `${(bytes / 1000).toFixed(1)} kB` : `${Math.round(bytes / mebibyte)} MiB`;
  return [
    {
      measure: `A 130 MiB file outside the path, from a server ${server}`,
      result: `Ready after ${size}`,
      target: hasFilters ? "never downloaded" : "no block",
      met: !hasFilters || bytes < mebibyte,
    },
    {
      measure: "Hub memory, once another Subscription has refused that file by name",
      result: `${Math.round(peak)} MiB`,
    },
  ];
}

async function poll(rig: Rig, source: BenchSource): Promise<Row> {
  const namespace = await rig.namespace();
  await source.offer(namespace);
  const hub = await rig.hub(namespace);
  const metadata = { namespace, name: "app", annotations: { [annotations.gitBranch]: "main" } };
  await rig.secondsUntil(subscriptions, { namespace, name: "app" }, isReady, () => subscribe(rig, metadata, "app"));
  const [before, checks] = [source.bytes(), await checksOf(hub)];
  await source.announce(hub);
  await until("the poll to end", async () => (await checksOf(hub)) > checks);
  const bytes = source.bytes() - before;
  await hub.stop();
  const measure = "A poll of a named branch among 5,000 refs, both ways with headers";
  return { measure, result: `${bytes} bytes`, target: "under 2 kB", met: bytes < 2000 };
}

async function checksOf(hub: Running): Promise<number> {
  const metrics = await (await fetch(`${hub.url}/metrics`)).text();
  return Number(new RegExp(`^${sourceChecks.name}_count.* (\\d+)$`, "m").exec(metrics)?.[1]);
}
