import type { FleetRecord, RolloutRecord } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import { writeConcurrency } from "../../apply/pass.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { approves } from "../approval.ts";
import type { Context } from "../context.ts";
import type { Member } from "../member.ts";
import type { Candidate } from "../tracker.ts";
import { Course } from "./course.ts";
import type { FleetDelivery, Request } from "./delivery.ts";
import type { Verdict } from "./departures.ts";
import type { Hook } from "./hook-jobs.ts";
import { type FleetOutcome, heldIn, noticesIn, otherLines } from "./outcome.ts";
import { approve, renew } from "./rollout.ts";
import { rolloutSettingsOf } from "./rollout-settings.ts";
import type { Site } from "./sites.ts";
import type { Ground, Prospect } from "./surveyor.ts";

/** One reconcile of a Subscription's managed clusters: survey, record the decision, then write works. */
export class Round {
  readonly #context: Context;
  readonly #member: Member;
  readonly #delivery: FleetDelivery;
  readonly #request: Request;
  #usedApproval = false;

  constructor(context: Context, member: Member, delivery: FleetDelivery, request: Request) {
    this.#context = context;
    this.#member = member;
    this.#delivery = delivery;
    this.#request = request;
  }

  async run(): Promise<FleetOutcome> {
    const { candidate, inventory } = this.#request;
    const ground = await this.#delivery.surveyor.ground();
    const { selection, shipped } = ground;
    const departure = this.#judgeDepartures(ground);
    const { sites = [], mayDepart = true, ...served } = candidate ? await this.#serve(candidate, ground) : {};
    if (mayDepart) await this.#recall(departure, ground);
    if (!candidate && selection.leaving.length === 0) inventory.record({ fleet: undefined });
    await inventory.save();

    const unreleased = this.#record.rollout?.approved ? [] : sites;
    const times = [served.wakeAt, departure.wakeAt, selection.wakeAt, this.#delivery.courier.nextRetry()];
    const wakeAt = Math.min(...times.filter((time) => time !== undefined));
    return {
      ...served,
      lines: [
        ...(served.lines ?? []),
        ...otherLines(selection, shipped, this.#member.subscription.metadata.namespace ?? ""),
      ],
      obstacle: served.obstacle ?? placementFault(selection.fault),
      held: heldIn(unreleased, { clusters: selection.leaving, why: departure.hold }, shipped),
      hooks: this.#record.hooks,
      notices: noticesIn(sites),
      usedApproval: this.#usedApproval,
      waitsOnOthers: sites.some(({ gap }) => gap && (gap.conflicts.size + gap.awaited.size > 0 || gap.hold)),
      wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
    };
  }

  async #serve(
    candidate: Candidate,
    ground: Ground,
  ): Promise<Partial<FleetOutcome & { sites: readonly Site[]; mayDepart: boolean }>> {
    const { inventory } = this.#request;
    const { subscription } = this.#member;
    const { clock } = this.#context.cluster;
    const newest = await this.#prospect(candidate, ground);
    const refresh = subscription.metadata.annotations?.[annotations.manualRefreshTime];
    const renewed = renew(
      this.#record.rollout,
      { origin: newest.origin, content: newest.content, refresh },
      clock.now(),
    );
    const isRolledBack = renewed.phase === "RolledBack";
    const prospect = isRolledBack ? await this.#fallback(ground) : newest;
    this.#update({ rollout: this.#withApproval(renewed, prospect) });
    inventory.record({ source: candidate.source });

    const prehook = isRolledBack ? undefined : await this.#runHooks("prehook", newest, ground);
    if (prehook) this.#delivery.suspend();
    const course = new Course({
      record: this.#record.rollout as RolloutRecord,
      settings: rolloutSettingsOf(subscription),
      selection: ground.selection,
      prospect,
      problemOf: (cluster) => this.#delivery.courier.problemOf(cluster),
      revision: candidate.revision,
      mayProceed: !prehook,
      mayPrune: this.#request.mayPrune,
      canRollBack: this.#record.good !== undefined && this.#record.good !== candidate.source,
      activeSince: this.#delivery.activeSince,
      now: clock.now(),
    });
    const isProven = course.record.phase === "Complete";
    this.#update({ rollout: course.record, ...(isProven && { good: candidate.source }) });
    if (isProven) this.#delivery.prove(candidate);
    if (course.isApplied) inventory.record({ revision: candidate.revision });
    // Before any work is written, so that a restart knows which rollout the works belong to.
    await inventory.save();
    if (course.record.phase === "RolledBack" && !isRolledBack) return this.#serve(candidate, ground);

    await this.#ship(course);
    return {
      sites: prospect.sites,
      lines: course.lines(),
      obstacle: prehook ?? course.obstacle,
      posthook: isProven && course.isApplied && !prehook ? await this.#runHooks("posthook", newest, ground) : undefined,
      rollout: course.status(),
      objects: candidate.rendering.manifests.map(({ object }) => object),
      proven: isProven ? newest.content : undefined,
      wakeAt: course.wakeAt,
      mayDepart: !prehook,
    };
  }

  #prospect(candidate: Candidate, ground: Ground): Promise<Prospect> {
    return this.#delivery.surveyor.prospect(candidate, ground, this.#request.settings.pruneLimit, this.#request.signal);
  }

