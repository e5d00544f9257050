import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { channel, configMap, configMapFiles, crd, imageSet, ocm, subscription, yaml } from "../support/manifests.ts";
import { App, useWorld } from "../support/world.ts";

const world = useWorld();
const rbac = "rbac.authorization.k8s.io";
const binding = (kind, name) => ({
  apiVersion: `${rbac}/v1`,
  kind,
  metadata: { name },
  roleRef: { apiGroup: rbac, kind: "ClusterRole", name: "cluster-admin" },
  subjects: [{ apiGroup: rbac, kind: "User", name: "tenant" }],
});
const failures = async (app) => (await app.details()).statuses.packages.filter(({ phase }) => phase === "Failed");

describe("a tenant", () => {
  test("has its objects moved into its namespace, whatever marks it writes", async () => {
    const victim = await world.namespace();
    const marks = {
      [`${ocm}/cluster-admin`]: "true",
      [`${ocm}/hosting-subscription`]: "fleetsync-system/root",
      "fleetsync.io/owner": "ManagedCluster:c",
    };
    const app = await world.app(
      { "app/c.yaml": yaml(configMap("c", {}, { namespace: victim, annotations: marks })) },
      { annotations: marks },
    );
    await app.ready();
    expect((await app.get("ConfigMap", "c")).metadata.annotations).toEqual({
      [`${ocm}/hosting-subscription`]: `${app.namespace}/app`,
    });
    expect(await world.list("ConfigMap", { namespace: victim })).toEqual([]);
  });

  test("is refused cluster-scoped kinds and RBAC, each with a remedy, but not ClusterImageSets", async () => {
    const name = world.unique();
    const inventory = { apiVersion: "fleetsync.io/v1", kind: "Inventory", metadata: { name } };
    const work = { apiVersion: "work.open-cluster-management.io/v1", kind: "ManifestWork", metadata: { name } };
    const refused = [
      binding("ClusterRoleBinding", name),
      binding("RoleBinding", name),
      { apiVersion: "v1", kind: "Namespace", metadata: { name } },
      work,
      inventory,
    ];
    const app = await world.app({ "app/all.yaml": yaml(...refused, imageSet(name)) });
    await app.notReady("Refused");
    expect((await failures(app)).map(({ kind, message }) => [kind, /service-account|remove it/.test(message)])).toEqual(
      refused.map(({ kind }) => [kind, true]),
    );
    expect(await app.names(`${rbac}/v1 RoleBinding`)).toEqual([]);
    expect(await world.get("hive.openshift.io/v1 ClusterImageSet", name)).toBeDefined();
  });

  test("gains nothing from a kind that is served only later", async () => {
    const victim = await world.namespace();
    const group = `${world.unique()}.example.com`;
    const object = (kind) => ({ apiVersion: `${group}/v1`, kind, metadata: { name: "x", namespace: victim } });
    const app = await world.app({ "app/all.yaml": yaml(object("Local"), object("Global")) });
    await app.notReady("KindNotServed");
    await world.apply([crd(group, "Local"), crd(group, "Global", { scope: "Cluster" })]);
    await eventually(async () =>
      expect(await failures(app)).toMatchObject([
        { kind: "Global", message: expect.stringContaining("cluster-scoped") },
      ]),
    );
    expect((await world.list(`${group}/v1 Local`)).map(({ metadata }) => metadata.namespace)).toEqual([app.namespace]);
    expect(await world.list(`${group}/v1 Global`)).toEqual([]);
  });

  test("cannot plant a Subscription in a trusted namespace", async () => {
    const trusted = await world.namespace({ trusted: true });
    const nested = subscription("nested", "source", {
      path: "nested",
      namespace: trusted,
      annotations: { [`${ocm}/cluster-admin`]: "true" },
    });
    const app = await world.app({
      "app/nested.yaml": yaml(nested),
      "nested/b.yaml": yaml(binding("ClusterRoleBinding", world.unique())),
    });
    await new App(world, app.namespace, "nested").notReady("Refused");
    expect(await world.list(`${ocm}/v1 Subscription`, { namespace: trusted })).toEqual([]);
  });

  test("cannot have another namespace's object deleted by forging a SubscriptionStatus", async () => {
    const [namespace, victim] = [await world.namespace(), await world.namespace()];
    const packages = [
      { apiVersion: "v1", kind: "ConfigMap", namespace: victim, name: "prize", lastUpdateTime: "2024-01-01T00:00:00Z" },
    ];
    await world.apply([
      configMap(
        "prize",
        {},
        { namespace: victim, annotations: { [`${ocm}/hosting-subscription`]: `${namespace}/app` } },
      ),
      {
        apiVersion: `${ocm}/v1alpha1`,
        kind: "SubscriptionStatus",
        metadata: { name: "app", namespace },
        statuses: { packages },
      },
    ]);
    const app = await world.app(configMapFiles(1), { namespace, annotations: { "fleetsync.io/prune-limit": "100%" } });
    await app.ready();
    expect(await world.get("ConfigMap", "prize", victim)).toBeDefined();
  });

  test("needs leave to use another namespace's Channel that has credentials, and gets no copy of them", async () => {
    const [owner, repository] = [await world.namespace(), await world.repository(configMapFiles(1))];
    await world.apply([
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "login", namespace: owner },
        stringData: { user: "ann", accessToken: "sesame" },
      },
      channel("private", repository.url, { namespace: owner, secretRef: { name: "login" } }),
    ]);
    const app = new App(world, await world.namespace(), "app", repository);
    await app.apply(
      { apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData: { mine: "yes" } },
      subscription("app", `${owner}/private`),
    );
    expect(await app.notReady("ChannelForbidden")).toContain("fleetsync.io/allowed-namespaces");
    expect(world.git.requests.filter((request) => request.repository === repository.name)).toEqual([]);

    await world.kubectl(
      "-n",
      owner,
      "annotate",
      "channel/private",
      `fleetsync.io/allowed-namespaces=other, ${app.namespace}`,
    );
    await app.ready();
    expect((await app.get("Secret", "login")).data).toEqual({ mine: btoa("yes") });
  });

  test("cannot read the controller's files by path, symlink or git-path", async () => {
    const local = await world.repository(configMapFiles(1));
    const repository = await world.repository({ "app/README.md": "links" });
    symlinkSync(join(local.path, "app/c0.yaml"), join(repository.path, "app/absolute.yaml"));
    symlinkSync(`../../${local.name}/app`, join(repository.path, "app/relative"));
    await repository.commit({});
    const app = await world.app({}, { repository });
    expect((await app.notReady("RenderFailed")).match(/leads out of the repository/g)).toHaveLength(2);
    await app.annotate(`${ocm}/git-path=../${local.name}/app`);
    await app.notReady("PathNotFound");
    await app.apply(channel("source", `file://${local.path}`));
    expect(await app.notReady("ChannelForbidden")).toContain("--local-root");
    expect(await app.names()).toEqual([]);
  });
});

