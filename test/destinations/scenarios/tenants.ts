import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, crd, yaml } from "../../support/manifests.ts";

const rbac = "rbac.authorization.k8s.io";

const roleBinding = (kind, role, account) => ({
  apiVersion: `${rbac}/v1`,
  kind: "RoleBinding",
  metadata: { name: role },
  roleRef: { apiGroup: rbac, kind, name: role },
  subjects: [{ kind: "ServiceAccount", name: account }],
});

export const tenants = [
  {
    name: "a tenant's objects are moved into its namespace",
    tenant: true,
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const other = cluster.in(`${namespace}-other`);
      await other.createNamespace();
      const app = await subscribe({ "app/c.yaml": yaml(configMap("c", undefined, { namespace: other.namespace })) });
      await app.ready();
      await expectOutcome(async () => [await cluster.names(), await other.names()], [["c"], []]);
    },
  },
  {
    name: "a tenant is refused cluster-scoped kinds and RBAC, and gets the rest",
    tenant: true,
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const app = await subscribe({
        "app/c.yaml": yaml(configMap("c")),
        "app/binding.yaml": yaml(roleBinding("ClusterRole", "admin", "default")),
        "app/namespace.yaml": yaml({ apiVersion: "v1", kind: "Namespace", metadata: { name: `${namespace}-extra` } }),
      });
      await app.notReady("Refused");
      await waitFor(async () => expect(await cluster.names()).toEqual(["c"]));
      const observe = async () => [
        await cluster.names(`${rbac}/v1 RoleBinding`),
        await cluster.exists("Namespace", `${namespace}-extra`),
      ];
      await expectOutcome(observe, [[], false]);
    },
  },
  {
    name: "a tenant may use a namespaced kind that the cluster serves",
    tenant: true,
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const group = `${namespace}.example.com`;
      await cluster.create(crd(group, "Widget"));
      const app = await subscribe({
        "app/widget.yaml": yaml({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } }),
      });
      const observe = async () => [await app.readiness(), await cluster.names(`${group}/v1 Widget`)];
      await expectOutcome(observe, ["Ready", ["w"]]);
    },
  },
  {
    name: "service-account limits a Subscription to that account's rights",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["*"] }];
      await cluster.create(
        { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "deployer" } },
        { apiVersion: `${rbac}/v1`, kind: "Role", metadata: { name: "configmaps" }, rules },
        roleBinding("Role", "configmaps", "deployer"),
      );
      const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "forbidden" } };
      const app = await subscribe(
        { "app/all.yaml": yaml(configMap("allowed"), secret) },
        { annotations: { "fleetsync.io/service-account": "deployer" } },
      );
      await app.condition("Ready", { status: "False", message: expect.stringContaining(`${namespace}:deployer`) });
      await expectOutcome(async () => [await cluster.names(), await cluster.names("Secret")], [["allowed"], []]);
    },
  },
];
