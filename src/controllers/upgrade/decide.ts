import semver from "semver";
import { hasEnded, type ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { holderName } from "../../clusterversion/works.ts";
import { earliest } from "../../kube/control-loop.ts";
import type { Stream } from "./annotations.ts";
import { isRetryAsked, storedRecordOf } from "./record.ts";
import { decideRun, type RunDecision } from "./run.ts";
import type { UpgradeSnapshot } from "./snapshot.ts";
import { describeStream, goalFor, releasesOf } from "./stream.ts";
import { failedPhase, runningPhase, targetsIn, type UpgradeTarget } from "./target.ts";
import { isEditedSinceStatus } from "./target-list.ts";

export interface UpgradeDecision extends RunDecision {
  /** Where a stream stands. */
  readonly stream?: string;
}

/** Decides an upgrade's next step. `plan` prints the same decision. */
export function decide(snapshot: UpgradeSnapshot): UpgradeDecision {
  const { stream } = snapshot.settings;
  return stream ? decideStream(snapshot, stream) : decideRun(snapshot);
}

/** A stream is one run after another. It takes up its newest release once the run before is over, unless that was halted. */
function decideStream(snapshot: UpgradeSnapshot, stream: Stream): UpgradeDecision {
  const { upgrade, settings, now } = snapshot;
  const releases = releasesOf(stream, snapshot.imageSets, upgrade.metadata.namespace, now);
  const run = (release: string | undefined): UpgradeDecision => {
    const description = describeStream(stream, releases, release);
    const goal = release
      ? { platform: goalFor(stream, release) }
      : { clusters: undefined, canaries: undefined, placement: undefined };
    const isGone = !release || !releases.due.includes(release);
    const placement = release ? snapshot.placement : undefined;
    const decision = decideRun(
      { ...snapshot, placement, settings: { ...settings, ...goal } },
      isGone ? description : undefined,
    );
    return { ...decision, stream: description, wakeAt: earliest(decision.wakeAt, releases.upcoming?.at) };
  };

  const release = storedRecordOf(upgrade)?.release;
  const [newest] = releases.due;
  const stored = targetsIn(upgrade);
  if (!release) return run(stored.some(runningPhase) ? undefined : newest);
  const present = run(release);
  // The stored status must show the end first, or a cluster's result would be lost with the restart.
  if (!newest || newest === release || stored.some(runningPhase)) return present;

  const hasActed = isRetryAsked(upgrade) || isEditedSinceStatus(upgrade);
  const isGone = !releases.due.includes(release);
  const isOver = (present.hasEnded || present.isBlocked) && semver.gt(newest, release);
  const mayMoveOn = present.schedule.phase !== "halted" && (isOver || isGone || (hasActed && stored.some(failedPhase)));
  return mayMoveOn ? run(newest) : present;
}

/** By cluster, another upgrade that selects it and has yet to finish it. */
export function overlappingUpgrades(
  upgrade: ManagedClustersUpgrade,
  all: readonly ManagedClustersUpgrade[],
): Map<string, string> {
  const others = all.filter((other) => holderName(other) !== holderName(upgrade) && !hasEnded(other));
  return new Map(
    others.flatMap((other) => {
      const { approveAllUpgrades, include } = other.spec?.ocpOperators ?? {};
      const lastPhase = approveAllUpgrades || include?.length ? "operators" : "platform";
      const isOpen = (target: UpgradeTarget): boolean =>
        !failedPhase(target) && target[lastPhase].state !== "Completed";
      return targetsIn(other).flatMap((target) => (isOpen(target) ? [[target.name, holderName(other)] as const] : []));
    }),
  );
}
