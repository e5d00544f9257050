import { channel, subscription } from "../support/manifests.ts";

const ocm = "open-cluster-management.io";

/** Gives the user `only-NAME` one of the hub's roles. */
export const grant = (name, role) => ({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRoleBinding",
  metadata: { name: `only-${name}-${role}` },
  roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: `fleetsync:hub:${role}` },
  subjects: [{ kind: "User", name: `only-${name}` }],
});

/** What an agent would have reported. */
export function joinedStatus(available) {
  const common = { reason: "Reported", message: "", lastTransitionTime: "2026-01-01T00:00:00Z" };
  const conditions = [
    { type: "ManagedClusterJoined", status: "True", ...common },
    { type: "ManagedClusterConditionAvailable", status: available, ...common },
  ];
  const clusterClaims = [{ name: "version.openshift.io", value: "4.18.1" }];
  return { status: { conditions, clusterClaims } };
}

/** The cluster `lone`, then something for each controller to do about it, and the signs that each has. */
export function workForAll(repository) {
  const object = (apiVersion, kind, name, namespace, spec) => ({
    apiVersion,
    kind,
    metadata: { name, namespace },
    spec,
  });
  const placement = { placementRef: { kind: "Placement", name: "all" } };
  return {
    objects: [
      object(`cluster.${ocm}/v1`, "ManagedCluster", "lone", undefined, { hubAcceptsClient: true }),
      object(`cluster.${ocm}/v1beta2`, "ManagedClusterSetBinding", "global", "default", { clusterSet: "global" }),
      object(`cluster.${ocm}/v1beta1`, "Placement", "all", "default", {}),
      object(`addon.${ocm}/v1alpha1`, "ClusterManagementAddOn", "logs", undefined, {
        installStrategy: { type: "Placements", placements: [{ namespace: "default", name: "all" }] },
      }),
      channel("remote", repository),
      subscription("remote", "remote", {
        path: "app",
        annotations: { "fleetsync.io/rollout-concurrency": "1" },
        spec: { placement },
      }),
      object(
        "cluster.open-cluster-management-extension.io/v1beta1",
        "ManagedClustersUpgrade",
        "up",
        "fleetsync-system",
        {
          clusters: [{ name: "lone" }],
          clusterVersion: { version: "4.18.2", channel: "stable-4.18" },
        },
      ),
      object(`cluster.${ocm}/v1beta1`, "ClusterCurator", "lone", "lone", {
        desiredCuration: "upgrade",
        upgrade: { desiredUpdate: "4.18.2", prehook: [{ name: "Drain" }] },
      }),
    ],
    // The simulator ends a Job at once, without running it.
    results: [
      /managedclusteraddon.*\/logs/,
      /manifestwork.*remote/,
      /manifestwork.*(upgrade|version)/,
      /the Job ended/,
    ],
  };
}
