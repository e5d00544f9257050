import { customResourceDefinitions } from "../../api/builtin.ts";
import { labels } from "../../api/keys.ts";
import { apiVersionOf, type KubeObject, type ObjectRef, parseFullName } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { Informer } from "../../kube/informer.ts";
import { HealthRules } from "../rules/custom-health.ts";
import { expectsConditions } from "../rules/health.ts";
import { type LiveObject, summarize } from "./live-object.ts";

/** The managed objects of one kind. */
export interface KindView {
  /** Health needs no more than metadata, so no more is asked for. */
  readonly metadataOnly: boolean;
  get(ref: ObjectRef): LiveObject | undefined;
  summarize(object: KubeObject): LiveObject;
  /** Takes in the answer to our own write. */
  assume(object: KubeObject): LiveObject;
}

export type LiveListener = (ref: ObjectRef, before: LiveObject | undefined, after: LiveObject | undefined) => void;

interface KindWatch {
  readonly resource: ServedResource;
  readonly started: Promise<{ view: KindView; informer: Informer<KubeObject, LiveObject> }>;
  readonly users: Set<object>;
}

/** Watches every object that bears our label, with one watch per kind for as long as any owner uses that kind. */
export class LiveCache {
  readonly #cluster: Cluster;
  readonly #onLost: (users: ReadonlySet<object>) => void;
  readonly #listener: LiveListener;
  readonly #watches = new Map<string, KindWatch>();
  readonly #written = new WeakSet<LiveObject>();
  #healthRules = HealthRules.none;

  /** `onLost` is told of the users whose kind can no longer be watched. */
  constructor(cluster: Cluster, listener: LiveListener, onLost: (users: ReadonlySet<object>) => void) {
    this.#onLost = onLost;
    this.#cluster = cluster;
    this.#listener = listener;
  }

  /** Throws when the kind cannot be listed. */
  async view(resource: ServedResource, user: object): Promise<KindView> {
    const key = watchKey(resource);
    const watch = this.#watches.get(key) ?? { resource, started: this.#start(resource), users: new Set() };
    this.#watches.set(key, watch);
    watch.users.add(user);
    const rules = this.#healthRules;
    try {
      const { view, informer } = await watch.started;
      await informer.ready();
      return view;
    } catch (error) {
      this.#stop(key, watch);
      // New rules may have stopped the watch before it had listed.
      if (rules !== this.#healthRules) return this.view(resource, user);
      throw error;
    }
  }

  /** Whether this state of an object came as the answer to a write, so that the writer has seen it. */
  isWritten(live: LiveObject): boolean {
    return this.#written.has(live);
  }

  /** No content is kept, so a kind whose rule has changed is listed again when its users next sync. */
  useHealthRules(rules: HealthRules): void {
    const before = this.#healthRules;
    if (rules === before) return;
    this.#healthRules = rules;
    for (const [key, watch] of this.#watches) {
      if (before.get(watch.resource)?.text === rules.get(watch.resource)?.text) continue;
      this.#stop(key, watch);
      this.#onLost(watch.users);
    }
  }

  /** Ends a user's interest in every kind but those given. */
  release(user: object, except: readonly ServedResource[] = []): void {
    const kept = new Set(except.map(watchKey));
    for (const [key, watch] of this.#watches) {
      if (!kept.has(key) && watch.users.delete(user) && watch.users.size === 0) this.#stop(key, watch);
    }
  }

  #stop(key: string, watch: KindWatch): void {
    if (this.#watches.get(key) === watch) this.#watches.delete(key);
    watch.started.then(
      ({ informer }) => informer.stop(),
      () => {},
    );
  }

  async #start(resource: ServedResource): KindWatch["started"] {
    const { client, clock, log } = this.#cluster;
    const custom = this.#healthRules.get(resource);
    const shape = await this.#statusShape(resource);
    // A broken rule reads nothing.
    const metadataOnly = !shape.hasStatus && (!custom || custom.problem !== undefined);
    const type = { apiVersion: apiVersionOf(resource), kind: resource.kind };
    const keep = (object: KubeObject): LiveObject => summarize({ ...object, ...type }, shape.expectsConditions, custom);
    const selection = { labelSelector: labels.managed, metadataOnly };
    const onLost = (): void => {
      const watch = this.#watches.get(watchKey(resource));
      this.#cluster.discovery.forget(resource.group);
      if (!watch) return;
      this.#stop(watchKey(resource), watch);
      this.#onLost(watch.users);
    };
    const informer = new Informer({ client, clock, log, resource, selection, keep, keepsOnce: true, onLost });
    informer.listen((before, after, key) => {
      this.#listener({ group: resource.group, kind: resource.kind, ...parseFullName(key) }, before, after);
    });
    const assume = (object: KubeObject): LiveObject => {
      const live = informer.assume(object);
      this.#written.add(live);
      return live;
    };
    return { informer, view: { metadataOnly, get: (ref) => informer.get(ref), summarize: keep, assume } };
  }

  async #statusShape(resource: ServedResource): Promise<{ hasStatus: boolean; expectsConditions: boolean }> {
    const name = `${resource.plural}.${resource.group}`;
    const crd = resource.group.includes(".") && (await this.#cluster.client.get(customResourceDefinitions, { name }));
    if (!crd) return { hasStatus: resource.hasStatusSubresource, expectsConditions: false };
    return { hasStatus: true, expectsConditions: expectsConditions(crd, resource.version) };
  }
}

function watchKey(resource: ServedResource): string {
  return `${apiVersionOf(resource)}/${resource.plural}`;
}
