import { expect, test } from "vitest";
import { Metrics, seriesLimit } from "../../src/kube/metrics.ts";

const things = { name: "things_total", help: "Things.", labels: ["name"] };
const level = { name: "level", help: "A level.", labels: ["name"] };

async function enabled() {
  const metrics = new Metrics();
  await metrics.enable();
  const lines = async () => (await metrics.text()).split("\n").filter((line) => /^\w/.test(line));
  return { metrics, lines };
}

test("past the limit, series add up under one label, and a forgotten series makes room", async () => {
  const { metrics, lines } = await enabled();
  for (let index = 0; index < seriesLimit + 50; index++) metrics.count(things, { name: `n${index}` });
  expect(await lines()).toHaveLength(seriesLimit + 1);
  expect(await lines()).toContain('things_total{name="_other"} 50');

  metrics.forget({ name: "n0" });
  metrics.count(things, { name: "late" });
  expect(await lines()).toContain('things_total{name="late"} 1');
  expect(await lines()).not.toContain('things_total{name="n0"} 1');
});

test("a gauge is read at each scrape, is capped too, and goes with its reader", async () => {
  const { metrics, lines } = await enabled();
  let names = ["a", "a", 'say "b"\n'];
  const cancel = metrics.gauge(level, () => names.map((name) => [{ name }, 2]));
  expect(await lines()).toEqual(['level{name="a"} 4', 'level{name="say \\"b\\"\\n"} 2']);
  names = Array.from({ length: 3 * seriesLimit }, (_, index) => `n${index}`);
  expect(await lines()).toHaveLength(seriesLimit + 1);
  cancel();
  expect(await lines()).toEqual([]);
});

test("timed work is counted by its result, which reaches the caller", async () => {
  const { metrics, lines } = await enabled();
  const spent = { name: "spent", help: "Time.", labels: ["result"], buckets: [1] };
  expect(await metrics.time(spent, {}, async () => 7)).toBe(7);
  await expect(metrics.time(spent, {}, () => Promise.reject(new Error("no")))).rejects.toThrow("no");
  expect((await lines()).filter((line) => line.includes("_count"))).toEqual([
    'spent_count{result="success"} 1',
    'spent_count{result="failure"} 1',
  ]);
});
