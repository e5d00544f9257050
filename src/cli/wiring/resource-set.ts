import { loadedOnStart } from "./loaded-on-start.ts";
import type { HubControllers } from "./wiring.ts";

export const resourceSetControllers: HubControllers = {
  "resource-set": ({ cluster }) =>
    loadedOnStart(async () => [new (await import("../../controllers/resource-set/index.ts")).ResourceSets(cluster)]),
};
