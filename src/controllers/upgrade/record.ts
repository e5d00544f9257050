import { z } from "zod";
import { digestOf, parseStored } from "../../api/json.ts";
import {
  hasEnded,
  isStream,
  type ManagedClustersUpgrade,
  upgradeAnnotations,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { UpgradeSettings } from "./settings.ts";

/** What a run must remember beside its status. It is an annotation, because the original CRD prunes further status fields. */

/** What a phase asks for, and the generation of the spec that first did. */
const goal = z.object({ digest: z.string(), generation: z.int() });

const timer = z.object({
  /** The digest of a phase's goal, or `conflict`. */
  for: z.string(),
  since: z.iso.datetime(),
  /** Since when every operator has been up to date. */
  quietSince: z.iso.datetime().optional(),
  /** An edit left the cluster out in mid-update. It keeps its slot until that ends, and then leaves the run. */
  isDismissed: z.boolean().optional(),
  /** The version that the cluster has been asked for. Absent before a hop and between two. */
  hop: z.string().optional(),
  /** The minor version up to which its worker pools stay paused. */
  pausedUntil: z.int().optional(),
  /** It is between two hops and its window is shut, so it has no deadline. */
  awaitsWindow: z.boolean().optional(),
});

const record = z.object({
  format: z.literal(1),
  uid: z.string(),
  platform: goal,
  operators: goal,
  timers: z.record(z.string(), timer),
  /** The release that a stream has taken up. */
  release: z.string().optional(),
  /** The last value of the retry annotation that was acted on. */
  retry: z.string().optional(),
  /** Stays until the status no longer has the results that a new release, or a retry, undoes. Nothing starts meanwhile. */
  restart: z.enum(["release", "retry"]).optional(),
  /** By stage, when its last cluster succeeded. The soak counts from then. */
  succeededAt: z.record(z.string(), z.iso.datetime()).optional(),
  /** Since when only blocked clusters have been left. */
  blockedSince: z.iso.datetime().optional(),
});

export type Timer = z.infer<typeof timer>;
export type UpgradeRecord = z.infer<typeof record>;

export const awaitingOthers = "conflict";

/** One that is unreadable, or copied from another object, counts as absent. */
export function storedRecordOf({ metadata }: ManagedClustersUpgrade): UpgradeRecord | undefined {
  const parsed = parseStored(record, metadata.annotations?.[upgradeAnnotations.record]);
  return parsed?.uid === (metadata.uid ?? "") ? parsed : undefined;
}

/** The stored record, with its goals brought up to these settings. */
export function recordOf(upgrade: ManagedClustersUpgrade, settings: UpgradeSettings): UpgradeRecord {
  const { uid = "", generation = 1, annotations } = upgrade.metadata;
  const stored = storedRecordOf(upgrade);
  const goalOf = (phase: "platform" | "operators"): UpgradeRecord["platform"] => {
    const digest = digestOf([phase, settings[phase]]);
    return stored?.[phase].digest === digest ? stored[phase] : { digest, generation };
  };
  const platform = goalOf("platform");
  const isSameGoal = platform === stored?.platform;
  const restart = stored?.restart ?? (isRetryAsked(upgrade) ? "retry" : undefined);
  return {
    format: 1,
    uid,
    platform,
    operators: goalOf("operators"),
    timers: stored?.timers ?? {},
    release: settings.stream && settings.platform?.version,
    retry: annotations?.[upgradeAnnotations.retry],
    // A new release changes no generation, by which the status would otherwise show that it is out of date.
    restart: settings.stream && !isSameGoal ? "release" : restart,
    succeededAt: isSameGoal ? stored.succeededAt : undefined,
    blockedSince: stored?.blockedSince,
  };
}

export function isRetryAsked(upgrade: ManagedClustersUpgrade): boolean {
  const asked = upgrade.metadata.annotations?.[upgradeAnnotations.retry];
  return asked !== undefined && asked !== storedRecordOf(upgrade)?.retry;
}

/** Nothing but an edit or a retry gives this upgrade more to do. */
export function isIdle(upgrade: ManagedClustersUpgrade): boolean {
  return hasEnded(upgrade) && !isStream(upgrade) && !isRetryAsked(upgrade) && !storedRecordOf(upgrade)?.restart;
}
