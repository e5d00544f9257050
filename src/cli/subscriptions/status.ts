import { timestamp } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { clustersInReport, subscriptionReports } from "../../api/subscription-report.ts";
import { subscriptionStatuses } from "../../api/subscription-status.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ConnectionError, hasStatus } from "../../kube/errors.ts";
import { hasLostFields, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { findSubscription, withCluster } from "../connect.ts";
import { listCurations } from "../curator/curations.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject, printObjects } from "../output.ts";
import { interrupted, print, warn } from "../terminal.ts";
import { clusterTable, describe, overview } from "./status-text.ts";

interface Flags extends ClusterFlags {
  allNamespaces?: boolean;
  clusters?: boolean;
  watch?: boolean;
  output?: OutputFormat;
}

const pollInterval = 1000;

export function statusCommand(name: string | undefined, flags: Flags): Promise<void> {
  if (flags.watch && flags.output)
    throw new Problem("InvalidFlag", "--watch prints text; for objects use: kubectl get appsub --watch -o json");
  return withCluster(flags, async (cluster, namespace) => {
    const scope = flags.allNamespaces ? undefined : flags.namespace;
    if (flags.output && name) return printObject(await findSubscription(cluster, name, namespace), flags.output);
    if (flags.output) return printObjects(await cluster.client.list(subscriptions, { namespace: scope }), flags.output);
    const view = (): Promise<string> =>
      name ? describeOne(cluster, name, namespace) : describeAll(cluster, scope, flags);
    if (flags.watch) return follow(cluster, view);
    const text = await view();
    if (text) print(text);
    else warn(`No Subscriptions found${scope ? ` in the namespace "${scope}"` : ""}.`);
  });
}

async function describeOne(cluster: Cluster, name: string, namespace: string): Promise<string> {
  const { client } = cluster;
  const stored = await findSubscription(cluster, name, namespace);
  const details = await client.get(subscriptionStatuses, stored.metadata);
  const subscription = withWholeStatus(stored, details);
  const report =
    subscription.status?.clusters && (await client.get(subscriptionReports, stored.metadata).catch(ignoreUnreadable));
  return describe(subscription, details?.statuses?.packages ?? [], clustersInReport(report));
}

async function describeAll(cluster: Cluster, namespace: string | undefined, flags: Flags): Promise<string> {
  const { client } = cluster;
  const found = await withWholeStatuses(cluster, await client.list(subscriptions, { namespace }), namespace);
  const hasFleets = found.some(({ status }) => status?.clusters);
  const reports = hasFleets
    ? await client.list(subscriptionReports, { namespace, metadataOnly: true }).catch(ignoreUnreadable)
    : [];
  const fleets = (reports ?? []).flatMap((report) => {
    const clusters = clustersInReport(report);
    const isShown =
      flags.clusters ||
      clusters.some(({ sync, health, isDrifted }) => sync !== "Synced" || health !== "Healthy" || isDrifted);
    return isShown && clusters.length > 0 ? [`${fullName(report.metadata)}:\n${clusterTable(clusters)}`] : [];
  });
  return [found.length > 0 && overview(found), ...fleets, await listCurations(cluster, namespace)]
    .filter(Boolean)
    .join("\n\n");
}

function ignoreUnreadable(error: unknown): undefined {
  if (!hasStatus(error, 403, 404)) throw error;
}

/** Polls, since one view is made of several kinds. On a terminal each view replaces the last. */
async function follow({ clock }: Cluster, view: () => Promise<string>): Promise<void> {
  const stop = new AbortController();
  void interrupted().then(() => stop.abort());
  for (let shown: string | undefined; !stop.signal.aborted; await sleep(clock, pollInterval, stop.signal)) {
    const text = await view().catch((error: unknown) => {
      if (!(error instanceof ConnectionError) || shown === undefined) throw error;
      return error.message;
    });
    if (text === shown) continue;
    shown = text;
    if (process.stdout.isTTY) process.stdout.write("\x1b[H\x1b[2J");
    print(`${timestamp(clock.now())}\n${text || "No Subscriptions found."}\n`);
  }
}

async function withWholeStatuses(
  { client }: Cluster,
  found: Subscription[],
  namespace: string | undefined,
): Promise<Subscription[]> {
  if (!found.some(({ status }) => hasLostFields(status))) return found;
  const all = await client.list(subscriptionStatuses, { namespace, metadataOnly: true }).catch(() => []);
  const details = new Map(all.map((each) => [fullName(each.metadata), each]));
  return found.map((subscription) => withWholeStatus(subscription, details.get(fullName(subscription.metadata))));
}
