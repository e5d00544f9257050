import type { AgentControllers } from "./wiring.ts";

export const workAgentControllers: AgentControllers = {};
