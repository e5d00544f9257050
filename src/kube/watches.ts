import type { KubeObject, Resource, ResourceOf } from "../api/object.ts";
import type { KubeClient, Selection } from "./client.ts";
import type { Clock } from "./clock.ts";
import { Informer } from "./informer.ts";
import type { Logger } from "./log.ts";

export interface SharedWatch<T extends KubeObject> {
  readonly informer: Informer<T>;
  /** The watch ends when its last user releases it. */
  release(): void;
}

/** Hands out informers, one per collection however many controllers ask for it. */
export class Watches {
  readonly #runtime: { client: KubeClient; clock: Clock; log: Logger };
  readonly #open = new Map<string, { informer: Informer<KubeObject>; users: Set<object> }>();

  constructor(client: KubeClient, clock: Clock, log: Logger) {
    this.#runtime = { client, clock, log };
  }

  open<T extends KubeObject>(resource: ResourceOf<T>, selection: Selection = {}): SharedWatch<T> {
    const { namespace, labelSelector, fieldSelector, metadataOnly } = selection;
    const { group, version, plural } = resource;
    const key = JSON.stringify([group, version, plural, namespace, labelSelector, fieldSelector, metadataOnly]);
    const shared = this.#open.get(key) ?? {
      informer: new Informer<KubeObject>({ ...this.#runtime, resource, selection, keep: withoutManagedFields }),
      users: new Set(),
    };
    this.#open.set(key, shared);

    const watch: SharedWatch<T> = {
      informer: shared.informer as unknown as Informer<T>,
      release: () => {
        if (!shared.users.delete(watch) || shared.users.size > 0) return;
        shared.informer.stop();
        this.#open.delete(key);
      },
    };
    shared.users.add(watch);
    return watch;
  }

  /** The collections that have yet to be listed, each with its last failure. */
  unlisted(): { resource: Resource; error: unknown }[] {
    return [...this.#open.values()].flatMap(({ informer }) => informer.unlisted ?? []);
  }

  stop(): void {
    for (const { informer } of this.#open.values()) informer.stop();
    this.#open.clear();
  }
}

function withoutManagedFields(object: KubeObject): KubeObject {
  const { managedFields: _, ...metadata } = object.metadata;
  return { ...object, metadata };
}
