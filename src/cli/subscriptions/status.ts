import { timestamp } from "../../api/conditions.ts";
import { Problem } from "../../api/problem.ts";
import { subscriptions } from "../../api/subscription.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ConnectionError } from "../../kube/errors.ts";
import { isSilent } from "../../verdict/hub.ts";
import { type VerdictState, worstFirst } from "../../verdict/verdict.ts";
import { findSubscription, withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject, printObjects } from "../output.ts";
import { interrupted, print, warn } from "../terminal.ts";
import { HubWatch } from "./hub-watch.ts";
import { type StatusOutput, viewAll, viewOne } from "./status-view.ts";

interface Flags extends ClusterFlags {
  allNamespaces?: boolean;
  clusters?: boolean;
  watch?: boolean;
  exitCode?: boolean;
  output?: OutputFormat;
}

const pollInterval = 1000;

/** 1 is left for a failure of the command itself. */
const exitCodes: Record<VerdictState, number> = {
  healthy: 0,
  suspended: 0,
  failed: 2,
  waiting: 3,
  unknown: 4,
  progressing: 5,
};

export function statusCommand(name: string | undefined, flags: Flags): Promise<void> {
  if (flags.watch && flags.output)
    throw new Problem("InvalidFlag", "--watch prints text; for objects use: kubectl get appsub --watch -o json");
  return withCluster(flags, async (cluster, namespace) => {
    const scope = flags.allNamespaces ? undefined : flags.namespace;
    const hubs = new HubWatch(cluster);
    const view = (): Promise<StatusOutput> =>
      name ? viewOne(cluster, hubs, name, namespace) : viewAll(cluster, hubs, scope, flags.clusters);
    if (flags.watch) return follow(cluster, async () => (await view()).text);
    if (flags.output) {
      if (name) printObject(await findSubscription(cluster, name, namespace), flags.output);
      else printObjects(await cluster.client.list(subscriptions, { namespace: scope }), flags.output);
      if (flags.exitCode) process.exitCode = exitCodeOf(await view());
      return;
    }
    const seen = await view();
    const { text, hub } = seen;
    if (text) print(text);
    else warn(`No Subscriptions found${scope ? ` in the namespace "${scope}"` : ""}.`);
    if (text && !name && hub.state === "unknown" && !isSilent(hub)) warn(`Note: ${hub.message}.`);
    if (flags.exitCode) process.exitCode = exitCodeOf(seen);
  });
}

/** A hub that cannot be seen does not count, or a tenant could never get 0. */
function exitCodeOf({ verdicts, hub }: StatusOutput): number {
  const all = isSilent(hub) ? [...verdicts, { state: "failed" } as const] : verdicts;
  return exitCodes[all.toSorted(worstFirst)[0]?.state ?? "healthy"];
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
