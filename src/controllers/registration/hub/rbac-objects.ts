import {
  clusterRoleBindings,
  clusterRoles,
  leases,
  rbacGroup,
  roleBindings,
  signingRequests,
} from "../../../api/builtin.ts";
import { bundles, clusterInfos, deliveries } from "../../../api/delivery.ts";
import { type KubeObject, type Resource, typeMeta } from "../../../api/object.ts";
import { managedClusterAddOns } from "../../../api/placement/managed-cluster-add-on.ts";
import { clusterGroup } from "../../../api/registration/identity.ts";
import { clusterFinalizers, clusterLabels, clusterLeaseName } from "../../../api/registration/keys.ts";
import { managedClusters } from "../../../api/registration/managed-cluster.ts";
import { verifications } from "../../../api/verification.ts";
import { manifestWorks } from "../../../api/work/manifest-work.ts";

/** The objects that give an agent its rights on the hub. */

export type AccessLevel =
  | "full"
  /** The cluster was denied: its agent may read its own ManagedCluster, and nothing else. */
  | "ownCluster"
  /** The cluster is being deleted: its agent may finish removing its works. */
  | "worksOnly"
  | "none";

export const renewalRight = {
  group: "register.open-cluster-management.io",
  resource: "managedclusters",
  subresource: "clientcertificates",
  verb: "renew",
} as const;

const prefix = "open-cluster-management:managedcluster";
const read = ["get", "list", "watch"];
const edit = ["patch", "update"];

function rule({ group, plural }: Pick<Resource, "group" | "plural">, verbs: string[], subresource?: string): object {
  return { apiGroups: [group], resources: [subresource ? `${plural}/${subresource}` : plural], verbs };
}

export const sharedRoles: readonly KubeObject[] = [
  {
    ...typeMeta(clusterRoles),
    metadata: { name: `${prefix}:registration` },
    rules: [
      rule(leases, [...read, "update"]),
      rule(managedClusterAddOns, read),
      rule(managedClusterAddOns, edit, "status"),
      rule({ group: "events.k8s.io", plural: "events" }, ["create"]),
    ],
  },
  {
    ...typeMeta(clusterRoles),
    metadata: { name: `${prefix}:work` },
    rules: [
      { apiGroups: ["", "events.k8s.io"], resources: ["events"], verbs: ["create", ...edit] },
      rule(manifestWorks, [...read, ...edit]),
      rule(manifestWorks, edit, "status"),
      rule(deliveries, read),
      rule(deliveries, edit, "status"),
      rule(verifications, read),
      rule(verifications, edit, "status"),
      rule(clusterInfos, [...read, "create", "update"]),
    ],
  },
];

export function bindingName(cluster: string, role: "registration" | "work"): string {
  return `${prefix}:${cluster}:${role}`;
}

export function accessObjects(cluster: string, level: AccessLevel): KubeObject[] {
  const labels = { [clusterLabels.clusterName]: cluster };
  const own = { name: `${prefix}:${cluster}`, labels };
  const onItself = (verbs: string[], subresource?: string): object => ({
    ...rule(managedClusters, verbs, subresource),
    resourceNames: [cluster],
  });
  const grant = (role: string): object => ({
    roleRef: { apiGroup: rbacGroup, kind: clusterRoles.kind, name: role },
    subjects: [clusterGroup(cluster), `open-cluster-management:${cluster}`].map((name) => ({
      apiGroup: rbacGroup,
      kind: "Group",
      name,
    })),
  });
  const clusterWide = (...rules: object[]): KubeObject[] => [
    { ...typeMeta(clusterRoles), metadata: own, rules },
    { ...typeMeta(clusterRoleBindings), metadata: own, ...grant(own.name) },
  ];
  const binding = (role: "registration" | "work", extra: object = {}): KubeObject => ({
    ...typeMeta(roleBindings),
    metadata: { name: bindingName(cluster, role), namespace: cluster, labels, ...extra },
    ...grant(`${prefix}:${role}`),
  });
  const workBinding = binding("work", { finalizers: [clusterFinalizers.workBinding] });

  switch (level) {
    case "none":
      return [];
    case "worksOnly":
      return [workBinding];
    case "ownCluster":
      return clusterWide(onItself(read));
    case "full":
      return [
        ...clusterWide(
          rule(signingRequests, ["create", ...read]),
          rule(
            { group: renewalRight.group, plural: renewalRight.resource },
            [renewalRight.verb],
            renewalRight.subresource,
          ),
          // No list: an agent learns a Bundle's name, and its key, only from its own Deliveries.
          rule(bundles, ["get"]),
          onItself([...read, "update"]),
          onItself(edit, "status"),
        ),
        binding("registration"),
        workBinding,
        {
          ...typeMeta(leases),
          metadata: { name: clusterLeaseName, namespace: cluster, labels },
          spec: { holderIdentity: clusterLeaseName },
        },
      ];
  }
}
