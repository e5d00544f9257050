import { parseFullName, type Resource } from "../../api/object.ts";
import { clusterDeployments } from "../../api/provisioning/hive.ts";
import { hostedClusters } from "../../api/provisioning/hypershift.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Watches } from "../../kube/watches.ts";

/** Wakes curators when their cluster appears. It watches only while one is waiting, since a hub may lack these kinds. */
export class ClusterWaiter {
  readonly #watches: Watches;
  readonly #wake: (key: string) => void;
  readonly #waiting = new Set<string>();
  readonly #cancels: Cancel[] = [];

  constructor(watches: Watches, wake: (key: string) => void) {
    this.#watches = watches;
    this.#wake = wake;
  }

  expect(key: string): void {
    if (this.#waiting.has(key)) return;
    this.#waiting.add(key);
    if (this.#cancels.length === 0)
      for (const kind of [clusterDeployments, hostedClusters, managedClusters]) this.#open(kind);
    // The cluster may have come since the caller looked.
    this.#wake(key);
  }

  forget(key: string): void {
    this.#waiting.delete(key);
    if (this.#waiting.size === 0) for (const cancel of this.#cancels.splice(0)) cancel();
  }

  stop(): void {
    for (const key of this.#waiting) this.forget(key);
  }

  #open(resource: Resource): void {
    const { informer, release } = this.#watches.open(resource, { metadataOnly: true });
    const stopListening = informer.listen((before, after) => {
      if (before || !after) return;
      for (const key of this.#waiting) if (parseFullName(key).name === after.metadata.name) this.#wake(key);
    });
    this.#cancels.push(stopListening, release);
  }
}
