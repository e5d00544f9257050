import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { secrets } from "../../src/api/builtin.ts";
import { agentNamespace } from "../../src/api/registration/keys.ts";
import { clusterCondition, managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { acceptCluster, chooseRequest, findJoinRequests } from "../../src/cli/clusters/join-requests.ts";
import { endpointOf } from "../../src/controllers/registration/agent/hub-kubeconfig.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { createLogger } from "../../src/kube/log.ts";
import { startAgent } from "../../src/runtime/agent.ts";
import { bootstrapKubeconfig } from "../../src/runtime/bootstrap-kubeconfig.ts";
import { startHub } from "../../src/runtime/hub.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { eventually } from "./eventually.ts";
import { yaml } from "./manifests.ts";
import { connect, startPlane } from "./plane.ts";

const testLog = () => createLogger(process.env.FLEETSYNC_TEST_LOG ?? "silent");

/** An administrator's ways into a plane: `kubectl` and `apply` to write, `admin.client` to poll. */
function handles({ kubeconfig, tools }) {
  const run = kubectlFor(tools.kubectl, kubeconfig);
  return {
    kubeconfig,
    admin: connect(kubeconfig),
    kubectl: (...args) => run(args),
    apply: (objects, ...flags) => run(["apply", ...flags, "-f", "-"], yaml(...objects)),
  };
}

/**
 * A hub on a control plane of its own. `crds` and `realWorkloads` go to `startPlane`, and the rest to `startHub`.
 * `await fleet.join("east")` gives a joined cluster, and `fleet.stop()` ends everything.
 */
export async function startFleet({ crds, realWorkloads, ...hubOptions } = {}) {
  const plane = await startPlane({ crds, realWorkloads, name: "hub" });
  const scratch = scratchFolder();
  const members = [];
  let stopHub = null;
  const fleet = {
    ...handles(plane),
    plane,
    folder: scratch.path,
    bootstrapKubeconfig: join(scratch.path, "bootstrap"),

    /** `kubeconfig` lets the hub go through a proxy. */
    async startHub({ kubeconfig = plane.kubeconfig, ...overrides } = {}) {
      await fleet.stopHub();
      const cluster = connect(kubeconfig, hubOptions.log ?? testLog());
      const options = {
        controllers: ["registration"],
        cacheDir: join(scratch.path, "cache"),
        ...hubOptions,
        ...overrides,
      };
      const hub = await startHub(cluster, options);
      stopHub = () => hub.stop().then(() => cluster.close());
    },
    async stopHub() {
      await stopHub?.();
      stopHub = null;
    },

    cluster: (name) => fleet.admin.client.get(managedClusters, { name }),

    /** Waits for a condition, named as in `clusterConditions`, to match. */
    condition: (name, which, expected = { status: "True" }) =>
      eventually(async () => {
        const condition = clusterCondition(await fleet.cluster(name), which);
        expect(condition, condition?.message).toMatchObject(expected);
        return condition;
      }),

    async accept(name) {
      const joinRequests = await findJoinRequests(fleet.admin, name, 45_000);
      await acceptCluster(fleet.admin, joinRequests.cluster, chooseRequest(joinRequests));
    },

    /**
     * Starts an agent in this process, and approves nothing. Its cluster is `plane`: by default the hub's own, where
     * each agent gets its own namespace. Other options go to `startAgent`.
     */
    async agent(name, { plane: spokePlane = plane, ...options } = {}) {
      let spoke = null;
      const member = {
        ...handles(spokePlane),
        name,
        namespace: options.namespace ?? (spokePlane === plane ? `agent-${name}` : agentNamespace),
        agent: undefined,
        secret: () => member.admin.client.get(secrets, { namespace: member.namespace, name: "hub-kubeconfig-secret" }),
        /** Also restarts. `kubeconfig` lets the agent reach its own cluster through a proxy. */
        async start(overrides = {}) {
          await member.stop();
          const { bootstrapKubeconfig } = fleet;
          const settings = {
            clusterName: name,
            namespace: member.namespace,
            bootstrapKubeconfig,
            ...options,
            ...overrides,
          };
          spoke = connect(settings.kubeconfig ?? spokePlane.kubeconfig, settings.log ?? testLog());
          member.agent = await startAgent(spoke, settings);
        },
        async stop() {
          await member.agent?.stop();
          await spoke?.close();
          member.agent = undefined;
        },
      };
      members.push(member);
      await member.start();
      return member;
    },

    /** As `agent`, then accepts the cluster and waits until it is available. */
    async join(name, options) {
      const member = await fleet.agent(name, options);
      await fleet.accept(name);
      await fleet.condition(name, "available");
      return member;
    },

    async stopAgents() {
      await Promise.all(members.splice(0).map((member) => member.stop().then(() => member.admin.close())));
    },
    async stop() {
      await fleet.stopAgents();
      await fleet.stopHub();
      await fleet.admin.close();
      await plane.stop();
      await scratch.remove();
    },
  };
  const { text } = await bootstrapKubeconfig(fleet.admin, endpointOf(loadClusterAccess(plane)));
  writeFileSync(fleet.bootstrapKubeconfig, text);
  await fleet.startHub();
  return fleet;
}
