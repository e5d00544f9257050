import { type Channel, channels } from "../../api/channel.ts";
import { timestamp } from "../../api/conditions.ts";
import type { Checkpoint } from "../../api/inventory.ts";
import { fullName, isOfKind } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { DryRunClient } from "../../apply/dry-run.ts";
import { Inventory } from "../../apply/inventory/inventory.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { type Context, LazyFleet } from "../context.ts";
import type { FleetPlanOptions } from "../fleet/fleet.ts";
import { FleetView } from "../fleet/placement/view.ts";
import { Peers } from "../ownership/peers.ts";
import { inventoryOwner, type RuntimeOptions, SubscriptionRuntime } from "../runtime.ts";
import { channelOf, destinationOf } from "../settings.ts";
import { clustersDigest, isInputOf } from "./influence.ts";
import { isHiddenFromPlan } from "./known-failures.ts";
import type { LocalWrites } from "./plan.ts";
import { choosesClusters, configuresHub, type ProposedHub } from "./proposed-hub.ts";
import type { ProposedSources } from "./proposed-sources.ts";

export interface CommitOptions extends FleetPlanOptions {
  readonly hub: ProposedHub;
  readonly sources: ProposedSources;
  /** The controller's flags as they bear on a Subscription, and what follows from them. */
  settingsFor(
    subscription: Subscription,
    checkpoint: Checkpoint,
  ): Promise<Pick<RuntimeOptions, "trust" | "environment">>;
  /** The Subscription as it is to be planned. */
  prepare?(subscription: Subscription): Subscription;
  /** Whether to read one that the commit changes. By default all are read. */
  isWanted?(subscription: Subscription, channel: Channel | undefined): boolean;
  /** Some Subscriptions have been read, and none has been acted on. */
  onRead?(runtimes: readonly SubscriptionRuntime[]): void;
}

/** What a Subscription would write to the hub's own cluster. Undefined if it would stay as it is. */
export type PreviewWrites = (runtime: SubscriptionRuntime) => Promise<LocalWrites | undefined>;

/** Each pass follows at least one more level of parents. */
const maxPasses = 12;

/**
 * Stands in for the controller. It builds the same runtimes, and whenever one of them would write to the hub, gives
 * the others the Subscriptions, Channels, values and clusters that they would then find.
 */
export class ProposedCommit {
  readonly context: Context;
  readonly runtimes = new Map<string, SubscriptionRuntime>();
  readonly #options: CommitOptions;
  /** Those that were replaced too. */
  readonly #started: SubscriptionRuntime[] = [];
  readonly #inventories = new Map<string, Inventory>();
  /** The changes that each runtime was made with. */
  readonly #inputs = new Map<string, string>();
  readonly #deleted = new Set<string>();
  /** By Subscription: the writers whose changes give it other clusters. */
  #movers = new Map<string, string[]>();
  #subscriptions = new Map<string, Subscription>();
  #channels = new Map<string, Channel>();

  private constructor(cluster: Cluster, options: CommitOptions) {
    this.#options = options;
    this.context = {
      cluster,
      pipeline: new Pipeline(cluster),
      peers: new Peers(
        this.runtimes,
        (key) => this.#subscriptions.get(key),
        undefined,
        (key) => isHiddenFromPlan(this.runtimes.get(key)),
      ),
      fleet: new LazyFleet(options.hub.cluster, () => {}, { verifier: options.verifier }),
      wake: () => {},
    };
  }

