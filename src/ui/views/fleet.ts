import { groupBy } from "../../api/collections.ts";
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
import type { ClusterGroupView, ClusterView, DashboardFleet, State, SubscriptionView } from "../model.ts";
import { summarize } from "./subscriptions.ts";

/** A Subscription with the metadata of the two objects that report on it. */
export interface SubscriptionWithReports {
  readonly subscription: Subscription;
  readonly details: SubscriptionStatus | undefined;
  readonly report: SubscriptionReport | undefined;
}

/** No ManagedCluster can have this name. */
const hub: ClusterView = { name: "This cluster", isHub: true, label: "Holds the Subscriptions", tone: "good" };

export function fleetOf(
  subscribed: readonly SubscriptionWithReports[],
  known: readonly ClusterView[],
  parsed: ReportCache,
): DashboardFleet {
  const clusters = [...known];
  const positions = new Map(clusters.map(({ name }, position) => [name, position]));
  const positionOf = (cluster: ClusterView): number => {
    if (!positions.has(cluster.name)) positions.set(cluster.name, clusters.push(cluster) - 1);
    return positions.get(cluster.name) as number;
  };

  const subscriptions = subscribed.map(({ subscription, details, report }): SubscriptionView => {
    const { status = {} } = subscription;
    const { label, tone, message } = summarize(subscription);
    const local = (): ClusterGroupView => ({
      ...localSummary(subscription),
      label,
      tone,
      message,
      clusters: [positionOf(hub)],
    });
    // A tenant may read its report and not the clusters that it names.
    const remote = groupsIn(report, parsed).map(({ names, ...clusterGroup }) => ({
      ...clusterGroup,
      clusters: names.map((name) => positionOf({ name, isUnlisted: true, label: "Not listed", tone: "idle" })),
    }));
    return {
      key: fullName(subscription.metadata),
      label,
      tone,
      message,
      revision: status.revision,
      attemptedRevision: status.attemptedRevision,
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

type ParsedGroup = Reported & State & { readonly names: readonly string[] };

/** Kept between snapshots, so that a change to one report does not parse them all again. */
export type ReportCache = WeakMap<SubscriptionReport, ParsedGroup[]>;

function groupsIn(report: SubscriptionReport | undefined, parsed: ReportCache): ParsedGroup[] {
  if (!report) return [];
  const groups =
    parsed.get(report) ??
    Array.from(
      groupBy(clustersInReport(report), ({ name: _name, ...clusterGroup }) => JSON.stringify(clusterGroup)),
      ([json, group]) => {
        const clusterGroup: Reported = JSON.parse(json);
        return { ...clusterGroup, ...stateOfSummary(clusterGroup), names: group.map(({ name }) => name) };
      },
    );
  parsed.set(report, groups);
  return groups;
}

function stateOfSummary({ sync, health, isDrifted }: Reported): State {
  if (sync === "Failed") return { label: "Sync failed", tone: "bad" };
  if (health === "Failed") return { label: "Unhealthy", tone: "bad" };
  if (sync === "Unreachable") return { label: sync, tone: "warn" };
  if (sync !== "Synced") return { label: sync, tone: sync === "Waiting" ? "idle" : "busy" };
  if (isDrifted) return { label: "Drifted", tone: "warn" };
  if (health === "Progressing") return { label: health, tone: "busy" };
  return { label: health === "Healthy" ? health : sync, tone: "good" };
}
