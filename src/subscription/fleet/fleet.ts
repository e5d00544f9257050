import { messageOf, Problem } from "../../api/problem.ts";
import { WorkCache, type WorksByCluster } from "../../apply/works/work-cache.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { FleetView } from "./placement/view.ts";

/** The watches on managed clusters and works that all Subscriptions share. A hub with no such Subscription never makes one. */
export class Fleet {
  readonly view: FleetView;
  readonly works: WorkCache;
  readonly #hub: Cluster;
  readonly #onChange: (key: string) => void;
  /** How many clusters each interested Subscription has. */
  readonly #sizes = new Map<string, number>();
  readonly #timers = new Map<string, Cancel>();

  constructor(hub: Cluster, onChange: (key: string) => void) {
    this.#hub = hub;
    this.#onChange = onChange;
    this.works = new WorkCache(hub, (owner) => this.#wakeSoon(owner));
    this.view = new FleetView(hub, (namespace) => {
      for (const key of this.#sizes.keys()) if (!namespace || key.startsWith(`${namespace}/`)) this.#wakeSoon(key);
    });
  }

  /** Also asks that the owner be woken when its works, the clusters or its placement change. */
  async worksOf(owner: string): Promise<WorksByCluster> {
    this.#sizes.set(owner, 0);
    try {
      const works = await this.works.of(owner);
      this.#sizes.set(owner, works.size);
      return works;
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
    this.works.stop();
  }

  /** A reconcile looks at every cluster, so the more there are, the longer it waits to batch their reports. */
  #wakeSoon(key: string): void {
    const size = this.#sizes.get(key);
    if (size === undefined || this.#timers.has(key)) return;
    const wake = (): void => {
      this.#timers.delete(key);
      this.#onChange(key);
    };
    this.#timers.set(key, this.#hub.clock.after(Math.min(10 + size / 2, 2000), wake));
  }
}
