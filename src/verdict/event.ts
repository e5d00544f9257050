import { needsAttention, type Verdict } from "./verdict.ts";

export interface VerdictEvent extends Pick<Verdict, "reason" | "message"> {
  readonly type: "Normal" | "Warning";
}

/** Something is wrong. What has merely not reported yet, as nearly everything does for a moment, is not. */
function isTrouble(verdict: Verdict): boolean {
  return needsAttention(verdict) && (verdict.state !== "unknown" || verdict.reason === "ClustersUnreachable");
}

/** The Event for a change of verdict: a Warning for each new kind of trouble, and a Normal one when it ends. */
export function eventFor(before: Verdict, after: Verdict): VerdictEvent | undefined {
  const { state, reason, message } = after;
  if (isTrouble(after)) return reason === before.reason ? undefined : { type: "Warning", reason, message };
  if (!isTrouble(before)) return undefined;
  return { type: "Normal", reason: "TroubleEnded", message: `no longer ${before.reason}; it is ${state} (${reason})` };
}
