import { describe, expect, test } from "vitest";
import { refuseKind } from "../../../src/subscription/render/allowed-kinds.ts";
import { configMap, deployment, yaml } from "../../support/manifests.ts";
import { names, objects, problem, render } from "./support.ts";

const files = {
  "app/all.yaml": yaml(
    configMap("a", undefined, { labels: { tier: "web" }, annotations: { owner: "me" } }),
    configMap("b", undefined, { labels: { tier: "db", app: "own", "app.kubernetes.io/part-of": "own" } }),
    deployment("web"),
  ),
};

test.each([
  [{ packageFilter: { labelSelector: { matchLabels: { tier: "web" } } } }, ["a"]],
  [
    { packageFilter: { labelSelector: { matchExpressions: [{ key: "tier", operator: "NotIn", values: ["web"] }] } } },
    ["b", "web"],
  ],
  [{ packageFilter: { annotations: { owner: "me" } } }, ["a"]],
  [{ packageFilter: { annotations: { owner: "me", other: "x" } } }, []],
  [{ packageFilter: {}, name: "b" }, ["b"]],
  [{ name: "b" }, ["a", "b", "web"]],
])("%j takes %j", async (spec, expected) => {
  expect(await names(files, { spec })).toEqual(expected);
});

test("a malformed selector is an error rather than a filter that matches nothing", async () => {
  const spec = { packageFilter: { labelSelector: { matchExpressions: [{ key: "a", operator: "Is" }] } } };
  await expect(render(files, { spec })).rejects.toThrow("spec.packageFilter.labelSelector");
});

describe("labels", () => {
  const labelsOf = async (options) => (await objects(files, options)).map(({ metadata }) => metadata.labels);

  test("are copied unless the object sets them, and never the pause", async () => {
    const labels = { app: "store", tier: "all", "subscription-pause": "false", "applyset.kubernetes.io/part-of": "x" };
    expect((await labelsOf({ labels })).slice(1)).toEqual([
      { app: "own", tier: "db", "app.kubernetes.io/part-of": "own" },
      { app: "store", tier: "all", "app.kubernetes.io/part-of": "store" },
    ]);
  });

  test("app defaults to as much of the Subscription's name as a label can hold", async () => {
    expect((await labelsOf({ labels: {} }))[2]).toEqual({ app: "shop", "app.kubernetes.io/part-of": "shop" });
    expect((await labelsOf({ labels: {}, name: `${"a".repeat(62)}-b` }))[2].app).toBe("a".repeat(62));
  });
});

test("an OpenShift Project becomes the Namespace of its name", async () => {
  const metadata = { name: "shop", annotations: { "openshift.io/display-name": "Shop" } };
  const projects = ["project.openshift.io/v1", "example.com/v1"].map((apiVersion) => ({
    apiVersion,
    kind: "Project",
    metadata,
  }));
  expect(await objects({ "app/projects.yaml": yaml(...projects) }, {})).toMatchObject([
    { apiVersion: "v1", kind: "Namespace", metadata },
    projects[1],
  ]);
});

describe("overrides", () => {
  const forWeb = (...packageOverrides) => ({ spec: { packageOverrides: [{ packageName: "web", packageOverrides }] } });

  test("of a package change the object of that name", async () => {
    const [a, , web] = await objects(
      files,
      forWeb(
        { path: "spec.replicas", value: 0 },
        { path: "metadata.annotations.example\\.com/note", value: "x" },
        { path: "spec.selector", value: null },
      ),
    );
    expect(web).toMatchObject({ spec: { replicas: 0 }, metadata: { annotations: { "example.com/note": "x" } } });
    expect(web.spec).not.toHaveProperty("selector");
    expect(a).not.toHaveProperty("spec");
  });

  test("of the first entry for this cluster change every object, after the package's", async () => {
    const entry = (clusterName) => ({
      clusterName,
      clusterOverrides: [{ path: "metadata.labels.for", value: clusterName }],
    });
    const { spec } = forWeb({ path: "metadata.labels.for", value: "package" });
    const overrides = ["east", "local-cluster", "/"].map(entry);
    const changed = await objects(files, { spec: { ...spec, overrides } });
    expect(changed.map(({ metadata }) => metadata.labels.for)).toEqual(Array(3).fill("local-cluster"));
  });

  test.each([
    [{ value: "private" }, "path must be"],
    [{ path: "spec..a", value: "private" }, "path must be"],
    [{ path: "/spec/replicas", value: "private" }, "path must be"],
    [{ path: "spec.containers[0].image", value: "private" }, "without list indexes"],
    [{ path: "spec.replicas" }, "value is missing"],
    [{ path: "spec.template.spec.containers.0.image", value: "private" }, "spec.template.spec.containers is not a map"],
    [{ path: "metadata", value: "private" }, "metadata must be a map"],
    [{ path: "metadata", value: null }, "metadata.name must stay set"],
    [{ path: "metadata.labels.a", value: 1 }, "metadata.labels.a must be text"],
  ])("%j is an error that names its field and not its value", async (override, expected) => {
    const message = await problem(files, forWeb(override)).catch((error) => error.message);
    expect(message).toContain("spec.packageOverrides[0].packageOverrides[0]: ");
    expect(message).toContain(expected);
    expect(message).not.toContain("private");
  });

  test("that name nothing are a warning", async () => {
    const { warnings } = await render(files, {
      spec: { packageOverrides: [{ packageName: "web" }, { packageName: "wbe" }] },
    });
    expect(warnings).toEqual([
      { origin: { file: "spec.packageOverrides[1]" }, message: expect.stringContaining('"wbe"') },
    ]);
  });
});

const rule = (apiVersion, ...kinds) => [{ apiVersion, kinds }];
test.each([
  [{}, undefined],
  [{ allow: [] }, undefined],
  [{ allow: rule("apps/v1", "*") }, undefined],
  [{ allow: rule("*", "Deployment") }, undefined],
  [{ deny: rule("apps/v2", "*") }, undefined],
  [{ allow: rule("v1", "*") }, "spec.allow"],
  [{ allow: rule("apps/v1", "StatefulSet") }, "spec.allow"],
  [{ allow: rule("apps/v1", "*"), deny: rule("apps/v1", "Deployment") }, "spec.deny"],
])("under %j a Deployment is refused by %s", (rules, field) => {
  expect(refuseKind(rules, deployment("web"))?.split(" ")[0]).toBe(field);
});
