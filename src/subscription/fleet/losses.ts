import { isEnding } from "../../api/delivery.ts";
import { refKey } from "../../api/object.ts";
import { planPrune } from "../../apply/rules/removal.ts";
import { manifestsOf } from "../../apply/works/work.ts";
import { planDeliveryPrune, readReport } from "./agent/compare.ts";
import { deliveredObjects } from "./agent/predict.ts";
import type { OtherClaims, Sent, SentObject } from "./cluster-state.ts";
import { nothingSent, sentObjectOf } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import type { OtherOwners } from "./other-owners.ts";

/** What some clusters would lose if a Subscription withdrew from them. */
export interface Losses {
  /** All that each has been sent. */
  readonly objects: ReadonlyMap<string, readonly SentObject[]>;
  /** Those that would be deleted, given an order for the guarded ones. */
  readonly deletions: ReadonlyMap<string, readonly SentObject[]>;
  /** The objects that another Subscription is about to take, each with the reason. */
  readonly handedOver: ReadonlyMap<string, ReadonlyMap<SentObject, string>>;
}

export interface LossSources {
  readonly fleet: Fleet;
  /** Absent if the other Subscriptions cannot be asked. */
  readonly others: OtherOwners | undefined;
  readonly guardedKinds: readonly string[] | undefined;
}

const nobodyElse: Pick<OtherClaims, "removalFacts"> = { removalFacts: () => ({ isOurs: true, isProtected: false }) };

export async function findLosses(
  sources: LossSources,
  names: readonly string[],
  sent: ReadonlyMap<string, Sent>,
): Promise<Losses> {
  const objects = new Map<string, SentObject[]>();
  for (const name of names) objects.set(name, await objectsIn(sources, sent.get(name) ?? nothingSent));
  const removedFrom = (name: string): SentObject[] => (objects.get(name) ?? []).filter(({ isOrphaned }) => !isOrphaned);
  const othersOn = await sources.others?.ask(
    new Map(names.map((name) => [name, { added: [], removed: removedFrom(name) }])),
  );
  const deletions = new Map<string, readonly SentObject[]>();
  const handedOver = new Map<string, ReadonlyMap<SentObject, string>>();
  for (const name of names) {
    const others = othersOn?.(name) ?? nobodyElse;
    const shared = planPrune(removedFrom(name), others.removalFacts, undefined);
    const plan = sent.get(name)?.works.length ? shared : planDeliveryPrune(removedFrom(name), others, undefined);
    deletions.set(name, [...plan.unordered, ...plan.deletions]);
    handedOver.set(name, shared.handedOver);
  }
  return { objects, deletions, handedOver };
}

export async function objectsIn(
  { fleet, guardedKinds }: Omit<LossSources, "others">,
  { works, delivery }: Sent,
): Promise<SentObject[]> {
  const objects = manifestsOf(works).map((manifest) => sentObjectOf(manifest, guardedKinds));
  if (!delivery || isEnding(delivery)) return objects;
  const { undeclared = [], conflicts = [] } = readReport(delivery) ?? {};
  const others = new Set(conflicts.map(refKey));
  const declared = [...((await deliveredObjects(fleet, delivery))?.values() ?? [])];
  return [...new Map([...objects, ...undeclared, ...declared].map((each) => [each.key, each])).values()].filter(
    ({ key }) => !others.has(key),
  );
}
