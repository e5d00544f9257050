import { isDeepStrictEqual } from "node:util";
import { cached, groupBy } from "../../api/collections.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { Informer } from "../../kube/informer.ts";
import type { Health } from "../rules/health-checks.ts";
import { type RelatedHealth, type RelatedKind, relations } from "../rules/related-health.ts";

export type RelatedView = (name: string) => Health | undefined;

/** One sync's use of the cache. */
export interface RelatedUse {
  /** Throws when the kind cannot be listed. */
  view(kind: RelatedKind, namespace: string): Promise<RelatedView>;
  /** Ends the user's interest in whatever this sync did not ask for. */
  releaseUnused(): void;
}

interface RelatedWatch {
  readonly informer: Informer<KubeObject, RelatedHealth | undefined>;
  readonly users: Set<object>;
}

/** Watches the objects of `related-health.ts`, in a namespace and for as long as some health depends on them. */
export class RelatedCache {
  readonly #cluster: Cluster;
  readonly #wake: (users: ReadonlySet<object>) => void;
  readonly #watches = new Map<string, RelatedWatch>();

  constructor(cluster: Cluster, wake: (users: ReadonlySet<object>) => void) {
    this.#cluster = cluster;
    this.#wake = wake;
  }

  use(user: object): RelatedUse {
    const views = new Map<string, Promise<RelatedView>>();
    return {
      view: (kind, ownNamespace) => {
        const namespace = relations[kind].resource.namespaced ? ownNamespace : undefined;
        return cached(views, `${kind} ${namespace}`, (key) => this.#view(key, kind, namespace, user));
      },
      releaseUnused: () => this.release(user, [...views.keys()]),
    };
  }

  release(user: object, except: readonly string[] = []): void {
    for (const [key, watch] of this.#watches)
      if (!except.includes(key) && watch.users.delete(user) && watch.users.size === 0) this.#stop(key, watch);
  }

  async #view(key: string, kind: RelatedKind, namespace: string | undefined, user: object): Promise<RelatedView> {
    const watch = cached(this.#watches, key, () => this.#start(kind, namespace));
    watch.users.add(user);
    await watch.informer.ready().catch((error: unknown) => {
      this.#stop(key, watch);
      throw error;
    });
    const byName = groupBy(watch.informer.items(), (item) => item?.name);
    return (name) => byName.get(name)?.[0]?.health;
  }

  #start(kind: RelatedKind, namespace: string | undefined): RelatedWatch {
    const { client, clock, log } = this.#cluster;
    const { resource, labelSelector, fieldSelector, read: keep } = relations[kind];
    const selection = { namespace, labelSelector, fieldSelector };
    const informer = new Informer({ client, clock, log, resource, selection, keep });
    const users = new Set<object>();
    informer.listen((before, after) => isDeepStrictEqual(before, after) || this.#wake(users));
    return { informer, users };
  }

  #stop(key: string, watch: RelatedWatch): void {
    if (this.#watches.get(key) === watch) this.#watches.delete(key);
    watch.informer.stop();
  }
}
