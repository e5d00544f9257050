import { isDeepStrictEqual } from "node:util";
import type { DeletionOrder } from "../../api/deletion-order.ts";
import { isEnding, withState } from "../../api/delivery.ts";
import type { ObjectRef } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import { namesOf } from "../../apply/rules/deletion-order.ts";
import { planPrune } from "../../apply/rules/removal.ts";
import type { DeletionContext } from "../../apply/sync/delete.ts";
import { logDeletion } from "../../apply/sync/delete.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Logger } from "../../kube/log.ts";
import type { GateSpec } from "../schedule/gate.ts";
import { packObjects, unpackObjects } from "./bundle/object-list.ts";
import type { Sent, SentObject } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { deleteWorks } from "./works/write.ts";

export interface Withdrawal {
  /** What is left to other Subscriptions. */
  readonly keep: readonly ObjectRef[];
  /** What the hub knows would be deleted, given an order for the guarded objects. */
  readonly deletions: readonly SentObject[];
  readonly order: DeletionOrder | undefined;
  readonly guardedKinds: readonly string[] | undefined;
  readonly gate: GateSpec;
  readonly isReachable: boolean;
  readonly context: DeletionContext & { readonly cluster: string };
}

/** Orders a cluster's objects deleted, but for `keep` and guarded ones without an order. Returns false if that must wait for the agent. */
export async function withdrawFrom(
  { clock, log }: Pick<Cluster, "clock" | "log">,
  fleet: Fleet,
  { works, delivery }: Sent,
  withdrawal: Withdrawal,
): Promise<boolean> {
  const { keep, gate, guardedKinds, isReachable, context } = withdrawal;
  const ordered = planPrune(
    withdrawal.deletions,
    () => ({ isOurs: true, isProtected: false }),
    undefined,
    withdrawal.order,
  ).deletions;
  // An agent is told only the names that concern its cluster.
  const order = withdrawal.order && { ...withdrawal.order, names: namesOf(ordered) };
  if (delivery) {
    const earlier = delivery.spec.state === "Withdrawn" ? delivery.spec : undefined;
    const standing = earlier?.order && isEnding(delivery) && !order?.scope ? earlier.order : order;
    // A release stands if works have been written since, as those then delete the objects.
    const isReleased = delivery.spec.state === "Released" && works.length > 0;
    const isOrdered = earlier && isDeepStrictEqual([earlier.gate, earlier.order?.scope], [gate, standing?.scope]);
    if (!(isEnding(delivery) && (isReleased || isOrdered))) {
      const kept = packObjects([...unpackObjects(earlier?.keep), ...keep]);
      const spec = { ...withState(delivery, "Withdrawn", clock.now()), gate, keep: kept, order: standing };
      await fleet.deliveries.write(context.cluster, delivery, spec);
    }
  }

  const carried = new Set(works.flatMap(({ isDeleting, manifests }) => (isDeleting ? [] : [...manifests.keys()])));
  // An agent that is away cannot take back an object that has an orphaning rule, so that one stays.
  const isSpared = ({ key }: SentObject): boolean => !isReachable && works.some(({ orphaned }) => orphaned?.has(key));
  const going = ordered.filter((object) => carried.has(object.key) && !isSpared(object));
  const deleting = new Set(going.map(({ key }) => key));
  if (!(await deleteWorks(fleet.works, works, { guardedKinds, deleting }, isReachable))) return false;
  logLeftWorks(log, going, context, order);
  return true;
}

/** The agent of a work may be OCM's, which knows of no revision or approval. So the hub logs these deletions. */
export function logLeftWorks(
  log: Logger,
  objects: readonly SentObject[],
  context: DeletionContext,
  order: DeletionOrder | undefined,
): void {
  for (const { ref } of objects)
    logDeletion(log, ref, context, order, "taken out of its work, for the agent to delete");
}

/** For each cluster where another Subscription is about to take an object, one such object and why. */
export function describeHandovers(
  handedOver: ReadonlyMap<string, ReadonlyMap<SentObject, string>>,
): Map<string, string> {
  return new Map(
    [...handedOver].flatMap(([cluster, [first]]) =>
      first ? [[cluster, `${describeRef(first[0].ref)}: ${first[1]}`]] : [],
    ),
  );
}
