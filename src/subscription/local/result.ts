import { describeRef } from "../../api/object.ts";
import { count, firstFew, shortRevision } from "../../api/text.ts";
import type { Outcome, SyncResult } from "../../apply/result.ts";
import { describeLingering, describeOutcome, isFailure } from "../../apply/result.ts";
import type { HealthReason } from "../../apply/rules/health.ts";
import { findWorst } from "../../apply/rules/health.ts";
import type { Cause, DeliveryResult } from "../destination.ts";
import { describeHeld } from "../held.ts";

/** Summarizes what the engine did. `revision` is absent for a withdrawal. */
export function resultOf(synced: SyncResult, revision?: string): DeliveryResult {
  const { outcomes, pruned } = synced;
  const held = pruned?.held;
  const othersHaveSome = outcomes.some(({ verdict }) =>
    isFailure(verdict) ? verdict.reason === "Conflict" : "isShared" in verdict,
  );
  return {
    revision,
    failure: failureIn(synced),
    success: revision && `${count(outcomes.length, "object")} applied from ${shortRevision(revision)}`,
    held: held && describeHeld(held.why, held.deletions),
    health: healthOfOutcomes(outcomes),
    drifted: outcomes.flatMap((outcome) =>
      outcome.verdict.state === "drifted" ? [describeOutcome(outcome, outcome.verdict.message)] : [],
    ),
    notices: (pruned?.kept ?? []).map(({ ref, why }) => `${describeRef(ref)}: ${why}`),
    usedApproval: pruned?.usedApproval,
    waitsOnOthers: othersHaveSome || pruned?.handingOver || held !== undefined,
    wakeAt: synced.retryAt,
    objects: synced,
  };
}

function failureIn({ outcomes, pruned }: SyncResult): Cause | undefined {
  for (const state of ["failed", "waiting"]) {
    const causes = outcomes.flatMap((outcome) => {
      const { verdict } = outcome;
      const matches = isFailure(verdict) && verdict.state === state;
      return matches ? [{ reason: verdict.reason, message: describeOutcome(outcome, verdict.message) }] : [];
    });
    const stuck = causes.filter(({ reason }) => reason === "DeletionStuck");
    const worst = stuck.length > 0 ? stuck : causes;
    if (worst[0]) return { reason: worst[0].reason, message: firstFew(worst.map(({ message }) => message)) };
  }
  if (pruned?.awaitedHook)
    return { reason: "WaitingForWave", message: `deletions wait for the hook ${describeRef(pruned.awaitedHook)}` };
  const left = pruned?.failed ?? [];
  const undeleted = left.map(
    ({ ref, message, isWaiting }) => `${isWaiting ? "waits for" : "cannot delete"} ${describeRef(ref)}: ${message}`,
  );
  const reason = left.every(({ isWaiting }) => isWaiting) ? "Terminating" : "PruneFailed";
  const lingering = describeLingering(pruned);
  const isStuck = reason === "Terminating" && lingering?.reason === "DeletionStuck";
  return left.length > 0 && !isStuck ? { reason, message: firstFew(undeleted) } : lingering;
}

export function healthOfOutcomes(
  outcomes: readonly Outcome[],
  describe = ({ ref }: Outcome, message: string): string => `${describeRef(ref)}: ${message}`,
): NonNullable<DeliveryResult["health"]> {
  const reasonOf = ({ verdict }: Outcome): HealthReason | undefined => {
    if (isFailure(verdict)) return "NotApplied";
    return ({ Failed: "Failed", Progressing: "Progressing", Unknown: "NoStatus", Healthy: undefined } as const)[
      verdict.health.state
    ];
  };
  const explain = (outcome: Outcome): string =>
    describe(outcome, isFailure(outcome.verdict) ? "it is not applied" : outcome.verdict.health.message);
  const worst = findWorst(outcomes, reasonOf);
  if (!worst) return { reason: "Healthy", message: "every object is healthy" };
  return { reason: worst.reason, message: firstFew(worst.items.map(explain)) };
}
