import { parseDuration } from "../../../api/duration.ts";
import { annotations, listIn } from "../../../api/keys.ts";
import { Problem } from "../../../api/problem.ts";
import { compileSelector, type Matcher, parseSelector } from "../../../api/selector.ts";
import type { Subscription } from "../../../api/subscription.ts";
import type { PruneLimit } from "../../../apply/rules/prune-guard.ts";
import { parsePruneLimit } from "../../../apply/rules/prune-guard.ts";
import { annotation, destinationOf, invalidAnnotation } from "../../settings.ts";
import { type StageApproval, stageApprovalIn } from "./stage-approval.ts";

export interface RolloutSettings {
  readonly byGroups: boolean;
  readonly isCanary: Matcher | undefined;
  readonly concurrency: Share;
  readonly maxFailures: Share;
  readonly soak: number;
  readonly deadline: number;
  readonly rollsBack: boolean;
  /** The stages that wait for `fleetsync promote`. */
  readonly needApproval: readonly string[];
  readonly approved: StageApproval;
}

/** A number of clusters, or a percentage of them. */
export type Share = PruneLimit;

const prefix = "fleetsync.io/rollout";
const known: readonly string[] = Object.values(annotations).filter((key) => key.startsWith(prefix));
const defaultDeadline = 10 * 60_000;

/** Undefined means all at once. A misspelt key is an error, or it would send a revision to every cluster together. */
export function rolloutSettingsOf(subscription: Subscription): RolloutSettings | undefined {
  const stated = Object.keys(subscription.metadata.annotations ?? {}).filter((key) => key.startsWith(prefix));
  const unknown = stated.find((key) => !known.includes(key));
  if (unknown) throw new Problem("InvalidSubscription", `the annotation ${unknown} is not one of ${known.join(", ")}`);
  if (stated.length === 0) return undefined;

  const read = <T>(key: string, parse: (text: string) => T | undefined, expected: string): T | undefined => {
    if (!stated.includes(key)) return undefined;
    const value = parse(annotation(subscription, key) ?? "");
    if (value === undefined) throw invalidAnnotation(key, expected);
    return value;
  };
  const oneOf = (key: string, ...words: string[]): string | undefined =>
    read(key, (text) => words.find((word) => word === text.toLowerCase()), words.join(" or "));
  const aShare = 'a count such as "5" or a percentage such as "10%"';
  const aDuration = "a duration such as 90s or 1h30m";
  const canary = read(annotations.rolloutCanary, parseSelector, "a label selector such as env=canary");
  const byGroups = oneOf(annotations.rolloutStages, "groups", "none") === "groups";
  if (byGroups && subscription.spec.placement?.placementRef?.kind !== "Placement")
    throw invalidAnnotation(annotations.rolloutStages, "none, unless spec.placement.placementRef names a Placement");
  const needApproval = read(annotations.rolloutApproval, nonEmptyList, "a list of stages, such as rest") ?? [];
  if (needApproval.length > 0 && destinationOf(subscription) === "local") {
    const expected = `left off with local placement, which has no stages; see ${annotations.promotion}`;
    throw invalidAnnotation(annotations.rolloutApproval, expected);
  }
  return {
    needApproval,
    approved: stageApprovalIn(subscription),
    byGroups,
    isCanary: canary && compileSelector(canary, annotations.rolloutCanary),
    concurrency: read(annotations.rolloutConcurrency, positiveShare, `${aShare}, above zero`) ?? { percent: 100 },
    maxFailures: read(annotations.rolloutMaxFailures, parsePruneLimit, aShare) ?? { objects: 0 },
    soak: read(annotations.rolloutSoak, parseDuration, aDuration) ?? 0,
    deadline:
      read(annotations.rolloutDeadline, (text) => parseDuration(text) || undefined, aDuration) ?? defaultDeadline,
    rollsBack: oneOf(annotations.rolloutOnFailure, "halt", "rollback") === "rollback",
  };
}

function nonEmptyList(text: string): string[] | undefined {
  return listIn(text).length > 0 ? listIn(text) : undefined;
}

function positiveShare(text: string): Share | undefined {
  const share = parsePruneLimit(text);
  return share && amountOf(share, 100) > 0 ? share : undefined;
}

/** A percentage is rounded down. */
export function amountOf(share: Share, total: number): number {
  return "objects" in share ? share.objects : Math.floor((share.percent * total) / 100);
}
