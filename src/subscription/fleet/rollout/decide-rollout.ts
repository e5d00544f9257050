import { timestamp } from "../../../api/conditions.ts";
import type { RolloutRecord } from "../../../api/inventory.ts";
import { Problem } from "../../../api/problem.ts";
import type { SubscriptionState } from "../../../api/subscription.ts";
import { firstFew, shortRevision, truncate } from "../../../api/text.ts";
import type { Stage, Step } from "../../../rollout/next-step.ts";
import { type Gap, hasWork, removableIn, type Site } from "../cluster-state.ts";
import { type Line, lineOf } from "../cluster-status.ts";
import type { Prospect } from "../observe.ts";
import type { Selection } from "../placement/selection.ts";
import type { Errand } from "../work-writer.ts";
import { hasStarted, isDone, stepOf } from "./progress.ts";
import type { RolloutSettings } from "./settings.ts";
import { stagesOf } from "./stages.ts";

export interface Situation {
  readonly record: RolloutRecord;
  /** Undefined means all at once. */
  readonly settings: RolloutSettings | undefined;
  readonly selection: Selection;
  /** After a rollback, that of the last good revision. */
  readonly prospect: Pick<Prospect, "sites" | "revision">;
  /** Why the last write to a cluster's works failed. */
  problemOf(cluster: string): Problem | undefined;
  /** The revision being rolled out. */
  readonly revision: string;
  /** False while a prehook has not succeeded. */
  readonly mayProceed: boolean;
  readonly mayPrune: boolean;
  readonly canRollBack: boolean;
  readonly activeSince: number;
  readonly now: number;
}

const stagesShown = 20;

/** The pure decision of one reconcile: which clusters' works move on, and what becomes of the rollout. */
export class Course {
  readonly record: RolloutRecord;
  readonly errands: { site: Site; gap: Gap; errand: Errand }[];
  /** Deletions cannot be made at present, and would otherwise pass every stage untried. */
  readonly isStalled: boolean;
  readonly #situation: Situation;
  readonly #stages: readonly Stage[] | Problem;
  readonly #stageOf: ReadonlyMap<string, string>;
  readonly #starting: ReadonlySet<string>;
  readonly #step: Step | undefined;

