import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Channel, channels } from "../../api/channel.ts";
import { fullName, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { DryRunClient } from "../../apply/dry-run.ts";
import { Inventory } from "../../apply/inventory/inventory.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import { isSubscription } from "../../apply/rules/kinds.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import type { Selector } from "../../channel/source.ts";
import { Sources } from "../../channel/sources.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { describeRemark } from "../../manifest/manifest.ts";
import { orderIn } from "../approval.ts";
import type { Context } from "../context.ts";
import { LazyFleet } from "../context.ts";
import type { Preview } from "../destination.ts";
import { Destinations } from "../destinations.ts";
import { reviewDestruction } from "../destruction-review.ts";
import { Peers } from "../ownership/peers.ts";
import { trustIn } from "../ownership/trust.ts";
import { asIfPromoted, atRevision, promotionNotes } from "../promotion/preview.ts";
import { clusterEnvironment } from "../render/environment.ts";
import { isHookFolder } from "../render/walk.ts";
import { inventoryOwner, SubscriptionRuntime } from "../runtime.ts";
import { gateOf } from "../schedule/gate.ts";
import { channelOf, noPlacement, syncSettingsOf } from "../settings.ts";
import { sourceSpecOf } from "../source/source-spec.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import type { UpstreamOptions } from "../source/upstream.ts";
import { withDestruction, withoutDeleted } from "./consequences.ts";
import { withKnownFailures } from "./known-failures.ts";
import type { LocalWrites, Plan } from "./plan.ts";
import { proposing, repositoryIn } from "./proposal.ts";
import { type Scope, subscriptionsIn } from "./scope.ts";

export interface PlannerOptions extends Scope {
  /** With `subscription`: a whole revision of any source, as if it were pinned there. */
  readonly revision?: string;
  readonly allowRemoteBases?: boolean;
  /** The folders of this machine that Channels may name. */
  readonly localRoot?: readonly string[];
  /** Told what each Subscription would write to this cluster. */
  onLocalWrites?(subscription: string, writes: LocalWrites): void;
}

/** What syncing would do. It reads with the caller's own rights, and writes nothing. */
export async function planSubscriptions(cluster: Cluster, options: PlannerOptions): Promise<Plan[]> {
  const [stored, allChannels] = await Promise.all([cluster.client.list(subscriptions), cluster.client.list(channels)]);
  const all = stored.map((each) => asPlanned(each, options));
  const byName = new Map(allChannels.map((channel) => [fullName(channel.metadata), channel]));
  const planned = await subscriptionsIn(options, all, (name) => byName.get(name));
  const cacheDir = await mkdtemp(join(tmpdir(), "fleetsync-plan-"));
  const planner = new Planner(cluster, options, cacheDir, all, byName);
  try {
    const notes = new Map(
      stored.map((each) => [fullName(each.metadata), options.revision ? [] : promotionNotes(each)]),
    );
    const plans = withKnownFailures(await planner.plan(planned), all, options);
    return plans.map((plan) => ({ ...plan, notes: [...(notes.get(plan.subscription) ?? []), ...plan.notes] }));
  } finally {
    await planner.stop();
    await rm(cacheDir, { recursive: true, force: true });
  }
}

/** A proposal is shown for promoted Subscriptions too, as it would reach them in the end. */
function asPlanned(
  subscription: Subscription,
  { revision, ref, dir, subscription: key }: PlannerOptions,
): Subscription {
  if (revision && fullName(subscription.metadata) === key) return atRevision(subscription, revision);
  return ref || dir ? asIfPromoted(subscription) : subscription;
}

/** Stands in for the controller. It builds the same runtimes and destinations, and asks each for a preview. */
class Planner {
  readonly #options: PlannerOptions;
  readonly #all: readonly Subscription[];
  readonly #channels: ReadonlyMap<string, Channel>;
  readonly #sources: Sources;
  readonly #context: Context;
  readonly #runtimes = new Map<string, SubscriptionRuntime>();
  readonly #inventories = new Map<string, Inventory>();

  constructor(
    cluster: Cluster,
    options: PlannerOptions,
    cacheDir: string,
    all: readonly Subscription[],
    found: ReadonlyMap<string, Channel>,
  ) {
    this.#options = options;
    this.#all = all;
    this.#channels = found;
    this.#sources = new Sources(cluster, { cacheDir, localRoots: options.localRoot ?? [] });
    const byKey = new Map(all.map((each) => [fullName(each.metadata), each]));
    this.#context = {
      cluster,
      pipeline: new Pipeline(cluster),
      peers: new Peers(this.#runtimes, (key) => byKey.get(key)),
      fleet: new LazyFleet(cluster, () => {}),
      wake: () => {},
    };
  }

  async plan(planned: readonly Subscription[]): Promise<Plan[]> {
    const repositoryOf = (each: Subscription): string | undefined => repositoryIn(this.#channels.get(channelOf(each)));
    const repositories = new Set(planned.flatMap((each) => repositoryOf(each) ?? []));
    const sources = proposing(this.#sources, this.#options, await this.#selectorsOf(planned));
    // An object may be moving to or from any Subscription of the same repository.
    for (const each of this.#all)
      if (planned.includes(each) || repositories.has(repositoryOf(each) ?? "")) await this.#read(each, sources);
    await Promise.all(Array.from(this.#runtimes.values(), ({ tracker }) => tracker.settled()));

    const runtimes = planned.flatMap(({ metadata }) => this.#runtimes.get(fullName(metadata)) ?? []);
    const withRef = runtimes.filter(({ tracker }) => tracker.attempt?.problem?.reason !== "RevisionNotFound");
    const shown = this.#options.ref && withRef.length > 0 ? withRef : runtimes;
    const plans = new Map<SubscriptionRuntime, Plan>();
    // Parents go first, since the revision may change their children's settings.
    for (const runtime of shown.toSorted((a, b) => this.#depthOf(a) - this.#depthOf(b)))
      plans.set(runtime, await this.#planOne(runtime));
    return withoutDeleted(shown.flatMap((runtime) => plans.get(runtime) ?? []));
  }

  /** How many Subscriptions lie above this one. */
  #depthOf(runtime: SubscriptionRuntime, seen: readonly SubscriptionRuntime[] = []): number {
    const parent = this.#runtimes.get(markOn(runtime.subscription) ?? "");
    const trail = [...seen, runtime];
    return parent && !trail.includes(parent) ? this.#depthOf(parent, trail) : seen.length;
  }

  /** Gives the Subscriptions that a parent would change their new settings. */
  async #assume({ changed }: LocalWrites): Promise<void> {
    for (const child of changed.filter((object) => isSubscription(refOf(object)))) {
      const runtime = this.#runtimes.get(fullName(child.metadata));
      if (!runtime?.update(asPlanned(child as Subscription, this.#options))) continue;
      runtime.reload();
      await runtime.tracker.settled();
    }
  }

  async stop(): Promise<void> {
    await this.#sources.stop();
    for (const { tracker } of this.#runtimes.values()) tracker.stop();
    this.#context.fleet.stop();
    this.#context.pipeline.stop();
  }

  async #selectorsOf(planned: readonly Subscription[]): Promise<Selector[]> {
    const references = this.#sources.references(() => {});
    const specs = await Promise.allSettled(planned.map((each) => sourceSpecOf(each, "Git", references)));
    references.release();
    return specs.flatMap((spec) => (spec.status === "fulfilled" ? [spec.value.selector] : []));
  }

  async #read(subscription: Subscription, sources: UpstreamOptions["sources"]): Promise<void> {
    const { cluster } = this.#context;
    const inventory = await Inventory.load(new DryRunClient(cluster.client.connection), inventoryOwner(subscription));
    const runtime = new SubscriptionRuntime(subscription, {
      sources,
      clock: cluster.clock,
      environment: clusterEnvironment(cluster, { ...this.#options, releaseMirror: inventory.checkpoint.releaseMirror }),
      trust: trustIn(inventory.checkpoint, subscription.metadata.namespace ?? ""),
      findChannel: (name) => this.#channels.get(name),
      onAttempt: () => {},
    });
    this.#runtimes.set(runtime.key, runtime);
    this.#inventories.set(runtime.key, inventory);
    runtime.reload();
  }

  async #planOne(runtime: SubscriptionRuntime): Promise<Plan> {
    const { key, subscription, tracker } = runtime;
    const inventory = this.#inventories.get(key) as Inventory;
    const { rendered, problem, revision } = tracker.attempt ?? {};
    if (problem?.reason === "AwaitingPromotion")
      return {
        subscription: key,
        from: inventory.checkpoint.revision,
        to: undefined,
        groups: [],
        notes: [problem.message],
      };
    const heading = { subscription: key, from: inventory.checkpoint.revision, to: revision };
    const gateNotes = this.#gateNotes(subscription);
    try {
      if (problem || !rendered) throw problem;
      const previews = await this.#preview(runtime, inventory, rendered);
      for (const { writes } of previews) if (writes) this.#options.onLocalWrites?.(key, writes);
      for (const { writes } of previews) if (writes) await this.#assume(writes);
      const [{ error, stages, hooks }] = previews;
      const remarks = runtime.variants.merged(rendered).remarks.filter((remark) => !isHookFolder(remark));
      return {
        ...heading,
        // This cluster comes first.
        groups: previews.toSorted((a, b) => Number(!a.writes) - Number(!b.writes)).flatMap(({ groups }) => groups),
        error,
        stages,
        hooks,
        notes: [...gateNotes, ...previews.flatMap(({ notes }) => notes), ...remarks.map(describeRemark)],
      };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      return { ...heading, error: error.message, groups: [], notes: gateNotes };
    }
  }

  /** The chosen destination's preview, then that of each destination which the Subscription would withdraw from. */
  async #preview(
    runtime: SubscriptionRuntime,
    inventory: Inventory,
    rendered: RenderedRevision,
  ): Promise<[Preview, ...Preview[]]> {
    const { subscription } = runtime;
    const settings = syncSettingsOf(subscription);
    if (!settings.destination) throw noPlacement;
    const destinations = new Destinations(this.#context, runtime);
    const chosen = await destinations.get(settings.destination);
    const problem = await chosen.check(rendered, inventory);
    if (problem) throw problem;

    const request = {
      set: this.#context.pipeline.attach(inventoryOwner(subscription), inventory, () => {}),
      settings,
      mayPrune: true,
      order: orderIn(subscription, rendered.revision),
      signal: new AbortController().signal,
    };
    const former = await destinations.inUse(inventory, settings.destination);
    const sources = { runtime, peers: this.#context.peers, destination: chosen };
    const { added, heldUnder } = await reviewDestruction(sources, rendered, inventory.checkpoint);
    const applied = withDestruction(await chosen.preview(request, rendered), added, heldUnder(request.order));
    return [applied, ...(await Promise.all(former.map((each) => each.preview(request, undefined))))];
  }

  #gateNotes(subscription: Subscription): string[] {
    const gate = gateOf(subscription, this.#context.cluster.clock.now());
    if (gate.state === "open") return [];
    return [`none of this happens yet: ${gate.state === "closed" ? gate.message : gate.problem.message}`];
  }
}
