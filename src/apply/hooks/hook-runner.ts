import type { ReleaseRecord } from "../../api/inventory.ts";
import { describeRef, type ObjectRef } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { ConnectionError } from "../../kube/errors.ts";
import type { Manifest, Origin } from "../../manifest/manifest.ts";
import { undeclaredIn } from "../inventory/store.ts";
import { type ApplyFailure, failed, isFailure, type Outcome, type PruneResult, waiting } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import { healthy } from "../rules/health-checks.ts";
import { findRelease, isAbsent, type ReleaseContext } from "./find-release.ts";
import { deleteHook, expire, findDeletable, findLeftover, type HookObject } from "./hook-objects.ts";
import { type HookRun, planReleases, type ReleasePlan } from "./plan.ts";
import { hasPassed, nextRecord, type Release, releasesIn } from "./release.ts";

/** How long a hook that is still running keeps the next run from starting. It is Helm's default timeout. */
const runningHookTimeout = 300_000;
const recheckInterval = 2000;

type PlacedRun = HookRun & { readonly declared: Declared };

/** Takes an owner's releases through their hooks, for one sync. The inventory holds how far each has come. */
export class HookRunner {
  readonly plan: ReleasePlan;
  /** The releases that may not go on, by key. */
  readonly holds = new Map<string, ApplyFailure>();
  /** A record has changed that must be saved before any object is written. */
  hasStartedRun = false;
  wakeAt: number | undefined;
  readonly #context: ReleaseContext;
  readonly #records: Record<string, ReleaseRecord>;
  #releases: readonly Release[] = [];
  readonly #runs: PlacedRun[] = [];
  readonly #deleted: ObjectRef[] = [];

  private constructor(context: ReleaseContext, records: Record<string, ReleaseRecord>, plan: ReleasePlan) {
    this.#context = context;
    this.#records = records;
    this.plan = plan;
  }

  /** Decides what each release needs, and writes nothing. */
  static async open(context: ReleaseContext, manifests: readonly Manifest[], runsHooks: boolean): Promise<HookRunner> {
    const records: Record<string, ReleaseRecord> = {};
    if (!runsHooks) return new HookRunner(context, records, { manifests, hooks: [], turns: new Map() });
    const { releases } = releasesIn(manifests);
    for (const release of releases) records[release.key] = await recordOf(context, release);
    const runner = new HookRunner(context, records, planReleases(manifests, records));
    runner.#releases = releases;
    for (const run of runner.plan.hooks)
      for (const declared of await context.declare([run.manifest])) runner.#runs.push({ ...run, declared });
    return runner;
  }

