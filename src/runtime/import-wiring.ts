import { Problem } from "../api/problem.ts";
import type { AgentSettings } from "../controllers/import/controller.ts";
import { hubKubeconfig } from "../controllers/registration/agent/hub-kubeconfig.ts";
import type { ClusterAccess } from "../kube/kubeconfig.ts";
import { defaultTrust } from "../subscription/ownership/trust.ts";
import { endpointForAgents } from "./bootstrap-kubeconfig.ts";
import { type Controller, type HubOptions, type HubWiring, loadedOnStart } from "./wiring.ts";

export function createImportController({ cluster, pipeline, options }: HubWiring): Controller {
  return loadedOnStart(async () => {
    const { ImportController } = await import("../controllers/import/controller.ts");
    const trustedNamespaces = options.trustedNamespace ?? defaultTrust.trustedNamespaces;
    const agentSettings = (): AgentSettings => settingsFrom(options, cluster.access);
    return [new ImportController(cluster, pipeline, { trustedNamespaces, agentSettings })];
  });
}

function settingsFrom({ agentImage, curatorImage, hubUrl }: HubOptions, access: ClusterAccess): AgentSettings {
  const image = agentImage || curatorImage || process.env.IMAGE_URI;
  if (!image) throw new Problem("NotConfigured", "the hub has no image for agents; give fleetsync run --agent-image");
  if (access.isPod && !hubUrl) {
    throw new Problem("NotConfigured", "the hub knows only its in-cluster address; give fleetsync run --hub-url");
  }
  const endpoint = endpointForAgents(access, hubUrl);
  return { image, server: endpoint.server, bootstrapKubeconfig: (token) => hubKubeconfig(endpoint, { token }) };
}
