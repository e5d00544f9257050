import { groupBy } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { annotations, hostingLabelOf, labels } from "../../api/keys.ts";
import { typeMeta, untrackedFields } from "../../api/object.ts";
import type { SubscriptionState } from "../../api/subscription.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import {
  type ClusterGroups,
  clustersInReport,
  type SubscriptionReport,
  subscriptionReports,
  syncStates,
} from "../../api/subscription-report.ts";
import { truncate } from "../../api/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { ClusterStatus, FleetStatus } from "../destination.ts";

const reportCaps = { resources: 2000, messages: 100, annotationBytes: 200_000 };

type Result = "deployed" | "failed" | "propagationFailed";

export function countClusters(clusters: readonly ClusterStatus[]): NonNullable<SubscriptionState["clusters"]> {
  const bySync = groupBy(clusters, ({ sync }) => sync);
  const amount = (sync: ClusterStatus["sync"]): number => bySync.get(sync)?.length ?? 0;
  return {
    total: clusters.length - amount("Leaving"),
    synced: amount("Synced"),
    healthy: bySync.get("Synced")?.filter(({ health }) => health === "Healthy").length ?? 0,
    updating: amount("Updating"),
    waiting: amount("Waiting"),
    failed: amount("Failed"),
    unreachable: amount("Unreachable"),
    leaving: amount("Leaving"),
  };
}

export function reportOf(
  { metadata }: Subscription,
  { clusters: all, declared = [] }: FleetStatus,
): SubscriptionReport {
  const { name, namespace, uid = "" } = metadata;
  const statuses = all.filter(({ sync }) => sync !== "Leaving");
  const results = statuses.flatMap((status) => {
    const result = resultOf(status);
    return result ? [{ source: status.name, result }] : [];
  });
  const amount = (wanted: Result): string => String(results.filter(({ result }) => result === wanted).length);
  return {
    ...typeMeta(subscriptionReports),
    metadata: {
      name,
      namespace,
      labels: { [labels.hostingSubscription]: hostingLabelOf(metadata) },
      annotations: { [annotations.clusters]: JSON.stringify(groupClusters(all)) },
      ownerReferences: [{ ...typeMeta(subscriptions), name, uid }],
    },
    reportType: "Application",
    summary: {
      clusters: String(statuses.length),
      deployed: amount("deployed"),
      failed: amount("failed"),
      inProgress: String(statuses.length - results.length),
      propagationFailed: amount("propagationFailed"),
    },
    results,
    resources: declared.slice(0, reportCaps.resources).map(({ apiVersion, kind, metadata: own }) => ({
      apiVersion,
      kind,
      name: truncate(own.name, 253),
      namespace: own.namespace && truncate(own.namespace, 63),
    })),
  };
}

function resultOf({ sync, reason }: ClusterStatus): Result | undefined {
  if (sync === "Failed") return reason === "ApplyFailed" ? "failed" : "propagationFailed";
  return sync === "Synced" ? "deployed" : undefined;
}

/** The worst come first, so that what the caps leave out is what needs no attention. */
function groupClusters(statuses: readonly ClusterStatus[]): ClusterGroups {
  const messages = new Set<string>();
  const capped = syncStates.flatMap((state) =>
    statuses
      .filter(({ sync }) => sync === state)
      .map(({ name, sync, health, revision, transport, isDrifted, stage, message: whole }) => {
        const isShown = whole && (messages.has(whole) || (messages.size < reportCaps.messages && messages.add(whole)));
        return {
          name,
          summary: {
            sync,
            health,
            revision,
            transport,
            isDrifted,
            stage,
            message: isShown ? truncate(whole, 400) : undefined,
          },
        };
      }),
  );
  let room = reportCaps.annotationBytes;
  return [...groupBy(capped, ({ summary }) => JSON.stringify(summary))].flatMap(([text, group]) => {
    room -= Buffer.byteLength(text) + 16;
    const clusters = group
      .map(({ name }) => name)
      .filter((name) => {
        room -= name.length + 3;
        return room > 0;
      });
    return group[0] && clusters.length > 0 ? [{ ...group[0].summary, clusters }] : [];
  });
}

/** Keeps one Subscription's report, and writes it only when it has something new to say. */
export class ReportWriter {
  readonly #client: KubeClient;
  /** Empty when there is known to be no report. */
  #digest: string | undefined;
  /** The revision that the last report gave each cluster. */
  #revisions = new Map<string, string | undefined>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async write(subscription: Subscription, fleet: FleetStatus): Promise<void> {
    const { metadata } = subscription;
    const known = this.#digest ?? (await this.#load(subscription));
    const clusters = fleet.clusters.map((each) =>
      each.awaitsReport ? { ...each, revision: this.#revisions.get(each.name) } : each,
    );
    this.#revisions = revisionsOf(clusters);
    const report = fleet.declared || clusters.length > 0 ? reportOf(subscription, { ...fleet, clusters }) : undefined;
    this.#digest = undefined;
    if (known !== digestOfReport(report))
      await (report ? this.#store(report, known !== "") : this.#client.delete(subscriptionReports, metadata));
    this.#digest = digestOfReport(report);
  }

  async #load({ metadata }: Subscription): Promise<string> {
    const stored = await this.#client.get(subscriptionReports, metadata);
    const isOwn = stored?.metadata.ownerReferences?.[0]?.uid === metadata.uid;
    if (isOwn && this.#revisions.size === 0) this.#revisions = revisionsOf(clustersInReport(stored));
    return digestOfReport(stored);
  }

  async #store(report: SubscriptionReport, exists: boolean): Promise<void> {
    const options = { metadataOnly: true };
    const patched =
      exists && (await this.#client.patch(subscriptionReports, report.metadata, report, options).catch(ignoreNotFound));
    const untracked = { ...report, metadata: { ...report.metadata, ...untrackedFields } };
    if (!patched) await this.#client.create(subscriptionReports, untracked, options).catch(ignoreNotFound);
  }
}

function revisionsOf(clusters: readonly ClusterStatus[]): Map<string, string | undefined> {
  return new Map(clusters.map(({ name, revision }) => [name, revision]));
}

/** By position, because the server returns each map with its keys sorted. */
function digestOfReport(report: SubscriptionReport | undefined): string {
  if (!report) return "";
  const { metadata, results = [], resources = [] } = report;
  return digestOf([
    metadata.ownerReferences?.[0]?.uid,
    metadata.annotations?.[annotations.clusters],
    results.map(({ source, result }) => [source, result]),
    resources.map(({ apiVersion, kind, name, namespace }) => [apiVersion, kind, name, namespace]),
  ]);
}
