import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { managedClustersUpgrades, summarizeUpgrade } from "../../../src/api/upgrade/managed-clusters-upgrade.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { eventually } from "../../support/eventually.ts";

/** Still far longer than the simulator pauses between two hops. */
export const settleQuickly = { "fleetsync.io/operators-settle": "3s" };

/** Waits until the upgrade, with its phase and its conditions by type, matches `expected`. */
export function upgradeMatching({ admin }, name, expected) {
  return eventually(async () => {
    const upgrade = await admin.client.get(managedClustersUpgrades, { namespace: "default", name });
    const { conditions, clusters = [], canaryClusters = [] } = upgrade.status;
    const state = (entry) => `${entry.clusterUpgradeStatus.state}/${entry.operatorsStatus.upgradeApproveState}`;
    const view = {
      ...upgrade,
      ...Object.fromEntries(conditions.map((condition) => [condition.type, condition])),
      phase: summarizeUpgrade(upgrade).phase,
      states: Object.fromEntries([...canaryClusters, ...clusters].map((entry) => [entry.name, state(entry)])),
    };
    expect(view, JSON.stringify(upgrade.status)).toMatchObject(expected);
    return view;
  });
}

/** A kubeconfig for a new ServiceAccount that has these ClusterRoles and no more. */
export async function accountWith(fleet, name, ...roles) {
  const metadata = { name, namespace: "default" };
  const rbac = "rbac.authorization.k8s.io";
  const bindings = roles.map((role) => ({
    apiVersion: `${rbac}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name: `${name}-${role}` },
    roleRef: { apiGroup: rbac, kind: "ClusterRole", name: role },
    subjects: [{ kind: "ServiceAccount", ...metadata }],
  }));
  await fleet.apply([{ apiVersion: "v1", kind: "ServiceAccount", metadata }, ...bindings]);
  const { server, caData } = loadClusterAccess(fleet).cluster;
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, "certificate-authority-data": caData } }],
    users: [{ name, user: { token: await fleet.kubectl("create", "token", name) } }],
  };
  writeFileSync(join(fleet.folder, name), JSON.stringify(config));
  return join(fleet.folder, name);
}
