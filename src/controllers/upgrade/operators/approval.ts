import { parseFullName } from "../../../api/object.ts";
import type { OperatorChoice } from "../settings.ts";
import type { ObservedInstallPlan, ObservedOperators, ObservedSubscription } from "./observed.ts";
import { longestList } from "./work.ts";

/** OLM makes one plan for a whole namespace, and approving it upgrades everything in it. */

export type PlanApproval = "approve" | "unread" | { readonly hold: string };

/** `chosen` are the Subscriptions to upgrade, as `namespace/name`. */
export function decideApproval(
  plan: ObservedInstallPlan,
  namespace: string,
  chosen: readonly string[],
  { include, exclude }: OperatorChoice,
  observed: ObservedOperators,
): PlanApproval {
  if (plan.serviceVersions.length > longestList) return { hold: `it covers more than ${longestList} operators` };
  const isHere = (key: string): boolean => parseFullName(key).namespace === namespace;
  const ours = readAll(chosen.filter(isHere), observed);
  if (!ours) return "unread";
  const unselected = plan.serviceVersions.filter((name) => !ours.some(([, { current }]) => current === name));
  if (unselected.length === 0) return "approve";

  const candidates = new Set([...exclude.filter(isHere), ...plan.owners.map((name) => `${namespace}/${name}`)]);
  const others = readAll(
    [...candidates].filter((key) => !chosen.includes(key)),
    observed,
  );
  if (!others) return "unread";
  for (const name of unselected) {
    const [key] = others.find(([, other]) => wouldUpgrade(name, other)) ?? [];
    if (key)
      return { hold: `it also upgrades ${key}, which is ${exclude.includes(key) ? "excluded" : "not included"}` };
  }
  // The rest are new dependencies, provided that every Subscription that could own them has been read.
  const knowsOwners = plan.owners.length > 0 && plan.owners.length <= longestList;
  return knowsOwners || !include
    ? "approve"
    : { hold: `it also installs ${unselected[0]}, whose Subscription is unknown` };
}

/** The plan may be seen before a Subscription's status names it, so the operator's name counts too. */
function wouldUpgrade(serviceVersion: string, { package: name, current, installed }: ObservedSubscription): boolean {
  if (serviceVersion === installed) return false;
  const stem = (text: string | undefined): string | undefined => text?.split(".")[0];
  return !current || [name, current, installed].map(stem).includes(stem(serviceVersion));
}

/** Those that exist. Undefined while any is unread. */
function readAll(keys: readonly string[], observed: ObservedOperators): [string, ObservedSubscription][] | undefined {
  const all = keys.map((key) => [key, observed.subscription(key)] as const);
  if (all.some(([, seen]) => seen === "unread")) return undefined;
  return all.flatMap(([key, seen]): [string, ObservedSubscription][] =>
    typeof seen === "string" ? [] : [[key, seen]],
  );
}
