import { digestOf } from "../api/json.ts";
import { annotations, listIn } from "../api/keys.ts";
import type { KubeObject } from "../api/object.ts";
import { fullName, parseFullName } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import type { Subscription } from "../api/subscription.ts";
import { reconcileOptionOf } from "../apply/rules/ownership.ts";
import type { PruneLimit } from "../apply/rules/prune-guard.ts";
import { parsePruneLimit } from "../apply/rules/prune-guard.ts";
import type { Selector } from "../channel/source.ts";

/** Reads a Subscription's annotations. A bad value is an error, never a default: these settings guard deletions. */

export type DestinationName = "local" | "fleet";

export interface SyncSettings {
  /** Absent when the placement chooses no cluster at all. */
  readonly destination: DestinationName | undefined;
  /** Plain ManifestWorks are to be used even where an agent reads Deliveries. */
  readonly usesWorks: boolean;
  readonly drift: "repair" | "report";
  readonly pruneLimit: PruneLimit | undefined;
}

export const annotation = ({ metadata }: Subscription, key: string): string | undefined =>
  metadata.annotations?.[key]?.trim() || undefined;

export function syncSettingsOf(subscription: Subscription): SyncSettings {
  const drift = annotation(subscription, annotations.drift)?.toLowerCase() ?? "repair";
  if (drift !== "repair" && drift !== "report") throw invalidAnnotation(annotations.drift, "repair or report");
  const limit = annotation(subscription, annotations.pruneLimit);
  const pruneLimit = limit === undefined ? undefined : parsePruneLimit(limit);
  if (limit && !pruneLimit)
    throw invalidAnnotation(annotations.pruneLimit, 'a count such as "25" or a percentage such as "30%"');
  if (!reconcileOptionOf(subscription.metadata.annotations)) {
    throw invalidAnnotation(annotations.reconcileOption, "merge, mergeAndOwn or replace");
  }
  const delivery = statedDelivery(subscription);
  if (delivery !== "auto" && delivery !== "works") throw invalidAnnotation(annotations.delivery, "auto or works");
  const destination = checkedDestination(subscription);
  const usesWorks = delivery === "works";
  if (drift === "report" && usesWorks && destination === "fleet") throw worksAlwaysRepair;
  return { destination, usesWorks, drift, pruneLimit };
}

export function statedDelivery({ metadata }: Pick<Subscription, "metadata">): string {
  return metadata.annotations?.[annotations.delivery]?.trim().toLowerCase() || "auto";
}

export function selectorOf(subscription: Subscription): Selector {
  const commit = annotation(subscription, annotations.gitCommit)?.toLowerCase();
  if (commit && !/^[0-9a-f]{40}$/.test(commit))
    throw invalidAnnotation(annotations.gitCommit, "a commit's full id of 40 digits");
  return {
    commit,
    tag: annotation(subscription, annotations.gitTag),
    semver: annotation(subscription, annotations.gitSemver),
    branch: annotation(subscription, annotations.gitBranch) ?? annotation(subscription, annotations.legacyGitBranch),
    artifact: artifactSelectorOf(subscription),
    bucketPath: annotation(subscription, annotations.bucketPath),
  };
}

function artifactSelectorOf(subscription: Subscription): Selector["artifact"] {
  const [digest, tag, semver] = [annotations.ociDigest, annotations.ociTag, annotations.ociSemver].map((key) =>
    annotation(subscription, key),
  );
  return digest || tag || semver ? { digest, tag, semver } : undefined;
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

/** Where a Subscription delivers. `both` is a mistake, since either reading of it could delete something. */
export function destinationOf({ spec: { placement } }: Subscription): DestinationName | "nowhere" | "both" {
  const isRemote = Boolean(placement?.clusters?.length || placement?.clusterSelector || placement?.placementRef);
  if (placement?.local) return isRemote ? "both" : "local";
  return isRemote ? "fleet" : "nowhere";
}

export const worksAlwaysRepair = invalidAnnotation(
  annotations.drift,
  "repair where objects go in ManifestWorks, whose agents always repair drift",
);

export const noPlacement = new Problem(
  "NoPlacement",
  "no cluster is chosen; set spec.placement.local: true, or its clusters, clusterSelector or placementRef",
);

export function substitutes(subscription: Subscription): boolean {
  const stated = annotation(subscription, annotations.substitute)?.toLowerCase() ?? "false";
  if (stated !== "true" && stated !== "false") throw invalidAnnotation(annotations.substitute, '"true" or "false"');
  return stated === "true";
}

function checkedDestination(subscription: Subscription): DestinationName | undefined {
  const destination = destinationOf(subscription);
  if (destination === "both") {
    const message =
      "spec.placement has local: true and also chooses managed clusters; keep one, or use two Subscriptions";
    throw new Problem("InvalidPlacement", message);
  }
  if (substitutes(subscription) && destination === "local")
    throw invalidAnnotation(
      annotations.substitute,
      "left off with local placement, which has no cluster to take values from",
    );
  return destination === "nowhere" ? undefined : destination;
}

export function invalidAnnotation(key: string, expected: string): Problem {
  return new Problem("InvalidSubscription", `the annotation ${key} must be ${expected}`);
}

export function approvalIn({ metadata }: Subscription): string {
  return digestOf([
    metadata.annotations?.[annotations.approvePrune],
    metadata.annotations?.[annotations.approvedSettings],
    metadata.annotations?.[annotations.approvedDeletions],
    metadata.annotations?.[annotations.approvedStages],
  ]);
}

/** Changes with any edit by a user but an approval, which must not move the revision that it approves. */
export function settingsDigest({ metadata }: KubeObject): string {
  const {
    [annotations.approvePrune]: _approval,
    [annotations.approvedSettings]: _settings,
    [annotations.approvedDeletions]: _names,
    [annotations.approvedCascade]: _cascade,
    [annotations.approvedStages]: _stages,
    ...stated
  } = metadata.annotations ?? {};
  return digestOf([metadata.uid, metadata.generation, metadata.deletionTimestamp, metadata.labels, stated]);
}
