import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Channel, channels } from "../../api/channel.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { DryRunClient } from "../../apply/dry-run.ts";
import { Inventory } from "../../apply/inventory/inventory.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import type { Selector } from "../../channel/source.ts";
import { Sources } from "../../channel/sources.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { describeRemark } from "../../manifest/manifest.ts";
import { Fleet } from "../fleet/fleet.ts";
import { Surveyor } from "../fleet/observe.ts";
import { planRemote } from "../fleet/preview.ts";
import { rehearse } from "../local/preview.ts";
import { Peers } from "../ownership/peers.ts";
import { Rights, trustIn } from "../ownership/trust.ts";
import { findDamage } from "../render/damaged-files.ts";
import { clusterEnvironment } from "../render/environment.ts";
import { isHookFolder } from "../render/walk.ts";
import { inventoryOwner, keyOf, type Member } from "../runtime.ts";
import { gateOf } from "../schedule/gate.ts";
import { channelOf, destinationOf, noPlacement, syncSettingsOf } from "../settings.ts";
import { sourceSpecOf } from "../source/source-spec.ts";
import { type RenderedRevision, Tracker } from "../source/tracker.ts";
import type { UpstreamOptions } from "../source/upstream.ts";
import { Reporter } from "../status/reporter.ts";
import { type LocalWrites, type Plan, thisCluster } from "./plan.ts";
import { proposing, repositoryIn } from "./proposal.ts";
import { type Scope, subscriptionsIn } from "./scope.ts";

export interface PlanOptions extends Scope {
  readonly allowRemoteBases?: boolean;
  /** The folders of this machine that Channels may name. */
  readonly localRoot?: readonly string[];
  /** Told what each Subscription would write to this cluster. */
  onLocalWrites?(subscription: string, writes: LocalWrites): void;
}

/** What syncing would do. It reads with the caller's own rights, and writes nothing. */
export async function planSubscriptions(cluster: Cluster, options: PlanOptions): Promise<Plan[]> {
  const [all, allChannels] = await Promise.all([cluster.client.list(subscriptions), cluster.client.list(channels)]);
  const byName = new Map(allChannels.map((channel) => [fullName(channel.metadata), channel]));
  const planned = await subscriptionsIn(options, all, (name) => byName.get(name));
  const cacheDir = await mkdtemp(join(tmpdir(), "fleetsync-plan-"));
  const planner = new Planner(cluster, options, cacheDir, all, byName);
  try {
    return await planner.plan(planned);
  } finally {
    await planner.stop();
    await rm(cacheDir, { recursive: true, force: true });
  }
}

/** Stands in for the controller: it makes the same members and asks the same code, once. */
class Planner {
  readonly #cluster: Cluster;
  readonly #options: PlanOptions;
  readonly #all: readonly Subscription[];
  readonly #channels: ReadonlyMap<string, Channel>;
  readonly #sources: Sources;
  readonly #pipeline: Pipeline;
  readonly #peers: Peers;
  readonly #members = new Map<string, Member>();
  readonly #inventories = new Map<Member, Inventory>();
  #fleet: Fleet | undefined;

  constructor(
    cluster: Cluster,
    options: PlanOptions,
    cacheDir: string,
    all: readonly Subscription[],
    found: ReadonlyMap<string, Channel>,
  ) {
    this.#cluster = cluster;
    this.#options = options;
    this.#all = all;
    this.#channels = found;
    this.#sources = new Sources(cluster, { cacheDir, localRoots: options.localRoot ?? [] });
    this.#pipeline = new Pipeline(cluster);
    const byKey = new Map(all.map((each) => [fullName(each.metadata), each]));
    this.#peers = new Peers(cluster, this.#members, (key) => byKey.get(key));
  }

