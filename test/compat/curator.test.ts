import { gitScenarios } from "../controllers/curator/from-git.ts";
import { useCuratorWorld } from "../controllers/curator/harness.ts";
import { lifeCycleScenarios } from "../controllers/curator/life-cycle.ts";
import { originalCrds } from "../support/shared-data.ts";

const world = useCuratorWorld(() => originalCrds(/hive|hostedclusters|nodepools|ansiblejobs|clustercurators/));
lifeCycleScenarios(world);
// In this process, where the steps' writes are validated strictly too.
gitScenarios(world, { installWith: "in-process" });
