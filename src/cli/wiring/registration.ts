import type { HubControllers } from "./wiring.ts";

export const registrationControllers: HubControllers = {};
