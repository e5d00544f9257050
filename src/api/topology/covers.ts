import { isRecord } from "../object.ts";

/** Whether `live` is `declared` with nothing but defaults added: more keys in its maps, at any depth. */
export function covers(live: unknown, declared: unknown): boolean {
  if (Array.isArray(declared)) {
    return (
      Array.isArray(live) && live.length === declared.length && declared.every((item, at) => covers(live[at], item))
    );
  }
  if (!isRecord(declared)) return (live ?? null) === (declared ?? null);
  return isRecord(live) && Object.entries(declared).every(([key, member]) => covers(live[key], member));
}
