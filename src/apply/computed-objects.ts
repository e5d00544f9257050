import { type InventoryOwner, inventories } from "../api/inventory.ts";
import { describeRef, fullName, type KubeObject, parseFullName } from "../api/object.ts";
import { messageOf } from "../api/problem.ts";
import { firstFew } from "../api/text.ts";
import { backoffDelay, sleep } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { Manifest } from "../manifest/manifest.ts";
import type { Pipeline } from "./pipeline.ts";
import type { Policy, PruneOptions } from "./policy.ts";
import { controllerPolicy, pruneFreely } from "./policy.ts";
import { isFailure, type SyncResult } from "./result.ts";
import { markOf, markOn } from "./rules/ownership.ts";

const listBackoff = { first: 1000, longest: 600_000 };

export interface ComputedSync {
  readonly prune: boolean;
  /** Which undeclared objects are to stay for now, by `refKey`, each with the reason. They remain in the record. */
  readonly findKept?: PruneOptions["findNextOwners"];
  /** Replaces parts of the controller policy. */
  readonly policy?: Partial<Policy>;
}

/** The objects that a controller computes for each owner of one kind, kept by the pipeline. Keys are owners' full names. */
export class ComputedObjects {
  readonly #cluster: Cluster;
  readonly #pipeline: Pipeline;
  readonly #kind: string;
  readonly #wake: (key: string) => void;
  readonly #last = new Map<string, { list: Manifest[]; byContent: Map<string, Manifest> }>();

  constructor(cluster: Cluster, pipeline: Pipeline, ownerKind: string, wake: (key: string) => void) {
    this.#cluster = cluster;
    this.#pipeline = pipeline;
    this.#kind = ownerKind;
    this.#wake = wake;
  }

  async sync(key: string, objects: KubeObject[], request: ComputedSync, signal: AbortSignal): Promise<SyncResult> {
    const owner = this.#owner(key);
    const set = await this.#pipeline.open(owner, () => this.#wake(key));
    const policy = { ...controllerPolicy(owner, this.#cluster.client), ...request.policy };
    const manifests = this.#manifests(key, objects);
    const options = request.findKept ? { findNextOwners: request.findKept } : pruneFreely;
    return set.sync({ manifests, policy, prune: request.prune ? options : undefined }, signal);
  }

  owns(key: string, object: KubeObject): boolean {
    return markOn(object) === markOf(this.#owner(key));
  }

  /** Stops repairing an owner's objects. They stay, and so does the record of them. */
  release(key: string): void {
    this.#pipeline.close(this.#owner(key));
    this.#last.delete(key);
  }

  /** For an owner that is gone: deletes the record, and leaves the objects to the garbage collector. */
  async forget(key: string): Promise<undefined> {
    const { inventory } = await this.#pipeline.open(this.#owner(key), () => {});
    await inventory.discard();
    this.release(key);
  }

  /** Wakes every owner that has a record, so that those deleted while nothing ran are forgotten too. */
  async wakeRecorded(failures = 0): Promise<void> {
    const { client, clock, log } = this.#cluster;
    try {
      for (const { metadata } of await client.list(inventories, { metadataOnly: true })) {
        if (!metadata.name.startsWith(`${this.#kind.toLowerCase()}-`)) continue;
        const owner = (await client.get(inventories, metadata))?.spec.owner;
        if (owner?.kind === this.#kind) this.#wake(fullName(owner));
      }
    } catch (error) {
      log.warn({ kind: this.#kind, error: messageOf(error) }, "inventories of deleted owners were not looked for");
      const { closed } = client.connection;
      void sleep(clock, backoffDelay(listBackoff, failures + 1), closed).then(() =>
        closed.aborted ? undefined : this.wakeRecorded(failures + 1),
      );
    }
  }

  #owner(key: string): InventoryOwner {
    return { kind: this.#kind, ...parseFullName(key) };
  }

  /** The pipeline keys its hashes and its backoff on identity, so what is unchanged must stay the same value. */
  #manifests(key: string, objects: KubeObject[]): Manifest[] {
    const last = this.#last.get(key);
    const byContent = new Map<string, Manifest>();
    for (const object of objects) {
      const content = JSON.stringify(object);
      byContent.set(content, last?.byContent.get(content) ?? { object, origin: { file: `${this.#kind} ${key}` } });
    }
    const list = [...byContent.values()];
    if (last?.list.length === list.length && list.every((item, index) => item === last.list[index])) return last.list;
    this.#last.set(key, { list, byContent });
    return list;
  }
}

/** What a sync could not apply or delete, in one line. Undefined if there was nothing. */
export function describeFailures({ outcomes, pruned }: SyncResult): string | undefined {
  const failures = [
    ...outcomes.flatMap(({ ref, verdict }) => (isFailure(verdict) ? [{ ref, message: verdict.message }] : [])),
    ...(pruned?.failed ?? []),
  ];
  return firstFew(failures.map(({ ref, message }) => `${describeRef(ref)}: ${message}`)) || undefined;
}