  /** Does some work with the hub's Subscriptions, of which none has been read yet. */
  static async on<T>(
    cluster: Cluster,
    options: CommitOptions,
    work: (commit: ProposedCommit) => Promise<T>,
  ): Promise<T> {
    const commit = new ProposedCommit(cluster, options);
    try {
      await commit.#list();
      return await work(commit);
    } finally {
      for (const { tracker } of commit.#started) tracker.stop();
      commit.context.fleet.stop();
      commit.context.pipeline.stop();
      options.hub.stop();
    }
  }

  /** By key, as the writes so far leave them. One that they delete is being deleted. */
  get subscriptions(): ReadonlyMap<string, Subscription> {
    return this.#subscriptions;
  }

  get sources(): ProposedSources {
    return this.#options.sources;
  }

  channelOf(subscription: Subscription): Channel | undefined {
    return this.#channels.get(channelOf(subscription));
  }

  isDeleted(key: string): boolean {
    return this.#deleted.has(key);
  }

  /** Whose writes change a Subscription's settings, its Channel, its values or its clusters. */
  writersOf(key: string): string[] {
    const subscription = this.#subscriptions.get(key);
    const inputs = this.#options.hub.changes.filter(({ ref }) => subscription && isInputOf(subscription, ref));
    return [...new Set([...inputs.map(({ writer }) => writer), ...(this.#movers.get(key) ?? [])])];
  }

  /** Fetches and renders these, with their present settings. */
  async read(keys: Iterable<string>): Promise<void> {
    const made: SubscriptionRuntime[] = [];
    for (const key of keys) made.push(await this.#start(key));
    await Promise.all(made.map(({ tracker }) => tracker.settled()));
    this.#options.onRead?.(made);
  }

  /** A dry run alters its inventory in memory, so each gets its own. */
  async inventoryOf({ key, subscription }: Pick<SubscriptionRuntime, "key" | "subscription">): Promise<Inventory> {
    const unused = this.#inventories.get(key);
    this.#inventories.delete(key);
    const client = new DryRunClient(this.context.cluster.client.connection);
    return unused ?? Inventory.load(client, inventoryOwner(subscription));
  }

  /**
   * Takes each Subscription that delivers to the hub through `step`, parents first, until none changes another's inputs.
   * Returns those that never stop doing so.
   */
  async follow(step: PreviewWrites): Promise<string[]> {
    let moving: string[] = [];
    for (let pass = 0; pass < maxPasses && (pass === 0 || moving.length > 0); pass++) {
      moving = [];
      for (const key of [...this.runtimes.keys()].sort((a, b) => this.#depthOf(a) - this.#depthOf(b))) {
        const runtime = this.runtimes.get(key) as SubscriptionRuntime;
        if (destinationOf(runtime.subscription) !== "local" || this.#deleted.has(key)) continue;
        const writes = await step(runtime);
        if (writes && (await this.assume(key, this.#withOwnEdits(runtime, writes)))) moving.push(key);
      }
    }
    return moving;
  }

  /** Takes in all that one writer would write. Returns whether that changes any Subscription's inputs. */
  async assume(writer: string, writes: LocalWrites): Promise<boolean> {
    const altered = await this.#options.hub.propose(writer, writes);
    const all = [...this.#subscriptions.values()];
    if (!altered.some((ref) => configuresHub(ref) || all.some((each) => isInputOf(each, ref)))) return false;
    await this.#list();
    const movesClusters = altered.some(choosesClusters);
    if (movesClusters) await this.#findMoved();
    const { isWanted = () => true } = this.#options;
    const changes = this.#options.hub.changes;
    const outdated = [...this.#subscriptions].filter(([key, subscription]) => {
      const inputs = this.#inputsOf(subscription, changes);
      if (this.runtimes.has(key)) return inputs !== this.#inputs.get(key);
      return (inputs !== "" || this.#movers.has(key)) && isWanted(subscription, this.channelOf(subscription));
    });
    const gone = [...this.runtimes.keys()].filter((key) => !this.#subscriptions.has(key));
    for (const key of gone) this.runtimes.delete(key);
    await this.read(outdated.map(([key]) => key));
    return movesClusters || outdated.length + gone.length > 0;
  }

  /** An edit of itself stays when the new settings lead to files that no longer declare it. */
  #withOwnEdits(runtime: SubscriptionRuntime, writes: LocalWrites): LocalWrites {
    const edits = this.#options.hub
      .changesBy(runtime.key)
      .flatMap(({ ref, object }) => (isInputOf(runtime.subscription, ref) && !runtime.mayDeclare(ref) && object) || []);
    return { ...writes, changed: [...edits, ...writes.changed] };
  }

  async #list(): Promise<void> {
    const { hub } = this.#options;
    const { client } = hub.cluster;
    const [all, stored, allChannels] = await Promise.all([
      client.list(subscriptions),
      hub.before.client.list(subscriptions),
      client.list(channels),
    ]);
    this.#channels = new Map(allChannels.map((each) => [fullName(each.metadata), each]));
    this.#deleted.clear();
    for (const { ref, object } of hub.changes)
      if (!object && isOfKind(ref, subscriptions)) this.#deleted.add(fullName(ref));
    const deletionTimestamp = timestamp(hub.cluster.clock.now());
    const leaving = stored
      .filter(({ metadata }) => this.#deleted.has(fullName(metadata)))
      .map((each) => ({ ...each, metadata: { ...each.metadata, deletionTimestamp } }));
    this.#subscriptions = new Map([...all, ...leaving].map((each) => [fullName(each.metadata), each]));
  }

  async #findMoved(): Promise<void> {
    const { hub } = this.#options;
    const writers = hub.writersOf(choosesClusters);
    const { view } = await this.context.fleet.get();
    view.stop();
    const before = new FleetView(hub.before, () => {});
    this.#movers = new Map();
    for (const [key, subscription] of this.#subscriptions) {
      if (destinationOf(subscription) !== "fleet") continue;
      const [was, is] = [await clustersDigest(before, subscription), await clustersDigest(view, subscription)];
      if (was !== is) this.#movers.set(key, writers);
    }
    before.stop();
  }

  #inputsOf(subscription: Subscription, changes = this.#options.hub.changes): string {
    return changes.flatMap(({ ref, digest }) => (isInputOf(subscription, ref) ? [digest] : [])).join();
  }

  async #start(key: string): Promise<SubscriptionRuntime> {
    const { sources, settingsFor, prepare = (each) => each } = this.#options;
    const stated = this.#subscriptions.get(key) as Subscription;
    const subscription = prepare(stated);
    const inventory = await this.inventoryOf({ key, subscription });
    const found = this.#channels;
    const runtime = new SubscriptionRuntime(subscription, {
      ...(await settingsFor(subscription, inventory.checkpoint)),
      sources: sources.of(subscription),
      clock: this.context.cluster.clock,
      findChannel: (name) => found.get(name),
      onAttempt: () => {},
    });
    this.#inventories.set(key, inventory);
    this.#inputs.set(key, this.#inputsOf(stated));
    this.#started.push(runtime);
    this.runtimes.set(key, runtime);
    runtime.reload();
    return runtime;
  }

  /** How many Subscriptions lie above this one. */
  #depthOf(key: string, seen: readonly string[] = []): number {
    const subscription = this.#subscriptions.get(key);
    const parent = subscription && markOn(subscription);
    const trail = [...seen, key];
    return parent && !trail.includes(parent) ? this.#depthOf(parent, trail) : seen.length;
  }
}
