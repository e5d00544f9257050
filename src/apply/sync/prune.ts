import { groupBy } from "../../api/collections.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { KindView } from "../live/live-cache.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { PruneExemption, PruneOptions } from "../policy.ts";
import type { PruneResult } from "../result.ts";
import { decideRemoval } from "../rules/convergence.ts";
import { stageOf, stages } from "../rules/kinds.ts";
import { reasonToHold } from "../rules/removal.ts";
import { findSurvivor, isContainer } from "./containers.ts";
import { attemptRemoval, type Pass, writeConcurrency } from "./pass.ts";

interface Doomed {
  readonly key: string;
  readonly entry: InventoryEntry;
  readonly resource: ServedResource;
  readonly view: KindView;
  readonly live: LiveObject;
}

/** Deletes what the inventory holds and `declared` does not, as far as it is still ours and the order allows. */
export function prune(pass: Pass, declared: ReadonlyMap<string, unknown>, order: PruneOptions): Promise<PruneResult> {
  return new Pruning(pass).run(declared, order);
}

class Pruning {
  readonly #pass: Pass;
  readonly #deleted: ObjectRef[] = [];
  readonly #kept: { ref: ObjectRef; why: string; forGood?: boolean }[] = [];
  readonly #failed: { ref: ObjectRef; message: string }[] = [];

  constructor(pass: Pass) {
    this.#pass = pass;
  }

