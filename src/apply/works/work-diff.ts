import { withValueAt } from "../../api/field-path.ts";
import { digestOf } from "../../api/json.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { isRolloutPaused } from "../rules/config-in-use.ts";
import { generatedValuesOf, keepGenerated } from "../rules/generated-values.ts";
import { ignoredPaths } from "../rules/hand-off.ts";
import { isCrd } from "../rules/kinds.ts";
import { withoutPlaceholders } from "../rules/placeholders.ts";
import type { DesiredObjects } from "./desired-objects.ts";
import {
  fallbackManagerPrefix,
  fieldManagerOf,
  fieldManagerPath,
  keepGeneratedPath,
  keepsGenerated,
} from "./fallbacks.ts";
import { statusIn, type Work } from "./work.ts";
import { WorkManifest } from "./work-manifest.ts";
import type { ObjectFacts, ObjectStatus } from "./work-status.ts";

export interface ManifestChange {
  readonly desired: WorkManifest;
  /** Absent for an object that no work carries yet. */
  readonly current: WorkManifest | undefined;
  readonly facts?: ObjectFacts;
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
  /** In a work as desired, and told not to roll that out. */
  readonly paused: readonly WorkManifest[];
  /** How many declared objects the works carry. */
  readonly size: number;
  /** An object is in two works, on its way from one to the other. */
  readonly isMoving: boolean;
  readonly changesExecutor: boolean;
  /** Jobs that are to run once, and that are in a work without the Complete rule. */
  readonly misplaced: readonly WorkManifest[];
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
  const misplaced: WorkManifest[] = [];
  const paused: WorkManifest[] = [];
  for (const [key, desired] of objects.manifests) {
    const found = declared.get(key);
    const facts = found?.work.facts?.get(found.manifest.key);
    const isSent =
      found?.manifest.digest === desired.digest || (facts?.isComplete && found?.manifest.isSameRunAs(desired));
    if (!found || !isSent || found.work.isEdited || facts?.needsResend) {
      changes.push({ desired, current: found?.manifest, facts });
      continue;
    }
    if (desired.runsOnce && !found.work.runsOnce) misplaced.push(found.manifest);
    if (isRolloutPaused(desired.body)) paused.push(desired);
    const status = statusIn(found.work, key);
    if (status) unready.push({ ...status, key, ref: desired.ref, wave: desired.wave });
  }
  return {
    changes,
    undeclared: [...undeclared.values()],
    unready,
    paused,
    misplaced,
    size,
    isMoving: carried > declared.size + undeclared.size,
    changesExecutor: staying.some(
      ({ executor, manifests }) => executor?.name !== objects.executorFor(manifests.values(), staying)?.name,
    ),
  };
}

/** The desired manifest, made safe for the values that the cluster already has. Throws a Problem if one would be lost. */
export function manifestToSend(change: ManifestChange): WorkManifest {
  const { desired } = change;
  const body = withValueAt(
    withoutPlaceholders(withGeneratedValues(change)),
    fieldManagerPath,
    nextFieldManager(change),
  );
  return body === desired.body ? desired : new WorkManifest(body, desired.kind);
}

/** The hub knows an object's generated values only if a work created the object from them. */
function withGeneratedValues({ desired: { body }, current, facts }: ManifestChange): KubeObject {
  if (generatedValuesOf(body).length === 0) return body;
  if (current && !keepsGenerated(current.body)) return keepGenerated(body, current.body);
  return facts?.needsResend ? body : withValueAt(body, keepGeneratedPath, "true");
}

/** A manager that is named after an object's UID cannot have created it. Without the UID, a new one is as safe. */
function nextFieldManager({ desired: { ref, body, digest }, current, facts }: ManifestChange): string | undefined {
  const paths = ignoredPaths(body.metadata.annotations);
  if (paths.length === 0 || isCrd(ref)) return undefined;
  const source = facts?.uid ? [facts.uid, paths] : [digest, current?.digest, current && fieldManagerOf(current.body)];
  return `${fallbackManagerPrefix}${digestOf(source).slice(0, 10)}`;
}
