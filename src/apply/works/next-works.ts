import { generatedValuesOf, keepGenerated } from "../rules/generated-values.ts";
import type { Change, Comparison } from "./comparison.ts";
import type { DesiredObjects } from "./desired-objects.ts";
import { type Layout, overflowOf, stow } from "./packing.ts";
import { isApplied, troubleIn, type Work } from "./work.ts";
import { unwrap, type WorkManifest } from "./work-manifest.ts";

export interface Orders {
  /** The keys of wanted objects that may not be shipped. They hold back later waves and all removals. */
  readonly withheld: ReadonlySet<string>;
  /** The keys of leftovers that may go, once everything wanted has come as far as `removeWhen`. */
  readonly removable: ReadonlySet<string>;
  readonly removeWhen: "applied" | "healthy";
}

/**
 * The next writes to one cluster's works: the new content of each part that changes, where none means deleting it.
 * An agent applies a whole work at once and deletes what leaves it, so waves, pruning and moves are successive updates.
 * Throws a Problem if a generated value would be lost.
 */
export function advance(
  parts: readonly Work[],
  consignment: DesiredObjects,
  found: Comparison,
  orders: Orders,
): Layout {
  const staying = parts.filter(({ isDeleting }) => !isDeleting);
  if (found.isMoving) return finishMoves(staying, found);
  const due = dueChanges(consignment, found, orders).filter(
    // An agent that is deleting an object would take it with the old work.
    ({ wanted }) => !parts.some(({ isDeleting, parcels }) => isDeleting && parcels.has(wanted.key)),
  );
  if (due.length > 0 || found.changesExecutor) {
    const nextIndex = Math.max(-1, ...parts.map(indexOf)) + 1;
    return ship(staying, due, nextIndex, found.changesExecutor);
  }
  return mayRemove(consignment, found, orders) ? remove(staying, orders.removable) : new Map();
}

export const indexOf = ({ label }: Work): number => label?.index ?? 0;

/** Those of the first wave that is not yet healthy as wanted, and of the waves before. */
function dueChanges({ refusals }: DesiredObjects, { changes, troubles }: Comparison, { withheld }: Orders): Change[] {
  const unfinished = [...changes.map(({ wanted }) => wanted), ...troubles, ...refusals];
  // A Namespace that is only implied is no wave of its own, which would cost every first delivery a second round.
  const front = unfinished.reduce((least, { wave }) => (isRealWave(wave) ? Math.min(least, wave) : least), Infinity);
  // An edited work is put back whole.
  const isDue = ({ wanted, shipped }: Change): boolean => wanted.wave <= front || wanted.digest === shipped?.digest;
  return changes.filter((change) => isDue(change) && !withheld.has(change.wanted.key));
}

const isRealWave = (wave: number): boolean => wave > Number.MIN_SAFE_INTEGER;

function ship(parts: readonly Work[], due: readonly Change[], nextIndex: number, rewritesAll: boolean): Layout {
  const replacements = new Map(due.flatMap((each) => (each.shipped ? [[each.shipped.key, merged(each)]] : [])));
  const layout: Layout = new Map();
  const changed = new Set<number>();
  const moving: WorkManifest[] = [];
  for (const part of parts) {
    const shipped = [...part.parcels.values()];
    const next = shipped.map((parcel) => replacements.get(parcel.key) ?? parcel);
    for (const parcel of overflowOf(next)) moving.push(shipped[next.indexOf(parcel)] as WorkManifest);
    layout.set(indexOf(part), next);
    if (rewritesAll || shipped.some(({ key }) => replacements.has(key))) changed.add(indexOf(part));
  }
  if (moving.length > 0) {
    // Copied as they are, so that two works hold them and agree, until the old one can let go.
    const copies: Layout = new Map();
    stow(copies, moving, nextIndex, ({ key, bytes }) => Math.max(bytes, replacements.get(key)?.bytes ?? 0));
    return copies;
  }
  const added = due.flatMap(({ wanted, shipped }) => (shipped ? [] : [wanted])).sort((a, b) => a.wave - b.wave);
  for (const index of stow(layout, added, nextIndex)) changed.add(index);
  return new Map([...layout].filter(([index]) => changed.has(index)));
}

/** The wanted parcel with the generated values that the cluster already has. */
export function merged({ wanted, shipped }: Change): WorkManifest {
  if (!shipped || generatedValuesOf(wanted.body).length === 0) return wanted;
  return unwrap(keepGenerated(wanted.body, shipped.body), wanted.kind);
}

/** An object leaves its old part only when a later part has applied it. */
function finishMoves(parts: readonly Work[], { changes, leftovers }: Comparison): Layout {
  const isCopy = (part: Work, key: string): boolean =>
    parts.some((old) => indexOf(old) < indexOf(part) && old.parcels.has(key));
  const isStuck = (part: Work, key: string): boolean => isCopy(part, key) && troubleIn(part, key)?.state === "Rejected";
  const hasArrived = (part: Work, key: string): boolean =>
    parts.some((later) => indexOf(later) > indexOf(part) && later.parcels.has(key) && isApplied(troubleIn(later, key)));
  const isGivenUp = (part: Work, key: string): boolean =>
    isStuck(part, key) && leftovers.some((each) => each.key === key);
  const layout = without(parts, (part, key) => hasArrived(part, key) || isGivenUp(part, key));
  if (layout.size > 0) return layout;

  // A rejected object may be live all the same, in an older version. What mends it goes into the copy.
  for (const part of parts) {
    const fixes = new Map(
      changes.flatMap((each) =>
        each.shipped && isStuck(part, each.shipped.key) ? [[each.shipped.key, merged(each)]] : [],
      ),
    );
    const next = Array.from(part.parcels.values(), (parcel) => fixes.get(parcel.key) ?? parcel);
    if (fixes.size > 0 && overflowOf(next).length === 0) layout.set(indexOf(part), next);
  }
  return layout;
}

function mayRemove({ refusals }: DesiredObjects, { changes, troubles }: Comparison, { removeWhen }: Orders): boolean {
  const isFarEnough = removeWhen === "applied" ? troubles.every(isApplied) : troubles.length === 0;
  return refusals.length === 0 && changes.length === 0 && isFarEnough;
}

/** Only from a work that the agent has answered: an orphaning rule counts only once it has been applied. */
function remove(parts: readonly Work[], removable: ReadonlySet<string>): Layout {
  return without(parts, (part, key) => removable.has(key) && (part.troubles !== undefined || !part.hasAgent));
}

function without(parts: readonly Work[], leaves: (part: Work, key: string) => boolean): Layout {
  const layout: Layout = new Map();
  for (const part of parts) {
    const rest = [...part.parcels.values()].filter(({ key }) => !leaves(part, key));
    if (rest.length < part.parcels.size) layout.set(indexOf(part), rest);
  }
  return layout;
}
