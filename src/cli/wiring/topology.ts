import { loadedOnStart } from "./loaded-on-start.ts";
import type { HubControllers } from "./wiring.ts";

export const topologyControllers: HubControllers = {
  topology: ({ cluster, pipeline }) =>
    loadedOnStart(async () => {
      const { TopologyController } = await import("../../controllers/topology/controller.ts");
      return [new TopologyController(cluster, pipeline)];
    }),
};
