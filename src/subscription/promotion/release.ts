import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { shortRevision } from "../../api/text.ts";
import { withStageApproved } from "../fleet/rollout/stage-approval.ts";
import { settingsDigest } from "../settings.ts";
import { unpinPatch } from "../source/pin.ts";

/** What `fleetsync promote` can release: a revision or, with `stage`, one stage of its rollout. */
export interface WaitingRelease {
  readonly revision: string;
  readonly stage?: { readonly name: string; readonly run: string };
  /** It is older than what the Subscription has, or may be. */
  readonly goesBack?: boolean;
}

export interface WantedRelease {
  /** Its start is enough. */
  readonly revision?: string;
  readonly stage?: string;
}

/** A rollout that is under way comes before the next revision. */
export function waitingReleases({ status: { rollout, promotion } = {} }: Subscription): WaitingRelease[] {
  const releases: WaitingRelease[] = [];
  if (rollout?.phase === "AwaitingApproval" && rollout.stage && rollout.run)
    releases.push({ revision: rollout.revision, stage: { name: rollout.stage, run: rollout.run } });
  if (promotion?.candidate && (promotion.phase === "AwaitingApproval" || promotion.phase === "Ahead"))
    releases.push({ revision: promotion.candidate, goesBack: promotion.phase === "Ahead" });
  return releases;
}

/** Throws a Problem unless something waits that is what the user named. To go back, the revision must be named. */
export function chooseRelease(subscription: Subscription, wanted: WantedRelease): WaitingRelease {
  const key = fullName(subscription.metadata);
  const waiting = waitingReleases(subscription).filter(({ goesBack }) => !goesBack || wanted.revision);
  const chosen = waiting.find(
    ({ revision, stage }) =>
      revision.startsWith(wanted.revision ?? "") && (wanted.stage === undefined || wanted.stage === stage?.name),
  );
  if (chosen) return chosen;
  if (waiting.length > 0) {
    const asked = [wanted.stage && `stage ${wanted.stage}`, wanted.revision].filter(Boolean).join(" of ");
    throw new Problem(
      "RevisionMoved",
      `what waits for ${key} is ${waiting.map(describeRelease).join(" and ")}, not ${asked}`,
    );
  }
  const { promotion, rollout } = subscription.status ?? {};
  const why =
    promotion?.message ??
    (rollout ? `its rollout is ${rollout.phase}` : `see ${annotations.promotion} and ${annotations.rolloutApproval}`);
  throw new Problem("NothingToPromote", `nothing waits for approval in ${key}: ${why}`);
}

/** Throws a Problem if the release would no longer do what the user was shown. */
export function checkAsShown(shown: Subscription, current: Subscription, release: WaitingRelease): void {
  const refuse = (fact: string): Problem =>
    new Problem("RevisionMoved", `${fact}, so nothing was released; look again`);
  const stillWaits = ({ revision, stage, goesBack }: WaitingRelease): boolean =>
    release.stage
      ? stage?.run === release.stage.run && stage.name === release.stage.name
      : !stage && revision === release.revision && goesBack === release.goesBack;
  if (!waitingReleases(current).some(stillWaits)) throw refuse(`${describeRelease(release)} no longer waits`);
  if (settingsDigest(current) !== settingsDigest(shown))
    throw refuse(`${fullName(current.metadata)} has been edited, promoted or rolled back since it was shown`);
}

export function describeRelease({ revision, stage }: WaitingRelease): string {
  return `${stage ? `stage ${stage.name} of ` : ""}${shortRevision(revision)}`;
}

/** A merge patch. A new revision ends a rollback, which would otherwise keep it from being applied. */
export function releasePatch(subscription: Subscription, { revision, stage }: WaitingRelease): { metadata: object } {
  if (stage) return { metadata: { annotations: withStageApproved(subscription, stage.run, stage.name) } };
  return unpinPatch(subscription, { [annotations.promotedRevision]: revision });
}
