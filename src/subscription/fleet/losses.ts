import { type Delivery, isEnding } from "../../api/delivery.ts";
import { type ObjectRef, refKey } from "../../api/object.ts";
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
  const objects = await objectsOn(sources, names, sent);
  const removedFrom = (name: string): SentObject[] => (objects.get(name) ?? []).filter(({ isOrphaned }) => !isOrphaned);
  const othersOn = await askOthers(sources, names, removedFrom);
  const deletions = new Map<string, readonly SentObject[]>();
  const handedOver = new Map<string, ReadonlyMap<SentObject, string>>();
  for (const name of names) {
    const others = othersOn(name);
    const shared = planPrune(removedFrom(name), others.removalFacts, undefined);
    const plan = sent.get(name)?.works.length ? shared : planDeliveryPrune(removedFrom(name), others, undefined);
    deletions.set(name, [...plan.unordered, ...plan.deletions]);
    handedOver.set(name, shared.handedOver);
  }
  return { objects, deletions, handedOver };
}

/**
 * The objects that a Delivery's withdrawal must leave on each cluster. An agent withdraws its whole inventory, which the
 * hub knows only from a full report on the present content. Without one, all that others declare there is left.
 */
export async function findKept(
  sources: LossSources & { others: OtherOwners },
  clusters: readonly string[],
  sent: ReadonlyMap<string, Sent>,
): Promise<(cluster: string) => ObjectRef[]> {
  const names = clusters.filter((name) => sent.get(name)?.delivery);
  const objects = await objectsOn(sources, names, sent);
  const removedFrom = (name: string): SentObject[] => objects.get(name) ?? [];
  const unknown = new Set<string>();
  for (const name of names)
    if (!(await knowsInventory(sources.fleet, sent.get(name)?.delivery as Delivery))) unknown.add(name);
  const othersOn = await askOthers(sources, names, removedFrom);
  const declaredOn = await sources.others.declaredOn([...unknown]);
  return (name) => {
    const { handedOver } = planDeliveryPrune(removedFrom(name), othersOn(name), undefined);
    return [...Array.from(handedOver.keys(), ({ ref }) => ref), ...(unknown.has(name) ? declaredOn(name) : [])];
  };
}

async function knowsInventory(fleet: Fleet, delivery: Delivery): Promise<boolean> {
  const report = delivery.spec.state === "Active" ? readReport(delivery) : undefined;
  return report !== undefined && !report.status.failure && (await fleet.bundles.read(delivery)) !== undefined;
}

async function askOthers(
  { others }: LossSources,
  names: readonly string[],
  removedFrom: (cluster: string) => SentObject[],
): Promise<(cluster: string) => Pick<OtherClaims, "removalFacts">> {
  if (!others) return () => nobodyElse;
  return others.ask(new Map(names.map((name) => [name, { added: [], removed: removedFrom(name) }])));
}

async function objectsOn(
  sources: LossSources,
  names: readonly string[],
  sent: ReadonlyMap<string, Sent>,
): Promise<Map<string, SentObject[]>> {
  const objects = new Map<string, SentObject[]>();
  for (const name of names) objects.set(name, await objectsIn(sources, sent.get(name) ?? nothingSent));
  return objects;
}

async function objectsIn({ fleet, guardedKinds }: LossSources, { works, delivery }: Sent): Promise<SentObject[]> {
  const objects = manifestsOf(works).map((manifest) => sentObjectOf(manifest, guardedKinds));
  if (!delivery || isEnding(delivery)) return objects;
  const { undeclared = [], conflicts = [] } = readReport(delivery) ?? {};
  const others = new Set(conflicts.map(refKey));
  const declared = [...((await deliveredObjects(fleet, delivery))?.values() ?? [])];
  return [...new Map([...objects, ...undeclared, ...declared].map((each) => [each.key, each])).values()].filter(
    ({ key }) => !others.has(key),
  );
}
