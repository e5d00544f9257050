import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fixturePath, Repository } from "../../src/sandbox/repository.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, crd, deployment, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const wave = (number) => ({ annotations: { "fleetsync.io/wave": String(number) } });

describe("health", () => {
  test("follows each new generation of a workload, while Ready stays true", async () => {
    const app = await world.app({ "app/web.yaml": yaml(deployment("web")) });
    await app.condition("Healthy", { status: "True" });
    const status = await app.push({ "app/web.yaml": yaml(deployment("web", { image: "example/never-ready:2" })) });
    expect(status.conditions.slice(0, 2)).toMatchObject([
      { type: "Ready", status: "True" },
      { type: "Healthy", status: "False", reason: "Progressing" },
    ]);
    await app.push({ "app/web.yaml": yaml(deployment("web", { image: "example/failing:3" })) });
    await app.condition("Healthy", {
      status: "False",
      reason: "Failed",
      message: expect.stringContaining("ProgressDeadlineExceeded"),
    });
  });

  test("a custom object whose schema has conditions is unknown until its controller speaks", async () => {
    const group = `${world.unique()}.example.com`;
    const free = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
    await world.apply([
      crd(group, "Database", {
        schema: {
          properties: { status: { type: "object", properties: { conditions: { type: "array", items: free } } } },
        },
      }),
    ]);
    const app = await world.app({
      "app/db.yaml": yaml({ apiVersion: `${group}/v1`, kind: "Database", metadata: { name: "db" } }),
    });
    await app.condition("Healthy", { status: "Unknown", reason: "NoStatus" });
    await app.kubectl(
      "patch",
      `database.${group}/db`,
      "--type=merge",
      "-p",
      '{"status":{"conditions":[{"type":"Ready","status":"True"}]}}',
    );
    await app.condition("Healthy", { status: "True" });
  });

  test("the sample shop becomes healthy, wave after wave", async () => {
    const name = world.unique();
    const repository = await Repository.create(join(world.git.root, name), { from: fixturePath("shop") });
    const app = await world.app({}, { repository: Object.assign(repository, { url: `${world.git.url}/${name}` }) });
    await app.condition("Healthy", { status: "True" });
    expect(await app.names("apps/v1 Deployment")).toEqual(["storefront"]);
  });
});

describe("order", () => {
  test("a wave waits for the health of the one before, drift is repaired meanwhile, and a new commit goes through", async () => {
    const files = (image, key) => ({
      "app/all.yaml": yaml(
        configMap("late", { key }, wave(1)),
        configMap("steady", undefined, wave(1)),
        deployment("web", { image }),
      ),
    });
    const app = await world.app(files("example/app:1", "one"));
    await app.ready();
    await app.push(files("example/never-ready:2", "two"));
    expect(await app.notReady("WaitingForWave")).toMatch(/late: waits for Deployment \S+web of wave 0/);
    await app.kubectl("delete", "configmap", "steady");
    await eventually(async () => expect(await app.names()).toEqual(["late", "steady"]));
    expect((await app.get("ConfigMap", "late")).data.key).toBe("one");

    await app.push(files("example/app:3", "three"));
    await app.ready();
    expect((await app.get("ConfigMap", "late")).data.key).toBe("three");
  });

  test("one file with a resource, its CRD, its Namespace and a webhook is applied in stages, with no failure", async () => {
    const group = `${world.unique()}.example.com`;
    const namespace = world.unique();
    const objects = [
      {
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: "ValidatingWebhookConfiguration",
        metadata: { name: group },
      },
      { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w", namespace } },
      configMap("c", {}, { namespace }),
      crd(group, "Widget"),
      { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    ];
    world.api.reset();
    const app = await world.app({ "app/all.yaml": yaml(...objects) }, { trusted: true });
    await app.ready();
    const written = world.api
      .writes()
      .map(({ path }) => path.split("/").at(-2))
      .filter((plural) => /^(namespaces|custom|configmaps|widgets|validating)/.test(plural));
    expect([...written.slice(0, 2).sort(), ...written.slice(2)]).toEqual([
      "customresourcedefinitions",
      "namespaces",
      "configmaps",
      "widgets",
      "validatingwebhookconfigurations",
    ]);
    expect(await app.kubectl("get", "events")).not.toContain("Warning");
  });

  test("an unknown kind is reported, and applied when someone installs its CRD", async () => {
    const group = `${world.unique()}.example.com`;
    const app = await world.app({
      "app/w.yaml": yaml({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } }),
      ...configMapFiles(1),
    });
    expect(await app.notReady("KindNotServed")).toContain("install its CRD");
    expect(await app.names()).toEqual(["c0"]);
    await world.apply([crd(group, "Widget")]);
    await app.ready();
  });

  test("a version that stops being served is reported, since its objects can no longer be watched", async () => {
    const group = `${world.unique()}.example.com`;
    await world.apply([crd(group, "Widget", { versions: ["v2", "v1"] })]);
    const app = await world.app({
      "app/w.yaml": yaml({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } }),
    });
    await app.ready();
    await world.kubectl(
      "patch",
      "crd",
      `widgets.${group}`,
      "--type=json",
      "-p",
      '[{"op":"replace","path":"/spec/versions/1/served","value":false}]',
    );
    await app.notReady("KindNotServed");
  });

  test("an immutable field says what to do and deletes nothing", async () => {
    const app = await world.app({ "app/web.yaml": yaml(deployment("web")), ...configMapFiles(2) });
    await app.ready();
    const { uid } = (await app.get("apps/v1 Deployment", "web")).metadata;
    await app.push({
      "app/web.yaml": yaml(deployment("web")).replaceAll("app: web", "app: other"),
      "app/c1.yaml": null,
    });
    expect(await app.notReady("ImmutableField")).toMatch(
      /app\/web\.yaml:1: .*spec\.selector cannot be changed.*delete it yourself/,
    );
    expect((await app.get("apps/v1 Deployment", "web")).metadata.uid).toBe(uid);
    expect(await app.names()).toEqual(["c0", "c1"]);
  });
});

describe("depends-on", () => {
  test("each revision waits until the dependency is Ready on that same revision", async () => {
    const base = (name) => yaml(configMap(name));
    const app = await world.app(
      { "app/a.yaml": yaml(configMap("a", { key: "one" })), "base/b.yaml": base("b") },
      { annotations: { "fleetsync.io/depends-on": "base" } },
    );
    expect(await app.notReady("DependencyNotReady")).toContain("does not exist");
    await app.sibling("base", { path: "base" });
    await app.ready();

    await app.push({ "app/a.yaml": yaml(configMap("a", { key: "two" })), "base/c.yaml": base("Not_Valid") });
    await app.notReady("DependencyNotReady");
    expect((await app.get("ConfigMap", "a")).data.key).toBe("one");
    await app.push({ "base/c.yaml": null });
    await app.ready();
    expect((await app.get("ConfigMap", "a")).data.key).toBe("two");
  });

  test("a cycle is spelled out", async () => {
    const app = await world.app(configMapFiles(1), { annotations: { "fleetsync.io/depends-on": "other" } });
    await app.sibling("other", { path: "app", annotations: { "fleetsync.io/depends-on": `${app.namespace}/app` } });
    expect(await app.notReady("DependencyCycle")).toContain(
      ["app", "other", "app"].map((name) => `${app.namespace}/${name}`).join(" -> "),
    );
  });
});
