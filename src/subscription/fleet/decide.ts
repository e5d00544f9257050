import type { FleetRecord, RolloutRecord } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import { writeConcurrency } from "../../apply/sync/pass.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { approves } from "../approval.ts";
import type { Context } from "../context.ts";
import type { Member } from "../runtime.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { holdIdOf, type Site, withApprovals } from "./cluster-state.ts";
import { forgottenAt, reasonToHoldClusters, recount, withDeparted } from "./departures.ts";
import type { FleetDelivery, Request } from "./destination.ts";
import type { Hook } from "./hooks/jobs.ts";
import type { Ground, Prospect } from "./observe.ts";
import { type FleetOutcome, heldIn, noticesIn, otherLines } from "./result.ts";
import { Course } from "./rollout/decide-rollout.ts";
import { approve, renew } from "./rollout/progress.ts";
import { rolloutSettingsOf } from "./rollout/settings.ts";

interface Parting {
  readonly hold?: string;
  readonly awaited?: ReadonlyMap<string, string>;
  readonly wakeAt?: number;
}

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
    const staying = [...selection.selected, ...selection.kept]
      .map(({ metadata }) => metadata.name)
      .filter((name) => shipped.has(name));
    const now = this.#context.cluster.clock.now();
    if (selection.isComplete) this.#update(recount(this.#record, selection.leaving, new Set(staying), now));
    const { sites = [], mayDepart = true, ...served } = candidate ? await this.#serve(candidate, ground) : {};
    const parting = await this.#part(ground, mayDepart);
    if (!candidate && selection.leaving.length === 0) inventory.record({ fleet: undefined });
    await inventory.save();

    const { departed } = this.#record;
    const times = [
      served.wakeAt,
      parting.wakeAt,
      selection.wakeAt,
      departed && forgottenAt(departed),
      this.#delivery.courier.nextRetry(),
    ];
    const wakeAt = Math.min(...(times.filter((time) => time !== undefined && time > now) as number[]));
    const awaited = Array.from(
      parting.awaited ?? [],
      ([cluster, why]) => `${cluster} keeps its objects for now: ${why}`,
    );
    return {
      ...served,
      lines: [
        ...(served.lines ?? []),
        ...otherLines(selection, shipped, this.#member.subscription.metadata.namespace ?? ""),
      ],
      obstacle: served.obstacle ?? placementFault(selection.fault),
      held: heldIn(sites, { clusters: selection.leaving, why: parting.hold }, shipped),
      hooks: this.#record.hooks,
      notices: [...noticesIn(sites), ...awaited, ...(served.notices ?? [])],
      usedApproval: this.#usedApproval,
      waitsOnOthers:
        awaited.length > 0 || sites.some(({ gap }) => gap && (gap.conflicts.size + gap.awaited.size > 0 || gap.hold)),
      wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
    };
  }

  async #serve(
    candidate: RenderedRevision,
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
    const found = isRolledBack ? await this.#fallback(ground) : newest;
    const record = this.#withApproval(renewed, found);
    const prospect = { ...found, sites: withApprovals(found.sites, record.approved) };
    this.#update({ rollout: record });
    inventory.record({ source: candidate.source });

    const prehook = isRolledBack ? undefined : await this.#runHooks("prehook", newest, ground);
    if (prehook) this.#delivery.suspend();
    const course = new Course({
      record,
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
    if (course.isStalled) this.#delivery.suspend();
    const { isProven } = course;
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
      posthook: isProven && !prehook ? await this.#runPosthooks(course, newest, ground) : undefined,
      rollout: course.status(),
      objects: candidate.rendering.manifests.map(({ object }) => object),
      proven: isProven ? newest.content : undefined,
      notices: newest.guessedKinds.map(
        (kind) => `the hub does not know ${kind}, so such an object counts as healthy until its status says otherwise`,
      ),
      wakeAt: course.wakeAt,
      mayDepart: !prehook,
    };
  }

  #prospect(candidate: RenderedRevision, ground: Ground): Promise<Prospect> {
    return this.#delivery.surveyor.prospect(candidate, ground, this.#request.settings.pruneLimit, this.#request.signal);
  }

  async #fallback(ground: Ground): Promise<Prospect> {
    const good = await this.#delivery.goodCandidate(this.#record.good ?? "");
    if (good) return this.#prospect(good, ground);
    throw new Problem("FetchFailed", "the rollout failed, and the last good revision cannot be read to roll back to");
  }

  /** An approval moves into the record, where it lasts through every stage and covers these very deletions. */
  #withApproval(record: RolloutRecord, { sites }: Prospect): RolloutRecord {
    const holds = sites.flatMap(({ gap }) => (gap?.hold ? [holdIdOf(gap)] : []));
    if (holds.length === 0) return { ...record, approved: sites.every(({ gap }) => gap) ? undefined : record.approved };
    if (!this.#isApproved()) return record;
    this.#usedApproval = true;
    return holds.every((id) => record.approved?.includes(id)) ? record : approve(record, holds);
  }

  #isApproved(): boolean {
    return this.#request.mayPrune && approves(this.#member.subscription, this.#request.revision);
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

  /** Takes the works off the clusters that are leaving, as far as that is allowed. */
  async #part({ selection: { leaving }, shipped }: Ground, mayDepart: boolean): Promise<Parting> {
    const { courier, settling, surveyor } = this.#delivery;
    const { clock, events } = this.#context.cluster;
    const dueAt = settling.dueAt(leaving, clock.now());
    if (leaving.length === 0 || !this.#request.mayPrune) return {};
    const hold = reasonToHoldClusters(leaving, this.#record);
    if (hold && !this.#isApproved()) return { hold };
    if (!mayDepart || (!hold && clock.now() < dueAt)) return { wakeAt: dueAt };

    const awaited = await surveyor.awaitedOn(leaving, shipped);
    const due = leaving.filter((name) => !awaited.has(name));
    // Stored first, so that no restart takes a second half for the first.
    if (!hold && due.length > 0) this.#update(withDeparted(this.#record, due, clock.now()));
    await this.#request.inventory.save();
    const gone: string[] = [];
    const recall = async (name: string): Promise<void> => {
      if (await courier.recall(name, shipped.get(name) ?? [])) gone.push(name);
    };
    await forEachConcurrently(due, writeConcurrency, recall, this.#request.signal);
    if (gone.length > 0) events.record(this.#member.subscription, "Normal", "ClustersLeft", firstFew(gone, 10, ", "));
    if (hold && gone.length === leaving.length) {
      this.#usedApproval = true;
      this.#update({ departed: undefined });
    }
    return { awaited };
  }

  /** Those that have run are not waited for again when a cluster later falls ill. */
  async #runPosthooks(course: Course, prospect: Prospect, ground: Ground): Promise<Problem | undefined> {
    if (course.isApplied && course.isHealthy) return this.#runHooks("posthook", prospect, ground);
    const isPending = (this.#record.hooks?.finished ?? 0) < prospect.hooks.length;
    return isPending ? new Problem("PosthookRunning", "the posthooks wait until every cluster is healthy") : undefined;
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
