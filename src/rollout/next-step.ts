export interface Stage {
  readonly name: string;
  /** In the order in which they start. */
  readonly clusters: readonly string[];
  /** One failure more than this halts the rollout. */
  readonly toleratedFailures: number;
}

export type Progress =
  | { readonly state: "waiting" }
  /** It may not start yet. It does not count against `concurrency`, and holds up its stage. */
  | { readonly state: "deferred" }
  /** Unreachable. It does not count against `concurrency`, and holds up only a stage in which no cluster has succeeded. */
  | { readonly state: "away" }
  | { readonly state: "running"; readonly deadline?: number }
  | { readonly state: "succeeded"; readonly at: number }
  | { readonly state: "failed" };

export interface Pace {
  /** How many clusters may be running at once, over all stages. */
  readonly concurrency: number;
  /** Milliseconds for which a stage must have stayed successful before the next begins. */
  readonly soak: number;
}

export interface RolloutStep {
  readonly phase: "progressing" | "soaking" | "halted" | "complete";
  /** The first stage that has not passed; undefined once all have. */
  readonly stage: Stage | undefined;
  readonly start: readonly string[];
  /** Including those past their deadline. */
  readonly failed: readonly string[];
  readonly running: readonly string[];
  /** When a deadline or a soak ends, so that the result changes without any cluster changing. */
  readonly wakeAt: number | undefined;
}

/** Which clusters start next. It keeps no state, so a caller that stores each cluster's progress resumes after a restart. */
export function nextStep(
  stages: readonly Stage[],
  progressOf: (cluster: string) => Progress,
  pace: Pace,
  now: number,
): RolloutStep {
  const tallies = stages.map((stage) => tally(stage, progressOf, now));
  const running = tallies.flatMap((each) => each.running);
  const failed = tallies.flatMap((each) => each.failed);
  const deadline = Math.min(...tallies.map((each) => each.nextDeadline));
  const step = (phase: RolloutStep["phase"], stage?: Stage, start: string[] = [], soakEnd = Infinity): RolloutStep => {
    const wakeAt = Math.min(deadline, soakEnd);
    return { phase, stage, start, failed, running, wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined };
  };

  const broken = tallies.find((each) => each.failed.length > each.stage.toleratedFailures);
  if (broken) return step("halted", broken.stage);
  for (const each of tallies) {
    const { stage, waiting, lastSuccess } = each;
    if (waiting.length > 0 || each.running.length > 0 || each.deferred.length > 0)
      return step("progressing", stage, waiting.slice(0, Math.max(0, pace.concurrency - running.length)));
    if (each === tallies.at(-1) || stage.clusters.length === 0) continue;
    // The next stage begins only after at least one cluster of this one has succeeded.
    if (lastSuccess === undefined) return step(each.away > 0 ? "progressing" : "halted", stage);
    if (now < lastSuccess + pace.soak) return step("soaking", stage, [], lastSuccess + pace.soak);
  }
  return step("complete");
}

interface Tally {
  readonly stage: Stage;
  readonly waiting: string[];
  readonly deferred: string[];
  readonly running: string[];
  readonly failed: string[];
  away: number;
  lastSuccess: number | undefined;
  nextDeadline: number;
}

function tally(stage: Stage, progressOf: (cluster: string) => Progress, now: number): Tally {
  const sum: Tally = {
    stage,
    waiting: [],
    deferred: [],
    running: [],
    failed: [],
    away: 0,
    lastSuccess: undefined,
    nextDeadline: Infinity,
  };
  for (const cluster of stage.clusters) {
    const progress = progressOf(cluster);
    if (progress.state === "away") sum.away++;
    else if (progress.state === "succeeded") sum.lastSuccess = Math.max(sum.lastSuccess ?? progress.at, progress.at);
    else if (progress.state !== "running") sum[progress.state].push(cluster);
    else if (now >= (progress.deadline ?? Infinity)) sum.failed.push(cluster);
    else {
      sum.running.push(cluster);
      sum.nextDeadline = Math.min(sum.nextDeadline, progress.deadline ?? Infinity);
    }
  }
  return sum;
}
