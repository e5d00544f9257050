import { isDeepStrictEqual } from "node:util";
import { clustersIn } from "./pages.ts";

export interface PageContents {
  readonly name: string;
  readonly clusters: readonly string[];
}

/**
 * The writes, in order, that give pages their wanted contents while every cluster that stays selected is on at least
 * one of them at all times. A page is written once its outgoing clusters have arrived elsewhere. Where pages wait for
 * each other, one briefly holds its old clusters beside its new ones. `current` lacks a page that was never written.
 */
export function planRewrite(
  current: ReadonlyMap<string, readonly string[]>,
  wanted: readonly PageContents[],
): PageContents[] {
  const selected = clustersIn(wanted);
  const contents = new Map(wanted.map(({ name }) => [name, current.get(name)]));
  const copies = new Map<string, number>();
  const tally = (clusters: readonly string[] | undefined, step: number): void => {
    for (const cluster of new Set(clusters)) copies.set(cluster, (copies.get(cluster) ?? 0) + step);
  };
  for (const clusters of contents.values()) tally(clusters, 1);

  const writes: PageContents[] = [];
  const write = (name: string, clusters: readonly string[]): void => {
    tally(contents.get(name), -1);
    tally(clusters, 1);
    contents.set(name, clusters);
    writes.push({ name, clusters });
  };
  const onlyOnPage = ({ name, clusters }: PageContents): string[] =>
    (contents.get(name) ?? []).filter(
      (held) => selected.has(held) && copies.get(held) === 1 && !clusters.includes(held),
    );

  let pending = wanted.filter(({ name, clusters }) => !isDeepStrictEqual(contents.get(name), clusters));
  const widened = new Set<PageContents>();
  while (pending.length > 0) {
    const blocked: PageContents[] = [];
    for (const page of pending) {
      if (onlyOnPage(page).length > 0) blocked.push(page);
      else write(page.name, page.clusters);
    }
    if (blocked.length === pending.length) {
      // One is always left to widen: once all are, every cluster is on its own page and nothing is stranded.
      const page = blocked.find((candidate) => !widened.has(candidate)) as PageContents;
      widened.add(page);
      write(page.name, [...page.clusters, ...onlyOnPage(page)]);
    }
    // Clusters shift along the pages in one direction, so alternating the order finishes in two rounds.
    pending = blocked.reverse();
  }
  return writes;
}
