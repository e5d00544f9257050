import type { HubControllers } from "./wiring.ts";

export const importControllers: HubControllers = {};
