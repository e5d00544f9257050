import type { HubControllers } from "./wiring.ts";

export const topologyControllers: HubControllers = {};
