import { AddOnLeaseController } from "../../controllers/addon/lease-health.ts";
import type { AgentControllers, Controller, HubControllers } from "./wiring.ts";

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

/** The agent imports this file too, and must not pay for the hub's code. */
function loadedOnStart(load: () => Promise<Controller[]>): Controller {
  let loading: Promise<Controller[]> | undefined;
  return {
    async start() {
      loading = load();
      await Promise.all((await loading).map((controller) => controller.start()));
    },
    async stop() {
      const controllers = (await loading?.catch(() => undefined)) ?? [];
      await Promise.all(controllers.map((controller) => controller.stop()));
    },
  };
}
