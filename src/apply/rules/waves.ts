import { annotations } from "../../api/keys.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { rulesFor } from "./kinds.ts";

/** Undefined if the annotation is not a whole number. */
export function waveOf(object: KubeObject): number | undefined {
  const text = object.metadata.annotations?.[annotations.wave]?.trim() ?? "0";
  return /^[-+]?\d{1,9}$/.test(text) ? Number(text) : undefined;
}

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
