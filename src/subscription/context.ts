import type { Pipeline } from "../apply/pipeline.ts";
import { HealthRules } from "../apply/rules/custom-health.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { Fleet, FleetPlanOptions } from "./fleet/fleet.ts";
import type { Peers } from "./ownership/peers.ts";

/** What the reconciles of all Subscriptions share. `plan` makes one too. */
export interface Context {
  readonly cluster: Cluster;
  readonly pipeline: Pipeline;
  readonly peers: Peers;
  readonly fleet: LazyFleet;
  /** Asks for another reconcile. */
  wake(key: string): void;
}

/** Loads the fleet's code and starts its watches on first use, so that a hub with one cluster pays for neither. */
export class LazyFleet {
  readonly #cluster: Cluster;
  readonly #onChange: (key: string) => void;
  readonly #plan: FleetPlanOptions | undefined;
  #fleet: Fleet | undefined;
  #healthRules = HealthRules.none;

  /** `onChange` is given the Subscription whose Deliveries, works, clusters or placement have changed. */
  constructor(cluster: Cluster, onChange: (key: string) => void, plan?: FleetPlanOptions) {
    this.#plan = plan;
    this.#cluster = cluster;
    this.#onChange = onChange;
  }

  async get(): Promise<Fleet> {
    const { Fleet } = await import("./fleet/fleet.ts");
    this.#fleet ??= new Fleet(this.#cluster, this.#onChange, this.#healthRules, this.#plan);
    return this.#fleet;
  }

  useHealthRules(rules: HealthRules): void {
    this.#healthRules = rules;
    this.#fleet?.works.useHealthRules(rules);
  }

  stop(): void {
    this.#fleet?.stop();
  }
}
