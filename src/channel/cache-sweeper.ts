import { readdir, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";

const minute = 60_000;

export const sweeping = {
  /** By then every Subscription has reopened the cache that the last run left. */
  firstAfter: minute,
  every: 10 * minute,
  abandonedAfter: 30 * minute,
} as const;

/**
 * Marks the folders in use, and removes those that nobody has marked for a while. Going by age lets several processes
 * share one cache folder. Anything that is not named as a source's folder is left alone.
 */
export async function sweepCache(cacheDir: string, inUse: ReadonlySet<string>, now: number): Promise<void> {
  for (const name of await readdir(cacheDir).catch(() => [])) {
    const folder = join(cacheDir, name);
    if (!/^[0-9a-f]{20}(-[0-9a-f]{20})?$/.test(name)) continue;
    if (inUse.has(folder)) {
      await utimes(folder, new Date(now), new Date(now)).catch(() => {});
      continue;
    }
    const stats = await stat(folder).catch(() => undefined);
    if (stats && Math.abs(now - stats.mtimeMs) > sweeping.abandonedAfter)
      await rm(folder, { recursive: true, force: true });
  }
}
