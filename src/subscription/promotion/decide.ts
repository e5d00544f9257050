import { timestamp } from "../../api/conditions.ts";
import { isPaused } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import type { HealthyRevision, PromotionStatus } from "../../api/promotion.ts";
import type { Subscription } from "../../api/subscription.ts";
import { shortRevision } from "../../api/text.ts";
import { isRolledBackFrom } from "../source/pin.ts";
import { healthyFor } from "./healthy-revisions.ts";
import type { RevisionOrder } from "./order.ts";
import type { PromotionSettings } from "./settings.ts";

export interface PromotionInput {
  /** The promoted Subscription, as `namespace/name`. */
  readonly key: string;
  readonly settings: PromotionSettings;
  /** With its whole status. */
  readonly upstream: Subscription;
  readonly promoted: string | undefined;
  /** How the candidate compares with `promoted`, or why that is not known yet. */
  readonly order: RevisionOrder | Problem;
  /** What keeps a revision from being promoted. `fleetsync promote` may still release one unless it `isFirm`. */
  readonly hold: { readonly why: string; readonly isFirm: boolean } | undefined;
}

export interface PromotionDecision {
  readonly status: PromotionStatus;
  /** The revision to promote now. */
  readonly promote?: string;
}

type Candidates = Pick<PromotionInput, "settings" | "upstream" | "promoted">;

/** The upstream's healthy revisions that came after the promoted one, newest first. */
function newerEntries({ upstream, promoted }: Candidates): HealthyRevision[] {
  const entries = isPaused(upstream) ? [] : (upstream.status?.healthyRevisions ?? []);
  const at = entries.findIndex(({ revision }) => revision === promoted);
  // The status lags behind a rollback that waits for a time window, or for its hub.
  return (at < 0 ? entries : entries.slice(0, at)).filter(({ revision }) => !isRolledBackFrom(upstream, revision));
}

/** The newest of them that has soaked. */
export function candidateOf(input: Candidates): HealthyRevision | undefined {
  return newerEntries(input).find((entry) => healthyFor(entry) >= input.settings.soak);
}

export function decidePromotion(input: PromotionInput): PromotionDecision {
  const { key, settings, promoted, order, hold } = input;
  const { from, mode } = settings;
  const decision = (phase: PromotionStatus["phase"], message: string, rest = {}): PromotionDecision => ({
    status: { from, mode, phase, revision: promoted, message, ...rest },
  });

  const ready = candidateOf(input);
  const isBehind = order === "older" || order === "unknown";
  if (ready && !isBehind) {
    const { revision: candidate } = ready;
    const fact = `${shortRevision(candidate)} has been healthy in ${from}`;
    if (order instanceof Problem) return decision("Waiting", `${fact}; ${order.message}`, { candidate });
    if (hold && (hold.isFirm || mode === "automatic"))
      return decision("Held", `${fact}, but ${hold.why}`, { candidate });
    if (mode === "manual")
      return decision("AwaitingApproval", `${fact}; to review and release: fleetsync promote ${key}`, { candidate });
    return { ...decision("Current", `${fact}, and is promoted`, { revision: candidate }), promote: candidate };
  }

  const soaking = newerEntries(input).findLast((entry) => !entry.superseded && healthyFor(entry) < settings.soak);
  if (soaking) {
    const soakEndsAt = timestamp(Math.ceil((Date.parse(soaking.since) + settings.soak) / 1000) * 1000);
    const message = `${shortRevision(soaking.revision)} is healthy in ${from}, and soaks until ${soakEndsAt}`;
    return decision("Soaking", message, { candidate: soaking.revision, soakEndsAt });
  }
  if (ready && !ready.superseded) {
    const [name, own] = [ready.revision, promoted ?? ""].map(shortRevision);
    const fact = `${from} has ${name}, which ${order === "older" ? "is" : "may be"} older than ${own}`;
    const remedy = `to go back to it: fleetsync promote ${key} --revision ${name}`;
    return decision("Ahead", `${fact}; ${remedy}`, { candidate: ready.revision });
  }
  const wait = whyNothingIsOffered(input);
  return wait ? decision("Waiting", wait) : decision("Current", `it has the same revision as ${from}`);
}

function whyNothingIsOffered({ settings: { from }, upstream, promoted }: PromotionInput): string | undefined {
  if (isPaused(upstream)) return `${from} is paused`;
  const revision = upstream.status?.attemptedRevision;
  if (!revision) return `${from} has no revision yet`;
  if (isRolledBackFrom(upstream, revision))
    return `${from} has been rolled back from ${shortRevision(revision)}; to undo that: fleetsync rollback ${from} --unpin`;
  return revision === promoted ? undefined : `${shortRevision(revision)} is not healthy on every cluster of ${from}`;
}