  async #fallback(ground: Ground): Promise<Prospect> {
    const good = await this.#delivery.goodCandidate(this.#record.good ?? "");
    if (good) return this.#prospect(good, ground);
    throw new Problem("FetchFailed", "the rollout failed, and the last good revision cannot be read to roll back to");
  }

  /** An approval moves into the record, where it lasts through every stage and covers this content alone. */
  #withApproval(record: RolloutRecord, { sites }: Prospect): RolloutRecord {
    if (!sites.some(({ gap }) => gap?.hold) || !this.#isApproved()) return record;
    this.#usedApproval = true;
    return record.approved ? record : approve(record);
  }

  #isApproved(): boolean {
    return this.#request.mayPrune && approves(this.#member.subscription, this.#request.revision);
  }

  #judgeDepartures({ selection, shipped }: Ground): Verdict {
    const { departures } = this.#delivery;
    const wanted = new Set([...selection.selected, ...selection.kept].map(({ metadata }) => metadata.name));
    const verdict = departures.judge(
      selection.leaving,
      wanted,
      this.#record.served ?? 0,
      this.#context.cluster.clock.now(),
    );
    if (departures.isCalm && selection.isComplete)
      this.#update({ served: [...shipped.keys()].filter((name) => wanted.has(name)).length });
    if (!this.#request.mayPrune) return { due: [] };
    if (!verdict.hold || !this.#isApproved()) return verdict;
    return { due: selection.leaving, isReleased: true };
  }

  async #ship(course: Course): Promise<void> {
    const { signal } = this.#request;
    const { courier } = this.#delivery;
    const ship = async ({ site, gap, errand }: Course["errands"][number]): Promise<void> => {
      await courier.ship(site, gap, errand);
    };
    await forEachConcurrently(course.errands, writeConcurrency, ship, signal);
    signal.throwIfAborted();
  }

  async #recall({ due, isReleased }: Verdict, { shipped }: Ground): Promise<void> {
    const { courier, departures } = this.#delivery;
    const { cluster } = this.#context;
    const gone: string[] = [];
    const recall = async (name: string): Promise<void> => {
      if (!(await courier.recall(name, shipped.get(name) ?? []))) return;
      gone.push(name);
      if (!isReleased) departures.record(name, cluster.clock.now());
    };
    await forEachConcurrently(due, writeConcurrency, recall, this.#request.signal);
    if (gone.length > 0)
      cluster.events.record(this.#member.subscription, "Normal", "ClustersLeft", firstFew(gone, 10, ", "));
    this.#usedApproval ||= Boolean(isReleased) && gone.length === due.length;
  }

  async #runHooks(
    type: Hook["type"],
    { hooks, revision }: Prospect,
    { selection }: Ground,
  ): Promise<Problem | undefined> {
    const clusters = [...selection.selected, ...selection.kept].map(({ metadata }) => metadata.name).sort();
    if (clusters.length === 0) return undefined;
    const { subscription, rights } = this.#member;
    return this.#delivery.hooks.run(type, {
      subscription,
      account: rights.account,
      hooks,
      revision,
      run: this.#record.rollout?.run ?? "",
      clusters,
      record: () => this.#record.hooks,
      save: (record) => {
        this.#update({ hooks: record });
        return this.#request.inventory.save();
      },
    });
  }

  get #record(): FleetRecord {
    return this.#request.inventory.checkpoint.fleet ?? {};
  }

  /** Through JSON, as the server would return it, so that an unchanged record is not written again. */
  #update(changes: FleetRecord): void {
    this.#request.inventory.record({ fleet: JSON.parse(JSON.stringify({ ...this.#record, ...changes })) });
  }
}

function placementFault(fault: string | undefined): Problem | undefined {
  return fault
    ? new Problem("InvalidPlacement", `${fault}; every cluster keeps its objects until that is put right`)
    : undefined;
}
