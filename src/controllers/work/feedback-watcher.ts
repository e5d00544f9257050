import { labels } from "../../api/keys.ts";
import { apiVersionOf, type KubeObject } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import type { Selection } from "../../kube/client.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Informer } from "../../kube/informer.ts";
import { fetchFailed, type ManifestObservation } from "./status.ts";
import type { WorkItem } from "./workload.ts";

/** What the sync that has just ended did with a manifest. */
export interface ApplyFacts {
  readonly isApplied: boolean;
  readonly wasWritten: boolean;
}

/** Watches the objects that one work's rules read, so that feedback is pushed when it changes. */
export class FeedbackWatcher {
  readonly #spoke: Cluster;
  readonly #onChange: () => void;
  readonly #watches = new Map<string, { informer: Informer<KubeObject>; names: Set<string>; stop(): void }>();
  #inUse = new Set<string>();

  constructor(spoke: Cluster, onChange: () => void) {
    this.#spoke = spoke;
    this.#onChange = onChange;
  }

  /** Objects that we applied bear our label, and share a watch per kind and namespace. Any other is watched by name. */
  async observe({ ref, resource }: WorkItem, { isApplied, wasWritten }: ApplyFacts): Promise<ManifestObservation> {
    if (!resource || (resource.namespaced && !ref.namespace)) {
      return { exists: undefined, reason: "IncompleteResourceMeta", message: "Resource meta is incomplete" };
    }
    const escaped = ref.name.replace(/[\\,=]/g, "\\$&");
    const selection: Selection = {
      namespace: ref.namespace,
      ...(isApplied ? { labelSelector: labels.managed } : { fieldSelector: `metadata.name=${escaped}` }),
    };
    const key = JSON.stringify([apiVersionOf(resource), resource.plural, selection]);
    let watch = this.#watches.get(key);
    if (!watch) {
      const { informer, release } = this.#spoke.watches.open<KubeObject>(resource, selection);
      const names = new Set<string>();
      const stopListening = informer.listen(
        (before, after) => names.has((after ?? before)?.metadata.name ?? "") && this.#onChange(),
      );
      const stop = (): void => {
        stopListening();
        release();
      };
      watch = { informer, names, stop };
      this.#watches.set(key, watch);
    }
    watch.names.add(ref.name);
    this.#inUse.add(key);
    try {
      await watch.informer.ready();
      // The copy may be from before our write, and the hub would take it for the answer to that write.
      const fresh = wasWritten && watch.informer.get(ref) && (await this.#spoke.client.get(resource, ref));
      if (fresh) watch.informer.assume(fresh);
    } catch (error) {
      return fetchFailed(messageOf(error));
    }
    const object = watch.informer.get(ref);
    // The pipeline has seen an applied object, even if this watch has yet to.
    return { exists: isApplied || object !== undefined, object };
  }

  /** Ends the watches that `observe` has not used since the last call. */
  sweep(): void {
    for (const [key, watch] of this.#watches) {
      if (this.#inUse.has(key)) continue;
      watch.stop();
      this.#watches.delete(key);
    }
    this.#inUse = new Set();
  }

  stop(): void {
    this.#inUse.clear();
    this.sweep();
  }
}
