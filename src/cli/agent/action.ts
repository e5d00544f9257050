import { Problem } from "../../api/problem.ts";
import { agentAnnotationPrefix } from "../../api/registration/keys.ts";
import { endpointOf } from "../../controllers/registration/agent/hub-kubeconfig.ts";
import { Cluster } from "../../kube/cluster.ts";
import { loadClusterAccess } from "../../kube/kubeconfig.ts";
import { createLogger } from "../../kube/log.ts";
import { type AgentOptions, defaultFeatureGates, startAgent } from "../../runtime/agent.ts";
import { limitHeapGrowth } from "../../runtime/heap.ts";
import type { ClusterFlags } from "../options.ts";
import { interrupted } from "../terminal.ts";

interface Flags
  extends ClusterFlags,
    Pick<AgentOptions, "clusterName" | "bootstrapKubeconfig" | "listen" | "evictionGrace" | "agentId"> {
  featureGates?: string[];
  certificateLifetime?: number;
  clusterUrl?: string[];
  clusterAnnotation?: string[];
  maxCustomClusterClaims?: number;
  reservedClusterClaimSuffixes?: string[];
  logLevel: string;
}

export async function agentCommand(flags: Flags): Promise<void> {
  if (flags.agentId !== undefined && !/^[\w.-]{1,63}$/.test(flags.agentId)) {
    throw new Problem("InvalidFlag", "--agent-id takes up to 63 letters, digits, dots, dashes and underscores");
  }
  const featureGates = Object.fromEntries((flags.featureGates ?? []).map(parseFeatureGate));
  const annotations = flags.clusterAnnotation && Object.fromEntries(flags.clusterAnnotation.map(parseAnnotation));
  limitHeapGrowth();
  const access = loadClusterAccess(flags);
  const spoke = new Cluster(access, createLogger(flags.logLevel));
  try {
    const agent = await startAgent(spoke, {
      ...flags,
      featureGates,
      annotations,
      expirationSeconds:
        flags.certificateLifetime && Math.min(Math.round(flags.certificateLifetime / 1000), 2 ** 31 - 1),
      clientConfigs: flags.clusterUrl?.map((url) => ({ url, caBundle: endpointOf(access).caData })),
      maxCustomClaims: flags.maxCustomClusterClaims,
      reservedClaimSuffixes: flags.reservedClusterClaimSuffixes,
    });
    const stopping = interrupted();
    spoke.log.info(
      { pid: process.pid, cluster: flags.clusterName, server: access.cluster.server, listening: agent.url },
      "running",
    );
    await stopping;
    spoke.log.info("stopping");
    await agent.stop();
  } finally {
    await spoke.close();
  }
}

function parseFeatureGate(text: string): [string, boolean] {
  const [, name = "", value] = /^(\w+)=(true|false)$/.exec(text) ?? [];
  if (Object.hasOwn(defaultFeatureGates, name)) return [name, value === "true"];
  const known = Object.keys(defaultFeatureGates).join(" or ");
  throw new Problem("InvalidFlag", `--feature-gates: "${text}" is not NAME=true or NAME=false, where NAME is ${known}`);
}

function parseAnnotation(text: string): [string, string] {
  const [, key = "", value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key.startsWith(agentAnnotationPrefix)) return [key, value];
  throw new Problem("InvalidFlag", `--cluster-annotation: "${text}" is not ${agentAnnotationPrefix}NAME=VALUE`);
}
