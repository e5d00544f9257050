import type { KubeObject } from "./object.ts";

/** On a Subscription, the shard that serves it. On a shard's Lease, its name. */
export const shardLabel = "fleetsync.io/shard";

/** Undefined is the main hub, which also runs every controller that is not divided. */
export function shardOf({ metadata }: KubeObject): string | undefined {
  return metadata.labels?.[shardLabel] || undefined;
}

export function leaseNameOf(shard: string | undefined): string {
  return shard === undefined ? "fleetsync" : `fleetsync-shard-${shard}`;
}
