import type { HubControllers } from "./wiring.ts";

export const upgradeControllers: HubControllers = {};
