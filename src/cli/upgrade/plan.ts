import { formatDuration } from "../../api/duration.ts";
import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { count, firstFew } from "../../api/text.ts";
import { type ManagedClustersUpgrade, managedClustersUpgrades } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { manifestWorks } from "../../api/work/manifest-work.ts";
import { upgradingWorks } from "../../clusterversion/works.ts";
import { type ClusterPlan, clusterPlanOf, needsProbe } from "../../controllers/upgrade/cluster-plan.ts";
import { decide, overlappingUpgrades } from "../../controllers/upgrade/decide.ts";
import { type ProbeAnswer, probeClusters } from "../../controllers/upgrade/probes.ts";
import { isIdle } from "../../controllers/upgrade/record.ts";
import { isUnreachable } from "../../controllers/upgrade/selection.ts";
import { settingsOf, type UpgradeSettings } from "../../controllers/upgrade/settings.ts";
import { readRelatedObjects } from "../../controllers/upgrade/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { amountOf } from "../../subscription/fleet/rollout/settings.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject } from "../output.ts";
import { interrupted, print, table } from "../terminal.ts";
import { findUpgrade, listAllowed, readUpgrades } from "./input.ts";

interface Flags extends ClusterFlags {
  filename?: string;
  probe: boolean;
  timeout?: number;
  strict?: boolean;
  output?: OutputFormat;
}

interface UpgradePlan {
  readonly upgrade: string;
  readonly maxConcurrency: number;
  readonly clusterUpgradeTimeout: string;
  readonly operatorsUpgradeTimeout: string;
  readonly operators: string;
  readonly stream?: string | undefined;
  readonly soak?: string | undefined;
  readonly maxFailures?: number | undefined;
  readonly clusters: readonly ClusterPlan[];
  readonly warnings: readonly string[];
}

export async function planCommand(name: string | undefined, flags: Flags): Promise<void> {
  if (!name === !flags.filename) throw new Problem("InvalidFlag", "give either an upgrade's name or -f FILE");
  const stop = new AbortController();
  await withCluster(flags, async (cluster, namespace) => {
    const upgrades = flags.filename
      ? await readUpgrades(flags.filename, namespace)
      : [await findUpgrade(cluster, name ?? "", namespace)];
    // Ctrl-C is caught so that the probes' ManifestWorks are deleted.
    if (flags.probe) void interrupted().then(() => stop.abort());
    const plans: UpgradePlan[] = [];
    for (const upgrade of upgrades) plans.push(await planOf(cluster, upgrade, flags, stop.signal));

    if (flags.output) printObject({ plans }, flags.output);
    else print(plans.map(describe).join("\n\n"));
    const warnings = plans.flatMap((plan) => [...plan.warnings, ...plan.clusters.flatMap((each) => each.warnings)]);
    if (flags.strict && warnings.length > 0) throw new Problem("PlanHasWarnings", count(warnings.length, "warning"));
  });
}

