import { beforeAllWaves, findStepBlockers, findWaveBlocker } from "../rules/waves.ts";
import type { DesiredObjects } from "./desired-objects.ts";
import { hasWrongRules, type Orphaning } from "./orphaning.ts";
import { overflowOf, pack, type WorkContents } from "./packing.ts";
import { isApplied, statusIn, type Work } from "./work.ts";
import { type ManifestChange, manifestToSend, type WorkDiff } from "./work-diff.ts";
import type { WorkManifest } from "./work-manifest.ts";

/** What the next write to a cluster's works may do. */
export interface UpdateLimits {
  /** The keys of desired objects that may not be sent. They hold back later waves and all removals. */
  readonly withheld: ReadonlySet<string>;
  /** The keys of undeclared objects that may go, once every desired object is as `removeWhen` says. */
  readonly removable: ReadonlySet<string>;
  readonly removeWhen: "applied" | "healthy";
  readonly orphaning?: Orphaning;
  /** The manifest that another owner has applied for an object that it is handing over. */
  handedOver?(key: string): WorkManifest | undefined;
}

/**
 * The new content of each of a cluster's works that changes next. No content means that the work is deleted.
 * An agent applies a whole work at once and deletes what leaves it, so waves, pruning and moves are successive updates.
 * Throws a Problem if a generated value would be lost.
 */
export function nextWorks(
  works: readonly Work[],
  objects: DesiredObjects,
  diff: WorkDiff,
  limits: UpdateLimits,
): WorkContents {
  const staying = works.filter(({ isDeleting }) => !isDeleting);
  if (diff.isMoving) return finishMoves(staying, diff);
  const nextIndex = Math.max(-1, ...works.map(({ index }) => index)) + 1;
  const due = withJobsLast(dueChanges(objects, diff, limits), diff).filter(
    // An agent that is deleting an object would take it with the old work.
    ({ desired }) => !works.some(({ isDeleting, manifests }) => isDeleting && manifests.has(desired.key)),
  );
  // A completed work takes no edit, so it is deleted, and the Job's next run goes into a new one.
  const rerun = new Set(due.flatMap(({ current, facts }) => (current && facts?.isComplete ? [current.key] : [])));
  if (rerun.size > 0) return without(staying, (_work, key) => rerun.has(key));
  if (due.length > 0 || diff.changesExecutor) return withChanges(staying, due, nextIndex, diff.changesExecutor, limits);
  if (diff.misplaced.length > 0) return copiesOf(diff.misplaced, nextIndex);
  const outdated = staying.filter((work) => hasWrongRules(work, limits.orphaning ?? {}));
  if (outdated.length > 0) return new Map(outdated.map(({ index, manifests }) => [index, [...manifests.values()]]));
  if (!mayRemove(objects, diff, limits)) return new Map();
  // Only from a work that the agent has reported on: an orphaning rule counts only once it has been applied.
  return without(staying, (work, key) => limits.removable.has(key) && (work.unready !== undefined || !work.hasAgent));
}

/** The changes of the first unfinished wave and of the waves before, but for those that wait for a release's hook. */
function dueChanges(objects: DesiredObjects, diff: WorkDiff, { withheld }: UpdateLimits): ManifestChange[] {
  const unapplied = { isApplied: false, isHealthy: false };
  const unfinished = [
    ...diff.changes.map(({ desired: { key, ref, wave } }) => ({ ...unapplied, ref, wave, turn: objects.turnOf(key) })),
    ...objects.refusals.map(({ ref, wave, origin }) => ({ ...unapplied, ref, wave, turn: objects.turnAt(origin) })),
    ...diff.unready.map((each) => ({
      ...each,
      isApplied: isApplied(each),
      isHealthy: false,
      turn: objects.turnOf(each.key),
    })),
  ].map((each) => ({ ...each, wave: each.turn?.wave ?? each.wave }));
  // A Namespace that is only implied is no wave of its own, which would cost every first delivery a second round.
  const dueWave = findWaveBlocker(unfinished.filter(({ wave }) => wave > beforeAllWaves))?.wave ?? Infinity;
  const blockers = findStepBlockers(unfinished);
  const isDue = ({ desired, current }: ManifestChange): boolean => {
    const { wave = desired.wave, step = 0, release = "" } = objects.turnOf(desired.key) ?? {};
    // An edited work is put back whole.
    return (
      (wave <= dueWave && step <= (blockers.get(release)?.turn?.step ?? step)) || desired.digest === current?.digest
    );
  };
  return diff.changes.filter((change) => isDue(change) && !withheld.has(change.desired.key));
}

