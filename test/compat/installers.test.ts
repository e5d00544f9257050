import { afterAll, beforeAll } from "vitest";
import { installerScenarios } from "../sandbox/installer-scenarios.ts";
import { startFleet } from "../support/fleet.ts";
import { startProvisioning } from "../support/provisioning.ts";
import { originalCrds } from "../support/shared-data.ts";

let fleet = null;
let provisioning = null;
beforeAll(async () => {
  fleet = await startFleet({ crds: originalCrds(/hive|hostedclusters|nodepools|ansiblejobs/) });
  provisioning = await startProvisioning(fleet.plane);
});
afterAll(async () => {
  await provisioning?.stop();
  await fleet?.stop();
});

installerScenarios(() => fleet);
