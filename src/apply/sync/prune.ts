import type { InventoryEntry } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { hasStatus } from "../../kube/errors.ts";
import { undeclaredIn } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { PruneExemption, PruneOptions } from "../policy.ts";
import type { KeptObject, PruneResult } from "../result.ts";
import { isContainer } from "../rules/kinds.ts";
import { decideRemoval, inDeletionOrder, planPrune, soleOwnerFacts } from "../rules/removal.ts";
import { findProtectedContent } from "./containers.ts";
import type { Pass } from "./pass.ts";
import { attemptRemovals } from "./pass.ts";

/** An undeclared object that is still ours to delete. */
interface PruneCandidate {
  readonly key: string;
  readonly ref: InventoryEntry;
  readonly resource: ServedResource;
  readonly view: KindView;
  readonly live: LiveObject;
}

/** Deletes what the inventory holds and `declared` does not, as far as the removal rules and the options allow. */
export function prune(pass: Pass, declared: ReadonlyMap<string, unknown>, options: PruneOptions): Promise<PruneResult> {
  return new Pruning(pass).run(declared, options);
}

class Pruning {
  readonly #pass: Pass;
  readonly #deleted: ObjectRef[] = [];
  readonly #kept: KeptObject[] = [];
  readonly #failed: { ref: ObjectRef; message: string }[] = [];

  constructor(pass: Pass) {
    this.#pass = pass;
  }