/** A Job that runs once waits until the rest is applied, so that it finds its Namespace and its new configuration. */
function withJobsLast(due: readonly ManifestChange[], { unready }: WorkDiff): readonly ManifestChange[] {
  const others = due.filter(({ desired }) => !desired.runsOnce);
  return others.length > 0 || unready.some(({ state }) => state === "Pending") ? others : due;
}

/** Manifests are copied as they are, so that two works hold them and agree, until they can leave the old one. */
function copiesOf(
  manifests: readonly WorkManifest[],
  nextIndex: number,
  sizeOf?: (manifest: WorkManifest) => number,
): WorkContents {
  const copies: WorkContents = new Map();
  pack(copies, manifests, nextIndex, sizeOf);
  return copies;
}

function withChanges(
  works: readonly Work[],
  due: readonly ManifestChange[],
  nextIndex: number,
  rewritesAll: boolean,
  { handedOver }: UpdateLimits,
): WorkContents {
  const replacements = replacementsFor(due);
  const contents: WorkContents = new Map();
  const changed = new Set<number>();
  const moving: WorkManifest[] = [];
  for (const { index, manifests } of works) {
    const current = [...manifests.values()];
    const next = current.map((manifest) => replacements.get(manifest.key) ?? manifest);
    for (const manifest of overflowOf(next)) moving.push(current[next.indexOf(manifest)] as WorkManifest);
    contents.set(index, next);
    if (rewritesAll || current.some(({ key }) => replacements.has(key))) changed.add(index);
  }
  if (moving.length > 0)
    return copiesOf(moving, nextIndex, ({ key, bytes }) => Math.max(bytes, replacements.get(key)?.bytes ?? 0));
  const added = due
    .flatMap(({ desired, current }) =>
      current ? [] : [manifestToSend({ desired, current: handedOver?.(desired.key) })],
    )
    .sort((a, b) => a.wave - b.wave);
  for (const index of pack(contents, added, nextIndex)) changed.add(index);
  return new Map([...contents].filter(([index]) => changed.has(index)));
}

/** By the key of the manifest that each replaces. */
function replacementsFor(changes: readonly ManifestChange[]): Map<string, WorkManifest> {
  return new Map(changes.flatMap((change) => (change.current ? [[change.current.key, manifestToSend(change)]] : [])));
}

/** An object leaves its old work only when a later work has applied it. */
function finishMoves(works: readonly Work[], { changes, undeclared }: WorkDiff): WorkContents {
  const isRejectedCopy = (work: Work, key: string): boolean =>
    works.some((old) => old.index < work.index && old.manifests.has(key)) && statusIn(work, key)?.state === "Rejected";
  const hasArrived = (work: Work, key: string): boolean =>
    works.some((later) => later.index > work.index && later.manifests.has(key) && isApplied(statusIn(later, key)));
  const isAbandoned = (work: Work, key: string): boolean =>
    isRejectedCopy(work, key) && undeclared.some((each) => each.key === key);
  const contents = without(works, (work, key) => hasArrived(work, key) || isAbandoned(work, key));
  if (contents.size > 0) return contents;

  // A rejected object may be live all the same, in an older version. Its correction goes into the copy.
  for (const work of works) {
    const fixes = replacementsFor(changes.filter(({ current }) => current && isRejectedCopy(work, current.key)));
    const next = Array.from(work.manifests.values(), (manifest) => fixes.get(manifest.key) ?? manifest);
    if (fixes.size > 0 && overflowOf(next).length === 0) contents.set(work.index, next);
  }
  return contents;
}

function mayRemove(objects: DesiredObjects, { changes, unready }: WorkDiff, { removeWhen }: UpdateLimits): boolean {
  const isFarEnough = removeWhen === "applied" ? unready.every(isApplied) : unready.length === 0;
  const awaitsHook = unready.some(({ key }) => objects.turnOf(key)?.precedesPruning);
  return objects.refusals.length === 0 && changes.length === 0 && isFarEnough && !awaitsHook;
}

function without(works: readonly Work[], leaves: (work: Work, key: string) => boolean): WorkContents {
  const contents: WorkContents = new Map();
  for (const work of works) {
    const rest = [...work.manifests.values()].filter(({ key }) => !leaves(work, key));
    if (rest.length < work.manifests.size) contents.set(work.index, rest);
  }
  return contents;
}
