import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll } from "vitest";
import { withoutSuffix } from "../../src/apply/hooks/hook.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { destinations } from "../destinations/destinations.ts";
import { ScenarioContext } from "../destinations/scenario-context.ts";
import { NamespaceClient } from "../support/black-box.ts";
import { startFleet } from "../support/fleet.ts";
import { startGitHost } from "../support/git-host.ts";
import { provisioner } from "../support/kubelet.ts";

/** One control plane with the real workload controllers. It is the hub, and also the managed cluster `east`. */
export function useHookRig() {
  const cleanups = new Cleanups();
  const names = Array.from({ length: 60 }, (_, index) => `shop-${index}`);
  const rig = { fleet: undefined, agent: undefined, place };
  let [cluster, gitHost] = [];

  beforeAll(async () => {
    const controllers = ["subscription", "registration", "placement"];
    rig.fleet = await startFleet({ controllers, trustedNamespace: [...names], realWorkloads: true });
    gitHost = await startGitHost(join(rig.fleet.folder, "repos"));
    cleanups.add(gitHost.stop, rig.fleet.stop);
    cluster = { ...rig.fleet, tools: rig.fleet.plane.tools };
    rig.agent = await rig.fleet.join("east");
    await new NamespaceClient(cluster).create({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: "later" },
      provisioner,
      volumeBindingMode: "WaitForFirstConsumer",
    });
  }, 300_000);
  afterAll(cleanups.run);

  /** A new namespace, into which Helm installs or a Subscription delivers by the destination of that name. */
  async function place(destinationName = "local") {
    const client = new NamespaceClient(cluster, names.shift());
    const destination = destinations.find(({ name }) => name === destinationName);
    const context = new ScenarioContext({ destination, hub: client, cluster: client, gitHost });
    await context.createNamespace();

    const folder = join(rig.fleet.folder, client.namespace);
    const env = { HOME: folder, KUBECONFIG: cluster.kubeconfig };
    const runHelm = (...args) =>
      promisify(execFile)(cluster.tools.helm, [...args, "-n", client.namespace], { cwd: folder, env });

    const runs = new Map();
    const held = new Set();
    rig.fleet.plane.kubelet.decide(client.namespace, async ({ metadata, spec }) => {
      if (spec.restartPolicy === "Always") return undefined;
      const name = withoutSuffix(metadata.labels?.["job-name"] ?? metadata.name);
      const sees = async () => (await client.data("settings"))?.version ?? "nothing";
      if (!runs.has(metadata.uid)) runs.set(metadata.uid, `${name} ${spec.containers[0].image} sees ${await sees()}`);
      return held.has(name) ? "neverReady" : undefined;
    });

    return {
      client,
      subscribe: context.subscribe,
      subscribeAlso: context.subscribeAlso,
      /** The hooks' runs in order, each with its image and the version in the ConfigMap `settings` when it started. */
      runs: () => [...runs.values()],
      /** The hooks of these names go on running until they are taken out. */
      held,
      /** `helm upgrade --install` of the chart in the folder `app` of `files`, as the release `shop`. */
      async helm(files, ...flags) {
        for (const [path, text] of Object.entries(files)) {
          mkdirSync(dirname(join(folder, path)), { recursive: true });
          writeFileSync(join(folder, path), text);
        }
        await runHelm("upgrade", "--install", "shop", "./app", ...flags);
      },
      helmUninstall: () => runHelm("uninstall", "shop"),
    };
  }
  return rig;
}