describe("with a service account", () => {
  async function grant(account, namespace, verbs) {
    await world.kubectl("-n", namespace, "create", "role", "deployer", `--verb=${verbs}`, "--resource=configmaps");
    await world.kubectl(
      "-n",
      namespace,
      "create",
      "rolebinding",
      "deployer",
      "--role=deployer",
      `--serviceaccount=${account}:deployer`,
    );
  }

  test("the API server decides, and dropping the account does not lend our rights to its deletions", async () => {
    const [namespace, allowed, forbidden] = [await world.namespace(), await world.namespace(), await world.namespace()];
    await grant(namespace, allowed, "get,create,patch");
    const files = {
      "app/a.yaml": yaml(configMap("a", {}, { namespace: allowed })),
      "app/f.yaml": yaml(configMap("f", {}, { namespace: forbidden })),
    };
    const app = await world.app(files, {
      namespace,
      annotations: { "fleetsync.io/service-account": "deployer", "fleetsync.io/prune-limit": "100%" },
    });
    expect(await app.notReady("Forbidden")).toContain(`system:serviceaccount:${namespace}:deployer`);
    expect(await world.get("ConfigMap", "f", forbidden)).toBeUndefined();

    await app.annotate("fleetsync.io/service-account-");
    await app.ready();
    expect(await app.names()).toEqual(["a", "f"]);
    expect(await world.get("ConfigMap", "a", allowed)).toBeDefined();
  });

  test("declaring what the account may not write does not keep it from being pruned", async () => {
    const name = world.unique();
    const files = { "app/binding.yaml": yaml(binding("ClusterRoleBinding", name)) };
    const admin = await world.app({ ...files, ...configMapFiles(2) }, { trusted: true });
    await admin.ready();
    await (await world.app(files, { annotations: { "fleetsync.io/service-account": "nobody" } })).notReady("Forbidden");
    await admin.push({ "app/binding.yaml": null });
    expect(await world.get(`${rbac}/v1 ClusterRoleBinding`, name)).toBeUndefined();
  });

  test("--default-service-account binds tenants and spares trusted namespaces", async () => {
    await world.restartHub({ defaultServiceAccount: "deployer" });
    const [tenant, trusted] = [
      await world.app(configMapFiles(1)),
      await world.app(configMapFiles(1), { trusted: true }),
    ];
    await trusted.ready();
    await tenant.notReady("Forbidden");
    await grant(tenant.namespace, tenant.namespace, "get,create,patch,delete");
    await tenant.ready();
    await world.restartHub();
  });
});

test("a trusted Subscription writes anywhere, and makes missing namespaces without owning them", async () => {
  const namespace = world.unique();
  const app = await world.app({ "app/c.yaml": yaml(configMap("c", {}, { namespace })) }, { trusted: true });
  await app.ready();
  await app.kubectl("delete", "appsub", "app");
  expect(await world.get("ConfigMap", "c", namespace)).toBeUndefined();
  expect((await world.get("Namespace", namespace)).metadata.deletionTimestamp).toBeUndefined();
});

test("secret values reach no status, event, inventory or log", async () => {
  const secret = (fields) => yaml({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, ...fields });
  const app = await world.app(
    { "app/s.yaml": secret({ stringData: { password: "hunter2-first" } }) },
    { annotations: { "fleetsync.io/drift": "report" } },
  );
  const said = [await app.ready()];
  await app.kubectl("patch", "secret/s", "-p", '{"stringData":{"password":"hunter2-edited"}}');
  said.push(await app.condition("Drifted", { status: "True" }));
  for (const text of [
    secret({ stringData: { password: 31337007 } }),
    secret({ stringData: { password: { hunter2: "nested" } } }),
    secret({ type: { password: "hunter2-misplaced" } }),
    secret({ data: { password: "hunter2 is no base64" } }),
    secret({ type: "kubernetes.io/dockerconfigjson", stringData: { ".dockerconfigjson": "hunter2-json" } }),
    `${secret({})}stringData:\n  password: *hunter2\n`,
    `${secret({})}stringData:\n  password: |hunter2\n`,
  ]) {
    const status = await app.push({ "app/s.yaml": text });
    expect(status.phase).toBe("Failed");
    said.push(status, await app.details());
  }
  said.push(
    await app.kubectl("get", "events", "-o", "json"),
    await world.list("fleetsync.io/v1 Inventory"),
    world.hubLog(),
  );
  expect(JSON.stringify(said)).not.toMatch(/hunter2|aHVudGVyM|31337007/);
});
