import { clusterCurators } from "../../api/curator/cluster-curator.ts";
import type { KubeObject } from "../../api/object.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Policy } from "../../apply/policy.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { jobs } from "./job.ts";

export interface Held {
  readonly setbacks: string | undefined;
  readonly retryAt: number | undefined;
}

const policy: Partial<Policy> = {
  refuseTakeover: async (_declared, { owner }) => (owner ? `it belongs to ${owner}` : "someone else created it"),
  // A Job is declared once: its template cannot change, and its logs are wanted after its run.
  refuseDeletion: ({ kind }) => (kind === jobs.kind ? "it deletes itself" : undefined),
};

/** What curators hold through the pipeline while they run: an account, its rights, a Job and works. */
export class Holdings {
  readonly #objects: ComputedObjects;
  /** Curators that have an inventory. The idle rest cost no request. */
  readonly #holders = new Set<string>();

  constructor(cluster: Cluster, pipeline: Pipeline, wake: (key: string) => void) {
    this.#objects = new ComputedObjects(cluster, pipeline, clusterCurators.kind, (key) => {
      this.#holders.add(key);
      wake(key);
    });
  }

  wakeHolders(): Promise<void> {
    return this.#objects.wakeRecorded();
  }

  async hold(key: string, objects: KubeObject[], prune: boolean, signal: AbortSignal): Promise<Held> {
    this.#holders.add(key);
    const result = await this.#objects.sync(key, objects, { prune, policy }, signal);
    return { setbacks: describeFailures(result), retryAt: result.retryAt };
  }

  /** Throws, to be tried again, unless everything has gone. */
  async release(key: string, signal: AbortSignal): Promise<void> {
    if (!this.#holders.has(key)) return;
    const { setbacks } = await this.hold(key, [], true, signal);
    if (setbacks) throw new Error(`cannot take back a curator's rights: ${setbacks}`);
    await this.#objects.forget(key);
    this.#holders.delete(key);
  }
}
