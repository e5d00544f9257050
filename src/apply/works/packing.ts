import type { WorkManifest } from "./work-manifest.ts";

/** A hub admits 500 KiB of manifests in a work. Works are filled to about half of that, which leaves room to grow. */
export const workLimits = { mostBytes: 480_000, fillBytes: 256_000, fillObjects: 200 };

/** The manifests of each work, by its index. */
export type WorkContents = Map<number, WorkManifest[]>;

export function bytesIn(manifests: readonly WorkManifest[]): number {
  return manifests.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Puts each manifest into the first work that has room, adding works from `nextIndex` on. Returns those it changed. */
export function pack(
  contents: WorkContents,
  manifests: readonly WorkManifest[],
  nextIndex: number,
  sizeOf: (manifest: WorkManifest) => number = ({ bytes }) => bytes,
): Set<number> {
  const bins = [...contents].map(([index, held]) => ({ index, held, bytes: bytesIn(held) }));
  const mayShare = (held: readonly WorkManifest[], { runsOnce }: WorkManifest): boolean =>
    !runsOnce && held.length < workLimits.fillObjects && !(held.length === 1 && held[0]?.runsOnce);
  const changed = new Set<number>();
  let next = nextIndex;
  for (const manifest of manifests) {
    let bin = bins.find(
      ({ held, bytes }) => mayShare(held, manifest) && bytes + sizeOf(manifest) <= workLimits.fillBytes,
    );
    if (!bin) {
      bin = { index: next++, held: [], bytes: 0 };
      bins.push(bin);
      contents.set(bin.index, bin.held);
    }
    bin.held.push(manifest);
    bin.bytes += sizeOf(manifest);
    changed.add(bin.index);
  }
  return changed;
}

/** Which manifests must leave a work for the rest to fit again. The largest go first, and one always stays. */
export function overflowOf(manifests: readonly WorkManifest[]): WorkManifest[] {
  let bytes = bytesIn(manifests);
  if (bytes <= workLimits.mostBytes) return [];
  const leaving: WorkManifest[] = [];
  for (const manifest of manifests.toSorted((a, b) => b.bytes - a.bytes).slice(0, -1)) {
    if (bytes <= workLimits.fillBytes) break;
    leaving.push(manifest);
    bytes -= manifest.bytes;
  }
  return leaving;
}
