import { WorkAgent } from "../../controllers/work/agent.ts";
import type { AgentControllers } from "./wiring.ts";

export const workAgentControllers: AgentControllers = { work: (wiring) => new WorkAgent(wiring) };