async function planOf(
  cluster: Cluster,
  upgrade: ManagedClustersUpgrade,
  flags: Flags,
  signal: AbortSignal,
): Promise<UpgradePlan> {
  const { client, clock } = cluster;
  const title = fullName(upgrade.metadata);
  const refused = (why: string): Problem => new Problem("Refused", `${title} is refused: ${why}`);
  let settings: UpgradeSettings;
  try {
    settings = settingsOf(upgrade);
  } catch (error) {
    throw error instanceof Problem ? refused(error.message) : error;
  }
  // These two only add warnings of conflicts, and not everyone who plans may read them.
  const ifAllowed = (error: unknown): never[] | Promise<never> => (hasStatus(error, 403) ? [] : Promise.reject(error));
  const [clusters, works, others] = await Promise.all([
    client.list(managedClusters),
    client.list(manifestWorks, upgradingWorks).catch(ifAllowed),
    client.list(managedClustersUpgrades).catch(ifAllowed),
  ]);
  const unread: string[] = [];
  const decision = decide({
    ...(await readRelatedObjects(
      listAllowed(cluster, (message) => unread.push(message)),
      upgrade,
      settings,
    )),
    upgrade,
    settings,
    clusters,
    works,
    claims: new Map(),
    undelivered: new Map(),
    now: clock.now(),
  });
  if (decision.refusal) throw refused(decision.refusal);

  const fleet = new Map(clusters.map((each) => [each.metadata.name, each]));
  const chosen = decision.stages.flatMap((stage) => stage.clusters.flatMap((name) => fleet.get(name) ?? []));
  const answers = await probeIfWanted(
    cluster,
    chosen.filter((each) => needsProbe(decision, each)),
    decision.settings,
    flags,
    signal,
  );
  const overlapping = overlappingUpgrades(upgrade, others);
  return {
    upgrade: title,
    maxConcurrency: settings.maxConcurrency,
    clusterUpgradeTimeout: formatDuration(settings.timeouts.platform),
    operatorsUpgradeTimeout: formatDuration(settings.timeouts.operators),
    operators: describeOperators(settings),
    stream: decision.stream,
    soak: settings.soak > 0 ? formatDuration(settings.soak) : undefined,
    maxFailures: settings.maxFailures && amountOf(settings.maxFailures, decision.targets.length),
    clusters: chosen.map((each) =>
      clusterPlanOf(decision, each, answers.get(each.metadata.name), overlapping.get(each.metadata.name)),
    ),
    warnings: [
      ...unread,
      ...(decision.hold ? [decision.hold] : []),
      chosen.length === 0 && "no cluster is selected",
      decision.missing.length > 0 && `this hub does not have ${firstFew(decision.missing, 5, ", ")}`,
      isPaused(upgrade) && "it is paused, so no cluster starts",
      isIdle(upgrade) && "it has ended, and does nothing more until it is edited or retried",
    ].filter((warning) => warning !== false),
  };
}

async function probeIfWanted(
  cluster: Cluster,
  chosen: readonly ManagedCluster[],
  { platform }: UpgradeSettings,
  { probe, timeout = 30_000 }: Flags,
  signal: AbortSignal,
): Promise<ReadonlyMap<string, ProbeAnswer>> {
  if (!probe || !platform) return new Map();
  const names = chosen.flatMap((each) => (isUnreachable(each) ? [] : [each.metadata.name]));
  const answers = await probeClusters(cluster, names, platform, timeout, signal);
  if (signal.aborted) throw new Problem("Interrupted", "interrupted");
  const noAnswer = `it did not answer within ${formatDuration(timeout)}, so its offers are unknown`;
  return new Map(names.map((name) => [name, answers.get(name) ?? noAnswer]));
}

function describeOperators({ operators }: UpgradeSettings): string {
  if (!operators) return "none";
  const { include, exclude } = operators;
  if (include) return include.filter((key) => !exclude.includes(key)).join(", ") || "none";
  return exclude.length > 0 ? `all but ${exclude.join(", ")}` : "all";
}

function describe(plan: UpgradePlan): string {
  const facts = [
    ["Upgrade:", plan.upgrade],
    ...(plan.stream ? [["Stream:", plan.stream]] : []),
    ["At a time:", `${plan.maxConcurrency}`],
    ...(plan.soak ? [["Soak:", plan.soak]] : []),
    ...(plan.maxFailures === undefined ? [] : [["May fail:", `${plan.maxFailures}`]]),
    ["Operators:", plan.operators],
    ["Time-outs:", `${plan.clusterUpgradeTimeout} for a cluster, ${plan.operatorsUpgradeTimeout} for its operators`],
    ...plan.warnings.map((warning) => ["Warning:", warning]),
  ];
  const columns: [title: string, cellOf: (each: ClusterPlan, index: number) => string | undefined][] = [
    ["#", (_each, index) => `${index + 1}`],
    ["CLUSTER", ({ name }) => name],
    ["STAGE", ({ stage }) => stage],
    ["FROM", ({ from }) => from ?? "?"],
    ["VIA", ({ hops }) => hops.slice(0, -1).join(", ") || undefined],
    ["TO", ({ to }) => to ?? "-"],
    ["WINDOW", ({ window }) => window],
    ["WARNINGS", ({ warnings }) => warnings.join("; ")],
  ];
  const shown = columns.filter(([, cellOf]) => plan.clusters.some((each, index) => cellOf(each, index) !== undefined));
  const rows = plan.clusters.map((each, index) => shown.map(([, cellOf]) => cellOf(each, index) ?? "-"));
  const order = rows.length > 0 ? [table([shown.map(([title]) => title), ...rows])] : [];
  return [table(facts), ...order].join("\n\n");
}