  /** The hooks that are in the cluster and need nothing. They are neither applied nor pruned. */
  get resting(): Declared[] {
    const due = new Set(this.#runs.flatMap(({ state, declared }) => (state === "due" ? declared.key : [])));
    const byKey = new Map(this.#runs.map((run) => [run.declared.key, run]));
    return [...byKey].flatMap(([key, run]) =>
      !due.has(key) && this.#context.inventory.get(key)?.uid ? run.declared : [],
    );
  }

  withResting(declared: ReadonlyMap<string, Declared>): ReadonlyMap<string, Declared> {
    const { resting } = this;
    return resting.length > 0 ? new Map([...declared, ...resting.map((each) => [each.key, each] as const)]) : declared;
  }

  /** Clears the way for each run that is new, and records it. A request for a sync tries a failed hook again. */
  async start(): Promise<void> {
    for (const [key, record] of Object.entries(this.#records)) {
      const last = this.#context.inventory.checkpoint.releases?.[key];
      const tasks = this.#runs.filter(({ release, runsOnce, state }) => release === key && runsOnce && state === "due");
      const hold = await this.#attempt(async () => {
        if (last && last.content !== record.content) return this.#deleteEarlierRun(last, tasks);
        if (!last && record.event === "install") await this.#deleteLeftovers(key, tasks);
        for (const { declared } of this.#context.requested ? tasks : []) {
          const found = await findDeletable(this.#context, declared.key);
          if (found?.live.health.state === "Failed") await this.#delete(found);
        }
        return undefined;
      });
      const started = tasks.flatMap(({ hook, declared }) => (hook.upgrade.length === 0 ? [] : declared.key));
      this.hasStartedRun ||= !hold && last?.content !== record.content;
      if (hold) this.holds.set(key, hold);
      else this.#save(key, { ...record, tasks: [...new Set([...(record.tasks ?? []), ...started])] });
    }
  }

  /**
   * Records the successes that were seen. Once a release has no hook left to run, its delete policies are followed.
   * Returns the outcomes of the hooks that were not applied.
   */
  async finish(outcomes: readonly Outcome[], onlyReports = false): Promise<Outcome[]> {
    if (Object.keys(this.#records).length === 0) return [];
    const verdicts = new Map(outcomes.map(({ origin, verdict }) => [origin, verdict]));
    const failures: Outcome[] = [];
    for (const key of onlyReports ? [] : Object.keys(this.#records).filter((each) => !this.holds.has(each))) {
      const record = hasPassed(this.#record(key)) ? this.#record(key) : this.#advance(key, verdicts);
      if (record.stage !== "passed") continue;
      // First, or a crash would leave a hook that is gone and not known to have passed.
      await this.#context.inventory.save();
      const before = failures.length;
      for (const run of this.#runs.filter(({ release, state }) => release === key && state !== "idle").reverse()) {
        const verdict = await this.#attempt(() => this.#cleanUp(run));
        if (verdict) failures.push(outcomeOf(run.declared, verdict));
      }
      if (failures.length === before) this.#save(key, { ...record, stage: "done" });
    }
    const notDue = { state: "unchanged", health: healthy, message: "the hook is not due" } as const;
    return [...failures, ...this.resting.map((declared) => outcomeOf(declared, notDue))];
  }

  /** A change that only removes objects has none that wait for its first hooks, so pruning has to wait by itself. */
  postponePrune(outcomes: readonly Outcome[], declared: ReadonlyMap<string, unknown>): PruneResult | undefined {
    const awaited = outcomes.find(
      ({ origin, verdict }) =>
        this.plan.turns.get(origin)?.precedesPruning && (isFailure(verdict) || verdict.health.state !== "Healthy"),
    );
    if (!awaited || undeclaredIn(this.#context.inventory, declared).length === 0) return undefined;
    return { deleted: [], kept: [], failed: [], awaitedHook: awaited.ref };
  }

  /** A release is forgotten only when nothing of it is left: one that returns while its deletion is held is no install. */
  afterPrune(pruned: PruneResult, declared: ReadonlyMap<string, unknown>): PruneResult {
    const { inventory } = this.#context;
    if (!inventory.checkpoint.releases) return pruned;
    const kept = Object.entries(inventory.checkpoint.releases).filter(([key]) => key in this.#records);
    if (undeclaredIn(inventory, declared).length === 0)
      inventory.record({ releases: kept.length > 0 ? Object.fromEntries(kept) : undefined });
    return { ...pruned, deleted: [...this.#deleted, ...pruned.deleted] };
  }

  #advance(key: string, verdicts: ReadonlyMap<Origin, Outcome["verdict"]>): ReleaseRecord {
    const record = this.#record(key);
    const isApplied = (origin: Origin): boolean => !isFailure(verdicts.get(origin) ?? notApplied);
    const isFinished = ({ manifest: { origin }, runsOnce }: HookRun): boolean => {
      const verdict = verdicts.get(origin) ?? notApplied;
      return !isFailure(verdict) && (!runsOnce || verdict.health.state === "Healthy");
    };
    const due = this.plan.hooks.filter(({ release, state }) => release === key && state === "due");
    const passed = [...record.passed, ...due.filter((run) => run.runsOnce && isFinished(run)).map(({ id }) => id)];
    const objectsApplied =
      due.every((run) => run.phase !== "pre" || isFinished(run)) &&
      [...this.plan.turns].every(([origin, { release }]) => release !== key || origin.chart?.hook || isApplied(origin));
    const stage = !objectsApplied ? record.stage : due.every(isFinished) ? "passed" : "applied";
    return this.#save(key, { ...record, passed, stage });
  }

  /** Helm's `before-hook-creation`. It also keeps two runs of one migration from overlapping. */
  async #deleteEarlierRun(last: ReleaseRecord, tasks: readonly PlacedRun[]): Promise<ApplyFailure | undefined> {
    const { cluster, requested } = this.#context;
    const now = cluster.clock.now();
    const earlier: HookObject[] = [];
    for (const key of last.tasks ?? []) {
      const found = await findDeletable(this.#context, key);
      if (found) earlier.push(found);
    }
    // An install's hook keeps its name, so it goes only if it has failed, or is stuck and has been corrected.
    for (const { declared } of tasks.filter(({ hook }) => hook.upgrade.length === 0)) {
      const found = await findDeletable(this.#context, declared.key);
      const state = found?.live.health.state;
      if (found && (state === "Failed" || (state !== "Healthy" && found.entry.digest !== declared.digest)))
        earlier.push(found);
    }
    const running = earlier.find(
      ({ entry, live }) =>
        live.health.state === "Progressing" && now < Date.parse(entry.appliedAt ?? "") + runningHookTimeout,
    );
    if (running && !requested) {
      this.wakeAt = now + recheckInterval;
      const remedy = "for up to 5 minutes; ask for a sync to end it now";
      return waiting("WaitingForWave", `waits for the earlier hook ${describeRef(running.entry)} to finish, ${remedy}`);
    }
    for (const found of earlier) await this.#delete(found);
    return undefined;
  }

  /**
   * `helm uninstall` leaves hooks behind, and an install's hook keeps its name, so the old result would pass for the
   * new. While the release's objects are there, as when Argo CD applied the chart, that result does still hold.
   */
  async #deleteLeftovers(key: string, tasks: readonly PlacedRun[]): Promise<void> {
    const release = this.#releases.find((each) => each.key === key) as Release;
    for (const { declared } of tasks.filter(({ hook }) => hook.upgrade.length === 0)) {
      const found = await findLeftover(this.#context, declared);
      if (found && (await isAbsent(this.#context, release))) await this.#delete(found);
    }
  }

  async #cleanUp({ declared, hook }: PlacedRun): Promise<undefined> {
    if (!hook.isTransient && hook.ttl === undefined) return;
    const found = await findDeletable(this.#context, declared.key);
    if (found) await (hook.isTransient ? this.#delete(found) : expire(this.#context, found, hook.ttl));
  }

  async #delete(found: HookObject): Promise<void> {
    await deleteHook(this.#context, found);
    this.#deleted.push(found.entry);
  }

  /** One release's trouble does not stop the owner's other objects. */
  async #attempt(step: () => Promise<ApplyFailure | undefined>): Promise<ApplyFailure | undefined> {
    try {
      return await step();
    } catch (error) {
      if (error instanceof ConnectionError) throw error;
      this.wakeAt = this.#context.cluster.clock.now() + 5000;
      return failed("PruneFailed", `cannot remove a hook that has run: ${messageOf(error)}`);
    }
  }

  #record(key: string): ReleaseRecord {
    return this.#records[key] as ReleaseRecord;
  }

  #save(key: string, record: ReleaseRecord): ReleaseRecord {
    const { inventory } = this.#context;
    this.#records[key] = record;
    inventory.record({ releases: { ...inventory.checkpoint.releases, [key]: record } });
    return record;
  }
}

const notApplied = waiting("WaitingForWave", "");

async function recordOf(context: ReleaseContext, release: Release): Promise<ReleaseRecord> {
  const last = context.inventory.checkpoint.releases?.[release.key];
  return last ? nextRecord(release, last) : findRelease(context, release);
}

function outcomeOf({ ref, body, origin }: Declared, verdict: Outcome["verdict"]): Outcome {
  return { ref, apiVersion: body.apiVersion, origin, verdict };
}
