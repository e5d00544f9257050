import type { RolloutRecord } from "../../../api/inventory.ts";
import { digestOf } from "../../../api/json.ts";
import { nextStep, type Progress, type Stage, type Step } from "../../../rollout/next-step.ts";
import { hasWork, type Site } from "../cluster-state.ts";
import { amountOf, type RolloutSettings } from "./settings.ts";

/** The pure decisions of a Subscription's rollout. What they need to survive a restart is in the record and the works. */

export type Intent = Pick<RolloutRecord, "origin" | "content" | "refresh">;

/** A commit that changes no object goes on with the same rollout, so it neither restarts a soak nor retries a failure. */
export function renew(record: RolloutRecord | undefined, intent: Intent, now: number): RolloutRecord {
  const isAsked = intent.refresh !== undefined && intent.refresh !== record?.refresh;
  const isNew = intent.origin !== record?.origin && intent.content !== record?.content;
  if (record && !isAsked && !isNew) return { ...record, ...intent };
  const id = digestOf([record?.id, intent, now]);
  return { ...intent, id, run: id, phase: "Progressing", healthySince: {} };
}

/** Released deletions go through the stages like any other change. An approval does not end a halt. */
export function approve(record: RolloutRecord, holds: readonly string[]): RolloutRecord {
  const approved = [...new Set([...(record.approved ?? []), ...holds])];
  if (record.phase === "Halted" || record.phase === "RolledBack") return { ...record, approved };
  return { ...record, approved, id: digestOf([record.id, approved]), phase: "Progressing", healthySince: {} };
}

export function hasStarted({ stamp, gap }: Site, { id }: RolloutRecord): boolean {
  return stamp?.rollout === id && (!gap || stamp.consignment === gap.consignment.digest);
}

/** Everything wanted is there, applied and healthy, by the agent's word on this very content. */
export function isDone({ gap, isAway, isKept }: Site): boolean {
  if (!gap || isAway || isKept) return false;
  return !hasWork(gap) && gap.found.troubles.length + gap.consignment.refusals.length === 0;
}

export interface Staging {
  readonly record: RolloutRecord;
  readonly settings: RolloutSettings;
  readonly stages: readonly Stage[];
  readonly sites: readonly Site[];
  /** Since when the hub has been able to write. No cluster is blamed for a pause or an outage. */
  readonly activeSince: number;
  readonly now: number;
}

export function progressOf(site: Site, stage: string, { record, settings, activeSince, now }: Staging): Progress {
  const { gap, stamp } = site;
  const started = hasStarted(site, record);
  const running: Progress = {
    state: "running",
    deadline: Math.max(stamp?.startedAt ?? 0, activeSince) + settings.deadline,
  };
  // A cluster that falls silent after receiving a revision may have been broken by it.
  if (site.isAway) return started ? running : { state: "away" };
  const isRefused = gap
    ? gap.conflicts.size + gap.consignment.refusals.length > 0
    : site.problem?.reason !== "SubstitutionFailed";
  if (isRefused && !site.isKept) return { state: "failed" };
  if (!gap || site.problem || site.isKept) return { state: "away" };
  if (isDone(site)) return { state: "succeeded", at: record.healthySince[stage] ?? now };
  if (!started) return { state: "waiting" };
  // What had failed before may be what this revision mends, and gets until the deadline to recover.
  const hasBroken = !stamp?.wasFailing && gap.found.troubles.some(({ state }) => state === "Failed");
  return hasBroken ? { state: "failed" } : running;
}

/** For a rollout that is progressing: which clusters start, and since when each stage has been healthy. */
export function stepOf(staging: Staging): { step: Step; healthySince: RolloutRecord["healthySince"] } {
  const { record, settings, stages, sites, now } = staging;
  const stageOf = new Map(stages.flatMap(({ name, clusters }) => clusters.map((cluster) => [cluster, name])));
  const progress = new Map(sites.map((site) => [site.name, progressOf(site, stageOf.get(site.name) ?? "", staging)]));
  const pace = { concurrency: Math.max(1, amountOf(settings.concurrency, sites.length)), soak: settings.soak };
  const step = nextStep(stages, (cluster) => progress.get(cluster) ?? { state: "away" }, pace, now);
  const reached = step.stage ? stages.indexOf(step.stage) + Number(step.phase === "soaking") : 0;
  const passed = stages.slice(0, reached).map(({ name }) => [name, record.healthySince[name] ?? now]);
  return { step, healthySince: Object.fromEntries(passed) };
}
