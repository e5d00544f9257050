import { clusterCurators } from "../../api/curator/cluster-curator.ts";
import type { KubeObject } from "../../api/object.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Policy } from "../../apply/policy.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { jobs } from "./job.ts";

export interface RunObjectsResult {
  readonly failures: string | undefined;
  readonly retryAt: number | undefined;
}

const policy: Partial<Policy> = {
  refuseTakeover: async (_declared, { owner }) => (owner ? `it belongs to ${owner}` : "someone else created it"),
  // A Job is declared once: its template cannot change, and its logs are wanted after its run.
  refuseDeletion: ({ kind }) => (kind === jobs.kind ? "it deletes itself" : undefined),
};

/** The objects that exist only while a curation runs: a ServiceAccount, its roles, a Job and works. */
export class RunObjects {
  readonly #objects: ComputedObjects;
  /** Curators that have an inventory. The idle rest cost no request. */
  readonly #withInventory = new Set<string>();

  constructor(cluster: Cluster, pipeline: Pipeline, wake: (key: string) => void) {
    this.#objects = new ComputedObjects(cluster, pipeline, clusterCurators.kind, (key) => {
      this.#withInventory.add(key);
      wake(key);
    });
  }

  wakeRecorded(): Promise<void> {
    return this.#objects.wakeRecorded();
  }

  /** Whether a run's objects may still exist. */
  has(key: string): boolean {
    return this.#withInventory.has(key);
  }

  owns(key: string, object: KubeObject): boolean {
    return this.#objects.owns(key, object);
  }

  async apply(key: string, objects: KubeObject[], prune: boolean, signal: AbortSignal): Promise<RunObjectsResult> {
    this.#withInventory.add(key);
    const result = await this.#objects.sync(key, objects, { prune, policy }, signal);
    return { failures: describeFailures(result), retryAt: result.retryAt };
  }

  /** Throws, to be tried again, unless everything has gone. */
  async release(key: string, signal: AbortSignal): Promise<void> {
    const { failures } = await this.apply(key, [], true, signal);
    if (failures) throw new Error(`cannot take back a curator's rights: ${failures}`);
    await this.#objects.forget(key);
    this.#withInventory.delete(key);
  }
}
