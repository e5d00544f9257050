import { isEnding, withState } from "../../api/delivery.ts";
import type { ObjectRef } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import { packObjects } from "./bundle/object-list.ts";
import type { Sent, SentObject } from "./cluster-state.ts";
import { nothingSent } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { deleteWorks } from "./works/write.ts";

/** Orders a cluster's objects deleted, all but `keep`. Returns false if that must wait for the agent. */
export async function withdrawFrom(
  fleet: Fleet,
  cluster: string,
  sent: Sent | undefined,
  keep: readonly ObjectRef[],
  now: number,
): Promise<boolean> {
  const { works, delivery } = sent ?? nothingSent;
  if (delivery && !isEnding(delivery))
    await fleet.deliveries.write(cluster, delivery, {
      ...withState(delivery, "Withdrawn", now),
      keep: packObjects(keep),
    });
  return deleteWorks(fleet.works, works);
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
