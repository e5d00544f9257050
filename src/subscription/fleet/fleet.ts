import { messageOf, Problem } from "../../api/problem.ts";
import { WorkCache, type WorksByCluster } from "../../apply/works/work-cache.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { FleetView } from "./placement/view.ts";

/** What all Subscriptions share of the managed clusters. A hub with no such Subscription never makes one. */
export class Fleet {
  readonly view: FleetView;
  readonly shipments: WorkCache;
  readonly #hub: Cluster;
  readonly #wake: (key: string) => void;
  /** How many clusters each interested Subscription has. */
  readonly #sizes = new Map<string, number>();
  readonly #timers = new Map<string, Cancel>();

  /** `wakeOthers` is for Subscriptions that wait on the given one. */
  constructor(hub: Cluster, wake: (key: string) => void, wakeOthers: (key: string) => void) {
    this.#hub = hub;
    this.#wake = (key) => {
      wake(key);
      wakeOthers(key);
    };
    this.shipments = new WorkCache(hub, (owner) => this.#wakeSoon(owner));
    this.view = new FleetView(hub, (namespace) => {
      for (const key of this.#sizes.keys()) if (!namespace || key.startsWith(`${namespace}/`)) this.#wakeSoon(key);
    });
  }

  /** Also asks that the owner be woken when its works, the clusters or its placement change. */
  async shippedBy(owner: string): Promise<WorksByCluster> {
    this.#sizes.set(owner, 0);
    try {
      const shipped = await this.shipments.of(owner);
      this.#sizes.set(owner, shipped.size);
      return shipped;
    } catch (error) {
      throw new Problem("ListFailed", `cannot list manifestworks: ${messageOf(error)}`, { cause: error });
    }
  }

  forget(owner: string): void {
    this.#sizes.delete(owner);
  }

  stop(): void {
    for (const cancel of this.#timers.values()) cancel();
    this.view.stop();
    this.shipments.stop();
  }

  /** A reconcile looks at every cluster, so the more there are, the more of their reports it waits to take together. */
  #wakeSoon(key: string): void {
    const size = this.#sizes.get(key);
    if (size === undefined || this.#timers.has(key)) return;
    const wake = (): void => {
      this.#timers.delete(key);
      this.#wake(key);
    };
    this.#timers.set(key, this.#hub.clock.after(Math.min(10 + size / 2, 2000), wake));
  }
}
