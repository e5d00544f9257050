import { groupBy } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { annotations, hostingLabelOf, labels } from "../../api/keys.ts";
import { typeMeta } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import {
  type ClusterGroups,
  type SubscriptionReport,
  subscriptionReports,
  syncStates,
} from "../../api/subscription-report.ts";
import { truncate } from "../../api/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Line } from "../fleet/cluster-status.ts";
import type { FleetOutcome } from "../fleet/result.ts";

export const reportCaps = { resources: 2000, messages: 100, annotationBytes: 200_000 };

type Result = "deployed" | "failed" | "propagationFailed";

export function reportOf({ metadata }: Subscription, { lines: all, objects = [] }: FleetOutcome): SubscriptionReport {
  const { name, namespace, uid = "" } = metadata;
  const lines = all.filter(({ sync }) => sync !== "Leaving");
  const results = lines.flatMap((line) => {
    const result = resultOf(line);
    return result ? [{ source: line.name, result }] : [];
  });
  const amount = (wanted: Result): string => String(results.filter(({ result }) => result === wanted).length);
  return {
    ...typeMeta(subscriptionReports),
    metadata: {
      name,
      namespace,
      labels: { [labels.hostingSubscription]: hostingLabelOf(metadata) },
      annotations: { [annotations.clusters]: JSON.stringify(standingsOf(all)) },
      ownerReferences: [{ ...typeMeta(subscriptions), name, uid }],
    },
    reportType: "Application",
    summary: {
      clusters: String(lines.length),
      deployed: amount("deployed"),
      failed: amount("failed"),
      inProgress: String(lines.length - results.length),
      propagationFailed: amount("propagationFailed"),
    },
    results,
    resources: objects.slice(0, reportCaps.resources).map(({ apiVersion, kind, metadata: own }) => ({
      apiVersion,
      kind,
      name: truncate(own.name, 253),
      namespace: own.namespace && truncate(own.namespace, 63),
    })),
  };
}

function resultOf({ sync, reason }: Line): Result | undefined {
  if (sync === "Failed") return reason === "ApplyFailed" ? "failed" : "propagationFailed";
  return sync === "Synced" ? "deployed" : undefined;
}

/** The worst come first, so that what the caps leave out is what needs no one. */
function standingsOf(lines: readonly Line[]): ClusterGroups {
  const messages = new Set<string>();
  const capped = syncStates.flatMap((state) =>
    lines
      .filter(({ sync }) => sync === state)
      .map(({ name, sync, health, revision, stage, message: whole }) => {
        const isShown = whole && (messages.has(whole) || (messages.size < reportCaps.messages && messages.add(whole)));
        return {
          name,
          standing: { sync, health, revision, stage, message: isShown ? truncate(whole, 400) : undefined },
        };
      }),
  );
  let room = reportCaps.annotationBytes;
  return [...groupBy(capped, ({ standing }) => JSON.stringify(standing))].flatMap(([text, group]) => {
    room -= Buffer.byteLength(text) + 16;
    const clusters = group
      .map(({ name }) => name)
      .filter((name) => {
        room -= name.length + 3;
        return room > 0;
      });
    return group[0] && clusters.length > 0 ? [{ ...group[0].standing, clusters }] : [];
  });
}

/** Keeps one Subscription's report, and writes it only when it has something new to say. */
export class ReportWriter {
  readonly #client: KubeClient;
  /** Empty when there is known to be no report. */
  #digest: string | undefined;

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async write(subscription: Subscription, outcome: FleetOutcome): Promise<void> {
    const { metadata } = subscription;
    const report = outcome.objects || outcome.lines.length > 0 ? reportOf(subscription, outcome) : undefined;
    const known = this.#digest ?? digestOfReport(await this.#client.get(subscriptionReports, metadata));
    this.#digest = undefined;
    if (known !== digestOfReport(report))
      await (report ? this.#store(report, known !== "") : this.#client.delete(subscriptionReports, metadata));
    this.#digest = digestOfReport(report);
  }

  async #store(report: SubscriptionReport, exists: boolean): Promise<void> {
    const options = { metadataOnly: true };
    const patched =
      exists && (await this.#client.patch(subscriptionReports, report.metadata, report, options).catch(ignoreNotFound));
    if (!patched) await this.#client.create(subscriptionReports, report, options).catch(ignoreNotFound);
  }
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
