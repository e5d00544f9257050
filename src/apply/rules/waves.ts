import { annotations } from "../../api/keys.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { rulesFor } from "./kinds.ts";

/** Undefined if the annotation is not a whole number. */
export function waveOf(object: KubeObject): number | undefined {
  const text = object.metadata.annotations?.[annotations.wave]?.trim() ?? "0";
  return /^[-+]?\d{1,9}$/.test(text) ? Number(text) : undefined;
}

/** For an object that waits for nothing, and that nothing waits for. */
export const beforeAllWaves = Number.MIN_SAFE_INTEGER;

export interface WaveMember {
  readonly ref: ObjectRef;
  readonly wave: number;
  readonly isApplied: boolean;
  readonly isHealthy: boolean;
}

/** The object of the earliest wave that is not finished. Changes to later waves wait for it. */
export function findWaveBlocker<T extends WaveMember>(objects: Iterable<T>): T | undefined {
  let first: T | undefined;
  for (const object of objects) {
    const blocks = !object.isApplied || (!object.isHealthy && rulesFor(object.ref).gatesWaves !== false);
    if (blocks && object.wave < (first?.wave ?? Infinity)) first = object;
  }
  return first;
}

/** An object's place in the order, where hooks or another tool's annotation decide it. */
export interface Turn {
  readonly wave: number;
  /** Within a release, each step waits for those before. Its ordinary objects are step 0. */
  readonly step: number;
  readonly release?: string;
  /** Later steps wait until it has succeeded. For any other object they wait only until it is applied. */
  readonly isAwaited?: boolean;
  /** Nothing is pruned until it has succeeded, since it may be there to save what the change removes. */
  readonly precedesPruning?: boolean;
}

export interface StepMember extends Pick<WaveMember, "isApplied" | "isHealthy"> {
  readonly turn: Turn | undefined;
}

/** For each release, the object of its earliest step that is not finished. Changes to its later steps wait for it. */
export function findStepBlockers<T extends StepMember>(objects: Iterable<T>): Map<string, T> {
  const blockers = new Map<string, T>();
  for (const object of objects) {
    const { release, step = 0, isAwaited } = object.turn ?? {};
    const blocks = !object.isApplied || (isAwaited && !object.isHealthy);
    if (release && blocks && step < (blockers.get(release)?.turn?.step ?? Infinity)) blockers.set(release, object);
  }
  return blockers;
}
