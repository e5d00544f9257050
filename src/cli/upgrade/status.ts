import { findCondition, timestamp } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";
import {
  goalOf,
  type ManagedClustersUpgrade,
  managedClustersUpgrades,
  summarizeUpgrade,
  type UpgradedCluster,
  upgradeStateOf,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import { isRetryAsked, storedRecordOf } from "../../controllers/upgrade/record.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { controllerScope, isSilent, unlessSilent } from "../../verdict/hub.ts";
import { judgeUpgrade, judgeUpgradedCluster } from "../../verdict/operations.ts";
import type { Verdict } from "../../verdict/verdict.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject, printObjects } from "../output.ts";
import { HubWatch } from "../subscriptions/hub-watch.ts";
import { verdictCell } from "../subscriptions/status-text.ts";
import { interrupted, print, table, warn } from "../terminal.ts";
import { findUpgrade } from "./input.ts";

interface Flags extends ClusterFlags {
  allNamespaces?: boolean;
  watch?: boolean;
  output?: OutputFormat;
}

export async function statusCommand(name: string | undefined, flags: Flags): Promise<void> {
  if (flags.watch && flags.output)
    throw new Problem("InvalidFlag", "--watch prints text; for objects use: kubectl get mcu --watch -o json");
  await withCluster(flags, async (cluster, namespace) => {
    const readHub = (): Promise<Verdict> => new HubWatch(cluster).read([controllerScope("upgrade")]);
    if (name) {
      const upgrade = await findUpgrade(cluster, name, namespace);
      if (flags.output) return printObject(upgrade, flags.output);
      print(describe(upgrade, await readHub()));
      return flags.watch ? follow(cluster, [upgrade], upgrade.metadata.namespace, upgrade.metadata.name) : undefined;
    }
    const scope = flags.allNamespaces ? undefined : flags.namespace;
    const found = await cluster.client.list(managedClustersUpgrades, { namespace: scope });
    if (flags.output) printObjects(found, flags.output);
    else if (found.length > 0) print(overview(found, await readHub()));
    else warn(`No upgrades found${scope ? ` in the namespace "${scope}"` : ""}.`);
    if (flags.watch) await follow(cluster, found, scope);
  });
}

export function overview(found: readonly ManagedClustersUpgrade[], hub: Verdict): string {
  const rows = found.map((upgrade) => {
    const { phase } = summarizeUpgrade(upgrade);
    const verdict = unlessSilent(judgeUpgrade(upgrade), hub);
    const { namespace = "", name } = upgrade.metadata;
    return [namespace, name, goalOf(upgrade) ?? "-", phase, verdictCell(verdict), truncate(verdict.message, 140)];
  });
  return table([["NAMESPACE", "NAME", "VERSION", "STATE", "VERDICT", "MESSAGE"], ...rows]);
}

export function describe(upgrade: ManagedClustersUpgrade, hub: Verdict): string {
  const { phase, message } = summarizeUpgrade(upgrade);
  const verdict = unlessSilent(judgeUpgrade(upgrade), hub);
  const [version, channel] = [goalOf(upgrade), upgrade.spec?.clusterVersion?.channel];
  const remarks = ["Stream", "Conflict"].flatMap((type) => findCondition(upgrade.status?.conditions, type) ?? []);
  const facts = [
    ["Upgrade:", fullName(upgrade.metadata)],
    ...(version ? [["Version:", `${version}${channel ? ` (${channel})` : ""}`]] : []),
    ["State:", `${phase}: ${message}`],
    ["Verdict:", verdictCell(verdict) + (verdict.message === message ? "" : `: ${verdict.message}`)],
    ...(isSilent(hub) && !isSilent(verdict) ? [["Hub:", hub.message]] : []),
    ...remarks.map((remark) => [`${remark.type}:`, remark.message]),
  ];
  const rows = clustersOf(upgrade).map(({ entry, stage, platform, operators, message }) => [
    entry.name,
    stage,
    platform,
    operators,
    entry.deadline ?? "-",
    message,
  ]);
  const header = ["CLUSTER", "STAGE", "PLATFORM", "OPERATORS", "DEADLINE", "MESSAGE"];
  return [table(facts), ...(rows.length > 0 ? [table([header, ...rows])] : [])].join("\n\n");
}

interface Row {
  readonly entry: UpgradedCluster;
  readonly stage: string;
  readonly platform: string;
  readonly operators: string;
  readonly message: string;
}

function clustersOf({ status }: ManagedClustersUpgrade): Row[] {
  const mark = (entry: UpgradedCluster, part: "platform" | "operators"): string =>
    judgeUpgradedCluster(entry, part).reason === "UpgradeFailing" ? " (failing)" : "";
  const row = (stage: string) => (entry: UpgradedCluster) => ({
    entry,
    stage: entry.stage ?? stage,
    platform: upgradeStateOf(entry.clusterUpgradeStatus?.state) + mark(entry, "platform"),
    operators: upgradeStateOf(entry.operatorsStatus?.upgradeApproveState) + mark(entry, "operators"),
    message: entry.operatorsStatus?.message ?? entry.clusterUpgradeStatus?.message ?? "",
  });
  return [...(status?.canaryClusters ?? []).map(row("canary")), ...(status?.clusters ?? []).map(row("main"))];
}

/** One line for each cluster and one for the upgrade, keyed so that only what changes is printed again. */
function linesOf(upgrade: ManagedClustersUpgrade): Map<string, string> {
  const { phase, message } = summarizeUpgrade(upgrade);
  const clusters = clustersOf(upgrade).map(({ entry, platform, operators, message }): [string, string] => [
    entry.name,
    `${entry.name}: platform ${platform}, operators ${operators}${message && `: ${message}`}`,
  ]);
  return new Map([...clusters, ["", `${phase}: ${message}`]]);
}

/** Prints changes until interrupted or, given a name, until that upgrade ends. */
async function follow(
  { watches, clock }: Cluster,
  shown: readonly ManagedClustersUpgrade[],
  namespace: string | undefined,
  name?: string,
): Promise<void> {
  const printed = new Map(shown.map((upgrade) => [fullName(upgrade.metadata), linesOf(upgrade)]));
  const { informer } = watches.open(managedClustersUpgrades, {
    namespace,
    fieldSelector: name && `metadata.name=${name}`,
  });
  const failure = await new Promise<string | undefined>((resolve) => {
    const show = (key: string): void => {
      const upgrade = informer.get(key);
      const lines = upgrade ? linesOf(upgrade) : new Map([["", "deleted"]]);
      for (const [subject, line] of lines) {
        if (printed.get(key)?.get(subject) !== line)
          print(`${timestamp(clock.now())} ${name ? "" : `${key} `}${line.replace(/\s+/g, " ")}`);
      }
      printed.set(key, lines);
      const phase = upgrade ? summarizeUpgrade(upgrade).phase : "Deleted";
      const isRetrying = upgrade && (isRetryAsked(upgrade) || storedRecordOf(upgrade)?.restart);
      if (name && !isRetrying && Object.hasOwn(failureByFinalPhase, phase)) resolve(failureByFinalPhase[phase]);
    };
    informer.listen((_before, _after, key) => show(key));
    informer.ready().then(
      () => [...printed.keys()].forEach(show),
      () => resolve("cannot be watched; check that you may list and watch managedclustersupgrades"),
    );
    void interrupted().then(() => resolve(name && "has not ended"));
  });
  if (failure) throw new Problem("UpgradeIncomplete", `the upgrade ${failure}`);
}

const failureByFinalPhase: Record<string, string | undefined> = {
  Complete: undefined,
  Failed: "failed",
  Refused: "is refused",
  Deleted: "was deleted",
};
