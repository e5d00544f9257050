import { once } from "node:events";
import { configMaps, secrets } from "../../api/builtin.ts";
import { channels } from "../../api/channel.ts";
import { cached } from "../../api/collections.ts";
import { digestOf, toJson } from "../../api/json.ts";
import {
  fullName,
  groupKind,
  isOfKind,
  type KubeObject,
  type ObjectRef,
  type Resource,
  type ResourceOf,
  refKey,
  refOf,
} from "../../api/object.ts";
import { managedClusterSetBindings, managedClusterSets } from "../../api/placement/cluster-set.ts";
import { placements } from "../../api/placement/placement.ts";
import { placementDecisions } from "../../api/placement/placement-decision.ts";
import { placementRules } from "../../api/placement/placement-rule.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { type SubscriptionSet, subscriptionSets } from "../../api/subscription-set.ts";
import { KubeClient, type ListPage, type Selection, type WatchEvent } from "../../kube/client.ts";
import { Cluster } from "../../kube/cluster.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { compileSelection } from "../../kube/selection.ts";
import { parentOf } from "../render/set/parent.ts";
import type { LocalWrites } from "./plan.ts";

/** All objects of a kind. One that is not served has none. */
export type List = <T extends KubeObject>(resource: ResourceOf<T>) => Promise<T[]>;

/** The decisions of the hub's other controllers, which this folder may not import. */
export interface OtherControllers {
  /** With the labels that registration adds. */
  withDefaults(cluster: ManagedCluster): ManagedCluster;
  predictDecisions(before: List, after: List, now: number): Promise<LocalWrites>;
}

const kindTest = (resources: readonly Resource[]): ((kind: Pick<ObjectRef, "group" | "kind">) => boolean) => {
  const names = new Set(resources.map(groupKind));
  return (kind) => names.has(groupKind(kind));
};

const placementKinds = [
  managedClusters,
  managedClusterSets,
  managedClusterSetBindings,
  placements,
  placementRules,
  placementDecisions,
];
export const choosesClusters = kindTest(placementKinds);
/** The kinds that say what Subscriptions there are, what they read and where they deliver. */
export const configuresHub = kindTest([subscriptions, subscriptionSets, channels, ...placementKinds]);
export const holdsValues = kindTest([configMaps, secrets]);
const isFollowed = (kind: Pick<ObjectRef, "group" | "kind">): boolean => configuresHub(kind) || holdsValues(kind);

export interface HubChange {
  readonly ref: ObjectRef;
  /** Absent for a deletion. */
  readonly object: KubeObject | undefined;
  /** Leaves out what differs between two dry runs of the same write. */
  readonly digest: string;
  readonly writer: string;
}

const schedulers = "the schedulers";

/** The hub as it would be after the writes that a plan has found so far. Nothing of it is stored. */
export class ProposedHub {
  /** Lists what is proposed. Any other request goes to the hub itself. */
  readonly cluster: Cluster;
  /** The same without the writes, from the same lists. */
  readonly before: Cluster;
  readonly #hub: Cluster;
  readonly #controllers: OtherControllers | undefined;
  readonly #lists = new Map<string, Promise<KubeObject[]>>();
  readonly #byWriter = new Map<string, readonly HubChange[]>();
  #decisions: readonly HubChange[] = [];

