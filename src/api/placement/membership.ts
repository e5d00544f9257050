import { clusterLabels, defaultClusterSet } from "../registration/keys.ts";
import { compileSelector, type Matcher } from "../selector.ts";
import type { ManagedClusterSet, ManagedClusterSetBinding } from "./cluster-set.ts";
import { clusterGroup } from "./fragments.ts";

/** Which clusters a set holds, and which sets a namespace may use. */

export type SetSelector = NonNullable<NonNullable<ManagedClusterSet["spec"]>["clusterSelector"]>;

/** The sets that the hub keeps. */
export const builtInSets: ReadonlyMap<string, SetSelector> = new Map([
  [defaultClusterSet, { selectorType: "ExclusiveClusterSetLabel" }],
  ["global", { selectorType: "LabelSelector", labelSelector: {} }],
]);

export function isKeptByHub(set: ManagedClusterSet | undefined): boolean {
  return set?.metadata.annotations?.[`${clusterGroup}/autoupdate`]?.toLowerCase() !== "false";
}

/**
 * Undefined if there is no such set. A built-in set that was deleted or edited is about to be restored, so it counts
 * as restored already: the moment in between must not take workloads off its members.
 */
export function selectorOfSet(name: string, set: ManagedClusterSet | undefined): SetSelector | undefined {
  const builtIn = isKeptByHub(set) ? builtInSets.get(name) : undefined;
  return builtIn ?? (set && (set.spec?.clusterSelector ?? {}));
}

/** Tests a cluster's labels. Throws a Problem when the selector is malformed. */
export function compileMembership(name: string, { selectorType, labelSelector }: SetSelector): Matcher {
  // A cluster without the set label is about to be given the default one.
  if (selectorType !== "LabelSelector")
    return (labels) => (labels?.[clusterLabels.clusterSet] || defaultClusterSet) === name;
  if (!labelSelector) return () => false;
  return compileSelector(labelSelector, `ManagedClusterSet ${name}: spec.clusterSelector.labelSelector`);
}

/** The selectors of the existing sets that some bindings name, in order of name. */
export function boundSets(
  bindings: readonly ManagedClusterSetBinding[],
  findSet: (name: string) => ManagedClusterSet | undefined,
): Map<string, SetSelector> {
  const names = bindings.flatMap(({ spec }) => spec?.clusterSet ?? []).sort();
  return new Map(
    names.flatMap((name) => {
      const selector = selectorOfSet(name, findSet(name));
      return selector ? [[name, selector]] : [];
    }),
  );
}
