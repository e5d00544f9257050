import { digestOf } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import type { Subscription } from "../api/subscription.ts";
import { renderSpecOf } from "./render/render-spec.ts";

/** Another path, filter or placement would delete other objects at the same revision. */
function approvedSettingsOf(subscription: Subscription, revision: string): string {
  return `${revision} ${digestOf([renderSpecOf(subscription), subscription.spec.placement])}`;
}

/** The annotations that release a revision's deletions, for as long as the Subscription's settings stay as they are. */
export function approvalOf(subscription: Subscription, revision: string): Record<string, string> {
  return {
    [annotations.approvePrune]: revision,
    [annotations.approvedSettings]: approvedSettingsOf(subscription, revision),
  };
}

export const noApproval = { [annotations.approvePrune]: null, [annotations.approvedSettings]: null };

/** An approval names one revision, in full or by seven or more of a commit's first digits. */
export function approves(subscription: Subscription, revision: string): boolean {
  const stated = subscription.metadata.annotations ?? {};
  const approved = stated[annotations.approvePrune]?.trim() ?? "";
  const settings = stated[annotations.approvedSettings];
  if (settings?.startsWith(`${revision} `) && settings !== approvedSettingsOf(subscription, revision)) return false;
  return approved === revision || (/^[0-9a-f]{7,}$/.test(approved) && revision.startsWith(approved));
}
