import { expect } from "vitest";
import { configMapFiles } from "../support/manifests.ts";
import { jobFile, loginChart, plainFiles, settingsFile, waitingWaveFiles, webFile } from "./repositories.ts";

export const placements = { local: { local: true }, fleet: { clusterSelector: {} } };
const holdsDeletions = { "fleetsync.io/prune-limit": "0" };
const canaryFirst = { "fleetsync.io/rollout-canary": "name=east" };

/** How the first release leaves each Subscription. Those in `both` exist once for each placement. */
const both = {
  async plain(subscribe) {
    await (await subscribe(plainFiles)).healthy();
  },
  async chart(subscribe) {
    await (await subscribe(loginChart("0"))).healthy();
  },
  async waves(subscribe) {
    const app = await subscribe(waitingWaveFiles);
    await app.condition("Healthy", { message: expect.stringContaining("0 of 1 replicas") });
  },
  held: holdDeletion,
  approved: holdDeletion,
};
export const setUps = {
  ...Object.fromEntries(Object.keys(both).flatMap((name) => namespacesOf(name).map((each) => [each, both[name]]))),
  async "local-job"(subscribe) {
    const app = await subscribe(jobFile);
    await app.healthy();
    // The test's control planes have no TTL controller.
    await app.hub.delete("batch/v1 Job", "once");
  },
  async "fleet-job"(subscribe) {
    await (await subscribe(jobFile)).healthy();
  },
  // Applying an unchanged object again writes nothing, so only here does a changed hash in the inventory show.
  async "local-report"(subscribe) {
    const app = await subscribe({ ...configMapFiles(1), ...settingsFile("0") }, { "fleetsync.io/drift": "report" });
    await app.ready();
    await editSettings(app.hub);
    await app.condition("Drifted", { status: "True" });
  },
  async "fleet-rollout"(subscribe) {
    const app = await subscribe(settingsFile("0"), canaryFirst);
    await app.status({ rollout: { phase: "Complete" } });
    await startSoak(app, "1");
  },
  async "fleet-rollback"(subscribe) {
    const app = await subscribe(webFile("example/app:1"), {
      ...canaryFirst,
      "fleetsync.io/rollout-on-failure": "rollback",
    });
    await app.status({ rollout: { phase: "Complete" } });
    await app.push(webFile("example/failing"));
    await app.status({ rollout: { phase: "RolledBack" }, clusters: { healthy: 2 } });
  },
};

async function holdDeletion(subscribe) {
  const app = await subscribe(configMapFiles(2), holdsDeletions);
  await app.ready();
  await app.push({ "app/c1.yaml": null });
  await app.notReady("DeletionsHeld");
}

export async function startSoak(app, version) {
  await app.annotate({ "fleetsync.io/rollout-soak": "1h" });
  await app.status({ rollout: { phase: "Soaking", revision: await app.push(settingsFile(version)) } });
}

export function namespacesOf(name) {
  return Object.keys(placements).map((placement) => `${placement}-${name}`);
}

export function editSettings(client) {
  return client.patch("ConfigMap", "settings", { data: { version: "edited" } });
}
