import { findCondition } from "../../api/conditions.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { firstFew } from "../../api/text.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { clusterIdOf } from "../../clusterversion/installations.ts";
import type { UpgradeRecord } from "./record.ts";
import type { UpgradeSettings } from "./settings.ts";
import { notStarted, phases, runningPhase, type TargetPhase, targetsIn, type UpgradeTarget } from "./target.ts";

export interface TargetList {
  /** Each cluster once, canaries first. */
  readonly targets: readonly UpgradeTarget[];
  /** Named clusters that the hub does not have. */
  readonly missing: readonly string[];
  /** Why no cluster may start. */
  readonly refusal: string | undefined;
  /** The stored status still has results that the record's `restart` undoes. */
  readonly isRestarting: boolean;
}

/**
 * The clusters that the upgrade covers now, with the stored progress that is still valid. `fleet` excludes clusters
 * being deleted, and `placed` is what the upgrade's Placement has decided.
 */
export function selectTargets(
  upgrade: ManagedClustersUpgrade,
  settings: UpgradeSettings,
  record: UpgradeRecord,
  fleet: ReadonlyMap<string, ManagedCluster>,
  placed: ReadonlySet<string> | undefined,
): TargetList {
  const isEdited = isEditedSinceStatus(upgrade) || record.restart !== undefined;
  const observed = observedGenerationOf(upgrade);
  const outdated =
    record.restart === "release" ? phases : phases.filter((phase) => observed < record[phase].generation);
  const stored = new Map(targetsIn(upgrade).map((target) => [target.name, target]));

  const clusters = [...fleet.values()];
  const [canaries, others] = [settings.canaries?.(clusters), settings.clusters?.(clusters)];
  const main = placed
    ? (others?.names ?? [...placed]).filter((name) => placed.has(name) && fleet.has(name))
    : (others?.names ?? []);
  const canaryNames = new Set(canaries?.names);
  const selected = new Set([...canaryNames, ...main]);
  // An upgrade changes a cluster's labels, so one that has begun stays, and in its role, until the spec says otherwise.
  const hasBegun = (target: UpgradeTarget): boolean =>
    !isEdited && phases.some((phase) => target[phase].state !== "NotStart");
  const kept = [...stored.values()]
    .filter((target) => selected.has(target.name) || hasBegun(target) || runningPhase(target) === "platform")
    .map(({ name }) => name);
  const order = new Set(isEdited ? [...selected, ...kept] : [...kept, ...selected]);

  const targets = [...order].map((name): UpgradeTarget => {
    const before = stored.get(name);
    const cluster = fleet.get(name);
    const target = {
      ...(before ?? { name, platform: notStarted, operators: notStarted }),
      clusterID: (cluster && clusterIdOf(cluster)) || before?.clusterID || "",
      isCanary: before && hasBegun(before) ? before.isCanary : canaryNames.has(name),
      timer: Object.hasOwn(record.timers, name) ? record.timers[name] : undefined,
    };
    if (!isEdited) return target;
    const timer = target.timer && { ...target.timer, isDismissed: selected.has(name) ? undefined : true };
    return afterEdit({ ...target, timer }, outdated);
  });
  const first = targets.filter(({ isCanary }) => isCanary);
  return {
    targets: [...first, ...targets.filter(({ isCanary }) => !isCanary)],
    missing: others?.missing ?? [],
    refusal: canaries && refuseCanaries(first, canaries.missing),
    isRestarting:
      record.restart !== undefined &&
      [...stored.values()].some((target) =>
        phases.some((phase) => afterEdit(target, outdated)[phase].state !== target[phase].state),
      ),
  };
}

/** An invalid spec leaves the Applied condition alone, so its generation says which spec the stored states belong to. */
function observedGenerationOf({ metadata, status }: ManagedClustersUpgrade): number {
  const applied = findCondition(status?.conditions, "Applied");
  return applied ? (applied.observedGeneration ?? metadata.generation ?? 1) : 0;
}

export function isEditedSinceStatus(upgrade: ManagedClustersUpgrade): boolean {
  return observedGenerationOf(upgrade) !== (upgrade.metadata.generation ?? 1);
}

/** An edit retries what failed, and undoes the results of a phase whose goal it changed. An update under way goes on. */
function afterEdit(target: UpgradeTarget, outdated: readonly TargetPhase[]): UpgradeTarget {
  const { platform, operators } = target;
  const keepsPlatform =
    runningPhase(target) === "platform" || (platform.state === "Completed" && !outdated.includes("platform"));
  const keepsOperators = outdated.length === 0 && operators.state !== "Failed" && operators.state !== "NotStart";
  return {
    ...target,
    platform: keepsPlatform ? platform : notStarted,
    operators: keepsOperators ? operators : notStarted,
  };
}

function refuseCanaries(found: readonly UpgradeTarget[], missing: readonly string[]): string | undefined {
  const field = "spec.upgradeStrategy.canaryClusters";
  const unknown = missing.filter((name) => !found.some((target) => target.name === name));
  if (unknown.length > 0) return `${field}.clusters names ${firstFew(unknown, 3, ", ")}, which this hub does not have`;
  return found.length === 0 ? `${field}.clusterSelector matches no cluster; label one, or remove it` : undefined;
}
