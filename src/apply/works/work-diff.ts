import type { ObjectRef } from "../../api/object.ts";
import { generatedValuesOf, keepGenerated } from "../rules/generated-values.ts";
import type { DesiredObjects } from "./desired-objects.ts";
import { type ObjectStatus, statusIn, type Work } from "./work.ts";
import { WorkManifest } from "./work-manifest.ts";

export interface ManifestChange {
  readonly desired: WorkManifest;
  /** Absent for an object that no work carries yet. */
  readonly current: WorkManifest | undefined;
}

export interface UnreadyObject extends ObjectStatus {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly wave: number;
}

/** How one cluster's works differ from what they should carry. */
export interface WorkDiff {
  readonly changes: readonly ManifestChange[];
  /** In a work, and no longer desired. */
  readonly undeclared: readonly WorkManifest[];
  /** In a work as desired, but not yet applied and healthy. */
  readonly unready: readonly UnreadyObject[];
  /** How many declared objects the works carry. */
  readonly size: number;
  /** An object is in two works, on its way from one to the other. */
  readonly isMoving: boolean;
  readonly changesExecutor: boolean;
}

export function diffWorks(works: readonly Work[], objects: DesiredObjects): WorkDiff {
  const declared = new Map<string, { manifest: WorkManifest; work: Work }>();
  const undeclared = new Map<string, WorkManifest>();
  let [carried, size] = [0, 0];
  const staying = works.filter(({ isDeleting }) => !isDeleting);
  for (const work of staying) {
    for (const manifest of work.manifests.values()) {
      const key = objects.counterpartOf(manifest)?.key;
      if (!manifest.isImplied && !declared.has(key ?? "") && !undeclared.has(manifest.key)) size++;
      if (key) declared.set(key, { manifest, work });
      else undeclared.set(manifest.key, manifest);
      carried++;
    }
  }

  const changes: ManifestChange[] = [];
  const unready: UnreadyObject[] = [];
  for (const [key, desired] of objects.manifests) {
    const found = declared.get(key);
    if (found?.manifest.digest !== desired.digest || found.work.isEdited) {
      changes.push({ desired, current: found?.manifest });
      continue;
    }
    const status = statusIn(found.work, key);
    if (status) unready.push({ ...status, key, ref: desired.ref, wave: desired.wave });
  }
  return {
    changes,
    undeclared: [...undeclared.values()],
    unready,
    size,
    isMoving: carried > declared.size + undeclared.size,
    changesExecutor: staying.some(
      ({ executor, manifests }) => executor?.name !== objects.executorFor(manifests.values(), staying)?.name,
    ),
  };
}

/** The desired manifest with the generated values that the cluster already has. Throws a Problem if one would be lost. */
export function manifestToSend({ desired, current }: ManifestChange): WorkManifest {
  if (!current || generatedValuesOf(desired.body).length === 0) return desired;
  return new WorkManifest(keepGenerated(desired.body, current.body), desired.kind);
}
