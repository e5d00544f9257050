import type { DeletionOrder } from "../../api/deletion-order.ts";
import { orderForCluster } from "../../apply/rules/deletion-order.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { GateSpec } from "../schedule/gate.ts";
import type { Sent } from "./cluster-state.ts";
import { nothingSent, progressOfSent } from "./cluster-state.ts";
import type { ClusterWriter } from "./cluster-writer.ts";
import type { Fleet } from "./fleet.ts";
import type { Losses } from "./losses.ts";
import type { FleetObserver } from "./observe.ts";
import { isUnreachable } from "./placement/selection.ts";
import { withdrawFrom } from "./withdraw.ts";
import { correctRules } from "./works/write.ts";

export interface WithdrawalRequest {
  readonly sent: ReadonlyMap<string, Sent>;
  readonly deletions: Losses["deletions"];
  readonly order: DeletionOrder | undefined;
  readonly gate: GateSpec;
}

/** Takes one Subscription off managed clusters, because they are no longer chosen or because it was deleted. */
export class Withdrawer {
  readonly #hub: Cluster;
  readonly #fleet: Fleet;
  readonly #runtime: SubscriptionRuntime;
  readonly #observer: FleetObserver;
  readonly #writer: ClusterWriter;

  constructor(
    hub: Cluster,
    fleet: Fleet,
    runtime: SubscriptionRuntime,
    observer: FleetObserver,
    writer: ClusterWriter,
  ) {
    this.#hub = hub;
    this.#fleet = fleet;
    this.#runtime = runtime;
    this.#observer = observer;
    this.#writer = writer;
  }

  /** Returns the clusters whose objects have been ordered to go. */
  async withdraw(clusters: readonly string[], request: WithdrawalRequest, signal: AbortSignal): Promise<string[]> {
    const { key: subscription, rights } = this.#runtime;
    const keptOn = await this.#observer.keptOn(clusters, request.sent);
    const withdraw = async (cluster: string): Promise<boolean> => {
      const sent = request.sent.get(cluster) ?? nothingSent;
      const registered = await this.#fleet.view.cluster(cluster);
      return withdrawFrom(this.#hub, this.#fleet, sent, {
        keep: keptOn(cluster),
        deletions: request.deletions.get(cluster) ?? [],
        order: orderForCluster(request.order, cluster),
        guardedKinds: rights.spec.guardedKinds,
        gate: request.gate,
        isReachable: registered !== undefined && !isUnreachable(registered),
        context: { subscription, cluster, revision: progressOfSent(sent)?.revision },
      });
    };
    return this.#writer.withdraw(clusters, withdraw, signal);
  }

  /** Keeps the orphaning rules of clusters that wait for approval, whose works no rollout writes to. */
  async protect(clusters: readonly string[], sent: ReadonlyMap<string, Sent>, signal: AbortSignal): Promise<void> {
    const { guardedKinds } = this.#runtime.rights.spec;
    const correct = (name: string): Promise<boolean> =>
      correctRules(this.#fleet.works, sent.get(name)?.works ?? [], { guardedKinds });
    await this.#writer.withdraw(clusters, correct, signal);
  }
}