  async run(declared: ReadonlyMap<string, unknown>, order: PruneOptions): Promise<PruneResult> {
    const { inventory } = this.#pass;
    const result = { deleted: this.#deleted, kept: this.#kept, failed: this.#failed };
    const sizeBefore = inventory.checkpoint.size ?? inventory.size;
    const undeclared = [...inventory.entries()].flatMap(([key, entry]) => (declared.has(key) ? [] : [entry]));
    const ours = await this.#findOurs(undeclared);
    // With some objects unreadable, the size of the deletion is unknown.
    if (this.#failed.length > 0) return result;

    const successors = ours.length > 0 ? await order.findNextOwners(ours.map(({ entry }) => entry)) : new Map();
    for (const { key, entry } of ours) {
      if (successors.has(key)) this.#kept.push({ ref: entry, why: successors.get(key) });
    }
    const doomed = ours.filter(({ key }) => !successors.has(key));
    const handingOver = doomed.length < ours.length;

    const refs = doomed.map(({ entry }) => entry);
    const why = order.guard && reasonToHold({ refs, sizeBefore, declared: declared.size }, order.guard.limit);
    if (why && !order.guard?.approved) return { ...result, handingOver, held: { refs, why } };

    // After the guard: a reprieve does not make a revision that drops everything any less of an accident.
    const reprieves = await this.#findReprieves(doomed, order);
    await this.#grant(doomed, reprieves);
    if (this.#failed.length === 0) await this.#deleteInReverse(doomed.filter(({ key }) => !reprieves.has(key)));
    if (this.#failed.length > 0) return { ...result, handingOver };
    inventory.record({ size: declared.size });
    return { ...result, handingOver, usedApproval: Boolean(why) };
  }

  async #findOurs(entries: readonly InventoryEntry[]): Promise<Doomed[]> {
    const { cluster, policy, inventory, signal } = this.#pass;
    const found = new Map<InventoryEntry, Doomed | undefined>();
    const inspect = async (entry: InventoryEntry): Promise<void> => {
      const key = refKey(entry);
      const refusal = policy.refuseDeletion(entry);
      if (refusal) {
        this.#kept.push({ ref: entry, why: `kept: ${refusal}`, forGood: true });
        return inventory.delete(key);
      }
      const resource = await cluster.discovery.findAnyVersion(entry.group, entry.kind, entry.version);
      if (!resource) return inventory.delete(key); // Its objects went with its CRD.
      const view = await this.#pass.view(resource);
      const live = view.get(entry) ?? (await this.#read(resource, view, entry));
      if (this.#isDoomed(entry, live)) found.set(entry, { key, entry, resource, view, live });
    };
    await forEachConcurrently(entries, writeConcurrency, (entry) => this.#attempt(entry, () => inspect(entry)), signal);
    signal.throwIfAborted();
    return entries.flatMap((entry) => found.get(entry) ?? []);
  }

  async #findReprieves(doomed: readonly Doomed[], order: PruneOptions): Promise<ReadonlyMap<string, PruneExemption>> {
    let found: ReadonlyMap<string, PruneExemption> | undefined;
    const refs = doomed.map(({ entry }) => entry);
    if (refs[0] && order.findExemptions) {
      await this.#attempt(refs[0], async () => {
        found = await order.findExemptions?.(refs);
      });
    }
    return found ?? new Map();
  }

  async #grant(doomed: readonly Doomed[], reprieves: ReadonlyMap<string, PruneExemption>): Promise<void> {
    const { inventory, signal } = this.#pass;
    const grant = async ({ key, entry }: Doomed): Promise<void> => {
      const reprieve = reprieves.get(key);
      if (await reprieve?.grant()) this.#kept.push({ ref: entry, why: reprieve?.why ?? "" });
      inventory.delete(key);
    };
    const spared = doomed.filter(({ key }) => reprieves.has(key));
    await forEachConcurrently(spared, writeConcurrency, (each) => this.#attempt(each.entry, () => grant(each)), signal);
    signal.throwIfAborted();
  }

  /** An object that is not to be deleted leaves the inventory here. */
  #isDoomed(entry: InventoryEntry, live: LiveObject | undefined): live is LiveObject {
    const decision = decideRemoval(entry, live, this.#pass.policy.owner);
    if (decision === "spare") {
      const because = live?.doNotDelete ? `it is marked ${annotations.doNotDelete}` : "a Cluster's topology owns it";
      this.#kept.push({ ref: entry, why: `kept, as ${because}`, forGood: true });
    }
    if (decision !== "delete") this.#pass.inventory.delete(refKey(entry));
    return decision === "delete";
  }

  async #deleteInReverse(doomed: readonly Doomed[]): Promise<void> {
    const { signal } = this.#pass;
    const rankOf = ({ entry }: Doomed): number =>
      isContainer(entry) ? -Number.MAX_SAFE_INTEGER : (entry.wave ?? 0) * Object.keys(stages).length + stageOf(entry);
    const ranks = [...groupBy(doomed, rankOf)].sort(([a], [b]) => b - a);
    for (const [, objects] of ranks) {
      const gone = new Set(this.#deleted.map(refKey));
      const remove = (object: Doomed): Promise<void> => this.#attempt(object.entry, () => this.#delete(object, gone));
      await forEachConcurrently(objects, writeConcurrency, remove, signal);
      signal.throwIfAborted();
      // What comes later may be what the failed object needs in order to go, or may contain it.
      if (this.#failed.length > 0) return;
    }
  }

  async #delete({ key, entry, resource, view, live }: Doomed, gone: ReadonlySet<string>): Promise<void> {
    const { cluster, policy, inventory } = this.#pass;
    const survivor = isContainer(entry) && (await findSurvivor(cluster, entry, policy.owner, gone));
    if (survivor) {
      this.#kept.push({ ref: entry, why: `kept, as deleting it would delete ${survivor}`, forGood: true });
      return inventory.delete(key);
    }

    // The version is a precondition too: the object may have been taken over or protected since we looked.
    for (let seen: LiveObject | undefined = live, conflicts = 0; this.#isDoomed(entry, seen); conflicts++) {
      try {
        await policy.client.delete(resource, entry, { uid: seen.uid, resourceVersion: seen.resourceVersion });
        this.#deleted.push(entry);
        return inventory.delete(key);
      } catch (error) {
        if (!hasStatus(error, 409) || conflicts === 4) throw error;
        seen = await this.#read(resource, view, entry);
      }
    }
  }

  async #read(resource: ServedResource, view: KindView, ref: ObjectRef): Promise<LiveObject | undefined> {
    const object = await this.#pass.policy.client.get<KubeObject>(resource, ref);
    return object && view.summarize(object);
  }

  async #attempt(entry: InventoryEntry, work: () => Promise<void>): Promise<void> {
    const message = await attemptRemoval(this.#pass, entry, work);
    if (message) this.#failed.push({ ref: entry, message });
  }
}
