import type { HubControllers } from "./wiring.ts";

export const curatorControllers: HubControllers = {};
