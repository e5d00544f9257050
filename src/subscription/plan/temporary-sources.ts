import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Sources } from "../../channel/sources.ts";
import type { Cluster } from "../../kube/cluster.ts";

/** For a command that reads Channels itself: sources with a cache that lasts as long as `work`. */
export async function withSources<T>(
  cluster: Cluster,
  { localRoot: localRoots = [] }: { readonly localRoot?: readonly string[] },
  work: (sources: Sources) => Promise<T>,
): Promise<T> {
  const cacheDir = await mkdtemp(join(tmpdir(), "fleetsync-sources-"));
  const sources = new Sources(cluster, { cacheDir, localRoots });
  try {
    return await work(sources);
  } finally {
    await sources.stop();
    await rm(cacheDir, { recursive: true, force: true });
  }
}
