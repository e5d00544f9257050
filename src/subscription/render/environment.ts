import type { Cluster } from "../../kube/cluster.ts";

/** What rendering needs to know of the world outside the repository. */
export interface RenderEnvironment {
  readonly allowRemoteBases: boolean;
}

export function clusterEnvironment(_cluster: Cluster, flags: { allowRemoteBases?: boolean }): RenderEnvironment {
  return { allowRemoteBases: flags.allowRemoteBases ?? false };
}

/** For rendering with no cluster. */
export function offlineEnvironment(flags: { allowRemoteBases?: boolean; kubeVersion?: string }): RenderEnvironment {
  return { allowRemoteBases: flags.allowRemoteBases ?? false };
}
