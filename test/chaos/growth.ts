import { mebibyte } from "../../src/api/quantity.ts";

/** What each measure may gain and still count as flat, and how it is printed. */
const measures = {
  rss: { slack: 12 * mebibyte, unit: mebibyte, name: "RSS, MiB" },
  heap: { slack: 0.5 * mebibyte, unit: mebibyte, name: "heap, MiB" },
  sockets: { slack: 4, unit: 1, name: "sockets" },
  files: { slack: 16, unit: 1, name: "other descriptors" },
  cache: { slack: 64 * 1024, unit: 1024, name: "cache, KiB" },
  // On the hub, unused ones wait about 40 s to be collected, so their number follows the pace of commits.
  bundles: { slack: 30, unit: 1, name: "Bundles" },
};

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Compares the last quarter of one process's samples with the second. The first is its warming up. */
export function trendsOf(samples) {
  const quarter = (index) => samples.slice((samples.length * index) / 4, (samples.length * (index + 1)) / 4);
  return Object.entries(measures)
    .filter(([key]) => key in samples[0])
    .map(([key, { slack, unit, name }]) => {
      // Packs pile up and are then merged, so for them it is the peaks that must not rise.
      const typical = key === "cache" || key === "files" ? (values) => Math.max(...values) : median;
      const quarters = [0, 1, 2, 3].map((index) => typical(quarter(index).map((sample) => sample[key])));
      return {
        measure: name,
        quarters: quarters.map((value) => Number((value / unit).toFixed(1))),
        grows: !(quarters[3] - quarters[1] <= slack),
      };
    });
}
