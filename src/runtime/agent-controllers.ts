import { AddOnLeaseController } from "../controllers/addon/lease-health.ts";
import { WorkAgent } from "../controllers/work/agent.ts";
import { type AgentControllers, loadedOnStart } from "./wiring.ts";

export const workAgentControllers: AgentControllers = { work: (wiring) => new WorkAgent(wiring) };

export const upgradeAgentControllers: AgentControllers = {
  operatorLister: ({ spoke }) =>
    loadedOnStart(async () => [new (await import("../controllers/upgrade/operators/lister.ts")).OperatorLister(spoke)]),
};

export const addOnAgentControllers: AgentControllers = {
  addOnLeases: (wiring) => new AddOnLeaseController(wiring),
};
