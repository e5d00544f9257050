import type { WorkManifest } from "./work-manifest.ts";

/** A hub admits 500 KiB of manifests in a work. Parts are filled to about half of that, which leaves room to grow. */
export const partLimits = { mostBytes: 480_000, fillBytes: 256_000, fillObjects: 200 };

/** The parcels of each part, by its index. */
export type Layout = Map<number, WorkManifest[]>;

export function bytesIn(parcels: readonly WorkManifest[]): number {
  return parcels.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Puts each parcel into the first part that has room, opening parts from `nextIndex` on. Returns those it changed. */
export function stow(
  layout: Layout,
  parcels: readonly WorkManifest[],
  nextIndex: number,
  sizeOf: (parcel: WorkManifest) => number = ({ bytes }) => bytes,
): Set<number> {
  const holds = [...layout].map(([index, held]) => ({ index, held, bytes: bytesIn(held) }));
  const changed = new Set<number>();
  let next = nextIndex;
  for (const parcel of parcels) {
    let hold = holds.find(
      ({ held, bytes }) => held.length < partLimits.fillObjects && bytes + sizeOf(parcel) <= partLimits.fillBytes,
    );
    if (!hold) {
      hold = { index: next++, held: [], bytes: 0 };
      holds.push(hold);
      layout.set(hold.index, hold.held);
    }
    hold.held.push(parcel);
    hold.bytes += sizeOf(parcel);
    changed.add(hold.index);
  }
  return changed;
}

/** Which parcels must leave a part for the rest to fit again. The largest go first, and one always stays. */
export function overflowOf(parcels: readonly WorkManifest[]): WorkManifest[] {
  let bytes = bytesIn(parcels);
  if (bytes <= partLimits.mostBytes) return [];
  const leaving: WorkManifest[] = [];
  for (const parcel of parcels.toSorted((a, b) => b.bytes - a.bytes).slice(0, -1)) {
    if (bytes <= partLimits.fillBytes) break;
    leaving.push(parcel);
    bytes -= parcel.bytes;
  }
  return leaving;
}
