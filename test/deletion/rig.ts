import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { createLogger } from "../../src/kube/log.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { createSource, NamespaceClient, SubscriptionClient } from "../support/black-box.ts";
import { fleetsync } from "../support/cli.ts";
import { startFleet } from "../support/fleet.ts";
import { startGitHost } from "../support/git-host.ts";
import { startPlane } from "../support/plane.ts";

export const claimType = "PersistentVolumeClaim";

/** Creates the Subscription `app` to a new repository, and waits until it is Ready. */
export async function subscribe(rig, namespace, files, options) {
  const hub = rig.on("hub", namespace);
  await hub.createNamespace();
  const app = await new SubscriptionClient(hub, await createSource(hub, rig.gitHost, files), "app").create(options);
  await app.ready();
  return app;
}

/** A hub and the managed clusters `east` and `west`, each on a control plane of its own. All write to one log. */
export async function startRig(cleanups, trustedNamespace) {
  const scratch = scratchFolder();
  cleanups.add(scratch.remove);
  const logFile = join(scratch.path, "log");
  const log = createLogger("info", logFile);
  const planes = {};
  const startMember = async (name) => {
    planes[name] = await startPlane({ bare: true, name });
    cleanups.add(planes[name].stop);
  };
  const controllers = ["subscription", "registration", "placement"];
  const [fleet] = await Promise.all([
    startFleet({ controllers, trustedNamespace, guardedKind: ["LimitRange"], log }),
    ...["east", "west"].map(startMember),
  ]);
  const gitHost = await startGitHost(join(fleet.folder, "repos"));
  cleanups.add(gitHost.stop, fleet.stop);
  const [east, west] = await Promise.all(
    ["east", "west"].map((name) => fleet.join(name, { plane: planes[name], log })),
  );
  const clusters = { hub: { ...fleet, tools: fleet.plane.tools }, east, west };
  return {
    fleet,
    gitHost,
    planes,
    clusters,
    log,
    on: (cluster, namespace) => new NamespaceClient(clusters[cluster], namespace),
    label: (name, labels) => fleet.admin.client.patch(managedClusters, { name }, { metadata: { labels } }),
    logLines: () =>
      readFileSync(logFile, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    /** Runs the command against the hub, and returns its output. A plan with changes exits with 1. */
    async fleetsync(...args) {
      const { status, stdout, stderr } = await fleetsync(args, { env: { KUBECONFIG: fleet.kubeconfig } });
      expect(status, stdout + stderr).toBeLessThanOrEqual(args.includes("plan") ? 1 : 0);
      return stdout;
    },
  };
}
