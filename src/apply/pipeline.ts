import type { InventoryEntry, InventoryOwner } from "../api/inventory.ts";
import { type ObjectRef, refKey } from "../api/object.ts";
import type { Cancel } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import { AppliedSet } from "./applied-set.ts";
import { Inventory } from "./inventory/inventory.ts";
import type { InventoryStore } from "./inventory/store.ts";
import { LiveCache } from "./live/live-cache.ts";
import { type LiveObject, mattersToOwner } from "./live/live-object.ts";
import { RelatedCache } from "./live/related-cache.ts";
import type { HealthRules } from "./rules/custom-health.ts";
import { markOf } from "./rules/ownership.ts";

interface OpenSet {
  readonly set: AppliedSet<InventoryStore>;
  readonly wake: () => void;
}

/** The way that declared objects reach one cluster. It shares watches among owners, and tells each when to sync again. */
export class Pipeline {
  readonly #cluster: Cluster;
  readonly #live: LiveCache;
  readonly #related: RelatedCache;
  readonly #sets = new Map<string, OpenSet>();
  readonly #followers = new Map<string, Set<string>>();
  readonly #stopWatchingKinds: Cancel;
  readonly #stopWatchingRestores: Cancel;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    const wakeUsers = (users: ReadonlySet<object>): void => {
      for (const { set, wake } of this.#sets.values()) if (users.has(set)) wake();
    };
    this.#live = new LiveCache(cluster, (ref, before, after) => this.#changed(ref, before, after), wakeUsers);
    this.#related = new RelatedCache(cluster, wakeUsers);
    this.#stopWatchingKinds = cluster.onKindsChanged(() => {
      for (const { set, wake } of this.#sets.values()) if (set.awaitsKinds) wake();
    });
    // An object that a restore took back has the fields that we own, so only the stored inventory shows that it is old.
    this.#stopWatchingRestores = cluster.client.restores.listen(() => {
      for (const { set, wake } of this.#sets.values()) {
        if (set.inventory instanceof Inventory) set.inventory.outdated = true;
        wake();
      }
    });
  }

  /** The owner's set, with its inventory loaded. `wake` is called whenever a sync could have a new result. */
  async open(owner: InventoryOwner, wake: () => void): Promise<AppliedSet> {
    const known = this.#sets.get(markOf(owner))?.set;
    if (known?.inventory instanceof Inventory && !known.inventory.outdated) return known as AppliedSet;
    return this.attach(owner, await Inventory.load(this.#cluster.client, owner), wake);
  }

  /** A new set for an owner that keeps its own kind of record. It replaces any set that the owner had. */
  attach<Store extends InventoryStore>(owner: InventoryOwner, inventory: Store, wake: () => void): AppliedSet<Store> {
    const mark = markOf(owner);
    const follow = (key: string): void => {
      this.#followers.set(key, (this.#followers.get(key) ?? new Set<string>()).add(mark));
    };
    const set = new AppliedSet(
      this.#cluster,
      { live: this.#live, related: this.#related },
      owner.kind,
      inventory,
      follow,
    );
    this.close(owner);
    this.#sets.set(mark, { set, wake });
    return set;
  }

  /** The managed objects that some inventory's entries stand for, by `refKey`. Throws if a kind cannot be listed. */
  async inspect(entries: readonly InventoryEntry[]): Promise<Map<string, LiveObject | undefined>> {
    const found = new Map<string, LiveObject | undefined>();
    try {
      for (const entry of entries) {
        const resource = await this.#cluster.discovery.findAnyVersion(entry.group, entry.kind, entry.version);
        found.set(refKey(entry), resource && (await this.#live.view(resource, found)).get(entry));
      }
      return found;
    } finally {
      this.#live.release(found);
    }
  }

  useHealthRules(rules: HealthRules): void {
    this.#live.useHealthRules(rules);
  }

  /** Stops watching for an owner. Its objects and its stored inventory stay. */
  close(owner: InventoryOwner): void {
    const open = this.#sets.get(markOf(owner));
    if (open) this.#release(open.set);
    this.#sets.delete(markOf(owner));
  }

  stop(): void {
    this.#stopWatchingKinds();
    this.#stopWatchingRestores();
    for (const { set } of this.#sets.values()) this.#release(set);
    this.#sets.clear();
  }

  #release(set: OpenSet["set"]): void {
    this.#live.release(set);
    this.#related.release(set);
  }

  #changed(ref: ObjectRef, before: LiveObject | undefined, after: LiveObject | undefined): void {
    const key = refKey(ref);
    // A follower asks anew in each sync, so one notice is enough.
    const marks = this.#followers.get(key) ?? new Set<string>();
    this.#followers.delete(key);
    if (mattersToOwner(before, after)) {
      // The sync that wrote an object has had its health from the answer, so another would find nothing new.
      const writer = after?.hasSoleOwner && !after.shared && this.#live.isWritten(after) ? after.owner : undefined;
      for (const mark of [before?.owner, after?.owner]) if (mark && mark !== writer) marks.add(mark);
    }
    for (const mark of marks) this.#sets.get(mark)?.wake();
  }
}
