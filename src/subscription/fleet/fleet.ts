import { messageOf, Problem } from "../../api/problem.ts";
import type { HealthRules } from "../../apply/rules/custom-health.ts";
import { WorkCache, type WorksByCluster } from "../../apply/works/work-cache.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ignoreNotFound, missingRightIn } from "../../kube/errors.ts";
import type { VerificationClient } from "../verification/verifier.ts";
import { BundleStore } from "./agent/bundle-store.ts";
import { DeliveryCache } from "./agent/delivery-cache.ts";
import type { Sent } from "./cluster-state.ts";
import { nothingSent } from "./cluster-state.ts";
import { FleetView } from "./placement/view.ts";

export interface FleetPlanOptions {
  readonly verifier?: VerificationClient;
}

/** The watches on managed clusters, works and Deliveries that all Subscriptions share. A hub with no such Subscription never makes one. */
export class Fleet {
  readonly view: FleetView;
  readonly works: WorkCache;
  readonly deliveries: DeliveryCache;
  readonly bundles: BundleStore;
  /** Present for a plan, which writes nothing and so may go on without seeing the works. */
  readonly plan: FleetPlanOptions | undefined;
  /** Why a plan does not see the works. They then look absent. */
  worksHidden: string | undefined;
  readonly #hub: Cluster;
  readonly #onChange: (key: string) => void;
  /** How many clusters each interested Subscription has. */
  readonly #sizes = new Map<string, number>();
  readonly #timers = new Map<string, Cancel>();

  constructor(hub: Cluster, onChange: (key: string) => void, healthRules: HealthRules, plan?: FleetPlanOptions) {
    this.plan = plan;
    this.#hub = hub;
    this.#onChange = onChange;
    this.works = new WorkCache(hub, (owner) => this.#wakeSoon(owner), healthRules);
    this.view = new FleetView(hub, (namespace) => this.#wakeAll(namespace));
    this.deliveries = new DeliveryCache(hub, (owner) =>
      owner === undefined ? this.#wakeAll() : this.#wakeSoon(owner),
    );
    this.bundles = new BundleStore(hub, (owner) => this.#wakeSoon(owner));
  }

  get healthRules(): HealthRules {
    return this.works.healthRules;
  }

  /** By cluster. It also asks that the owner be woken when any of this, the clusters or its placement change. */
  async sentBy(owner: string): Promise<Map<string, Sent>> {
    this.#sizes.set(owner, this.#sizes.get(owner) ?? 0);
    const listing = <T>(kinds: string, list: Promise<T>): Promise<T> =>
      list.catch((error: unknown) => {
        throw new Problem("ListFailed", `cannot list ${kinds}: ${messageOf(error)}`, { cause: error });
      });
    await listing("bundles", this.bundles.ready().catch(ignoreNotFound));
    const [works, deliveries] = await Promise.all([
      listing("manifestworks", this.#worksOf(owner)),
      listing("deliveries and clusterinfos", this.deliveries.of(owner)),
    ]);
    const clusters = new Set([...works.keys(), ...deliveries.keys()]);
    this.#sizes.set(owner, clusters.size);
    return new Map(
      Array.from(clusters, (name) => [
        name,
        { works: works.get(name) ?? nothingSent.works, delivery: deliveries.get(name) },
      ]),
    );
  }

  forget(owner: string): void {
    this.#sizes.delete(owner);
  }

  stop(): void {
    for (const cancel of this.#timers.values()) cancel();
    this.view.stop();
    this.works.stop();
    this.deliveries.stop();
    this.bundles.stop();
  }

  #worksOf(owner: string): Promise<WorksByCluster> {
    return this.works.of(owner).catch((error: unknown) => {
      this.worksHidden = this.plan && missingRightIn(messageOf(error));
      if (!this.worksHidden) throw error;
      return new Map();
    });
  }

  #wakeAll(namespace?: string): void {
    for (const key of this.#sizes.keys()) if (!namespace || key.startsWith(`${namespace}/`)) this.#wakeSoon(key);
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