  async run(declared: ReadonlyMap<string, unknown>, options: PruneOptions): Promise<PruneResult> {
    const { inventory, policy } = this.#pass;
    const sizeBefore = inventory.checkpoint.size ?? inventory.size;
    const found = await this.#findCandidates(undeclaredIn(inventory, declared));
    const { isPermitted = () => true } = options;
    const candidates = found.filter(({ key }) => isPermitted(key));
    const refs = found.flatMap(({ key, ref }) => (isPermitted(key) ? [] : [ref]));
    const result: PruneResult = { deleted: this.#deleted, kept: this.#kept, failed: this.#failed };
    // With some objects unreadable, the size of the deletion is unknown.
    if (this.#failed.length > 0) return result;

    const nextOwners =
      candidates.length > 0 ? await options.findNextOwners(candidates.map(({ ref }) => ref)) : undefined;
    const { handedOver, deletions, hold } = planPrune(
      candidates,
      ({ key, ref, live }) => ({ ...soleOwnerFacts(ref, live, policy.owner), nextOwner: nextOwners?.get(key) }),
      options.guard && { sizeBefore, declared: declared.size, limit: options.guard.limit },
    );
    for (const [{ ref }, why] of handedOver) this.#kept.push({ ref, why });
    const handingOver = handedOver.size > 0;
    if (hold && !options.guard?.approved)
      return { ...result, handingOver, held: { refs: deletions.map(({ ref }) => ref), why: hold } };

    // After the guard: an exemption does not make a revision that drops everything any less of an accident.
    const exemptions = await this.#findExemptions(deletions, options);
    await this.#exempt(deletions, exemptions);
    if (this.#failed.length === 0) await this.#deleteAll(deletions.filter(({ key }) => !exemptions.has(key)));
    const unpermitted = refs.length > 0 ? { refs, sizeBefore } : undefined;
    if (this.#failed.length > 0) return { ...result, handingOver, unpermitted };
    if (!unpermitted) inventory.record({ size: declared.size + handedOver.size });
    return { ...result, handingOver, unpermitted, usedApproval: Boolean(hold) };
  }

  async #findCandidates(entries: readonly InventoryEntry[]): Promise<PruneCandidate[]> {
    const { cluster, policy, inventory } = this.#pass;
    const found = new Map<InventoryEntry, PruneCandidate>();
    const inspect = async ({ ref }: { ref: InventoryEntry }): Promise<void> => {
      const key = refKey(ref);
      const refusal = policy.refuseDeletion(ref);
      if (refusal) return this.#release(ref, `kept: ${refusal}`);
      const resource = await cluster.discovery.findAnyVersion(ref.group, ref.kind, ref.version);
      if (!resource) return inventory.delete(key); // Its objects went with its CRD.
      const view = await this.#pass.view(resource);
      const live = view.get(ref) ?? (await this.#read(resource, view, ref));
      if (this.#isDeletable(ref, live)) found.set(ref, { key, ref, resource, view, live });
    };
    await this.#forEach(
      entries.map((ref) => ({ ref })),
      inspect,
    );
    return entries.flatMap((entry) => found.get(entry) ?? []);
  }

  /** An object that is not to be deleted leaves the inventory here. */
  #isDeletable(entry: InventoryEntry, live: LiveObject | undefined): live is LiveObject {
    const removal = decideRemoval(soleOwnerFacts(entry, live, this.#pass.policy.owner));
    if (removal === "forget") this.#pass.inventory.delete(refKey(entry));
    if (removal === "release") {
      const other = live?.inTopology ? "a Cluster's topology owns it" : "a ManifestWork holds it too";
      const because = live?.doNotDelete ? `it is marked ${annotations.doNotDelete}` : other;
      this.#release(entry, `kept, as ${because}`);
    }
    return removal === "delete";
  }

  #release(ref: InventoryEntry, why: string): void {
    this.#kept.push({ ref, why, isReleased: true });
    this.#pass.inventory.delete(refKey(ref));
  }

  async #findExemptions(
    deletions: readonly PruneCandidate[],
    { findExemptions }: PruneOptions,
  ): Promise<ReadonlyMap<string, PruneExemption>> {
    let found: ReadonlyMap<string, PruneExemption> = new Map();
    if (!findExemptions) return found;
    // A failure is reported, and retried, as that of the first object.
    await this.#forEach(deletions.slice(0, 1), async () => {
      found = await findExemptions(deletions.map(({ ref }) => ref));
    });
    return found;
  }

  #exempt(deletions: readonly PruneCandidate[], exemptions: ReadonlyMap<string, PruneExemption>): Promise<void> {
    const exempt = deletions.filter(({ key }) => exemptions.has(key));
    return this.#forEach(exempt, async ({ key, ref }) => {
      const exemption = exemptions.get(key) as PruneExemption;
      if (await exemption.grant()) this.#kept.push({ ref, why: exemption.why });
      this.#pass.inventory.delete(key);
    });
  }

  async #deleteAll(deletions: readonly PruneCandidate[]): Promise<void> {
    for (const batch of inDeletionOrder(deletions, ({ ref }) => ref)) {
      const deleted = new Set(this.#deleted.map(refKey));
      await this.#forEach(batch, (candidate) => this.#delete(candidate, deleted));
      // What comes later may be what the failed object needs in order to go, or may contain it.
      if (this.#failed.length > 0) return;
    }
  }

  async #delete({ key, ref, resource, view, live }: PruneCandidate, deleted: ReadonlySet<string>): Promise<void> {
    const { cluster, policy, inventory } = this.#pass;
    const content = isContainer(ref) && (await findProtectedContent(cluster, ref, policy.owner, deleted));
    if (content) return this.#release(ref, `kept, as deleting it would delete ${content}`);

    // The version is a precondition too: the object may have been taken over or protected since we looked.
    for (let seen: LiveObject | undefined = live, conflicts = 0; this.#isDeletable(ref, seen); conflicts++) {
      try {
        await policy.client.delete(resource, ref, { uid: seen.uid, resourceVersion: seen.resourceVersion });
        this.#deleted.push(ref);
        return inventory.delete(key);
      } catch (error) {
        if (!hasStatus(error, 409) || conflicts === 4) throw error;
        seen = await this.#read(resource, view, ref);
      }
    }
  }

  async #read(resource: ServedResource, view: KindView, ref: ObjectRef): Promise<LiveObject | undefined> {
    const object = await this.#pass.policy.client.get<KubeObject>(resource, ref);
    return object && view.summarize(object);
  }

  async #forEach<T extends { ref: ObjectRef }>(
    objects: readonly T[],
    step: (object: T) => Promise<void>,
  ): Promise<void> {
    for (const failure of await attemptRemovals(this.#pass, objects, step)) this.#failed.push(failure);
  }
}
