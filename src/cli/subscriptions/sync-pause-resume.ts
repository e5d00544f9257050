import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { count } from "../../api/text.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { gateOf } from "../../subscription/schedule/gate.ts";
import { findSubscription, withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { print, warn } from "../terminal.ts";
import { sendRequest, untilPaused, untilResumed, untilSynced, type WaitCondition, waitFor } from "./requests.ts";

interface Flags extends ClusterFlags {
  selector?: string;
  all?: boolean;
  allNamespaces?: boolean;
  wait?: boolean;
  timeout: number;
}

/** Runs a command on one Subscription, and says what it did. */
type Action = (cluster: Cluster, subscription: Subscription) => Promise<string>;

const concurrency = 16;

export function syncCommand(names: string[], flags: Flags): Promise<void> {
  return runOnEach(names, flags, untilSynced, async (cluster, subscription) => {
    const { namespace, name } = subscription.metadata;
    const gate = gateOf(subscription, cluster.clock.now());
    if (gate.state === "paused")
      throw new Problem("Paused", `it is paused; run: fleetsync resume -n ${namespace} ${name}`);
    if (gate.state === "invalid") throw gate.problem;
    await sendRequest(cluster, subscription, { sync: true });
    return gate.state === "closed" ? `sync requested; ${gate.message}` : "sync requested";
  });
}

export function pauseCommand(names: string[], flags: Flags): Promise<void> {
  return runOnEach(names, flags, untilPaused, async (cluster, subscription) => {
    if (isPaused(subscription)) return "already paused";
    await sendRequest(cluster, subscription, { paused: true });
    return "paused";
  });
}

/** Resuming requests no sync, because a sync would also bring back clusters that were deleted on purpose. */
export function resumeCommand(names: string[], flags: Flags): Promise<void> {
  return runOnEach(names, flags, untilResumed, async (cluster, subscription) => {
    if (!isPaused(subscription)) return "not paused";
    await sendRequest(cluster, subscription, { paused: false });
    return "resumed";
  });
}

/** One Subscription's failure does not stop the others. All are acted on before any is waited for. */
function runOnEach(names: string[], flags: Flags, check: WaitCondition, action: Action): Promise<void> {
  return withCluster(flags, async (cluster, namespace) => {
    const chosen = await selectSubscriptions(cluster, names, namespace, flags);
    const deadline = cluster.clock.now() + flags.timeout;
    const failed = new Set<Subscription>();
    const forEach = (work: (subscription: Subscription) => Promise<string | undefined>): Promise<void> =>
      forEachConcurrently(
        chosen.filter((subscription) => !failed.has(subscription)),
        concurrency,
        async (subscription) => {
          const key = fullName(subscription.metadata);
          try {
            const result = await work(subscription);
            if (result) print(`${key}: ${result}`);
          } catch (error) {
            if (chosen.length === 1) throw new Problem("Failed", `${key}: ${messageOf(error)}`, { cause: error });
            warn(`${key}: ${messageOf(error)}`);
            failed.add(subscription);
          }
        },
      );

    await forEach((subscription) => action(cluster, subscription).then((done) => (flags.wait ? undefined : done)));
    if (flags.wait) await forEach((subscription) => waitFor(cluster, subscription, check, deadline));
    if (failed.size > 0)
      throw new Problem("Failed", `${failed.size} of ${count(chosen.length, "Subscription")} failed`);
  });
}

/** Every name is looked up before anything is changed, so a mistyped name changes nothing. */
async function selectSubscriptions(
  cluster: Cluster,
  names: string[],
  namespace: string,
  flags: Flags,
): Promise<Subscription[]> {
  const { selector, all, allNamespaces } = flags;
  // An empty selector matches everything, and is most likely an unset variable.
  if (selector?.trim() === "")
    throw new Problem("InvalidFlag", "the selector is empty; to choose every one, use --all");
  if ([names.length > 0, selector, all].filter(Boolean).length !== 1)
    throw new Problem("InvalidFlag", "choose Subscriptions in one way: by name, with -l, or with --all");
  if (names.length > 0) {
    if (allNamespaces) throw new Problem("InvalidFlag", "-A goes with -l or --all; write namespace/name instead");
    const found = await Promise.all(names.map((name) => findSubscription(cluster, name, namespace)));
    return [...new Map(found.map((each) => [each.metadata.uid, each])).values()];
  }
  const scope = allNamespaces ? undefined : namespace;
  const found = await cluster.client.list(subscriptions, { namespace: scope, labelSelector: selector });
  if (found.length > 0) return found;
  const where = scope ? ` in the namespace "${scope}"; -A looks in all` : "";
  throw new Problem("NotFound", `there is no Subscription${selector ? ` that matches "${selector}"` : ""}${where}`);
}
