import type { InventoryEntry } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { describeRef, type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { hasStatus } from "../../kube/errors.ts";
import { DryRunClient } from "../dry-run.ts";
import { undeclaredIn } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { PruneExemption, PruneOptions } from "../policy.ts";
import type { KeptObject, LingeringObject, PruneResult } from "../result.ts";
import type { Deletion } from "../rules/deletion-order.ts";
import { covers, isGuarded, isGuardedKind } from "../rules/deletion-order.ts";
import { isContainer, isSubscription } from "../rules/kinds.ts";
import { isSubscriptionMark } from "../rules/ownership.ts";
import { decideRemoval, inDeletionOrder, planPrune, soleOwnerFacts } from "../rules/removal.ts";
import { isAwaited, removeClusters } from "./cluster-removal.ts";
import { type Contents, listContents } from "./containers.ts";
import { deleteObject, logDeletion } from "./delete.ts";
import { awaitDeletion, mayLinger } from "./lingering.ts";
import type { Pass } from "./pass.ts";
import { attemptRemovals } from "./pass.ts";

/** An undeclared object that is still ours to delete. */
interface PruneCandidate extends Deletion {
  readonly key: string;
  readonly ref: InventoryEntry;
  readonly resource: ServedResource;
  readonly view: KindView;
  readonly live: LiveObject;
}

/** Deletes what the inventory holds and `declared` does not, as far as the removal rules and the options allow. */
export function prune(pass: Pass, declared: ReadonlyMap<string, unknown>, options: PruneOptions): Promise<PruneResult> {
  const pruning = new Pruning(pass, options);
  return pruning.run(declared).then((result) => ({ ...result, lingering: pruning.lingering }));
}

/** The entries of objects that outlasted their deletion. The watch may not show yet that they were deleted. */
const deletedEntries = new WeakSet<InventoryEntry>();

/** How often to look for an object that no watch reports on. */
const unwatchedInterval = 5000;

class Pruning {
  readonly #pass: Pass;
  readonly #options: PruneOptions;
  readonly #deleted: ObjectRef[] = [];
  readonly #kept: KeptObject[] = [];
  readonly #failed: PruneResult["failed"][number][] = [];
  readonly #lingering = new Map<string, LingeringObject>();
  readonly #terminating: Pick<PruneCandidate, "ref" | "resource">[] = [];

  constructor(pass: Pass, options: PruneOptions) {
    this.#pass = pass;
    this.#options = options;
  }

  get lingering(): LingeringObject[] {
    return [...this.#lingering].flatMap(([key, each]) => (this.#pass.inventory.get(key) ? [each] : []));
  }

  /** A Subscription's object stays in the inventory until it is gone, and only then counts as pruned. */
  get #followsDeletions(): boolean {
    const { owner, client } = this.#pass.policy;
    return isSubscriptionMark(owner) && !(client instanceof DryRunClient);
  }

  async run(declared: ReadonlyMap<string, unknown>): Promise<PruneResult> {
    const { inventory, policy } = this.#pass;
    const { isPermitted = () => true, guard, order } = this.#options;
    const sizeBefore = inventory.checkpoint.size ?? inventory.size;
    const found = await this.#findCandidates(undeclaredIn(inventory, declared));
    const outcome = { deleted: this.#deleted, kept: this.#kept, failed: this.#failed };
    // With some objects unreadable, the size of the deletion is unknown.
    if (this.#failed.length > 0) return outcome;

    const asked = found.flatMap(({ key, ref }) => (isPermitted(key) ? [ref] : []));
    const nextOwners = asked.length > 0 ? await this.#options.findNextOwners(asked) : undefined;
    const candidates = await this.#withCascades(found, nextOwners);
    if (this.#failed.length > 0) return outcome;
    const { handedOver, deletions, hold, usesOrder, unordered } = planPrune(
      candidates.filter(({ key }) => isPermitted(key)),
      ({ key, ref, live }) => ({ ...soleOwnerFacts(ref, live, policy.owner), nextOwner: nextOwners?.get(key) }),
      guard && { sizeBefore, declared: declared.size, limit: guard.limit },
      order,
    );
    for (const [{ ref }, why] of handedOver) this.#kept.push({ ref, why });
    for (const each of unordered) this.#kept.push({ ref: each.ref, why: whyUnordered(each) });
    const result = { ...outcome, candidates, handingOver: handedOver.size > 0 };
    if (hold) return { ...result, held: { deletions, why: hold } };

    // After the guard: an exemption does not make a revision that drops everything any less of an accident.
    const exemptions = await this.#findExemptions(deletions);
    await this.#exempt(deletions, exemptions);
    if (this.#failed.length === 0) await this.#deleteAll(deletions.filter(({ key }) => !exemptions.has(key)));
    const unpermitted = [...candidates.filter(({ key }) => !isPermitted(key)), ...unordered];
    if (this.#failed.length > 0) return { ...result, unpermitted };
    if (unpermitted.length === 0) inventory.record({ size: declared.size + handedOver.size });
    return { ...result, unpermitted, usedApproval: usesOrder };
  }

  async #withCascades(
    candidates: readonly PruneCandidate[],
    nextOwners: ReadonlyMap<string, string> | undefined,
  ): Promise<PruneCandidate[]> {
    const going = candidates.filter(({ key }) => !nextOwners?.has(key));
    const keys = new Set(going.map(({ key }) => key));
    const cascades = new Map<string, Deletion["cascade"]>();
    await this.#forEach(going, async ({ key, ref }) => {
      if (isContainer(ref)) cascades.set(key, (await this.#listContents(ref, keys)).cascade);
      if (isSubscription(ref)) cascades.set(key, await this.#options.findCascade?.(ref));
    });
    return candidates.map((each) => ({ ...each, cascade: cascades.get(each.key) }));
  }

  #listContents(container: ObjectRef, going: ReadonlySet<string>): Promise<Contents> {
    return listContents(this.#pass.cluster, container, this.#pass.policy, going).catch((error: unknown) => {
      if (!this.#options.onUnlisted) throw error;
      this.#options.onUnlisted(container, error);
      return { cascade: [] };
    });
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
      const cached = view.get(ref);
      const isCurrent = cached && (cached.deleting || !deletedEntries.has(ref));
      const live = isCurrent ? cached : await this.#read(resource, view, ref);
      if (live?.deleting && live.owner === policy.owner) {
        if (isAwaited(ref)) this.#terminating.push({ ref, resource });
        if (this.#followsDeletions) return this.#linger(ref, view, live);
        if (isAwaited(ref)) return;
      }
      if (!live && deletedEntries.has(ref)) this.#deleted.push(ref);
      if (!this.#isDeletable(ref, live)) return;
      found.set(ref, {
        key,
        ref,
        resource,
        view,
        live,
        isGuarded: live.isGuarded || isGuardedKind(ref, policy.guardedKinds),
      });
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

  #linger(ref: InventoryEntry, view: KindView, live: LiveObject): void {
    const { cluster, retries } = this.#pass;
    deletedEntries.add(ref);
    this.#lingering.set(refKey(ref), awaitDeletion(this.#pass, ref, live));
    if (!view.get(ref)) retries.wakeAt(cluster.clock.now() + unwatchedInterval);
  }

  #release(ref: InventoryEntry, why: string): void {
    this.#kept.push({ ref, why, isReleased: true });
    this.#pass.inventory.delete(refKey(ref));
  }

  async #findExemptions(deletions: readonly PruneCandidate[]): Promise<ReadonlyMap<string, PruneExemption>> {
    const { findExemptions } = this.#options;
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
    const { policy, inventory } = this.#pass;
    const terminating = this.#terminating;
    if (deletions.length > 0 && !(policy.client instanceof DryRunClient)) {
      const remove = (candidate: PruneCandidate): Promise<void> => this.#delete(candidate, new Set());
      this.#failed.push(...(await removeClusters(this.#pass, { deletions, terminating, delete: remove })));
      if (this.#failed.length > 0) return;
    }
    // With nothing to wait for them now, they stay recorded: a later revision may remove their credentials.
    if (deletions.length === 0) return;
    if (!this.#followsDeletions) for (const { ref } of terminating) inventory.delete(refKey(ref));
    const left = deletions.filter(({ key }) => inventory.get(key) && !this.#lingering.has(key));
    for (const batch of inDeletionOrder(left, ({ ref }) => ref)) {
      const deleted = new Set(this.#deleted.map(refKey));
      await this.#forEach(batch, (candidate) => this.#delete(candidate, deleted));
      // What comes later may be what the failed object needs in order to go, or may contain it.
      if (this.#failed.length > 0) return;
    }
  }

  async #delete(candidate: PruneCandidate, deleted: ReadonlySet<string>): Promise<void> {
    const { key, ref, resource, view, live } = candidate;
    const { cluster, policy, inventory } = this.#pass;
    const { order, context = { owner: policy.owner } } = this.#options;
    if (isContainer(ref)) {
      const { mustStay, cascade } = await this.#listContents(ref, deleted);
      if (mustStay) return this.#release(ref, `kept, as deleting it would delete ${mustStay}`);
      const listed = new Set(candidate.cascade?.map((each) => refKey(each.ref)));
      const added = cascade.find((each) => !listed.has(refKey(each.ref)));
      if (added) throw new Error(`${describeRef(added.ref)} has just appeared in it`);
    }

    // The version is a precondition too: the object may have been taken over or protected since we looked.
    for (let seen: LiveObject | undefined = live, conflicts = 0; this.#isDeletable(ref, seen); conflicts++) {
      if (seen.isGuarded && !covers(order, { ...candidate, isGuarded: true }))
        throw new Error("it has just been guarded");
      try {
        await deleteObject(policy.client, resource, candidate, seen, order);
        if (!(policy.client instanceof DryRunClient)) logDeletion(cluster.log, ref, context, order);
        const left = this.#followsDeletions && mayLinger(ref, seen) && (await this.#read(resource, view, ref));
        if (left && left.uid === seen.uid) return this.#linger(ref, view, left);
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

function whyUnordered(deletion: Deletion): string {
  const { cascade = [] } = deletion;
  const content = isContainer(deletion.ref) ? (cascade.find(isGuarded) ?? cascade[0]) : undefined;
  return content
    ? `kept, as deleting it would delete ${describeRef(content.ref)}, which no approval listed`
    : "kept, as it is guarded and no approval listed it";
}
