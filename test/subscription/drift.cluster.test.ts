import { describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, crd, deployment, ocm, subscription, yaml } from "../support/manifests.ts";
import { App, useWorld } from "../support/world.ts";

const world = useWorld();
const edit = (app, name, data, ...flags) =>
  app.kubectl("patch", "configmap", name, ...flags, "-p", JSON.stringify({ data }));
const dataOf = async (app, name) => (await app.get("ConfigMap", name))?.data;
const replicasOf = async (app) => (await app.get("apps/v1 Deployment", "web")).spec.replicas;
/** A sync that no user asked for: once it has reported a commit elsewhere, it has also judged all drift. */
async function unrelatedSync(app) {
  const revision = await app.repository.commit({ "README.md": world.unique() });
  await app.kubectl("annotate", "--overwrite", "channel", "source", `example.com/poke=${revision}`);
  return app.status({ attemptedRevision: revision });
}

describe("repair", () => {
  test("an edit, a removed key, a removed mark and a deletion are each undone by watch, and an added key is left", async () => {
    const app = await world.app(configMapFiles(5), { channel: { annotations: { [`${ocm}/reconcile-rate`]: "off" } } });
    await app.ready();
    await edit(app, "c4", { added: "yes" });
    await edit(app, "c0", { key: "edited" });
    await edit(app, "c1", { key: null });
    await app.kubectl(
      "patch",
      "configmap",
      "c2",
      "-p",
      '{"metadata":{"labels":null,"annotations":null},"data":{"key":"x"}}',
    );
    await app.kubectl("delete", "configmap", "c3");
    for (const name of ["c0", "c1", "c2", "c3"])
      await eventually(async () => expect(await dataOf(app, name)).toEqual({ key: "value" }));
    expect(await dataOf(app, "c4")).toEqual({ key: "value", added: "yes" });
    await eventually(async () => expect(await app.kubectl("get", "events")).toContain("DriftRepaired"));
  });

  test("with reconcile-option replace, a key added by hand goes too", async () => {
    const app = await world.app(configMapFiles(1), { annotations: { [`${ocm}/reconcile-option`]: "replace" } });
    await app.ready();
    await edit(app, "c0", { theirs: "yes" }, "--field-manager=an-operator");
    await edit(app, "c0", { added: "yes" });
    await eventually(async () => expect(await dataOf(app, "c0")).toEqual({ key: "value", theirs: "yes" }));
    await app.ready();
  });

  test("defaults, quantities, stringData and status cause no second write, before or after a restart", async () => {
    const container = {
      resources: { limits: { cpu: "0.5", memory: "1024Mi" } },
      ports: [{ containerPort: 80 }],
      env: [],
    };
    const app = await world.app({
      "app/all.yaml": yaml(
        deployment("web", { container }),
        { apiVersion: "v1", kind: "Secret", metadata: { name: "s", creationTimestamp: null }, stringData: { a: "b" } },
        {
          apiVersion: "v1",
          kind: "Service",
          metadata: { name: "web" },
          spec: { ports: [{ port: 80 }] },
          status: { loadBalancer: {} },
        },
      ),
    });
    await app.condition("Healthy", { status: "True" });
    await world.restartHub();
    await unrelatedSync(app);
    const writes = world.api
      .writes(`/namespaces/${app.namespace}/`)
      .filter(({ path }) => /\/(deployments|secrets|services)\//.test(path));
    expect(writes).toHaveLength(3);
  });

  test("a fight is slowed down and names the other manager", async () => {
    const app = await world.app(configMapFiles(1));
    await app.ready();
    for (let round = 0; round < 6; round++) {
      await eventually(async () => expect(await dataOf(app, "c0")).toEqual({ key: "value" }));
      await world.admin.client.patch(
        await world.admin.discovery.find("v1", "ConfigMap"),
        { namespace: app.namespace, name: "c0" },
        { data: { key: "mine" } },
        { manager: "stubborn-operator" },
      );
    }
    expect(await app.notReady("FieldConflict")).toMatch(/"stubborn-operator" keeps changing it.*ignore-fields/);
    await app.ready();
    expect(await dataOf(app, "c0")).toEqual({ key: "value" });
  });
});

describe("drift: report", () => {
  test("names the field and the editor, writes nothing, still takes commits, and clears when the edit is undone", async () => {
    const app = await world.app(configMapFiles(3), { annotations: { "fleetsync.io/drift": "report" } });
    await app.ready();
    await edit(app, "c0", { key: "edited" });
    await app.condition("Drifted", {
      status: "True",
      message: expect.stringMatching(/c0: data\.key changed, last by "kubectl-patch"/),
    });
    await edit(app, "c0", { key: "value" });
    await eventually(async () =>
      expect((await app.status()).conditions.map(({ type }) => type)).not.toContain("Drifted"),
    );

    await app.kubectl("delete", "configmap", "c1");
    await app.condition("Healthy", { status: "False", message: expect.stringContaining("c1: it is missing") });
    app.repository.write({ "app/c2.yaml": yaml(configMap("c2", { key: "new" })) });
    await unrelatedSync(app);
    expect([await dataOf(app, "c1"), await dataOf(app, "c2")]).toEqual([undefined, { key: "new" }]);

    await app.refresh();
    expect(await dataOf(app, "c1")).toEqual({ key: "value" });
  });
});

describe("fields left to others", () => {
  test("an autoscaler's replicas stand until Git's value changes, but kubectl scale is drift", async () => {
    const app = await world.app({ "app/web.yaml": yaml(deployment("web", { replicas: 2 })) });
    await app.ready();
    await app.kubectl("scale", "deployment/web", "--replicas=5");
    await eventually(async () => expect(await replicasOf(app)).toBe(2));

    await app.kubectl(
      "patch",
      "deployment/web",
      "--subresource=scale",
      "--field-manager=kube-controller-manager",
      "--type=merge",
      "-p",
      '{"spec":{"replicas":7}}',
    );
    world.api.reset();
    await unrelatedSync(app);
    expect(world.api.writes("/deployments")).toEqual([]);
    await app.push({ "app/web.yaml": yaml(deployment("web", { replicas: 2, image: "example/app:2" })) });
    expect(await replicasOf(app)).toBe(7);
    await app.push({ "app/web.yaml": yaml(deployment("web", { replicas: 3, image: "example/app:2" })) });
    expect(await replicasOf(app)).toBe(3);
  });

  test("ignore-fields are set at creation and never again", async () => {
    const file = (key) =>
      yaml(
        configMap(
          "c",
          { key, "ca.crt": `first-${key}`, untouched: key },
          { annotations: { "fleetsync.io/ignore-fields": "data.ca\\.crt, data.untouched" } },
        ),
      );
    const app = await world.app({ "app/c.yaml": file("one") });
    await app.ready();
    await edit(app, "c", { "ca.crt": "injected" });
    await app.push({ "app/c.yaml": file("two") });
    expect(await dataOf(app, "c")).toEqual({ key: "two", "ca.crt": "injected", untouched: "one" });
  });

  test("a Subscription synced from Git stays paused when a user pauses it, until Git's value changes", async () => {
    const child = (pause, note) =>
      yaml(
        subscription("child", "source", {
          path: "child",
          labels: { "subscription-pause": pause },
          annotations: { note },
        }),
      );
    const parent = await world.app({ "app/child.yaml": child("false", "one"), ...configMapFiles(1, "child") });
    const nested = new App(world, parent.namespace, "child", parent.repository);
    await nested.ready();
    await nested.pause();
    await parent.push({ "app/child.yaml": child("false", "two") });
    expect((await nested.subscription()).metadata).toMatchObject({
      labels: { "subscription-pause": "true" },
      annotations: { note: "two" },
    });
    expect((await parent.get("ConfigMap", "c0")).metadata.labels).not.toHaveProperty("subscription-pause");

    await parent.push({ "app/child.yaml": child("true", "two") });
    await parent.push({ "app/child.yaml": child("false", "two") });
    await nested.ready();
  });

  test("a deleted cluster is reported missing, and comes back only when its manifest changes or a user asks", async () => {
    await world.apply([crd("hypershift.openshift.io", "NodePool", { versions: ["v1beta1"] })]);
    const type = "hypershift.openshift.io/v1beta1 NodePool";
    const pool = (arch) =>
      yaml({
        apiVersion: "hypershift.openshift.io/v1beta1",
        kind: "NodePool",
        metadata: { name: "p" },
        spec: { arch, release: { image: "r:1" } },
      });
    const app = await world.app({ "app/p.yaml": pool("amd64") });
    await app.ready();
    await app.kubectl("patch", "nodepool/p", "--type=merge", "-p", '{"spec":{"release":{"image":"r:2"}}}');
    await app.push({ "app/p.yaml": pool("arm64") });
    expect((await app.get(type, "p")).spec).toEqual({ arch: "arm64", release: { image: "r:2" } });

    await app.kubectl("delete", "nodepool/p");
    await app.condition("Drifted", { message: expect.stringContaining("it was deleted") });
    await world.restartHub();
    await unrelatedSync(app);
    expect(await app.get(type, "p")).toBeUndefined();
    await app.refresh();
    expect((await app.get(type, "p")).spec.release.image).toBe("r:1");
  });

  test("a Job that deletes itself does not run again", async () => {
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example/job:1" }] } };
    const app = await world.app({
      "app/job.yaml": yaml({
        apiVersion: "batch/v1",
        kind: "Job",
        metadata: { name: "j" },
        spec: { ttlSecondsAfterFinished: 0, template },
      }),
    });
    await app.condition("Healthy", { status: "True" });
    await app.kubectl("delete", "job/j");
    await eventually(async () =>
      expect((await app.details()).statuses.packages[0].message).toContain("deleted itself"),
    );
    await app.kubectl("label", "appsub/app", "team=new");
    await unrelatedSync(app);
    expect(await app.names("batch/v1 Job")).toEqual([]);
  });
});
