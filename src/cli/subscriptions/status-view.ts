import { clusterCurators } from "../../api/curator/cluster-curator.ts";
import { fullName, type KubeObject, type ResourceOf } from "../../api/object.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { subscriptions } from "../../api/subscription.ts";
import { clustersInReport, subscriptionReports } from "../../api/subscription-report.ts";
import { subscriptionStatuses } from "../../api/subscription-status.ts";
import { managedClustersUpgrades } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { hasLostFields, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { judgeCluster } from "../../verdict/cluster.ts";
import { controllerScope, isSilent, subscriptionScope, unlessSilent } from "../../verdict/hub.ts";
import { judgeCuration, judgeUpgrade } from "../../verdict/operations.ts";
import { judgeSubscription, judgeTarget } from "../../verdict/subscription.ts";
import { needsAttention, type Verdict } from "../../verdict/verdict.ts";
import { findSubscription } from "../connect.ts";
import { describeCurations } from "../curator/curations.ts";
import type { HubWatch } from "./hub-watch.ts";
import { clusterTable, describe, hubLine, overview, verdictTable } from "./status-text.ts";

/** What `fleetsync status` has read. */
export interface StatusOutput {
  readonly text: string;
  /** Of everything that the text is about, but for the hub. */
  readonly verdicts: readonly Verdict[];
  readonly hub: Verdict;
}

export async function viewOne(
  cluster: Cluster,
  hubs: HubWatch,
  name: string,
  namespace: string,
): Promise<StatusOutput> {
  const { client, clock } = cluster;
  const stored = await findSubscription(cluster, name, namespace);
  const details = await client.get(subscriptionStatuses, stored.metadata);
  const subscription = withWholeStatus(stored, details);
  const report =
    subscription.status?.clusters && (await client.get(subscriptionReports, stored.metadata).catch(ignoreUnreadable));
  const hub = await hubs.read([subscriptionScope(stored)]);
  const verdict = unlessSilent(judgeSubscription(subscription, clock.now()), hub);
  const text = describe(subscription, details?.statuses?.packages ?? [], clustersInReport(report), { verdict, hub });
  return { text, verdicts: [verdict], hub };
}

export async function viewAll(
  cluster: Cluster,
  hubs: HubWatch,
  namespace: string | undefined,
  showsEveryCluster = false,
): Promise<StatusOutput> {
  const { client, clock } = cluster;
  const list = async <T extends KubeObject>(resource: ResourceOf<T>, metadataOnly = false): Promise<T[]> =>
    (await client.list(resource, { namespace, metadataOnly }).catch(ignoreUnreadable)) ?? [];
  const stored = await client.list(subscriptions, { namespace });
  const [details, upgrades, curators, clusters] = await Promise.all([
    stored.some(({ status }) => hasLostFields(status)) ? list(subscriptionStatuses, true) : [],
    list(managedClustersUpgrades),
    list(clusterCurators),
    namespace ? [] : list(managedClusters),
  ]);
  const detailsOf = new Map(details.map((each) => [fullName(each.metadata), each]));
  const found = stored.map((each) => withWholeStatus(each, detailsOf.get(fullName(each.metadata))));
  const reports = found.some(({ status }) => status?.clusters) ? await list(subscriptionReports, true) : [];
  const hub = await hubs.read([
    ...found.map(subscriptionScope),
    ...(clusters.length > 0 ? [controllerScope("registration")] : []),
    ...(upgrades.length > 0 ? [controllerScope("upgrade")] : []),
    ...(curators.length > 0 ? [controllerScope("curator")] : []),
  ]);

  const now = clock.now();
  const subscribed = found.map((subscription) => ({
    subscription,
    verdict: unlessSilent(judgeSubscription(subscription, now), hubs.judge([subscriptionScope(subscription)])),
  }));
  const fleets = reports.flatMap((report) => {
    const targets = clustersInReport(report);
    const isShown = showsEveryCluster || targets.some((target) => judgeTarget(target).state !== "healthy");
    return isShown && targets.length > 0 ? [`${fullName(report.metadata)}:\n${clusterTable(targets)}`] : [];
  });
  const troubled = clusters
    .map((each) => ({ name: each.metadata.name, verdict: judgeCluster(each, now) }))
    .filter(({ verdict }) => needsAttention(verdict));
  const upgrading = upgrades
    .map((each) => ({ name: fullName(each.metadata), verdict: judgeUpgrade(each) }))
    .filter(({ verdict }) => verdict.state !== "healthy");
  const sections = [
    isSilent(hub) && `Hub: ${hubLine(hub)}`,
    found.length > 0 && overview(subscribed),
    ...fleets,
    verdictTable("MANAGED CLUSTER", troubled),
    verdictTable("UPGRADE", upgrading),
    describeCurations(curators, false),
  ];
  const verdicts = [...subscribed, ...troubled, ...upgrading].map(({ verdict }) => verdict);
  return {
    text: sections.filter(Boolean).join("\n\n"),
    verdicts: [...verdicts, ...curators.map(judgeCuration)],
    hub,
  };
}

function ignoreUnreadable(error: unknown): undefined {
  if (!hasStatus(error, 403, 404)) throw error;
}
