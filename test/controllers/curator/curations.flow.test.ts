import { gitScenarios } from "./from-git.ts";
import { useCuratorWorld } from "./harness.ts";
import { lifeCycleScenarios } from "./life-cycle.ts";

const world = useCuratorWorld();
lifeCycleScenarios(world);
gitScenarios(world, { installWith: "processes" });
