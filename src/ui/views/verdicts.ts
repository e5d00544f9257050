import { groupBy } from "../../api/collections.ts";
import type { Reason } from "../../api/reasons.ts";
import type { Verdict, VerdictState } from "../../verdict/verdict.ts";
import type { Alert, Judged, Tone } from "../model.ts";

/** How a verdict is shown. The dashboard chooses the words and colours, and `src/verdict` decides the state. */

export const toneOf: Record<VerdictState, Tone> = {
  failed: "bad",
  waiting: "warn",
  unknown: "unknown",
  progressing: "busy",
  suspended: "idle",
  healthy: "good",
};

const urgencies: Record<VerdictState, Alert["urgency"] | undefined> = {
  failed: "failing",
  waiting: "decision",
  unknown: "unknown",
  progressing: "moving",
  suspended: "notice",
  healthy: undefined,
};

export type ReasonLabels = Partial<Record<Reason, string>>;

const everywhere: ReasonLabels = { HubSilent: "Unknown", HubStopped: "Unknown", NoStatus: "Health unknown" };

/** `RolloutHalted` reads "Rollout halted". */
export function inWords(reason: string): string {
  return reason.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}

export function judged({ state, reason }: Pick<Verdict, "state" | "reason">, labels: ReasonLabels = {}): Judged {
  const table = [labels, everywhere].find((each) => Object.hasOwn(each, reason));
  return { verdict: state, tone: toneOf[state], label: table?.[reason as Reason] ?? inWords(reason) };
}

/** What is healthy has no alert. */
export function alertOf(
  { state, message, since }: Verdict,
  kind: Alert["kind"],
  subject: string,
  details: Pick<Alert, "title" | "remedies"> & Partial<Alert>,
): Alert[] {
  const urgency = urgencies[state];
  return urgency ? [{ id: `${kind} ${subject}`, urgency, kind, subjects: [subject], message, since, ...details }] : [];
}

/** One outage can affect hundreds of objects. Their alerts become one if the title and the remedy are the same. */
export function merged(alerts: readonly Alert[]): Alert[] {
  const keyOf = ({ kind, urgency, title, remedies }: Alert): string => JSON.stringify([kind, urgency, title, remedies]);
  return Array.from(groupBy(alerts, keyOf), ([id, group]) => {
    const first = group[0] as Alert;
    if (group.length === 1) return first;
    const isAlike = group.every(({ message }) => message === first.message);
    return {
      ...first,
      id,
      subjects: group.flatMap(({ subjects }) => subjects),
      message: isAlike ? first.message : `${first.subjects[0]}: ${first.message}`,
      since: group.flatMap(({ since }) => since ?? []).sort()[0],
    };
  });
}
