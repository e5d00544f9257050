import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { networkLimits } from "../../src/channel/network/limits.ts";
import { never, scheduleOf } from "../../src/channel/schedule.ts";
import { Sources } from "../../src/channel/sources.ts";
import { createLogger } from "../../src/kube/log.ts";
import { Metrics } from "../../src/kube/metrics.ts";
import { eventually } from "../support/eventually.ts";
import { lower, manualClock, useFixtures } from "./support/fixtures.ts";
import { serve } from "./support/servers.ts";

const fixtures = useFixtures();
const every = (text) => scheduleOf({ "fleetsync.io/schedule": text });

function start() {
  const clock = manualClock(Date.now());
  const sources = new Sources(
    { clock, log: createLogger("silent"), metrics: new Metrics() },
    { cacheDir: fixtures.cacheDir, localRoots: [] },
  );
  onTestFinished(() => sources.stop());
  /** Reads whenever there is news, as a Subscription does. */
  const follow = async (url, schedule, webhookOf) => {
    const read = async () => {
      const { catalog, problem } = await follower.feed.refresh(0);
      if (catalog) await follower.feed.open(catalog.resolve({}));
      follower.seen.push(catalog?.resolve({}) ?? problem.message);
    };
    const route = await fixtures.route(url);
    const feed = sources.subscribe(route, { schedule, webhookOf, inUse: () => [], onChange: read });
    const follower = { feed, route, seen: [] };
    await read();
    return follower;
  };
  return { clock, sources, follow };
}

test("a poll is one ref check however many subscribe, and fetches only when a ref has moved", async () => {
  const { clock, follow } = start();
  const repository = await fixtures.repository({ a: "1" });
  const counts = () => ["refs", "fetch"].map((type) => fixtures.git.seen(repository.name, type).length);
  const followers = await Promise.all(Array.from({ length: 20 }, () => follow(repository.url, every("10s"))));
  expect(counts()).toEqual([1, 1]);

  const before = performance.now();
  clock.advance(10_000);
  await eventually(() => expect(counts()[0]).toBe(2));
  await followers[0].feed.peek(before);
  expect(counts()).toEqual([2, 1]);

  const commit = await repository.commit({ a: "2" });
  clock.advance(10_000);
  await eventually(() => expect(followers.map(({ seen }) => seen)).toEqual(Array(20).fill([repository.first, commit])));
  expect(counts()).toEqual([3, 2]);
});

test("other subscribers' polls update neither one whose polling is off nor one on a cron schedule", async () => {
  const { clock, follow } = start();
  const repository = await fixtures.repository({ a: "1" });
  const [eager, off, yearly] = await Promise.all(
    [every("1s"), never, every("@yearly")].map((schedule) => follow(repository.url, schedule)),
  );
  const commit = await repository.commit({ a: "2" });
  clock.advance(1000);
  await eventually(() => expect(eager.seen).toContain(commit));
  expect([off.seen, yearly.seen]).toEqual([[repository.first], [repository.first]]);

  clock.advance(367 * 86_400_000);
  await eventually(() => expect(yearly.seen).toContain(commit));
  expect(off.seen).toEqual([repository.first]);
});

test("a poll of named refs lists those alone, and whoever needs more gets more", async () => {
  const { sources } = start();
  const repository = await fixtures.repository({ a: "1" });
  const { first } = repository;
  const names = Array.from({ length: 2500 }, (_, index) => [`heads/topic-${index}`, `tags/v0.${index}.0`]).flat();
  writeFileSync(join(repository.path, ".git/packed-refs"), names.map((name) => `${first} refs/${name}\n`).join(""));
  const route = await fixtures.route(repository.url);
  const feeds = [];
  const follow = (selector) => {
    const feed = sources.subscribe(route, { selector, schedule: never, inUse: () => [], onChange() {} });
    feeds.push(feed);
    return async (since = performance.now()) => (await feed.refresh(since)).catalog.resolve(selector);
  };
  const bytesOfPoll = async () => {
    const before = fixtures.git.requests.length;
    await feeds[0].peek(performance.now());
    return fixtures.git.requests.slice(before).map(({ bytes }) => bytes);
  };
  const [small, whole] = [expect.toSatisfy((bytes) => bytes < 2000), expect.toSatisfy((bytes) => bytes > 300_000)];

  expect(await follow({ branch: "main" })()).toBe(first);
  for (const selector of [{}, { branch: "refs/heads/topic-2499" }, { tag: "v0.7.0" }])
    expect(await follow(selector)(0)).toBe(first);
  expect(await bytesOfPoll()).toEqual([small]);

  const second = await repository.commit({ a: "2" });
  await repository.git("tag", "-a", "-m", "release", "v1.0.0");
  expect(await follow({ semver: "*" })(0)).toBe(second);
  feeds.pop().release();

  await expect(follow({ branch: "absent\n".repeat(10_000) })(0)).rejects.toThrow(/no branch .* one of main, topic-0/s);
  feeds.pop().release();
  const awaited = follow({ branch: "awaited" });
  await expect(awaited()).rejects.toThrow(/no branch "awaited".* one of main, topic-0/);
  expect(await bytesOfPoll()).toEqual([whole]);
  await repository.git("branch", "awaited");
  expect(await awaited()).toBe(second);
  expect(await bytesOfPoll()).toEqual([small]);

  follow({ commit: second });
  expect(await bytesOfPoll()).toEqual([whole]);
  await feeds.at(-1).open(second);
  expect(await bytesOfPoll()).toEqual([small]);
});

test("a webhook updates only the subscribers of that Channel", async () => {
  const { sources, follow } = start();
  const repository = await fixtures.repository({ a: "1" });
  const [heeding, other] = await Promise.all(["n/a", "n/b"].map((name) => follow(repository.url, never, name)));
  const commit = await repository.commit({ a: "2" });
  sources.notify("n/a");
  await eventually(() => expect(heeding.seen).toContain(commit));
  expect(other.seen).toEqual([repository.first]);
});

test("a hung server holds up no other Channel, and times out", async () => {
  const { follow } = start();
  const hung = await serve(() => {});
  let hasEnded = false;
  void follow(`${hung.url}/a`, never).then(() => (hasEnded = true));
  const repository = await fixtures.repository({ a: "1" });
  expect((await follow(repository.url, never)).seen).toEqual([repository.first]);
  expect([hung.requests.length, hasEnded]).toEqual([1, false]);

  lower(networkLimits, { idleMilliseconds: 100 });
  expect((await follow(`${hung.url}/b`, never)).seen).toEqual([`cannot read ${hung.url}/b: no answer within 0.1 s`]);
});

test("a source's cache is removed with its last subscriber, as are those abandoned by earlier runs, and no others", async () => {
  const { clock, follow } = start();
  const [kept, left] = await Promise.all(
    [1, 2].map(async () => follow((await fixtures.repository({ a: "1" })).url, never)),
  );
  const [abandoned, recent] = ["a".repeat(20), "b".repeat(20)];
  for (const name of [abandoned, recent, "not-ours"]) mkdirSync(join(fixtures.cacheDir, name));
  for (const name of [abandoned, "not-ours", kept.route.key]) utimesSync(join(fixtures.cacheDir, name), 1, 1);

  left.feed.release();
  await eventually(() => expect(readdirSync(fixtures.cacheDir)).not.toContain(left.route.key));
  clock.advance(60_000);
  await eventually(() => expect(readdirSync(fixtures.cacheDir)).not.toContain(abandoned));
  clock.advance(3_600_000);
  await eventually(() => expect(readdirSync(fixtures.cacheDir).sort()).toEqual([kept.route.key, "not-ours"]));
});
