import type { DeletionOrder } from "../api/deletion-order.ts";
import { digestOf } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import type { Subscription, SubscriptionState } from "../api/subscription.ts";
import { shortRevision } from "../api/text.ts";
import { renderSpecOf } from "./render/render-spec.ts";

/** Another path, filter or placement would delete other objects at the same revision. */
function approvedSettingsOf(subscription: Subscription, revision: string): string {
  return `${revision} ${digestOf([renderSpecOf(subscription), subscription.spec.placement])}`;
}

/** The held deletions that a status lists. */
export type Listed = Pick<NonNullable<SubscriptionState["heldDeletions"]>, "revision" | "names">;

/** Among an approval's names, it stands for all that the revision itself drops. */
const wholeRevision = "*";

/** The annotations that release what is listed, for as long as the Subscription's settings stay as they are. */
export function approvalOf(subscription: Subscription, listed: Listed): Record<string, string> {
  return {
    [annotations.approvePrune]: listed.revision,
    [annotations.approvedSettings]: approvedSettingsOf(subscription, listed.revision),
    // A status that an earlier release wrote has no names.
    [annotations.approvedDeletions]: `${listed.revision} ${listed.names ?? wholeRevision}`,
  };
}

export const noApproval = {
  [annotations.approvePrune]: null,
  [annotations.approvedSettings]: null,
  [annotations.approvedDeletions]: null,
};

/** Whether a revision has an approval that was written by hand, and so does not yet say what it covers. */
export function lacksNames(subscription: Subscription, revision: string): boolean {
  return approves(subscription, revision) && namesFor(subscription, revision) === undefined;
}

/** Ties such an approval to what the status lists as it arrives, so that it releases no later accident. */
export function withListedNames(revision: string, listed: Listed | undefined): Record<string, string> {
  const names = listed?.revision === revision ? (listed.names ?? "") : "";
  return { [annotations.approvedDeletions]: `${revision} ${wholeRevision} ${names}`.trim() };
}

/** The order that a Subscription's annotations give for a revision, if any. */
export function orderIn(subscription: Subscription, revision: string): DeletionOrder | undefined {
  if (!approves(subscription, revision)) return undefined;
  const names = namesFor(subscription, revision) ?? [wholeRevision];
  return { source: describeApproval(revision), names, scope: names.includes(wholeRevision) ? "Revision" : undefined };
}

export function describeApproval(revision: string): string {
  return `${annotations.approvePrune}=${shortRevision(revision)}`;
}

function namesFor({ metadata }: Subscription, revision: string): string[] | undefined {
  const stated = metadata.annotations?.[annotations.approvedDeletions];
  return stated?.startsWith(`${revision} `) ? stated.slice(revision.length + 1).split(" ") : undefined;
}

/** An approval names one revision, in full or by seven or more of a commit's first digits. */
function approves(subscription: Subscription, revision: string): boolean {
  const stated = subscription.metadata.annotations ?? {};
  const approved = stated[annotations.approvePrune]?.trim() ?? "";
  const settings = stated[annotations.approvedSettings];
  if (settings?.startsWith(`${revision} `) && settings !== approvedSettingsOf(subscription, revision)) return false;
  return approved === revision || (/^[0-9a-f]{7,}$/.test(approved) && revision.startsWith(approved));
}
