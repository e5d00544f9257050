import { cached, groupBy } from "../../api/collections.ts";
import { fullName } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";
import {
  clustersInReport,
  type ClusterSummary as Reported,
  type SubscriptionReport,
} from "../../api/subscription-report.ts";
import type { SubscriptionStatus } from "../../api/subscription-status.ts";
import { destinationOf } from "../../subscription/settings.ts";
import { stateOf } from "../../subscription/status/display.ts";
import { subscriptionScope, unlessSilent } from "../../verdict/hub.ts";
import { judgeTarget } from "../../verdict/subscription.ts";
import type { ClusterGroupView, ClusterView, DashboardFleet, SubscriptionView } from "../model.ts";
import type { ViewContext } from "./hub.ts";
import { subscriptionLabels, verdictOn } from "./subscriptions.ts";
import { judged } from "./verdicts.ts";

/** A Subscription with the metadata of the two objects that report on it. */
export interface SubscriptionWithReports {
  readonly subscription: Subscription;
  readonly details: SubscriptionStatus | undefined;
  readonly report: SubscriptionReport | undefined;
}

/** No ManagedCluster can have this name. */
const hub: ClusterView = { name: "This cluster", isHub: true, label: "Holds the Subscriptions", tone: "idle" };
/** A tenant may read its report and not the clusters that it names. */
const unlisted = { isUnlisted: true, label: "Not listed", tone: "idle" } as const;

export function fleetOf(
  subscribed: readonly SubscriptionWithReports[],
  known: readonly ClusterView[],
  parsed: ReportCache,
  context: ViewContext,
): DashboardFleet {
  const clusters = [...known];
  const positions = new Map(clusters.map(({ name }, position) => [name, position]));
  const positionOf = (cluster: ClusterView): number => {
    if (!positions.has(cluster.name)) positions.set(cluster.name, clusters.push(cluster) - 1);
    return positions.get(cluster.name) as number;
  };

  const subscriptions = subscribed.map(({ subscription, details, report }): SubscriptionView => {
    const { status = {} } = subscription;
    const verdict = verdictOn(subscription, context);
    const state = { ...judged(verdict, subscriptionLabels), message: verdict.message };
    const itsHub = context.hubFor(subscriptionScope(subscription));
    const local = (): ClusterGroupView => ({
      ...localSummary(subscription),
      ...state,
      clusters: [positionOf(hub)],
    });
    const remote = groupsIn(report, parsed).map(({ names, ...reported }): ClusterGroupView => {
      const there = unlessSilent(judgeTarget(reported), itsHub);
      const clusters = names.map((name) => positionOf({ name, ...unlisted }));
      // A cluster that waits its turn is drawn quietly, so that those being updated stand out.
      const quiet = there.reason === "Waiting" && ({ tone: "idle" } as const);
      return { ...reported, ...judged(there), ...quiet, message: there.message || undefined, clusters };
    });
    return {
      key: fullName(subscription.metadata),
      ...state,
      revision: status.revision,
      attemptedRevision: status.attemptedRevision,
      commit: status.lastChange,
      objects: status.objects,
      updated: status.lastUpdateTime,
      clusterGroups: destinationOf(subscription) === "local" ? [local(), ...remote] : remote,
      version: [subscription, details, report].map((each) => each?.metadata.resourceVersion).join(),
    };
  });
  return { clusters, subscriptions };
}

function localSummary(subscription: Subscription): Pick<ClusterGroupView, "sync" | "health" | "revision"> {
  const { ready, healthy } = stateOf(subscription);
  return {
    sync: ready === "True" ? "Synced" : ready === "False" ? "Not synced" : ready,
    health: healthy === "True" ? "Healthy" : healthy === "False" ? "Not healthy" : "Unknown",
    revision: subscription.status?.revision,
  };
}

type ParsedGroup = Reported & { readonly names: readonly string[] };

/** Kept between snapshots, so that a change to one report does not parse them all again. */
export type ReportCache = WeakMap<SubscriptionReport, ParsedGroup[]>;

function groupsIn(report: SubscriptionReport | undefined, parsed: ReportCache): ParsedGroup[] {
  if (!report) return [];
  return cached(parsed, report, () =>
    Array.from(
      groupBy(clustersInReport(report), ({ name: _name, ...clusterGroup }) => JSON.stringify(clusterGroup)),
      ([json, group]) => {
        const clusterGroup: Reported = JSON.parse(json);
        return { ...clusterGroup, names: group.map(({ name }) => name) };
      },
    ),
  );
}
