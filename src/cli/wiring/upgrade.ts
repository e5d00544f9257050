import { loadedOnStart } from "./loaded-on-start.ts";
import type { AgentControllers, HubControllers } from "./wiring.ts";

export const upgradeControllers: HubControllers = {
  upgrade: ({ cluster, pipeline }) =>
    loadedOnStart(async () =>
      (await import("../../controllers/upgrade/index.ts")).createControllers(cluster, pipeline),
    ),
};

export const upgradeAgentControllers: AgentControllers = {
  operatorLister: ({ spoke }) =>
    loadedOnStart(async () => [
      new (await import("../../controllers/upgrade/operators/lister.ts")).OperatorLister(spoke),
    ]),
};
