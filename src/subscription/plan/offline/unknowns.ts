import { digestOf } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName } from "../../../api/object.ts";
import { isScheduledElsewhere, placements } from "../../../api/placement/placement.ts";
import { placementRules } from "../../../api/placement/placement-rule.ts";
import { managedClusters } from "../../../api/registration/managed-cluster.ts";
import { firstFew } from "../../../api/text.ts";
import { annotation, destinationOf, statedDelivery } from "../../settings.ts";
import type { ProposedCommit } from "../commit.ts";
import { hasErrors, type Plan } from "../plan.ts";
import type { PlannerOptions } from "../planner.ts";
import { listIn, type ProposedHub } from "../proposed-hub.ts";
import type { FleetSnapshot } from "./snapshot.ts";

/** What a plan with no cluster must say of itself. */

interface Facts {
  readonly commit: ProposedCommit;
  readonly hub: ProposedHub;
  readonly plans: readonly Plan[];
  readonly snapshot: FleetSnapshot | undefined;
  readonly options: PlannerOptions & { readonly against: string };
  readonly repository: string | undefined;
}

export async function unknownsOf({ commit, hub, plans, snapshot, options, repository }: Facts): Promise<string[]> {
  const list = listIn(hub.cluster);
  const planned = plans.flatMap(({ subscription: key }) => {
    const [subscription, runtime] = [commit.subscriptions.get(key), commit.runtimes.get(key)];
    return subscription && runtime ? [{ key, subscription, runtime }] : [];
  });
  const those = (test: (each: (typeof planned)[number]) => unknown): string[] =>
    planned.filter(test).map(({ key }) => key);
  const about = (names: readonly string[], text: (names: string) => string): string[] =>
    names.length > 0 ? [text(firstFew(names, 5, ", "))] : [];

  const clusters = (await list(managedClusters)).map(({ metadata }) => metadata.name);
  const withKinds = new Set(snapshot?.clusters.flatMap(({ name, kinds }) => (kinds ? [name] : [])));
  const picking = [
    ...(await list(placements)).filter(
      (each) => each.spec.numberOfClusters !== undefined || isScheduledElsewhere(each),
    ),
    ...(await list(placementRules)).filter(({ spec }) => spec.clusterReplicas !== undefined),
  ];
  const trustIsKnown = options.trustedNamespace ?? snapshot?.hub?.flags;
  const unknowns = [
    `whether the clusters have ${options.against}, what has drifted or is there already, and what a server would default or reject`,
    ...(repository ? [] : ["which Channel reads this working copy; none has the address of one of its remotes"]),
    ...(snapshot
      ? about(
          clusters.filter((name) => !withKinds.has(name)),
          (names) => `which kinds are served by ${names}`,
        )
      : ["clusters that Git does not declare, labels set elsewhere, claims and served kinds; give --clusters FILE"]),
    ...about(
      clusters.length > 0 ? [] : those(({ subscription }) => destinationOf(subscription) === "fleet"),
      (names) => `any managed cluster, so nothing is shown for ${names}`,
    ),
    ...about(
      trustIsKnown ? [] : those(({ runtime }) => !runtime.rights.trusted),
      (names) => `whether the hub trusts ${names}, which are planned as tenants; give --trusted-namespace`,
    ),
    ...about(
      those(({ subscription }) => annotation(subscription, annotations.promoteFrom)),
      (names) => `which revision has been promoted to ${names}; it is taken to be ${options.against}`,
    ),
    ...about(
      those(({ runtime }) => runtime.rights.account),
      (names) => `what the service accounts of ${names} may do`,
    ),
    ...about(
      picking.map(({ metadata }) => fullName(metadata)),
      (names) => `which clusters are chosen now by ${names}, which take only some of those that fit`,
    ),
    ...about(
      those(({ subscription }) => annotation(subscription, annotations.sopsSecret)),
      (names) => `the encrypted values of ${names}; one shows as changed if its ciphertext has`,
    ),
    ...about(
      those(({ subscription }) => annotation(subscription, annotations.valuesFrom)),
      (names) => `the values that ${names} take from the hub, unless they are among the hub's files`,
    ),
    ...about(
      those(({ subscription }) => statedDelivery(subscription) === "works"),
      (names) => `what ManifestWorks cannot carry of ${names}, which are planned as for fleetsync's agent`,
    ),
    ...about(
      those(({ subscription }) => commit.channelOf(subscription)?.metadata.annotations?.[annotations.verify]),
      (names) => `whether the revision has the signature that ${names} ask for`,
    ),
  ];
  return unknowns.map((text) => `not known offline: ${text}`);
}

/** The branch that a change is for is mostly a guess, and a wrong one would read as "no changes". */
export function branchNotes(
  branches: ReadonlyMap<string, string | undefined>,
  base: string | undefined,
  named: string | undefined,
): string[] {
  const others = [...branches].filter(([key, branch]) => branch && branch !== base && (!named || key === named));
  if (others.length === 0) return [];
  const names = firstFew(others.map(([key, branch]) => `${key} (${branch})`).sort(), 5, ", ");
  return [
    base
      ? `the change is taken to be for the branch ${base}, so it does not reach ${names}; --base names another`
      : `not known offline: which branch the change is for, so it is taken to reach ${names}; give --base`,
  ];
}

/** Marks the plans that come out just as they do with no change. `planEarlier` plans the earlier revision again. */
export async function withoutOldFailures(
  plans: readonly Plan[],
  { subscription: named, against }: Facts["options"],
  planEarlier: (keys: readonly string[]) => Promise<Plan[]>,
): Promise<Plan[]> {
  const doubtful = plans.filter((plan) => hasErrors(plan) || plan.from === undefined);
  const earlier = doubtful.length > 0 ? await planEarlier(doubtful.map(({ subscription }) => subscription)) : [];
  const outcomeOf = ({ error, groups, hooks }: Plan): string => digestOf([error, groups, hooks]);
  return plans.map((plan) => {
    const was = earlier.find(({ subscription }) => subscription === plan.subscription);
    if (!was) return plan;
    if (hasErrors(plan) && outcomeOf(was) === outcomeOf(plan)) return { ...plan, alreadyFailing: !named };
    const fault = was.error ?? was.unchecked;
    if (!fault || plan.error || plan.unchecked) return plan;
    const lack = plan.deletedBy ? "what goes with it is not listed" : "all shows as new and no deletion shows";
    return { ...plan, unchecked: `${lack}, as it cannot be planned at ${against}: ${fault}` };
  });
}

/** No server has checked any change, which is said once. To mark only some would suggest that it checked the rest. */
export function withoutCheckMarks(plan: Plan): Plan {
  const groups = plan.groups.map((group) => ({
    ...group,
    changes: group.changes.map(({ unchecked: _why, ...change }) => change),
  }));
  return { ...plan, groups };
}
