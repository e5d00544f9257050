import { systemNamespace } from "../keys.ts";

/** Who a cluster's agent is on the hub. */

export interface CertificateSubject {
  readonly user: string;
  readonly groups: readonly string[];
  readonly units?: readonly string[];
}

const prefix = "system:open-cluster-management";

export const allClustersGroup = `${prefix}:managed-clusters`;

export function clusterGroup(clusterName: string): string {
  return `${prefix}:${clusterName}`;
}

export function agentSubject(clusterName: string, agentId: string): CertificateSubject {
  return { user: `${clusterGroup(clusterName)}:${agentId}`, groups: [clusterGroup(clusterName), allClustersGroup] };
}

export function defaultAddOnSubject(clusterName: string, addOn: string): CertificateSubject {
  const group = `${prefix}:cluster:${clusterName}:addon:${addOn}`;
  return { user: `${group}:agent:${addOn}`, groups: [group] };
}

/**
 * The first three would share a role or a group with every cluster. In the other namespaces, an agent's right to
 * update leases would reach the hub's own. deploy/install/cluster-admission.yaml lists the same names.
 */
export const reservedClusterNames: readonly string[] = [
  "work",
  "registration",
  "managed-clusters",
  "kube-system",
  "kube-node-lease",
  "open-cluster-management",
  "open-cluster-management-hub",
  systemNamespace,
];

/** Why no cluster may have this name, if that is so. */
export function refuseClusterName(name: string): string | undefined {
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) {
    return `"${name}" cannot name a namespace; use at most 63 lower-case letters, digits and inner dashes`;
  }
  return reservedClusterNames.includes(name) ? `the name "${name}" is reserved; choose another` : undefined;
}
