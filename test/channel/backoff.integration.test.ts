import { expect, onTestFinished, test } from "vitest";
import { never } from "../../src/channel/schedule.ts";
import { Sources } from "../../src/channel/sources.ts";
import { createLogger } from "../../src/kube/log.ts";
import { Metrics } from "../../src/kube/metrics.ts";
import { manualClock, useFixtures } from "./support/fixtures.ts";

const fixtures = useFixtures();
const minute = 60_000;

/** A repository whose host answers requests of one type with `status` until `host.isRefusing` is false. */
async function refusedWith(status, headers = {}, type = "refs") {
  const clock = manualClock(Date.now());
  const runtime = { clock, log: createLogger("silent"), metrics: new Metrics() };
  const sources = new Sources(runtime, { cacheDir: fixtures.cacheDir, localRoots: [] });
  onTestFinished(() => sources.stop());
  const repository = await fixtures.repository({ a: "1" });
  const host = { isRefusing: true, refusals: 0 };
  fixtures.git.intercept = (seen, response) => {
    if (!host.isRefusing || seen.type !== type) return false;
    host.refusals++;
    return response.writeHead(status, headers).end();
  };
  const route = await fixtures.route(repository.url, { secret: { user: "ci", password: "expired" } });
  const feed = sources.subscribe(route, { schedule: never, inUse: () => [], onChange() {} });
  const read = async () => {
    const { catalog, problem } = await feed.refresh(performance.now());
    return problem?.message ?? feed.open(catalog.resolve({})).then(() => "read", String);
  };
  /** Reads every ten seconds, and gives the minutes at which the host was asked. */
  const askedAt = async (minutes) => {
    const times = [];
    for (let time = 0; time < minutes * minute; time += 10_000) {
      const before = host.refusals;
      await read();
      if (host.refusals > before) times.push(time / minute);
      clock.advance(10_000);
    }
    return times;
  };
  return { clock, host, feed, repository, read, askedAt };
}

test.each([
  [401, {}, [0, 1, 6, 31]],
  [429, {}, [0, 1, 3, 7, 15, 31]],
  [429, { "Retry-After": "900" }, [0, 15, 30]],
  [403, { "Retry-After": "1200" }, [0, 20]],
  [503, { "Retry-After": "999999" }, [0]],
])("a host that answers %i with %j is asked at minutes %j", async (status, headers, times) => {
  const { clock, host, read, askedAt } = await refusedWith(status, headers);
  expect(await askedAt(35)).toEqual(times);
  expect(await read()).toMatch(new RegExp(`HTTP ${status}.*the next attempt is after 2`));
  host.isRefusing = false;
  clock.advance(60 * minute);
  expect(await read()).toBe("read");
});

test.each([
  [401, /^read$/],
  [429, /asked too often/],
])("a user's sync after a %i gives %s", async (status, result) => {
  const { host, feed, read } = await refusedWith(status);
  await read();
  host.isRefusing = false;
  feed.allowLogin();
  expect(await read()).toMatch(result);
});

test("a refused download waits too, but a new commit gets its own try", async () => {
  const { host, repository, read, askedAt } = await refusedWith(401, {}, "fetch");
  expect(await askedAt(2)).toEqual([0, 1]);
  host.isRefusing = false;
  expect(await read()).toContain("HTTP 401");
  await repository.commit({ a: "2" });
  expect(await read()).toBe("read");
});
