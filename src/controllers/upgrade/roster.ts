import { findCondition } from "../../api/conditions.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { firstFew } from "../../api/text.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { type Member, membersIn, notStarted, type Phase, phases, runningPhase } from "./member.ts";
import type { UpgradeRecord } from "./record.ts";
import { clusterIdOf } from "./selection.ts";
import type { Settings } from "./settings.ts";

export interface Roster {
  /** Each cluster once, canaries first. */
  readonly members: readonly Member[];
  /** Named clusters that the hub does not have. */
  readonly missing: readonly string[];
  /** Why no cluster may start. */
  readonly refusal: string | undefined;
}

/** Who is in the run now, and what of their stored state still counts. `fleet` is without the clusters being deleted. */
export function rosterOf(
  upgrade: ManagedClustersUpgrade,
  settings: Settings,
  record: UpgradeRecord,
  fleet: ReadonlyMap<string, ManagedCluster>,
): Roster {
  const { generation = 1 } = upgrade.metadata;
  // Applied is the one condition that an invalid spec leaves alone, so it dates the states.
  const applied = findCondition(upgrade.status?.conditions, "Applied");
  const observed = applied ? (applied.observedGeneration ?? generation) : 0;
  const isEdited = observed !== generation;
  const outdated = phases.filter((phase) => observed < record[phase].generation);
  const stored = new Map(membersIn(upgrade).map((member) => [member.name, member]));

  const clusters = [...fleet.values()];
  const [canaries, others] = [settings.canaries?.(clusters), settings.clusters?.(clusters)];
  const canaryNames = new Set(canaries?.names);
  const selected = new Set([...canaryNames, ...(others?.names ?? [])]);
  // An upgrade changes a cluster's labels, so one that has begun stays, and in its role, until the spec says otherwise.
  const isSettled = (member: Member): boolean =>
    !isEdited && phases.some((phase) => member[phase].state !== "NotStart");
  const kept = [...stored.values()]
    .filter((member) => selected.has(member.name) || isSettled(member) || runningPhase(member) === "platform")
    .map(({ name }) => name);
  const order = new Set(isEdited ? [...selected, ...kept] : [...kept, ...selected]);

  const members = [...order].map((name): Member => {
    const before = stored.get(name);
    const cluster = fleet.get(name);
    const member = {
      ...(before ?? { name, platform: notStarted, operators: notStarted }),
      clusterID: (cluster && clusterIdOf(cluster)) || before?.clusterID || "",
      isCanary: before && isSettled(before) ? before.isCanary : canaryNames.has(name),
      timer: Object.hasOwn(record.timers, name) ? record.timers[name] : undefined,
    };
    if (!isEdited) return member;
    const timer = member.timer && { ...member.timer, isDismissed: selected.has(name) ? undefined : true };
    return afterEdit({ ...member, timer }, outdated);
  });
  const first = members.filter(({ isCanary }) => isCanary);
  return {
    members: [...first, ...members.filter(({ isCanary }) => !isCanary)],
    missing: others?.missing ?? [],
    refusal: canaries && refuseCanaries(first, canaries.missing),
  };
}

/** An edit retries what failed, and undoes the results of a phase whose goal it changed. An update under way goes on. */
function afterEdit(member: Member, outdated: readonly Phase[]): Member {
  const { platform, operators } = member;
  const keepsPlatform =
    runningPhase(member) === "platform" || (platform.state === "Completed" && !outdated.includes("platform"));
  const keepsOperators = outdated.length === 0 && operators.state !== "Failed" && operators.state !== "NotStart";
  return {
    ...member,
    platform: keepsPlatform ? platform : notStarted,
    operators: keepsOperators ? operators : notStarted,
  };
}

function refuseCanaries(found: readonly Member[], missing: readonly string[]): string | undefined {
  const field = "spec.upgradeStrategy.canaryClusters";
  const unknown = missing.filter((name) => !found.some((member) => member.name === name));
  if (unknown.length > 0) return `${field}.clusters names ${firstFew(unknown, 3, ", ")}, which this hub does not have`;
  return found.length === 0 ? `${field}.clusterSelector matches no cluster; label one, or remove it` : undefined;
}
