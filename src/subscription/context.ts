import type { Subscription } from "../api/subscription.ts";
import type { Pipeline } from "../apply/pipeline.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { FleetDelivery } from "./fleet/destination.ts";
import type { Peers } from "./ownership/peers.ts";
import type { Member } from "./runtime.ts";

/** What every reconcile of a Subscription works with. */
export interface Context {
  readonly cluster: Cluster;
  readonly pipeline: Pipeline;
  readonly peers: Peers;
  /** The member's delivery to managed clusters, made on first use. */
  fleetOf(member: Member): Promise<FleetDelivery>;
  /** Asks for another reconcile. */
  wake(key: string): void;
  /** Tells the watch cache of our own write to a Subscription. */
  assume(stored: Subscription): void;
}
