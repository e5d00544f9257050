import type { Work } from "./work.ts";
import type { WorkManifest } from "./work-manifest.ts";

/**
 * An agent deletes whatever leaves a work, and all of it with the work. So a guarded object has an orphaning rule until
 * an order covers it. The agent must have applied the work without that rule before the object is taken out.
 */
export interface Orphaning {
  readonly guardedKinds?: readonly string[];
  /** The keys of the objects that are due to be deleted. */
  readonly deleting?: ReadonlySet<string>;
}

export function needsRule(manifest: WorkManifest, { guardedKinds, deleting }: Orphaning): boolean {
  return manifest.isOrphaned || (manifest.isGuardedUnder(guardedKinds) && !deleting?.has(manifest.key));
}

/** Whether a work's orphaning rules are not the ones that it needs. One that is orphaned whole needs none. */
export function hasWrongRules({ manifests, orphaned, isDeleting }: Work, orphaning: Orphaning): boolean {
  if (isDeleting || !orphaned) return false;
  return [...manifests.values()].some(
    // A rule names a kind by its plural, which a manifest that someone else added does not have.
    (manifest) => manifest.kind.plurals.length > 0 && needsRule(manifest, orphaning) !== orphaned.has(manifest.key),
  );
}
