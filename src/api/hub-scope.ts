import { z } from "zod";
import { matchesGlob } from "./glob.ts";
import { parseStored } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { shardOf } from "./shard.ts";

/** On a hub's Lease: what that hub works on. */
export const scopeAnnotation = "fleetsync.io/scope";

/** On a hub's Lease: the flags that decide what a Subscription may do, for a plan of one that has never synced. */
export const flagsAnnotation = "fleetsync.io/flags";

export const hubFlags = z
  .object({
    trustedNamespace: z.array(z.string()),
    tenantClusterKind: z.array(z.string()),
    defaultServiceAccount: z.string(),
    guardedKind: z.array(z.string()),
    releaseMirror: z.string(),
  })
  .partial();

export type HubFlags = z.infer<typeof hubFlags>;

/** Undefined for the Lease of an earlier release. */
export function flagsOf(lease: KubeObject): HubFlags | undefined {
  return parseStored(hubFlags, lease.metadata.annotations?.[flagsAnnotation]);
}

const statedScope = z.object({ controllers: z.array(z.string()), namespaces: z.array(z.string()) });

/** The flags `--controllers`, `--watch-namespace` and `--shard`. Without `controllers`, it may run any. */
export interface HubScope {
  readonly controllers?: readonly string[];
  readonly namespaces: readonly string[];
  readonly shard?: string;
}

/** An earlier release states no scope, and is taken to work on everything in its shard. */
export function scopeOf(lease: KubeObject): HubScope {
  const stated = parseStored(statedScope, lease.metadata.annotations?.[scopeAnnotation]);
  return { ...(stated ?? { namespaces: ["*"] }), shard: shardOf(lease) };
}

/** Whether a controller keeps to `--watch-namespace`. The others work on the whole cluster. */
function isByNamespace(controller: string): boolean {
  return ["subscription", "subscription-set", "notifier"].includes(controller);
}

/** The parts of a hub's work that another hub may be doing independently of each other. */
export function partsOf(scope: HubScope): HubScope[] {
  const own = scope.controllers?.filter(isByNamespace) ?? [];
  const clusterWide = scope.controllers?.filter((name) => !isByNamespace(name)) ?? [];
  if (scope.namespaces.includes("*") || own.length === 0 || clusterWide.length === 0) return [scope];
  return [
    { ...scope, controllers: own },
    { ...scope, controllers: clusterWide, namespaces: ["*"] },
  ];
}

/** Whether two hubs would write the same objects. */
export function overlaps(a: HubScope, b: HubScope): boolean {
  if (a.shard !== b.shard) return false;
  const shared = (a.controllers ?? b.controllers ?? ["*"]).filter((name) => b.controllers?.includes(name) ?? true);
  const sharesNamespace = a.namespaces.some((one) => b.namespaces.some((other) => mayMatchSame(one, other)));
  return shared.some((name) => !isByNamespace(name) || sharesNamespace);
}

/** In a pattern, `*` matches anything. */
export function globMatcher(patterns: readonly string[]): (name: string) => boolean {
  return (name) => patterns.some((pattern) => matchesGlob(pattern, name));
}

function mayMatchSame(a: string, b: string): boolean {
  if (!a.includes("*")) return matchesGlob(b, a);
  if (!b.includes("*")) return matchesGlob(a, b);
  // Whatever lies between their stars fits into the other's, so only the ends can disagree.
  const endsOf = (pattern: string): [string, string] => [pattern.replace(/\*.*/, ""), pattern.replace(/.*\*/, "")];
  const [[startA, endA], [startB, endB]] = [endsOf(a), endsOf(b)];
  return (startA.startsWith(startB) || startB.startsWith(startA)) && (endA.endsWith(endB) || endB.endsWith(endA));
}
