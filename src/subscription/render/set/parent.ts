import { z } from "zod";
import { asStored } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { typeMeta } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { stringMap } from "../../../api/schema.ts";
import { type Subscription, subscriptions } from "../../../api/subscription.ts";
import {
  type SetSettings,
  type SubscriptionSet,
  setSettings,
  subscriptionSets,
} from "../../../api/subscription-set.ts";
import { promotionKeys } from "../../promotion/settings.ts";
import type { RenderSpec } from "../render-spec.ts";

/**
 * A set is carried out by its parent: a Subscription of the same name, whose revisions render to the set's Subscriptions.
 * So a set has the Channel's access, the rights, the guard on deletions and the plan of any other Subscription.
 */

/** Those of a set's annotations that its Subscriptions get too, so that they read the same revisions with the same rights. */
const inherited: readonly string[] = [
  annotations.gitBranch,
  annotations.gitTag,
  annotations.gitCommit,
  annotations.gitSemver,
  annotations.serviceAccount,
];
const ofParent = [...inherited, annotations.pruneLimit, annotations.dependsOn, annotations.manualRefreshTime];
/** If these were ignored on a set, its Subscriptions would take every commit unasked. */
const ofTemplate = [...promotionKeys, annotations.rolloutApproval];

export function parentOf({ metadata, spec: { channel, ...settings } }: SubscriptionSet): Subscription {
  const stated = (keys: readonly string[]): Record<string, string> =>
    Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => keys.includes(key)));
  const value = { ...settings, inherited: stated(inherited), misplaced: Object.keys(stated(ofTemplate))[0] };
  return asStored({
    ...typeMeta(subscriptions),
    metadata: {
      name: metadata.name,
      namespace: metadata.namespace,
      labels: metadata.labels,
      annotations: { ...stated(ofParent), [annotations.subscriptionSet]: metadata.name },
    },
    spec: {
      channel,
      placement: { local: true },
      // In the spec, so that an edit raises the generation, and in the one field that OCM's own CRD leaves open.
      packageOverrides: [{ packageName: subscriptionSets.kind, packageOverrides: [{ path: "spec", value }] }],
    },
  });
}

const stored = setSettings.extend({ inherited: stringMap.optional(), misplaced: z.string().optional() });

export function setSettingsIn({ subscription }: RenderSpec): SetSettings & { inherited?: Record<string, string> } {
  const parsed = stored.safeParse(subscription?.spec.packageOverrides?.[0]?.packageOverrides?.[0]?.value);
  if (parsed.data?.misplaced) {
    const fact = `the annotation ${parsed.data.misplaced} has no effect on a SubscriptionSet`;
    throw new Problem("InvalidSubscription", `${fact}; move it to spec.template.metadata.annotations`);
  }
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const field = ["spec", ...(issue?.path ?? [])].join(".");
  throw new Problem("InvalidSubscription", `the SubscriptionSet's ${field} is invalid (${issue?.message}); correct it`);
}
