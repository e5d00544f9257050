import fc from "fast-check";
import { expect, it } from "vitest";
import { paginate, paginateGroups } from "../../../src/controllers/placement/decisions/pages.ts";
import { planRewrite } from "../../../src/controllers/placement/decisions/rewrite.ts";

const names = (count) => Array.from({ length: count }, (_, index) => `c${String(index).padStart(4, "0")}`);
const contentsOf = (pages) => new Map(pages.map(({ name, clusters }) => [name, clusters]));

it("numbers pages from 1 across groups, and groups from 0", () => {
  const { pages, status } = paginateGroups("p", [
    { name: "canary", clusters: ["z"] },
    { name: "", clusters: names(101) },
  ]);
  expect(pages.map(({ clusters }) => clusters.length)).toEqual([1, 100, 1]);
  expect(status).toEqual({
    numberOfSelectedClusters: 102,
    decisionGroups: [
      { decisionGroupIndex: 0, decisionGroupName: "canary", decisions: ["p-decision-1"], clusterCount: 1 },
      { decisionGroupIndex: 1, decisionGroupName: "", decisions: ["p-decision-2", "p-decision-3"], clusterCount: 101 },
    ],
  });
});

it.each([
  ["nothing changes", names(3000), 0],
  ["the last cluster leaves", names(2999), 1],
  ["the first cluster leaves", names(3000).slice(1), 30],
  ["a cluster joins at the front", ["a", ...names(3000)], 31],
])("writes each changed page of 3,000 clusters once when %s", (_title, clusters, expected) => {
  const writes = planRewrite(contentsOf(paginate("p", names(3000))), paginate("p", clusters));
  expect(writes).toHaveLength(expected);
  expect(writes.filter((write) => write.clusters.length > 100)).toEqual([]);
});

it("writes an empty page that was never written", () => {
  expect(planRewrite(new Map(), paginate("p", []))).toEqual([{ name: "p-decision-1", clusters: [] }]);
});

it("never leaves a cluster that stays selected off every page", () => {
  const cut = (clusters, size) =>
    Array.from({ length: Math.ceil(clusters.length / size) }, (_, at) => ({
      name: `d${at}`,
      clusters: clusters.slice(at * size, (at + 1) * size),
    }));
  const size = fc.integer({ min: 1, max: 6 });
  // An interrupted rewrite leaves clusters on two pages, so the starting point may repeat them.
  const before = fc.tuple(fc.array(fc.constantFrom(...names(14)), { maxLength: 20, size: "max" }), size);
  const after = fc.tuple(fc.shuffledSubarray(names(14)), size);
  const property = fc.property(before, after, (old, fresh) => {
    const state = contentsOf(cut(...old).map(({ name, clusters }) => ({ name, clusters: [...new Set(clusters)] })));
    const wanted = cut(...fresh);
    const staying = fresh[0].filter((name) => old[0].includes(name));
    const writes = planRewrite(new Map(state), wanted);
    for (const { name, clusters } of writes) {
      state.set(name, clusters);
      expect([...state.values()].flat()).toEqual(expect.arrayContaining(staying));
    }
    expect(wanted.map(({ name }) => ({ name, clusters: state.get(name) }))).toEqual(wanted);
    expect(writes.length).toBeLessThanOrEqual(2 * wanted.length);
  });
  fc.assert(property, { seed: 11, numRuns: 1000 });
});
