import type { AgentControllers, HubControllers } from "./wiring.ts";

export const placementControllers: HubControllers = {};

export const addOnAgentControllers: AgentControllers = {};
