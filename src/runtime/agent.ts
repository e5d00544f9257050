import { type CustomResourceDefinition, namespaces } from "../api/builtin.ts";
import { crdOf, isOurCrd } from "../api/kind.ts";
import { agentKinds } from "../api/kinds.ts";
import { typeMeta } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { refuseClusterName } from "../api/registration/identity.ts";
import { agentNamespace } from "../api/registration/keys.ts";
import { ensure } from "../apply/ensure.ts";
import { DeliveryAgent } from "../controllers/delivery/agent.ts";
import { AddOnCertificates } from "../controllers/registration/agent/add-on-certificates.ts";
import { type AgentReadiness, RegistrationAgent } from "../controllers/registration/agent/controller.ts";
import type { HubConnection, SessionControllers } from "../controllers/registration/agent/session.ts";
import type { RegistrationSettings } from "../controllers/registration/agent/settings.ts";
import { OpenShiftAgent } from "../controllers/upgrade/agent.ts";
import type { Cluster } from "../kube/cluster.ts";
import { addOnAgentControllers, upgradeAgentControllers, workAgentControllers } from "./agent-controllers.ts";
import { serve } from "./http-server.ts";
import { probeRoutes } from "./probes.ts";
import type { AgentControllers } from "./wiring.ts";

export const defaultFeatureGates = { AddonManagement: false, ClusterClaim: true };

const connected = {
  name: "fleetsync_agent_connected",
  help: "1 while the agent is accepted by its hub and renews its lease there.",
  labels: [],
} as const;

export interface AgentOptions extends Omit<RegistrationSettings, "namespace" | "reportsClaims"> {
  readonly namespace?: string;
  readonly listen?: string;
  /** In milliseconds. */
  readonly evictionGrace?: number;
  readonly featureGates?: Partial<typeof defaultFeatureGates>;
}

export interface Agent {
  /** Where it listens, if it does. */
  readonly url: string | undefined;
  readiness(): AgentReadiness;
  /** The managed cluster's connection stays open. */
  stop(): Promise<void>;
}

/** Prepares the managed cluster and starts its agent. It does not wait for the hub. */
export async function startAgent(spoke: Cluster, options: AgentOptions): Promise<Agent> {
  const refusal = refuseClusterName(options.clusterName);
  if (refusal) throw new Problem("InvalidFlag", `--cluster-name: ${refusal}`);
  const namespace = options.namespace ?? agentNamespace;
  const gates = { ...defaultFeatureGates, ...options.featureGates };
  await ensure(
    spoke,
    [{ ...typeMeta(namespaces), metadata: { name: namespace } }, ...agentKinds.map(crdOf)],
    (live) => live.kind === namespaces.kind || !isOurCrd(live as CustomResourceDefinition),
  );

  let registrar: RegistrationAgent | undefined;
  const readiness = (): AgentReadiness => registrar?.readiness ?? { ready: false, message: "starting" };
  const server = options.listen
    ? await serve(options.listen, await probeRoutes(spoke, readiness), spoke.log)
    : undefined;
  const delivery = await DeliveryAgent.start({ spoke, clusterName: options.clusterName, namespace }).catch(
    async (error: unknown) => {
      await server?.stop();
      throw error;
    },
  );
  // Apart from any hub, so that worker pools are resumed even once the cluster has been detached.
  const openShift = new OpenShiftAgent(spoke);
  void openShift.start();
  spoke.metrics.gauge(connected, () => [[{}, Number(readiness().ready)]]);
  registrar = new RegistrationAgent(spoke, { ...options, namespace, reportsClaims: gates.ClusterClaim }, (membership) =>
    startControllers(spoke, membership, delivery, options, gates.AddonManagement),
  );
  return {
    url: server?.url,
    readiness,
    async stop() {
      await Promise.all([server?.stop(), registrar.stop(), delivery.stop(), openShift.stop()]);
    },
  };
}

function startControllers(
  spoke: Cluster,
  membership: HubConnection,
  delivery: DeliveryAgent,
  options: AgentOptions,
  managesAddOns: boolean,
): SessionControllers {
  const { clusterName, evictionGrace } = options;
  const { hub, agentId } = membership;
  const link = delivery.connect(hub);
  const chosen: AgentControllers = {
    delivery: () => link,
    ...workAgentControllers,
    ...upgradeAgentControllers,
    ...(managesAddOns && addOnAgentControllers),
  };
  const running: { stop(): Promise<void> }[] = Object.entries(chosen).map(([name, create]) => {
    const controller = create({ spoke, hub, clusterName, agentId, evictionGrace });
    controller.start().catch((error: unknown) => spoke.log.error({ controller: name, err: error }, "could not start"));
    return controller;
  });
  if (managesAddOns) running.push(new AddOnCertificates(spoke, membership, clusterName));
  return {
    readsDeliveries: () => link.publisher.isPublished(),
    async stop() {
      await Promise.all(running.map((controller) => controller.stop()));
    },
  };
}
