import { isRecord } from "../object.ts";

/** Whether `live` is `stated` with nothing but defaults added: more keys in its maps, at any depth. */
export function covers(live: unknown, stated: unknown): boolean {
  if (Array.isArray(stated)) {
    return Array.isArray(live) && live.length === stated.length && stated.every((item, at) => covers(live[at], item));
  }
  if (!isRecord(stated)) return (live ?? null) === (stated ?? null);
  return isRecord(live) && Object.entries(stated).every(([key, member]) => covers(live[key], member));
}
