import { loadedOnStart } from "./loaded-on-start.ts";
import type { HubControllers } from "./wiring.ts";

export const curatorControllers: HubControllers = {
  curator: ({ cluster, pipeline, options }) =>
    loadedOnStart(async () => {
      const { CuratorController } = await import("../../controllers/curator/controller.ts");
      const image = options.curatorImage || process.env.IMAGE_URI || undefined;
      const allowOwnContainers = options.allowCuratorContainers ?? false;
      return [new CuratorController(cluster, pipeline, { image, allowOwnContainers })];
    }),
};
