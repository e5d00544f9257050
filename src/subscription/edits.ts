import { digestOf } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import type { KubeObject } from "../api/object.ts";
import type { Subscription } from "../api/subscription.ts";

export function approvalIn({ metadata }: Subscription): string {
  return digestOf([
    metadata.annotations?.[annotations.approvePrune],
    metadata.annotations?.[annotations.approvedSettings],
  ]);
}

/** Changes with any edit by a user but an approval, which must not move the revision that it approves. */
export function settingsDigest({ metadata }: KubeObject): string {
  const {
    [annotations.approvePrune]: _approval,
    [annotations.approvedSettings]: _settings,
    ...stated
  } = metadata.annotations ?? {};
  return digestOf([metadata.uid, metadata.generation, metadata.deletionTimestamp, metadata.labels, stated]);
}