  constructor(situation: Situation) {
    const { record, settings, selection, mayProceed, mayPrune } = situation;
    this.#situation = situation;
    this.#stages = settings ? stagesOf(selection, settings) : [];
    const stages = this.#stages instanceof Problem ? undefined : this.#stages;
    this.#stageOf = new Map(stages?.flatMap(({ name, clusters }) => clusters.map((cluster) => [cluster, name])));
    const sites = this.#sites();
    this.isStalled = !mayPrune && sites.some(({ gap }) => gap && removableIn(gap).length > 0);
    const isMoving = record.phase === "Progressing" && mayProceed && !this.isStalled;
    // Decisions that are being rewritten may lack the canaries.
    const isStaged = settings && stages && (selection.isComplete || !settings.byGroups);
    const stepped = isMoving && isStaged ? stepOf({ ...situation, settings, stages, sites }) : undefined;
    this.#step = stepped?.step;
    this.#starting = new Set(stepped?.step.start);

    const isFinished = settings ? stepped?.step.phase === "complete" : this.isHealthy;
    if (isMoving && isFinished && sites.some((site) => isDone(site)))
      this.record = { ...record, phase: "Complete", healthySince: {} };
    else if (stepped?.step.phase === "halted") this.record = this.#halt(stepped.step);
    else this.record = { ...record, healthySince: stepped?.healthySince ?? record.healthySince };
    this.errands = mayProceed ? sites.flatMap((site) => this.#errandTo(site)) : [];
  }

  /** Every cluster in reach has applied the revision, and no stage is still to pass. */
  get isApplied(): boolean {
    const states = this.lines()
      .map(({ sync }) => sync)
      .filter((sync) => sync !== "Unreachable");
    const isThrough =
      this.record.phase === "Complete" || (!this.#situation.settings && this.record.phase === "Progressing");
    return isThrough && states.length > 0 && states.every((sync) => sync === "Synced");
  }

  /** The rollout has completed with nothing held, so this is a revision to go back to. */
  get isProven(): boolean {
    return this.record.phase === "Complete" && !this.#situation.prospect.sites.some(({ gap }) => gap?.hold);
  }

  get isHealthy(): boolean {
    return this.#sites().every((site) => isDone(site) || !isServable(site));
  }

  get obstacle(): Problem | undefined {
    const { phase, cause } = this.record;
    const { revision, prospect } = this.#situation;
    const failure = `the rollout of ${shortRevision(revision)} ${cause}`;
    const remedy = "commit a fix, or try again with: fleetsync sync";
    if (phase === "Halted") return new Problem("RolloutHalted", `${failure}; ${remedy}`);
    if (phase === "RolledBack")
      return new Problem(
        "RolledBack",
        `${failure}. The clusters are held to ${shortRevision(prospect.revision)}; ${remedy}`,
      );
    return phase === "Progressing" && this.#stages instanceof Problem ? this.#stages : undefined;
  }

  get wakeAt(): number | undefined {
    return this.record.phase === "Progressing" ? this.#step?.wakeAt : undefined;
  }

  lines(): Line[] {
    return this.#sites().map((site) => this.#lineOf(site, this.#situation.mayProceed && this.#isDue(site)));
  }

  status(): SubscriptionState["rollout"] {
    const { settings, revision, prospect } = this.#situation;
    if (!settings) return undefined;
    const { phase, cause } = this.record;
    const all = this.#stages instanceof Problem ? [] : this.#stages;
    const done = new Set(
      phase === "RolledBack" ? [] : prospect.sites.filter((site) => isDone(site)).map(({ name }) => name),
    );
    const stage = phase === "Progressing" ? this.#step?.stage : undefined;
    const first = Math.max(0, Math.min((stage ? all.indexOf(stage) : 0) - 2, all.length - stagesShown));
    const isSoaking = stage && this.#step?.phase === "soaking";
    return {
      revision,
      phase: isSoaking ? "Soaking" : phase,
      stage: stage?.name,
      message: cause ?? (stage && this.#describe(stage, done)),
      stages: all.slice(first, first + stagesShown).map(({ name, clusters }) => ({
        name,
        clusters: clusters.length,
        done: clusters.filter((cluster) => done.has(cluster)).length,
      })),
    };
  }

  #describe({ name, clusters }: Stage, done: ReadonlySet<string>): string {
    const { settings, now } = this.#situation;
    if (this.#step?.phase === "soaking")
      return `stage ${name} is healthy, and soaks until ${timestamp((this.record.healthySince[name] ?? now) + (settings?.soak ?? 0))}`;
    const healthy = clusters.filter((cluster) => done.has(cluster)).length;
    const isIdle = healthy + this.#starting.size + (this.#step?.running.length ?? 0) === 0;
    return isIdle
      ? `stage ${name} has no cluster that can take the revision`
      : `stage ${name} has ${healthy} of ${clusters.length} clusters healthy`;
  }

  #sites(): Site[] {
    const { prospect, problemOf } = this.#situation;
    return prospect.sites.map((site) => {
      const problem = site.gap && problemOf(site.name);
      return problem ? { ...site, problem } : site;
    });
  }

  #lineOf(site: Site, isUnderWay: boolean): Line {
    const { revision } = this.#situation.prospect;
    return lineOf(site, { revision, stage: this.#stageOf.get(site.name), isUnderWay });
  }

  #halt({ stage, failed }: Step): RolloutRecord {
    const { record, settings, canRollBack, prospect } = this.#situation;
    const sites = prospect.sites.filter(({ name }) => failed.includes(name) && this.#stageOf.get(name) === stage?.name);
    const why = (site: Site): string =>
      site.isAway ? "it stopped answering" : (this.#lineOf(site, true).message ?? "it did not finish in time");
    const cause = truncate(
      `failed in stage ${stage?.name}: ${firstFew(sites.map((site) => `${site.name}: ${why(site)}`))}`,
      1200,
    );
    if (!settings?.rollsBack || !canRollBack) return { ...record, phase: "Halted", cause };
    // What was approved for the revision says nothing of what going back would delete.
    return { ...record, phase: "RolledBack", cause, approved: undefined };
  }

  #isDue(site: Site): boolean {
    const { phase } = this.record;
    if (phase === "Complete" || phase === "RolledBack" || (phase === "Progressing" && !this.#situation.settings))
      return true;
    return hasStarted(site, this.record) || this.#starting.has(site.name);
  }

  #errandTo(site: Site): Course["errands"] {
    const { settings, prospect, mayPrune } = this.#situation;
    const { id, phase } = this.record;
    const { gap } = site;
    const mustStamp = this.#starting.has(site.name);
    if (!gap || site.isKept || !this.#isDue(site) || !(mustStamp || site.problem || hasWork(gap))) return [];
    const errand: Errand = {
      rollout: id,
      revision: prospect.revision,
      hasStarted: hasStarted(site, this.record),
      mustStamp,
      mayPrune,
      // What a failed revision deleted would have to be made anew by the rollback.
      removeWhen: settings && (phase === "Progressing" || phase === "Halted") ? "healthy" : "applied",
    };
    return [{ site, gap, errand }];
  }
}

function isServable({ isAway, isKept, gap, problem }: Site): boolean {
  return !isAway && !isKept && gap !== undefined && !problem;
}
