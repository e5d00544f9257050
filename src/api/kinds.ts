import { applications } from "./application.ts";
import { channels } from "./channel.ts";
import { clusterImageSets } from "./cluster-image-set.ts";
import { inventories } from "./inventory.ts";
import type { KindDefinition } from "./kind.ts";
import { subscriptions } from "./subscription.ts";
import { subscriptionStatuses } from "./subscription-status.ts";

/** The kinds whose CRDs `fleetsync install` provides. */
export const installedKinds: readonly KindDefinition[] = [
  channels,
  subscriptions,
  subscriptionStatuses,
  inventories,
  clusterImageSets,
  applications,
];
