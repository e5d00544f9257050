import { groupBy } from "../../api/collections.ts";
import { fullName, isOfKind, refKey } from "../../api/object.ts";
import { isNamespace, isSubscription } from "../../apply/rules/kinds.ts";
import type { Preview } from "../destination.ts";
import type { Destroyer } from "../destruction.ts";
import type { HeldDeletions } from "../held.ts";
import type { Plan, PlannedChange } from "./plan.ts";
import { thisCluster } from "./plan.ts";

/** Puts into a plan what a change means beyond its own object. */

/** Shows the change to each of these curators as the end of its cluster. */
export function withDestruction(
  preview: Preview,
  curators: readonly Destroyer[],
  held: HeldDeletions | undefined,
): Preview {
  const destroyerOf = ({ object }: PlannedChange, clusters: readonly string[]): Destroyer | undefined =>
    curators.find(
      ({ ref, cluster = thisCluster }) =>
        clusters.includes(cluster) &&
        isOfKind(ref, object) &&
        ref.name === object.name &&
        (ref.namespace || object.namespace) === object.namespace,
    );
  const mark = (change: PlannedChange, clusters: readonly string[]): PlannedChange => {
    const destroyer = (change.action === "create" || change.action === "change") && destroyerOf(change, clusters);
    if (!destroyer) return change;
    const hooks = destroyer.hooks ? `, and runs ${destroyer.hooks.join(", ")}` : "";
    return { ...change, action: "destroy", message: `destroys the cluster ${change.object.name}${hooks}` };
  };
  return {
    ...preview,
    groups: preview.groups.map((group) => ({
      ...group,
      changes: group.changes.map((change) => mark(change, group.clusters)),
    })),
    notes: held ? [`none of this happens until it is approved: ${held.why}`, ...preview.notes] : preview.notes,
  };
}

/** The hub's other Subscriptions that a plan deletes, at once or after approval, and those that go with them. */
export function subscriptionsDeletedBy({ subscription, groups }: Plan): string[] {
  return groups
    .flatMap((group) => (group.clusters.includes(thisCluster) ? group.changes : []))
    .filter(({ action }) => action === "delete" || action === "hold")
    .flatMap(({ object, cascade }) => [
      ...(isSubscription(object) ? [fullName(object)] : []),
      ...(cascade?.subscriptions ?? []),
    ])
    .filter((key) => key !== subscription);
}

/** A Subscription that another one deletes has no plan of its own, which would read "No change". */
export function withoutDeleted(plans: readonly Plan[]): Plan[] {
  const parents = new Map(plans.flatMap((plan) => subscriptionsDeletedBy(plan).map((key) => [key, plan.subscription])));
  return plans.map((plan) => {
    const { subscription, from, to } = plan;
    const parent = parents.get(subscription);
    if (!parent) return plan;
    return {
      subscription,
      from,
      to,
      deletedBy: parent,
      // What the plan could not see of it is missing from that list too.
      groups: plan.groups.filter(({ unchecked }) => unchecked),
      notes: [`${parent} deletes this Subscription, and lists what goes with it`],
    };
  });
}

/** Each preview sees the clusters as they are, so two that create one object both succeed. In a sync one would fail. */
export function withCreationConflicts(plans: readonly Plan[], waiting: ReadonlySet<string>): Plan[] {
  const active = plans.filter(({ subscription }) => !waiting.has(subscription));
  const creations = active.flatMap(({ subscription, groups }) =>
    groups.flatMap(({ clusters, changes }) =>
      changes
        // Subscriptions may share a Namespace.
        .filter(({ action, object }) => action === "create" && !isNamespace(object))
        .map((change) => ({ subscription, clusters, change })),
    ),
  );
  const otherCreators = new Map<PlannedChange, string>();
  for (const same of groupBy(creations, ({ change }) => refKey(change.object)).values()) {
    for (const { subscription, clusters, change } of same.length > 1 ? same : []) {
      const creator = same.find(
        (other) => other.subscription !== subscription && other.clusters.some((name) => clusters.includes(name)),
      );
      if (creator) otherCreators.set(change, creator.subscription);
    }
  }
  const mark = (change: PlannedChange): PlannedChange => {
    const creator = otherCreators.get(change);
    const message = `Subscription ${creator} would create it too, and whichever syncs second fails; remove it from one`;
    return creator ? { ...change, action: "fail", message } : change;
  };
  return plans.map((plan) => ({
    ...plan,
    groups: plan.groups.map((group) => ({ ...group, changes: group.changes.map(mark) })),
  }));
}
