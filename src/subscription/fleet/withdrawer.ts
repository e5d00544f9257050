import type { DeletionOrder } from "../../api/deletion-order.ts";
import { firstFew } from "../../api/text.ts";
import { orderForCluster } from "../../apply/rules/deletion-order.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliestAfter } from "../../kube/control-loop.ts";
import type { DeliveryRequest, DeliveryResult } from "../destination.ts";
import type { Peers } from "../ownership/peers.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import { type GateSpec, gateSpecOf } from "../schedule/gate.ts";
import type { Sent } from "./cluster-state.ts";
import { nothingSent, progressOfSent } from "./cluster-state.ts";
import type { ClusterWriter } from "./cluster-writer.ts";
import type { FleetDecision, ObservedFleet } from "./decide.ts";
import { DepartureTimer, forgottenAt } from "./departures.ts";
import type { Fleet } from "./fleet.ts";
import { findKept, findLosses, type Losses, type LossSources } from "./losses.ts";
import type { ObservedClusters } from "./observe.ts";
import { OtherOwners } from "./other-owners.ts";
import { isUnreachable } from "./placement/selection.ts";
import { summarizeDeletions } from "./result.ts";
import { saveRecord } from "./save-record.ts";
import { describeHandovers, withdrawFrom } from "./withdraw.ts";
import { correctRules } from "./works/write.ts";

interface WithdrawalRequest {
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
  readonly #others: OtherOwners;
  readonly #timer = new DepartureTimer();
  readonly #writer: ClusterWriter;

  constructor(hub: Cluster, fleet: Fleet, peers: Peers, runtime: SubscriptionRuntime, writer: ClusterWriter) {
    this.#hub = hub;
    this.#fleet = fleet;
    this.#runtime = runtime;
    this.#others = new OtherOwners(fleet, peers, runtime);
    this.#writer = writer;
  }

  /** What the clusters that are no longer chosen would lose, and since when they have been leaving. */
  async observeLeaving(
    { selection: { leaving }, sent }: ObservedClusters,
    mayPrune: boolean,
  ): Promise<Pick<ObservedFleet, "leavingObjects" | "leavingDeletions" | "handovers" | "leavingSince">> {
    const { objects, deletions, handedOver } = await findLosses(this.#sources, mayPrune ? leaving : [], sent);
    return {
      leavingObjects: objects,
      leavingDeletions: deletions,
      handovers: describeHandovers(handedOver),
      leavingSince: this.#timer.since(leaving, this.#hub.clock.now()),
    };
  }

  /** Withdraws from the clusters that are due to leave. The result is about every deletion of this reconcile. */
  async withdrawDeparted(
    { set: { inventory }, signal }: DeliveryRequest,
    observed: ObservedFleet,
    decision: FleetDecision,
  ): Promise<DeliveryResult> {
    const { selection, sent, now } = observed;
    const { due, held, approved, wakeAt } = decision.departures;
    const orders = { sent, deletions: observed.leavingDeletions, order: observed.order };
    const deleted = await this.#withdraw(due, { ...orders, gate: gateSpecOf(this.#runtime.subscription) }, signal);
    await this.#protect([...held.keys()], sent, signal);
    if (deleted.length > 0)
      this.#hub.events.record(this.#runtime.subscription, "Normal", "ClustersLeft", firstFew(deleted, 10, ", "));
    const hasLeft = new Set(deleted);
    // The approval stays on the Subscription until every cluster that it covers has left.
    const needsApproval = approved.some((name) => !hasLeft.has(name));
    const usedApproval = approved.length > 0 && !needsApproval;
    if (usedApproval && deleted.length === selection.leaving.length)
      await saveRecord(inventory, { ...inventory.checkpoint.fleet, departed: undefined });
    const departed = inventory.checkpoint.fleet?.departed;
    return {
      ...summarizeDeletions(observed, decision),
      usedApproval,
      needsApproval,
      wakeAt: earliestAfter(
        now,
        wakeAt,
        selection.wakeAt,
        departed && forgottenAt(departed),
        this.#writer.nextRetry(now),
      ),
    };
  }

  /** For a deleted Subscription. There is a result only if some cluster still has its objects. */
  async withdrawAll(order: DeletionOrder | undefined, signal: AbortSignal): Promise<DeliveryResult | undefined> {
    const sent = await this.#fleet.sentBy(this.#runtime.key);
    const now = this.#hub.clock.now();
    const { handedOver, deletions } = await findLosses(this.#sources, [...sent.keys()], sent);
    const handovers = describeHandovers(handedOver);
    // An agent can be told which objects to leave, whereas works must stay until the next owner has its objects.
    const due = [...sent].flatMap(([name, { works }]) => (works.length > 0 && handovers.has(name) ? [] : [name]));
    // A deleted Subscription could never open its gate again.
    const withdrawn = new Set(await this.#withdraw(due, { sent, deletions, order, gate: {} }, signal));
    signal.throwIfAborted();
    if (withdrawn.size === sent.size) return undefined;

    const { errors } = this.#writer;
    const whyLeft = (cluster: string): string =>
      errors.get(cluster)?.message ??
      handovers.get(cluster) ??
      "its agent has not confirmed what must stay and what may go";
    const left = [...sent.keys()]
      .filter((cluster) => !withdrawn.has(cluster))
      .map((name) => `${name}: ${whyLeft(name)}`);
    const message = `some clusters' objects cannot be deleted yet: ${firstFew(left)}`;
    return { failure: { reason: "PruneFailed", message }, notices: [], wakeAt: now + 2000 };
  }

  get #sources(): LossSources & { others: OtherOwners } {
    return { fleet: this.#fleet, others: this.#others, guardedKinds: this.#runtime.rights.spec.guardedKinds };
  }

  /** Returns the clusters whose objects have been ordered to go. */
  async #withdraw(clusters: readonly string[], request: WithdrawalRequest, signal: AbortSignal): Promise<string[]> {
    const { key: subscription, rights } = this.#runtime;
    const keptOn = await findKept(this.#sources, clusters, request.sent);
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
  async #protect(clusters: readonly string[], sent: ReadonlyMap<string, Sent>, signal: AbortSignal): Promise<void> {
    const { guardedKinds } = this.#runtime.rights.spec;
    const correct = (name: string): Promise<boolean> =>
      correctRules(this.#fleet.works, sent.get(name)?.works ?? [], { guardedKinds });
    await this.#writer.withdraw(clusters, correct, signal);
  }
}
