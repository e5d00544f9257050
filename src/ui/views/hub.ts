import { cached } from "../../api/collections.ts";
import type { HubScope } from "../../api/hub-scope.ts";
import { controllerScope, isSilent, judgeHub, subscriptionScope } from "../../verdict/hub.ts";
import { type Verdict, worstOf } from "../../verdict/verdict.ts";
import type { Alert, HubView } from "../model.ts";
import type { Observed } from "../observer.ts";
import type { Suggest } from "./remedies.ts";
import { alertOf, judged, type ReasonLabels } from "./verdicts.ts";

/** What every view is made with. */
export interface ViewContext {
  readonly now: number;
  readonly suggest: Suggest;
  /** The verdict on the hub that does this work. Shards fall silent one at a time. */
  hubFor(scope: HubScope): Verdict;
}

export function contextOf({ leases }: Observed, now: number, suggest: Suggest): ViewContext {
  const known = new Map<string, Verdict>();
  const hubFor = (scope: HubScope): Verdict =>
    cached(known, JSON.stringify(scope), () => judgeHub(leases, now, [scope]));
  return { now, suggest, hubFor };
}

const labels: ReasonLabels = {
  Running: "Live",
  HubSilent: "Hub silent",
  HubStopped: "Hub stopped",
  NoLease: "No hub seen",
  LeasesUnreadable: "Hub unknown",
};

export function hubOf(observed: Observed, { now, suggest, hubFor }: ViewContext): { hub: HubView; alerts: Alert[] } {
  const { leases, subscriptions, clusters, upgrades, curators } = observed;
  // OCM may do these jobs, and has no Lease of ours, so only a hub that has fallen silent counts.
  const others = Object.entries({ registration: clusters, upgrade: upgrades, curator: curators })
    .flatMap(([controller, objects]) => (objects.length > 0 ? hubFor(controllerScope(controller)) : []))
    .filter(isSilent);
  const verdict = worstOf(judgeHub(leases, now, subscriptions.map(subscriptionScope)), ...others);
  const hub = { ...judged(verdict, labels), message: verdict.message };
  const details = { title: hub.label, subjects: [], remedies: suggest("Find the cause")`fleetsync doctor` };
  return { hub, alerts: isSilent(verdict) ? alertOf(verdict, "Hub", "", details) : [] };
}
