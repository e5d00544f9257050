import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { subscriptionStatuses } from "../../api/subscription-status.ts";
import { shortRevision } from "../../api/text.ts";
import { withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { isRolledBack, pinPatch, unpinPatch } from "../../subscription/source/pin.ts";
import { type History, previousGood } from "../../subscription/status/history.ts";
import { findSubscription, withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { print, table } from "../terminal.ts";

interface Flags extends ClusterFlags {
  to?: string;
  list?: boolean;
  unpin?: boolean;
  dryRun?: boolean;
}

export function rollbackCommand(name: string, flags: Flags): Promise<void> {
  return withCluster(flags, async (cluster, namespace) => {
    const stored = await findSubscription(cluster, name, namespace);
    const subscription = withWholeStatus(stored, await cluster.client.get(subscriptionStatuses, stored.metadata));
    const { metadata, status = {} } = subscription;
    const key = fullName(metadata);
    if (flags.list) return print(historyTable(subscription));
    if (flags.unpin && !isRolledBack(subscription)) throw new Problem("NotPinned", `${key} has not been rolled back`);

    const revision = flags.unpin
      ? undefined
      : chooseRevision(key, status.history ?? [], flags.to, previousGood(status)?.revision);
    const patch = revision ? pinPatch(subscription, revision) : unpinPatch(subscription);
    await cluster.client.patch(subscriptions, metadata, patch, { dryRun: flags.dryRun });
    const done = flags.dryRun ? "would be" : "is";
    if (!revision) return print(`${key} ${done} unpinned.`);
    print(`${key} ${done} pinned to ${shortRevision(revision)}. To undo that: fleetsync rollback ${key} --unpin`);
    if (isPaused(subscription)) print(`It is paused, so nothing happens until: fleetsync resume ${key}`);
  });
}

function chooseRevision(
  key: string,
  history: History,
  wanted: string | undefined,
  previous: string | undefined,
): string {
  const matches = history.map(({ revision }) => revision).filter((revision) => wanted && revision.startsWith(wanted));
  const chosen = wanted === undefined ? previous : matches.length === 1 && matches[0];
  if (chosen) return chosen;
  const what =
    wanted === undefined ? "no earlier good revision" : `no single good revision that starts with "${wanted}"`;
  throw new Problem("NoHistory", `${key} has ${what}; see: fleetsync rollback ${key} --list`);
}

function historyTable({ status = {} }: Subscription): string {
  const previous = previousGood(status);
  const rows = (status.history ?? []).map((entry) => [
    entry.revision,
    entry.since,
    entry === previous ? "a rollback goes here" : entry.revision === status.attemptedRevision ? "current" : "",
  ]);
  return rows.length > 0
    ? table([["REVISION", "GOOD SINCE", ""], ...rows])
    : "No revision has been applied and healthy yet.";
}
