import { applications } from "./application.ts";
import { channels } from "./channel.ts";
import { clusterImageSets } from "./cluster-image-set.ts";
import { curatorKinds } from "./curator/kinds.ts";
import { inventories } from "./inventory.ts";
import type { KindDefinition } from "./kind.ts";
import { placementKinds } from "./placement/kinds.ts";
import { registrationAgentKinds, registrationKinds } from "./registration/kinds.ts";
import { subscriptions } from "./subscription.ts";
import { subscriptionReports } from "./subscription-report.ts";
import { subscriptionStatuses } from "./subscription-status.ts";
import { upgradeKinds } from "./upgrade/kinds.ts";
import { workAgentKinds, workKinds } from "./work/kinds.ts";

/** The kinds whose CRDs `fleetsync install` provides. */
export const installedKinds: readonly KindDefinition[] = [
  channels,
  subscriptions,
  subscriptionStatuses,
  subscriptionReports,
  inventories,
  clusterImageSets,
  applications,
  ...registrationKinds,
  ...placementKinds,
  ...workKinds,
  ...upgradeKinds,
  ...curatorKinds,
];

/** The kinds that an agent provides on its own cluster. */
export const agentKinds: readonly KindDefinition[] = [...registrationAgentKinds, ...workAgentKinds];
