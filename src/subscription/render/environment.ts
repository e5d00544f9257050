import type { Named, Resource } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { isAllowed } from "../../kube/access.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Capabilities } from "./helm/capabilities.ts";

/** What rendering needs to know of the world outside the repository. */
export interface RenderEnvironment {
  readonly allowRemoteBases: boolean;
  /** The flag `--release-mirror`. */
  readonly releaseMirror?: string | undefined;
  capabilities(): Promise<Capabilities>;
  /** For a plan with no cluster: encrypted values are stood in for, and values that the hub would give are left out. */
  readonly lacksHub?: boolean;
  /** Absent when rendering for no Subscription in particular. */
  readonly namespace?: NamespaceReader;
  /** Whether a service account may read an object of its own namespace. */
  mayGet?(account: string, resource: Resource, object: Required<Named>): Promise<boolean>;
}

/** The Subscription's namespace on the hub. */
export interface NamespaceReader {
  /** The Subscription's objects all go to a namespace of this name. */
  readonly isConfined: boolean;
  /** Undefined if there is no such object. Throws a Problem if that cannot be told. */
  read(kind: "Secret" | "ConfigMap", name: string): Promise<NamespaceObject | undefined>;
}

export interface NamespaceObject {
  readonly uid: string;
  /** Decoded. */
  readonly data: Readonly<Record<string, string>>;
}

export function clusterEnvironment(
  cluster: Cluster,
  flags: { allowRemoteBases?: boolean; releaseMirror?: string | undefined },
): RenderEnvironment {
  return {
    releaseMirror: flags.releaseMirror,
    allowRemoteBases: flags.allowRemoteBases ?? false,
    capabilities: async () => (await import("./helm/capabilities.ts")).readCapabilities(cluster),
    mayGet: (account, resource, object) =>
      isAllowed(cluster.client.asServiceAccount(object.namespace, account), "get", resource, object),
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
