import { findCondition } from "../../api/conditions.ts";
import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { type PackageStatus, subscriptionStatuses } from "../../api/subscription-status.ts";
import { shortRevision, truncate } from "../../api/text.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasLostFields, withWholeStatus } from "../../subscription/status-copy.ts";
import { findSubscription, withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject, printObjects } from "../output.ts";
import { print, table, warn } from "../terminal.ts";

interface Flags extends ClusterFlags {
  allNamespaces?: boolean;
  output?: OutputFormat;
}

export function statusCommand(name: string | undefined, flags: Flags): Promise<void> {
  return withCluster(flags, async (cluster, namespace) => {
    if (name) {
      const subscription = await findSubscription(cluster, name, namespace);
      if (flags.output) return printObject(subscription, flags.output);
      const details = await cluster.client.get(subscriptionStatuses, subscription.metadata);
      return print(describe(withWholeStatus(subscription, details), details?.statuses?.packages ?? []));
    }
    const scope = flags.allNamespaces ? undefined : flags.namespace;
    const found = await cluster.client.list(subscriptions, { namespace: scope });
    if (flags.output) printObjects(found, flags.output);
    else if (found.length > 0) print(overview(await withWholeStatuses(cluster, found, scope)));
    else warn(`No Subscriptions found${scope ? ` in the namespace "${scope}"` : ""}.`);
  });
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

function overview(found: readonly Subscription[]): string {
  const rows = found.map((subscription) => {
    const { metadata, status } = subscription;
    const { ready, healthy, message } = stateOf(subscription);
    const revision = shortRevision(status?.revision ?? "-");
    return [
      metadata.namespace ?? "",
      metadata.name,
      ready,
      healthy,
      revision,
      String(status?.objects ?? "-"),
      truncate(message, 140),
    ];
  });
  return table([["NAMESPACE", "NAME", "READY", "HEALTHY", "REVISION", "OBJECTS", "MESSAGE"], ...rows]);
}

/** Where OCM's controller wrote the status there are no conditions, and the phase is all there is to go by. */
function stateOf(subscription: Subscription): { ready: string; healthy: string; message: string } {
  const { metadata, status } = subscription;
  const [ready, healthy, drifted] = ["Ready", "Healthy", "Drifted"].map((type) =>
    findCondition(status?.conditions, type),
  );
  if (isPaused(subscription)) return { ready: "Paused", healthy: "-", message: "" };
  if (!ready && status?.phase) {
    return {
      ready: status.phase === "Subscribed" && !status.reason ? "True" : "False",
      healthy: "-",
      message: status.reason ?? "",
    };
  }
  if (!ready || ready.observedGeneration !== metadata.generation) {
    return {
      ready: "Unknown",
      healthy: "-",
      message: "not synced yet; if this lasts, check that fleetsync is running",
    };
  }
  const trouble = [ready, healthy].find((condition) => condition?.status !== "True") ?? drifted;
  return {
    ready: ready.reason === "Blocked" ? "Blocked" : ready.status,
    healthy: healthy?.status ?? "-",
    message: trouble?.message ?? status?.reason ?? "",
  };
}

function describe(subscription: Subscription, packages: readonly PackageStatus[]): string {
  const { metadata, spec, status = {} } = subscription;
  const { ready, message } = stateOf(subscription);
  const conditions = (status.conditions ?? []).filter(({ type }) => type !== "Reconciling" && type !== "Stalled");
  const facts = [
    ["Subscription:", fullName(metadata)],
    ["Channel:", spec.channel],
    ["Revision:", status.revision ?? "-"],
    ...(status.attemptedRevision && status.attemptedRevision !== status.revision
      ? [["Attempted:", status.attemptedRevision]]
      : []),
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
  const unlisted = (status.objects ?? 0) - objects.length;
  return [
    table(facts),
    section("Held deletions:", status.heldDeletions?.objects),
    section("Notices:", status.notices),
    objects.length > 0 && table([["KIND", "NAMESPACE", "NAME", "PHASE", "MESSAGE"], ...objects]),
    unlisted > 0 && `and ${unlisted} more objects`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function section(title: string, lines: readonly string[] = []): string | false {
  return lines.length > 0 && [title, ...lines].join("\n  ");
}
