import { AddOnLeaseController } from "../../controllers/addon/lease-health.ts";
import { loadedOnStart } from "./loaded-on-start.ts";
import type { AgentControllers, HubControllers } from "./wiring.ts";

export const placementControllers: HubControllers = {
  placement: ({ cluster, pipeline }) =>
    loadedOnStart(async () =>
      (await import("../../controllers/placement/index.ts")).createControllers(cluster, pipeline),
    ),
  addon: ({ cluster, pipeline }) =>
    loadedOnStart(async () => (await import("../../controllers/addon/index.ts")).createControllers(cluster, pipeline)),
};

export const addOnAgentControllers: AgentControllers = {
  addOnLeases: (wiring) => new AddOnLeaseController(wiring),
};
