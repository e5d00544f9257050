import { groupBy } from "../../api/collections.ts";
import { fullName } from "../../api/object.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import { type ReportedCluster, syncStates } from "../../api/subscription-report.ts";
import type { PackageStatus } from "../../api/subscription-status.ts";
import { count, firstFew, formatCommit, shortRevision, truncate } from "../../api/text.ts";
import { isRolledBack } from "../../subscription/source/pin.ts";
import { stateOf } from "../../subscription/status/display.ts";
import { failingCondition } from "../../verdict/subscription.ts";
import { type Verdict, worstFirst } from "../../verdict/verdict.ts";
import { table } from "../terminal.ts";

export function verdictCell({ state, reason }: Verdict): string {
  return state === "healthy" ? state : `${state} (${reason})`;
}

export function hubLine(hub: Verdict): string {
  return `${verdictCell(hub)} ${hub.message}`;
}

const maxRows = 30;

/** Empty without rows. The worst come first. */
export function verdictTable(title: string, judged: readonly { name: string; verdict: Verdict }[]): string {
  const rows = judged
    .toSorted((a, b) => worstFirst(a.verdict, b.verdict))
    .slice(0, maxRows)
    .map(({ name, verdict }) => [name, verdictCell(verdict), truncate(verdict.message, 200)]);
  const more = judged.length > maxRows ? `\nand ${judged.length - maxRows} more` : "";
  return rows.length > 0 ? table([[title, "VERDICT", "MESSAGE"], ...rows]) + more : "";
}

export function overview(found: readonly { subscription: Subscription; verdict: Verdict }[]): string {
  const hasFleets = found.some(({ subscription }) => subscription.status?.clusters);
  const rows = found.map(({ subscription, verdict }) => {
    const { metadata, status } = subscription;
    const { ready, healthy, message: note } = stateOf(subscription);
    // A healthy one may still say when its time window opens, or what waits to be promoted.
    const message = verdict.state === "healthy" ? note : verdict.message;
    const revision = shortRevision(status?.revision ?? "-");
    return [
      metadata.namespace ?? "",
      metadata.name,
      ready,
      healthy,
      revision,
      String(status?.objects ?? "-"),
      ...(hasFleets ? [status?.clusters ? `${status.clusters.healthy}/${status.clusters.total}` : "-"] : []),
      verdictCell(verdict),
      truncate(message, 140),
    ];
  });
  return table([
    [
      "NAMESPACE",
      "NAME",
      "READY",
      "HEALTHY",
      "REVISION",
      "OBJECTS",
      ...(hasFleets ? ["CLUSTERS"] : []),
      "VERDICT",
      "MESSAGE",
    ],
    ...rows,
  ]);
}

export function describe(
  subscription: Subscription,
  packages: readonly PackageStatus[],
  clusters: readonly ReportedCluster[],
  { verdict, hub }: { verdict: Verdict; hub: Verdict },
): string {
  const { metadata, spec, status = {} } = subscription;
  const { ready, message } = stateOf(subscription);
  const conditions = (status.conditions ?? []).filter(
    ({ type }) => !["Reconciling", "Stalled", failingCondition].includes(type),
  );
  const fields = [
    ["Subscription:", fullName(metadata)],
    ["Verdict:", `${verdictCell(verdict)} ${verdict.state === "healthy" ? "" : truncate(verdict.message, 300)}`],
    ["Hub:", hubLine(hub)],
    ["Channel:", spec.channel],
    ["Revision:", status.revision ?? "-"],
    ...(status.attemptedRevision && status.attemptedRevision !== status.revision
      ? [["Attempted:", status.attemptedRevision]]
      : []),
    ...(status.lastChange ? [["Last change:", formatCommit(status.lastChange)]] : []),
    ...(!isRolledBack(subscription)
      ? []
      : [["Pinned:", `by a rollback; to undo that: fleetsync rollback ${fullName(metadata)} --unpin`]]),
    ...promotionFields(status),
    ...transportFields(clusters),
    ...rolloutFields(status),
    ["Updated:", status.lastUpdateTime ?? "-"],
    ...(conditions.length > 0 && ready !== "Unknown"
      ? conditions.map((condition) => [
          `${condition.type}:`,
          `${condition.status} (${condition.reason}) ${condition.message}`,
        ])
      : [["Ready:", `${ready} ${message}`]]),
  ];
  const objects = packages.map((item) => [
    item.kind ?? "",
    item.namespace ?? "",
    item.name ?? "",
    item.phase ?? "Waiting",
    item.message ?? "",
  ]);
  const { heldDeletions: held } = status;
  const unlisted = status.clusters ? 0 : (status.objects ?? 0) - objects.length;
  return [
    table(fields),
    section("Held deletions:", held && [...held.objects, ...(held.omitted ? [`and ${held.omitted} more`] : [])]),
    section("Notices:", status.notices),
    clusters.length > 0 && clusterTable(clusters),
    objects.length > 0 && table([["KIND", "NAMESPACE", "NAME", "PHASE", "MESSAGE"], ...objects]),
    unlisted > 0 && `and ${unlisted} more objects`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function section(title: string, lines: readonly string[] = []): string | false {
  return lines.length > 0 && [title, ...lines].join("\n  ");
}

/** Names the clusters that get works only where others get a Delivery. */
function transportFields(clusters: readonly ReportedCluster[]): string[][] {
  const byTransport = groupBy(clusters, ({ transport }) => transport);
  const { length: delivered } = byTransport.get("Delivery") ?? [];
  const byWorks = byTransport.get("Works")?.map(({ name }) => name) ?? [];
  const which = delivered > 0 ? ` (${firstFew(byWorks, 5, ", ")})` : "";
  const parts = [
    delivered > 0 && `Deliveries to ${count(delivered, "cluster")}`,
    byWorks.length > 0 && `ManifestWorks to ${count(byWorks.length, "cluster")}${which}`,
  ].filter(Boolean);
  return parts.length > 0 ? [["Sent in:", parts.join("; ")]] : [];
}

function promotionFields({ promotion }: SubscriptionState): string[][] {
  if (!promotion) return [];
  const { from, mode, phase, message } = promotion;
  return [
    ["Promoted from:", `${from} (${mode})`],
    ["Promotion:", `${phase}: ${message}`],
  ];
}

function rolloutFields({ rollout }: SubscriptionState): string[][] {
  if (!rollout) return [];
  const { phase, revision, stage, stages } = rollout;
  const progress = stages.map(({ name, done, clusters }) => `${name === stage ? "> " : ""}${name} ${done}/${clusters}`);
  return [["Rollout:", `${phase} (${shortRevision(revision)}): ${progress.join(", ")}`]];
}

/** A row for each cluster; a large fleet gets one for each group of clusters in the same state, the worst first. */
export function clusterTable(clusters: readonly ReportedCluster[]): string {
  const isLarge = clusters.length > maxRows;
  const ordered = isLarge ? syncStates.flatMap((state) => clusters.filter(({ sync }) => sync === state)) : clusters;
  const groups = groupBy(ordered, ({ name, ...summary }) => (isLarge ? JSON.stringify(summary) : name));
  const rows = Array.from(groups.values(), (group) => {
    const { revision = "-", sync, health, stage = "-", message = "", isDrifted } = group[0] as ReportedCluster;
    return [
      firstFew(
        group.map(({ name }) => name),
        2,
        ", ",
      ),
      shortRevision(revision),
      sync,
      health,
      stage,
      message || (isDrifted ? "drifted" : ""),
    ];
  });
  return table([["CLUSTER", "REVISION", "SYNC", "HEALTH", "STAGE", "MESSAGE"], ...rows]);
}
