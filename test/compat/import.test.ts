import { expect, onTestFinished, test } from "vitest";
import { startFleet } from "../support/fleet.ts";
import {
  clusterDeployment,
  hostedCluster,
  managedCluster,
  namespace,
  sandboxImage,
  startProvisioning,
} from "../support/provisioning.ts";
import { originalCrds } from "../support/shared-data.ts";

test("a Hive and a hosted cluster are imported on the original CRDs", async () => {
  const crds = originalCrds(/hive|hostedclusters|nodepools|_managedclusters\./);
  const fleet = await startFleet({ crds, controllers: ["registration", "import"], agentImage: sandboxImage });
  onTestFinished(() => fleet.stop());
  const provisioning = await startProvisioning(fleet.plane, { apiServers: ["east", "west"] });
  onTestFinished(provisioning.stop);

  await fleet.apply([namespace("east"), clusterDeployment("east"), managedCluster("east")]);
  await fleet.apply([namespace("clusters"), hostedCluster("west"), managedCluster("west", { importFrom: "clusters" })]);
  await fleet.kubectl(
    "wait",
    "managedcluster/east",
    "managedcluster/west",
    "--for=condition=Imported",
    "--timeout=200s",
  );
  expect(await fleet.kubectl("get", "managedclusters", "--no-headers")).toMatch(
    /^east .*True +True.*\nwest .*True +True/,
  );
}, 300_000);
