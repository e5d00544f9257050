import { isDeepStrictEqual } from "node:util";
import { isEnding, withState } from "../../api/delivery.ts";
import type { ObjectRef } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import type { GateSpec } from "../schedule/gate.ts";
import { packObjects, unpackObjects } from "./bundle/object-list.ts";
import type { Sent, SentObject } from "./cluster-state.ts";
import { nothingSent } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { deleteWorks } from "./works/write.ts";

/** Orders a cluster's objects deleted, all but `keep`. Returns false if that must wait for the agent. */
export async function withdrawFrom(
  fleet: Fleet,
  cluster: string,
  sent: Sent | undefined,
  { keep, gate }: { readonly keep: readonly ObjectRef[]; readonly gate: GateSpec },
  now: number,
): Promise<boolean> {
  const { works, delivery } = sent ?? nothingSent;
  // A release stands if works have been written since, as those then delete the objects.
  const isReleased = delivery?.spec.state === "Released" && works.length > 0;
  const isOrdered = delivery?.spec.state === "Withdrawn" && isDeepStrictEqual(delivery.spec.gate, gate);
  if (delivery && !(isEnding(delivery) && (isReleased || isOrdered))) {
    const earlier = delivery.spec.state === "Withdrawn" ? unpackObjects(delivery.spec.keep) : [];
    const spec = { ...withState(delivery, "Withdrawn", now), gate, keep: packObjects([...earlier, ...keep]) };
    await fleet.deliveries.write(cluster, delivery, spec);
  }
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
