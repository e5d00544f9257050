import type { FleetRecord } from "../../api/inventory.ts";
import { Problem } from "../../api/problem.ts";
import { count, shortRevision } from "../../api/text.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import { writeConcurrency } from "../../apply/sync/pass.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { Context } from "../context.ts";
import { keyOf, type Member } from "../runtime.ts";
import type { SyncSettings } from "../settings.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { hasWork } from "./cluster-state.ts";
import { lineOf } from "./cluster-status.ts";
import { Round } from "./decide.ts";
import { Settling } from "./departures.ts";
import type { Fleet } from "./fleet.ts";
import { HookRunner } from "./hooks/runner.ts";
import { Surveyor } from "./observe.ts";
import { type FleetOutcome, otherLines } from "./result.ts";
import { rolloutSettingsOf } from "./rollout/settings.ts";
import { Courier } from "./work-writer.ts";

export interface Request {
  readonly inventory: Inventory;
  readonly settings: SyncSettings;
  /** The revision that an approval must name. */
  readonly revision: string;
  /** Absent when the Subscription no longer delivers to managed clusters. */
  readonly candidate?: RenderedRevision;
  /** False while the newest revision is in doubt. */
  readonly mayPrune: boolean;
  readonly signal: AbortSignal;
}

/** What this process remembers of one Subscription's managed clusters. All of it can be rebuilt after a restart. */
export class FleetDelivery {
  readonly surveyor: Surveyor;
  readonly courier: Courier;
  readonly hooks: HookRunner;
  readonly settling = new Settling();
  readonly #context: Context;
  readonly #member: Member;
  readonly #fleet: Fleet;
  #activeSince: number | undefined;
  #good: RenderedRevision | undefined;

  constructor(context: Context, member: Member, fleet: Fleet) {
    const { cluster, peers } = context;
    this.#context = context;
    this.#member = member;
    this.#fleet = fleet;
    this.surveyor = new Surveyor(cluster, fleet, peers, member);
    this.courier = new Courier(fleet.shipments, keyOf(member), cluster.clock);
    this.hooks = new HookRunner(cluster, () => context.wake(keyOf(member)));
  }

  /** Since when nothing has kept this process from writing. */
  get activeSince(): number {
    this.#activeSince ??= this.#context.cluster.clock.now();
    return this.#activeSince;
  }

  deliver(request: Request): Promise<FleetOutcome> {
    return new Round(this.#context, this.#member, this, request).run();
  }

  /** A pause, a shut window or an outage: the time until the next delivery counts against no deadline. */
  suspend(): void {
    this.#activeSince = undefined;
  }

  /** How things stand while the time window is shut. */
  async look(
    candidate: RenderedRevision,
    { pruneLimit }: SyncSettings,
    record: FleetRecord,
    signal: AbortSignal,
  ): Promise<FleetOutcome> {
    const ground = await this.surveyor.ground();
    const { sites, revision, hooks } = await this.surveyor.prospect(candidate, ground, pruneLimit, signal);
    const behind =
      sites.filter(({ gap }) => gap && (hasWork(gap) || gap.hold)).length + ground.selection.leaving.length;
    const isStaged = rolloutSettingsOf(this.#member.subscription) !== undefined;
    const isUnfinished =
      (isStaged && record.rollout?.phase !== "Complete") || (record.hooks?.finished ?? 0) < hooks.length;
    const unfinished = `the rollout of ${shortRevision(revision)} ${record.rollout?.cause ?? "or its hooks have not finished"}`;
    const backlog = `${shortRevision(revision)} waits with changes for ${count(behind, "cluster")}`;
    return {
      lines: [
        ...sites.map((site) => lineOf(site, { revision, stage: undefined, isUnderWay: false })),
        ...otherLines(ground.selection, ground.shipped, this.#member.subscription.metadata.namespace ?? ""),
      ],
      obstacle: behind > 0 || isUnfinished ? new Problem("Blocked", behind > 0 ? backlog : unfinished) : undefined,
      objects: candidate.rendering.manifests.map(({ object }) => object),
      hooks: record.hooks,
      notices: [],
    };
  }

  /** The candidate whose rollout last completed. Undefined if it cannot be read at present. */
  async goodCandidate(source: string): Promise<RenderedRevision | undefined> {
    if (this.#good?.source !== source) this.#good = await this.#member.tracker.restore(source);
    return this.#good;
  }

  prove(candidate: RenderedRevision): void {
    this.#good = candidate;
  }

  /** For a Subscription that is being deleted. Returns why some clusters' works could not be deleted yet. */
  async recallAll(signal: AbortSignal): Promise<string[]> {
    const shipped = await this.#fleet.shippedBy(keyOf(this.#member));
    const clusters = [...shipped.keys()];
    const stuck = await this.surveyor.awaitedOn(clusters, shipped);
    const recall = async (cluster: string): Promise<void> => {
      if (stuck.has(cluster) || (await this.courier.recall(cluster, shipped.get(cluster) ?? []))) return;
      stuck.set(cluster, this.courier.problemOf(cluster)?.message ?? "its agent has not confirmed what must stay");
    };
    await forEachConcurrently(clusters, writeConcurrency, recall, signal);
    signal.throwIfAborted();
    return Array.from(stuck, ([cluster, why]) => `${cluster}: ${why}`);
  }

  stop(): void {
    this.hooks.stop();
    this.#fleet.forget(keyOf(this.#member));
  }
}
