import { Problem } from "../../api/problem.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Capabilities } from "./helm/capabilities.ts";

/** What rendering needs to know of the world outside the repository. */
export interface RenderEnvironment {
  readonly allowRemoteBases: boolean;
  capabilities(): Promise<Capabilities>;
}

export function clusterEnvironment(cluster: Cluster, flags: { allowRemoteBases?: boolean }): RenderEnvironment {
  return {
    allowRemoteBases: flags.allowRemoteBases ?? false,
    capabilities: async () => (await import("./helm/capabilities.ts")).readCapabilities(cluster),
  };
}

/** For rendering with no cluster. */
export function offlineEnvironment(flags: { allowRemoteBases?: boolean; kubeVersion?: string }): RenderEnvironment {
  const { allowRemoteBases = false, kubeVersion } = flags;
  if (kubeVersion !== undefined && !/^v?\d+\.\d+(\.\d+)?([-+][\w.+-]+)?$/.test(kubeVersion)) {
    throw new Problem("InvalidFlag", "--kube-version must look like 1.34 or v1.34.3");
  }
  return { allowRemoteBases, capabilities: async () => ({ kubeVersion, apiVersions: [] }) };
}
