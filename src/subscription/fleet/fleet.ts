import { messageOf, Problem } from "../../api/problem.ts";
import type { HealthRules } from "../../apply/rules/custom-health.ts";
import { WorkCache, type WorksByCluster } from "../../apply/works/work-cache.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ignoreNotFound, missingRightIn } from "../../kube/errors.ts";
import type { VerificationClient } from "../verification/verifier.ts";
import { BundleStore } from "./agent/bundle-store.ts";
import { DeliveryCache } from "./agent/delivery-cache.ts";
import type { Sent } from "./cluster-state.ts";
import { nothingSent } from "./cluster-state.ts";
import { FleetView } from "./placement/view.ts";
import { WakeScheduler } from "./wake-scheduler.ts";

export interface FleetPlanOptions {
  readonly verifier?: VerificationClient;
}

/** The watches on managed clusters, works and Deliveries that all Subscriptions share. A hub with no such Subscription never makes one. */
export class Fleet {
  readonly view: FleetView;
  readonly works: WorkCache;
  readonly deliveries: DeliveryCache;
  readonly bundles: BundleStore;
  readonly wakes: WakeScheduler;
  /** Present for a plan, which writes nothing and so may go on without seeing the works. */
  readonly plan: FleetPlanOptions | undefined;
  /** Why a plan does not see the works. They then look absent. */
  worksHidden: string | undefined;

  constructor(hub: Cluster, onChange: (key: string) => void, healthRules: HealthRules, plan?: FleetPlanOptions) {
    this.plan = plan;
    const wakes = new WakeScheduler(hub.clock, onChange);
    this.wakes = wakes;
    this.works = new WorkCache(hub, (owner) => wakes.wakeSoon(owner), healthRules);
    this.view = new FleetView(hub, (change) => wakes.fleetChanged(change));
    this.deliveries = new DeliveryCache(hub, {
      onDelivery: (delivery, exists) => wakes.deliveryChanged(delivery, exists),
      onInfo: (name) => wakes.infoChanged(name),
    });
    this.bundles = new BundleStore(hub, (owner) => wakes.wakeSoon(owner));
  }

  get healthRules(): HealthRules {
    return this.works.healthRules;
  }

  /** By cluster. It also asks that the owner be woken when any of this, the clusters or its placement change. */
  async sentBy(owner: string): Promise<Map<string, Sent>> {
    this.wakes.follow(owner);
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
    this.wakes.follow(owner, clusters);
    return new Map(
      Array.from(clusters, (name) => [
        name,
        { works: works.get(name) ?? nothingSent.works, delivery: deliveries.get(name) },
      ]),
    );
  }

  stop(): void {
    this.wakes.stop();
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
}
