import type { HubControllers } from "./wiring.ts";

export const resourceSetControllers: HubControllers = {};
