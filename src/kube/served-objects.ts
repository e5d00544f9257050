import { cached } from "../api/collections.ts";
import type { KubeObject } from "../api/object.ts";
import type { Selection } from "./client.ts";
import type { Cancel } from "./clock.ts";
import type { Cluster } from "./cluster.ts";
import { Informer } from "./informer.ts";

export interface OptionalKind<T> {
  readonly group: string;
  readonly kind: string;
  /** Tried first. Without it, the server's preferred version is read. */
  readonly version?: string;
  /** Drops what the reader does not need, before the object is cached. */
  trim?(object: T): T;
}

/** A kind that is not served has no objects. One that cannot be read throws. */
export type ListServed = <T extends KubeObject>(kind: OptionalKind<T>, selection?: Selection) => Promise<T[]>;

/** Reads once, for a command. */
export function listServed({ client, discovery }: Cluster): ListServed {
  return async <T extends KubeObject>({ group, kind, version }: OptionalKind<T>, selection?: Selection) => {
    const resource = await discovery.findAnyVersion(group, kind, version);
    return resource ? client.list<T>(resource, selection) : [];
  };
}

/** Watches each kind from its first use and for as long as it is served, so that an absent kind costs no requests. */
export class ServedObjects {
  readonly #cluster: Cluster;
  readonly #onChange: () => void;
  readonly #groups = new Map<string, Map<string, Promise<Informer<KubeObject> | undefined>>>();
  readonly #stop = new AbortController();
  #stopFollowingKinds: Cancel | undefined;

  constructor(cluster: Cluster, onChange: () => void) {
    this.#cluster = cluster;
    this.#onChange = onChange;
  }

  readonly list: ListServed = async <T extends KubeObject>(kind: OptionalKind<T>, selection: Selection = {}) => {
    this.#stop.signal.throwIfAborted();
    this.#stopFollowingKinds ??= this.#followKinds();
    const watches = cached(this.#groups, kind.group, () => new Map());
    const key = JSON.stringify([kind.kind, selection]);
    const informer = await cached(watches, key, () =>
      this.#open(kind, selection).catch((error: unknown) => {
        watches.delete(key);
        throw error;
      }),
    );
    await informer?.ready();
    return informer?.items() ?? [];
  };

  stop(): void {
    this.#stop.abort();
    this.#stopFollowingKinds?.();
    for (const group of this.#groups.keys()) this.#close(group);
  }

  async #open<T extends KubeObject>(kind: OptionalKind<T>, selection: Selection): Promise<Informer<T> | undefined> {
    const { client, clock, log, discovery } = this.#cluster;
    const resource = await discovery.findAnyVersion(kind.group, kind.kind, kind.version);
    if (!resource) return undefined;
    const keep = (object: T): T => {
      const lean = { ...object, metadata: { ...object.metadata, managedFields: undefined } };
      return kind.trim?.(lean) ?? lean;
    };
    const informer = new Informer<T>({ client, clock, log, resource, selection, keep });
    informer.listen(this.#onChange);
    return informer;
  }

  #followKinds(): Cancel {
    return this.#cluster.onDiscoveryChanged((group) => {
      if (!this.#groups.has(group)) return;
      this.#close(group);
      this.#onChange();
    });
  }

  #close(group: string): void {
    const watches = [...(this.#groups.get(group)?.values() ?? [])];
    this.#groups.get(group)?.clear();
    // A failure to open was thrown to the caller of `list`.
    for (const opening of watches) opening.then((informer) => informer?.stop()).catch(() => {});
  }
}
