import { annotations, listIn } from "../api/keys.ts";
import { fullName, parseFullName } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import type { Subscription } from "../api/subscription.ts";
import { reconcileOptionOf } from "../apply/declaration.ts";
import { type PruneLimit, parsePruneLimit } from "../apply/prune-guard.ts";
import type { Selector } from "../channel/source.ts";

/** Reads a Subscription's annotations. A bad value is an error, never a default: these settings guard deletions. */

export interface SyncSettings {
  readonly drift: "repair" | "report";
  readonly pruneLimit: PruneLimit | undefined;
}

const annotation = ({ metadata }: Subscription, key: string): string | undefined =>
  metadata.annotations?.[key]?.trim() || undefined;

export function syncSettingsOf(subscription: Subscription): SyncSettings {
  const drift = annotation(subscription, annotations.drift)?.toLowerCase() ?? "repair";
  if (drift !== "repair" && drift !== "report") throw invalid(annotations.drift, "repair or report");
  const limit = annotation(subscription, annotations.pruneLimit);
  const pruneLimit = limit === undefined ? undefined : parsePruneLimit(limit);
  if (limit && !pruneLimit) throw invalid(annotations.pruneLimit, 'a count such as "25" or a percentage such as "30%"');
  if (!reconcileOptionOf(subscription.metadata.annotations)) {
    throw invalid(annotations.reconcileOption, "merge, mergeAndOwn or replace");
  }
  return { drift, pruneLimit };
}

export function selectorOf(subscription: Subscription): Selector {
  const commit = annotation(subscription, annotations.gitCommit)?.toLowerCase();
  if (commit && !/^[0-9a-f]{40}$/.test(commit)) throw invalid(annotations.gitCommit, "a commit's full id of 40 digits");
  return {
    commit,
    tag: annotation(subscription, annotations.gitTag),
    semver: annotation(subscription, annotations.gitSemver),
    branch: annotation(subscription, annotations.gitBranch) ?? annotation(subscription, annotations.legacyGitBranch),
  };
}

/** A name without a namespace means the Subscription's own. */
function qualified({ metadata }: Subscription, name: string): string {
  return fullName(parseFullName(name.trim(), metadata.namespace));
}

export function channelOf(subscription: Subscription): string {
  return qualified(subscription, subscription.spec.channel);
}

export function secondaryChannelOf(subscription: Subscription): string | undefined {
  const name = subscription.spec.secondaryChannel?.trim();
  return name ? qualified(subscription, name) : undefined;
}

export function dependenciesOf(subscription: Subscription): string[] {
  return listIn(annotation(subscription, annotations.dependsOn)).map((name) => qualified(subscription, name));
}

/** Why the Subscription does not deliver to this cluster. Undefined if it does. */
export function placementProblem({ spec: { placement } }: Subscription): Problem | undefined {
  if (placement?.clusters?.length || placement?.clusterSelector || placement?.placementRef) {
    const message =
      "delivery to managed clusters is unsupported; set only spec.placement.local: true to apply to this cluster";
    return new Problem("UnsupportedPlacement", message);
  }
  if (placement?.local) return undefined;
  return new Problem("NoPlacement", "no cluster is chosen; set spec.placement.local: true to apply to this one");
}

function invalid(key: string, expected: string): Problem {
  return new Problem("InvalidSubscription", `the annotation ${key} must be ${expected}`);
}
