import { z } from "zod";
import { digestOf } from "../../api/json.ts";
import { type ManagedClustersUpgrade, upgradeAnnotations } from "../../api/upgrade/managed-clusters-upgrade.ts";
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
});

const record = z.object({
  format: z.literal(1),
  uid: z.string(),
  platform: goal,
  operators: goal,
  timers: z.record(z.string(), timer),
});

export type Timer = z.infer<typeof timer>;
export type UpgradeRecord = z.infer<typeof record>;

export const awaitingOthers = "conflict";

/** The stored record, with its goals brought up to this spec. One that is unreadable, or copied from another object, is begun anew. */
export function recordOf({ metadata }: ManagedClustersUpgrade, settings: UpgradeSettings): UpgradeRecord {
  const { uid = "", generation = 1 } = metadata;
  const parsed = parse(metadata.annotations?.[upgradeAnnotations.record]);
  const stored = parsed?.uid === uid ? parsed : undefined;
  const goalOf = (phase: "platform" | "operators"): UpgradeRecord["platform"] => {
    const digest = digestOf([phase, settings[phase]]);
    return stored?.[phase].digest === digest ? stored[phase] : { digest, generation };
  };
  return { format: 1, uid, platform: goalOf("platform"), operators: goalOf("operators"), timers: stored?.timers ?? {} };
}

function parse(text = "{}"): UpgradeRecord | undefined {
  try {
    return record.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