  constructor(hub: Cluster, controllers: OtherControllers | undefined) {
    const listing = (list: SelectedList): Cluster =>
      new Cluster(hub.access, hub.log, hub.clock, hub.metrics, undefined, new ListingClient(hub.client, list));
    this.#hub = hub;
    this.#controllers = controllers;
    this.before = listing((resource, selection) => this.#stored(resource, selection));
    this.cluster = listing((resource, selection) => this.#proposed(resource, selection));
  }

  /** Of two writes to one object, the later counts. */
  get changes(): HubChange[] {
    const all = [...[...this.#byWriter.values()].flat(), ...this.#decisions];
    return [...new Map(all.map((change) => [refKey(change.ref), change])).values()];
  }

  changesBy(writer: string): readonly HubChange[] {
    return this.#byWriter.get(writer) ?? [];
  }

  writersOf(isWanted: (ref: ObjectRef) => boolean): string[] {
    return [...this.#byWriter].flatMap(([writer, changes]) =>
      changes.some(({ ref }) => isWanted(ref)) ? [writer] : [],
    );
  }

  /** Replaces what one writer would write, and works out what follows. Returns the objects that this alters. */
  async propose(writer: string, writes: LocalWrites): Promise<ObjectRef[]> {
    const earlier = this.changesBy(writer);
    const changes = changesIn(writer, await this.#completed(writes));
    const lacking = (some: readonly HubChange[], others: readonly HubChange[]): ObjectRef[] => {
      const digests = new Set(others.map(({ digest }) => digest));
      return some.flatMap(({ ref, digest }) => (digests.has(digest) ? [] : [ref]));
    };
    const altered = [...lacking(earlier, changes), ...lacking(changes, earlier)];
    if (altered.length === 0) return [];
    this.#byWriter.set(writer, changes);
    if (this.#controllers && altered.some(choosesClusters)) {
      this.#decisions = [];
      const [before, after] = [listIn(this.before), listIn(this.cluster)];
      const decided = await this.#controllers.predictDecisions(before, after, this.#hub.clock.now());
      this.#decisions = changesIn(schedulers, decided);
    }
    return altered;
  }

  stop(): void {
    this.before.watches.stop();
    this.cluster.watches.stop();
  }

  /** With what registration and the controller of sets would add at once. */
  async #completed({ changed, removed }: LocalWrites): Promise<LocalWrites> {
    const objects: KubeObject[] = [];
    for (const object of changed) {
      const isCluster = isOfKind(refOf(object), managedClusters);
      objects.push((isCluster && this.#controllers?.withDefaults(object as ManagedCluster)) || object);
      if (isOfKind(refOf(object), subscriptionSets)) objects.push(await this.#parentOf(object as SubscriptionSet));
    }
    const { group, kind } = subscriptions;
    const parents = removed.filter((ref) => isOfKind(ref, subscriptionSets)).map((ref) => ({ ...ref, group, kind }));
    return { changed: objects, removed: [...removed, ...parents] };
  }

  /** It keeps the labels and annotations that do not come from its set, such as a pause. */
  async #parentOf(set: SubscriptionSet): Promise<Subscription> {
    const isNamesake = ({ metadata }: KubeObject): boolean => fullName(metadata) === fullName(set.metadata);
    const stored = (await listIn(this.before)(subscriptions)).find(isNamesake);
    const storedSet = (await listIn(this.before)(subscriptionSets)).find(isNamesake);
    const [parent, former] = [parentOf(set), storedSet && parentOf(storedSet)];
    const merged = (field: "labels" | "annotations"): Record<string, string> => {
      const others = Object.entries(stored?.metadata[field] ?? {}).filter(([key]) => !former?.metadata[field]?.[key]);
      return { ...Object.fromEntries(others), ...parent.metadata[field] };
    };
    const metadata = { ...stored?.metadata, ...parent.metadata };
    return {
      ...stored,
      ...parent,
      metadata: { ...metadata, labels: merged("labels"), annotations: merged("annotations") },
    };
  }

  #stored(resource: Resource, selection: Selection): Promise<KubeObject[]> {
    const key = toJson([groupKind(resource), selection]);
    return cached(this.#lists, key, () => this.#hub.client.list<KubeObject>(resource, selection));
  }

  async #proposed(resource: Resource, selection: Selection): Promise<KubeObject[]> {
    const stored = await this.#stored(resource, selection);
    const changes = this.changes.filter(({ ref }) => isOfKind(ref, resource));
    const replaced = new Set(changes.map(({ ref }) => fullName(ref)));
    const written = changes.flatMap(({ object }) => object ?? []).filter(compileSelection(selection));
    return [...stored.filter(({ metadata }) => !replaced.has(fullName(metadata))), ...written];
  }
}

export function listIn({ client }: Cluster): List {
  return async (resource) => (await client.list(resource).catch(ignoreNotFound)) ?? [];
}

function changesIn(writer: string, { changed, removed }: LocalWrites): HubChange[] {
  const contentOf = ({ metadata: { labels, annotations }, spec, data }: KubeObject): unknown[] => [
    labels,
    annotations,
    spec,
    data,
  ];
  return [
    ...changed.map((object) => ({ ref: refOf(object), object })),
    ...removed.map((ref) => ({ ref, object: undefined })),
  ]
    .filter(({ ref }) => isFollowed(ref))
    .map(({ ref, object }) => ({ ref, object, writer, digest: digestOf([refKey(ref), object && contentOf(object)]) }));
}

type SelectedList = (resource: Resource, selection: Selection) => Promise<KubeObject[]>;

/** Takes the lists of the followed kinds from elsewhere. Those do not change while they are watched. */
class ListingClient extends KubeClient {
  readonly #list: SelectedList;

  constructor({ connection }: KubeClient, list: SelectedList) {
    super(connection);
    this.#list = list;
  }

  override async *pages<T>(
    resource: ResourceOf<T>,
    selection: Selection,
    signal?: AbortSignal,
  ): AsyncGenerator<ListPage<T>> {
    if (isFollowed(resource)) yield { items: (await this.#list(resource, selection)) as T[], resourceVersion: "" };
    else yield* super.pages(resource, selection, signal);
  }

  override async *watch<T>(
    resource: ResourceOf<T>,
    selection: Selection,
    resourceVersion: string,
    signal: AbortSignal,
  ): AsyncGenerator<WatchEvent<T>> {
    if (!isFollowed(resource)) yield* super.watch(resource, selection, resourceVersion, signal);
    else if (!signal.aborted) await once(signal, "abort");
  }
}