  async plan(planned: readonly Subscription[]): Promise<Plan[]> {
    const repositoryOf = (each: Subscription): string | undefined => repositoryIn(this.#channels.get(channelOf(each)));
    const repositories = new Set(planned.flatMap((each) => repositoryOf(each) ?? []));
    const sources = proposing(this.#sources, this.#options, await this.#selectorsOf(planned));
    // An object may be moving to or from any Subscription of the same repository.
    for (const each of this.#all)
      if (planned.includes(each) || repositories.has(repositoryOf(each) ?? "")) await this.#admit(each, sources);
    await Promise.all(Array.from(this.#members.values(), ({ tracker }) => tracker.settled()));

    const members = planned.map(({ metadata }) => this.#members.get(fullName(metadata)) as Member);
    const lacksRef = ({ tracker }: Member): boolean => tracker.attempt?.problem?.reason === "RevisionNotFound";
    const concerned =
      this.#options.ref && !members.every(lacksRef) ? members.filter((each) => !lacksRef(each)) : members;
    const plans: Plan[] = [];
    for (const member of concerned) plans.push(await this.#planOne(member));
    return plans;
  }

  async stop(): Promise<void> {
    await this.#sources.stop();
    for (const { tracker } of this.#members.values()) tracker.stop();
    this.#fleet?.stop();
    this.#pipeline.stop();
  }

  async #selectorsOf(planned: readonly Subscription[]): Promise<Selector[]> {
    const references = this.#sources.references(() => {});
    const aims = await Promise.allSettled(planned.map((each) => sourceSpecOf(each, "Git", references)));
    references.release();
    return aims.flatMap((aim) => (aim.status === "fulfilled" ? [aim.value.selector] : []));
  }

  async #admit(subscription: Subscription, sources: UpstreamOptions["sources"]): Promise<void> {
    const cluster = this.#cluster;
    const inventory = await Inventory.load(new DryRunClient(cluster.client.connection), inventoryOwner(subscription));
    const rights = new Rights(subscription, trustIn(inventory.checkpoint, subscription.metadata.namespace ?? ""));
    const tracker = new Tracker({
      sources,
      clock: cluster.clock,
      environment: clusterEnvironment(cluster, this.#options),
      findChannel: (name) => this.#channels.get(name),
      isTrusted: () => rights.trusted,
      enforcedRevision: () => undefined,
      onAttempt: () => {},
    });
    const member = { subscription, tracker, rights, reporter: new Reporter(cluster) };
    this.#members.set(keyOf(member), member);
    this.#inventories.set(member, inventory);
    tracker.follow(subscription);
  }

  async #planOne(member: Member): Promise<Plan> {
    const { subscription, tracker } = member;
    const inventory = this.#inventories.get(member) as Inventory;
    const { candidate, problem, revision } = tracker.attempt ?? {};
    const heading = { subscription: keyOf(member), from: inventory.checkpoint.revision, to: revision };
    try {
      if (problem || !candidate) throw problem;
      return { ...heading, ...(await this.#effects(member, inventory, candidate)) };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      return { ...heading, error: error.message, groups: [], notes: this.#gateNotes(subscription) };
    }
  }

  async #effects(
    member: Member,
    inventory: Inventory,
    candidate: RenderedRevision,
  ): Promise<Omit<Plan, "subscription" | "from" | "to">> {
    const { subscription } = member;
    const { pruneLimit } = syncSettingsOf(subscription);
    const destination = destinationOf(subscription);
    if (destination === "nowhere") throw noPlacement;
    const { fleet: record } = inventory.checkpoint;
    const surveyor = destination === "fleet" || record ? this.#surveyorOf(member) : undefined;
    const damage = await findDamage(member, candidate, inventory, destination === "fleet" ? surveyor : undefined);
    if (damage) throw damage;

    const ground = await surveyor?.ground();
    const prospect =
      ground && destination === "fleet" ? await surveyor?.prospect(candidate, ground, pruneLimit) : undefined;
    const remote = ground && planRemote(subscription, record ?? {}, ground, prospect);
    const { rendering, revision } = candidate;
    const context = { cluster: this.#cluster, pipeline: this.#pipeline, peers: this.#peers };
    const manifests = destination === "here" ? rendering.manifests : [];
    const local =
      destination === "here" || inventory.size > 0
        ? await rehearse(context, member, inventory, { manifests, revision })
        : undefined;
    if (local) this.#options.onLocalWrites?.(keyOf(member), local.writes);
    const remarks = [...rendering.warnings, ...rendering.skipped].filter((remark) => !isHookFolder(remark));
    return {
      ...remote,
      groups: [...(local ? [{ clusters: [thisCluster], changes: local.changes }] : []), ...(remote?.groups ?? [])],
      notes: [...this.#gateNotes(subscription), ...(remote?.notes ?? []), ...remarks.map(describeRemark)],
    };
  }

  #surveyorOf(member: Member): Surveyor {
    const ignore = (): void => {};
    this.#fleet ??= new Fleet(this.#cluster, ignore, ignore);
    return new Surveyor(this.#cluster, this.#fleet, this.#peers, member);
  }

  #gateNotes(subscription: Subscription): string[] {
    const gate = gateOf(subscription, this.#cluster.clock.now());
    if (gate.state === "open") return [];
    return [`none of this happens yet: ${gate.state === "shut" ? gate.message : gate.problem.message}`];
  }
}
