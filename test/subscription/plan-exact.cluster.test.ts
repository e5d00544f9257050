import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, crd, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const object = (apiVersion, kind, name, rest) => ({ apiVersion, kind, metadata: { name }, ...rest });
const pod = (name, spec) => object("v1", "Pod", name, { spec: { containers: [{ name: "c", image: "x" }], ...spec } });

/** Plans the working files, and gives each change as a line. */
async function plan(app, files) {
  app.repository.write(files);
  world.api.reset();
  const args = ["--kubeconfig", world.api.kubeconfig, "-n", app.namespace, "plan", "app", "--dir", app.repository.path];
  const { status, stdout, stderr } = await world.fleetsync(...args, "-o", "json");
  expect(stdout, stderr).not.toBe("");
  const [{ groups, notes }] = JSON.parse(stdout).plans;
  const changes = Object.fromEntries(groups[0].changes.map((change) => [change.object.name, change]));
  const rows = groups[0].changes.map(
    ({ action, object, unchecked }) => `${action} ${object.name}${unchecked ? "?" : ""}`,
  );
  return { status, changes, rows: rows.sort(), notes };
}

test("what needs an earlier object of its commit is unchecked, and hides no deletion", async () => {
  const group = `${world.unique()}.example.com`;
  const priority = world.unique("priority");
  const definition = (properties) => {
    const made = crd(group, "Widget");
    const parts = { type: "array", items: { type: "string" }, "x-kubernetes-list-type": "set" };
    const spec = { type: "object", properties: { size: { type: "integer" }, parts, ...properties } };
    made.spec.versions[0].schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
    return yaml(made);
  };
  const widget = (spec) => yaml(object(`${group}/v1`, "Widget", "w", { spec }));
  const app = await world.app(
    { ...configMapFiles(3), "app/crd.yaml": definition(), "app/w.yaml": widget({ size: 1, parts: [] }) },
    { trusted: true },
  );
  await app.ready();
  expect((await plan(app, { "app/w.yaml": widget({ size: 1 }) })).changes.w.fields).toEqual([
    { path: "spec.parts", before: [] },
  ]);

  const { status, rows, changes } = await plan(app, {
    "app/c0.yaml": null,
    "app/crd.yaml": definition({ colour: { type: "string" } }),
    "app/w.yaml": widget({ size: 1, parts: [], colour: "red" }),
    "app/pod.yaml": yaml(
      object("v1", "ServiceAccount", "runner", {}),
      pod("first", { serviceAccountName: "runner" }),
      object("scheduling.k8s.io/v1", "PriorityClass", priority, { value: 1 }),
      pod("second", { serviceAccountName: "runner", priorityClassName: priority }),
    ),
  });
  const expected = ["create first?", "create second?", "create runner", `create ${priority}`, "delete c0"];
  expect(rows).toEqual([...expected, "change w?", `change widgets.${group}`].sort());
  expect(status).toBe(1);
  expect(changes.w.fields).toEqual([{ path: "spec.colour", after: "red" }]);
  expect(world.api.writes().filter(({ query }) => query.get("dryRun") !== "All")).toEqual([]);
  expect(await app.names()).toContain("c0");

  await app.ready(await app.push({}).then(({ attemptedRevision }) => attemptedRevision));
  expect([await app.names("Pod"), await app.names()]).toEqual([
    ["first", "second"],
    ["c1", "c2"],
  ]);
});

test("so is what needs an object that another Subscription gets by the same commit", async () => {
  const group = `${world.unique()}.example.com`;
  const app = await world.app({ ...configMapFiles(3), "base/a.yaml": yaml(configMap("a")) }, { trusted: true });
  const base = await app.sibling("base", { path: "base" });
  await Promise.all([app.ready(), base.ready()]);
  app.repository.write({
    "app/c0.yaml": null,
    "app/new.yaml": yaml(pod("first", { serviceAccountName: "runner" }), object(`${group}/v1`, "Widget", "w")),
    "base/new.yaml": yaml(object("v1", "ServiceAccount", "runner"), crd(group, "Widget")),
  });
  const { status, stdout } = await world.fleetsync("-n", app.namespace, "plan", "--dir", app.repository.path);
  expect([status, stdout.split("\n")[0]], stdout).toEqual([1, "Plan: 4 to create, 1 to delete."]);
  expect(stdout).toContain("2 changes not checked");
});

test("objects that fit a quota only one by one fail, as they then do", async () => {
  const app = await world.app(configMapFiles(3));
  await app.apply(object("v1", "ResourceQuota", "few", { spec: { hard: { secrets: "2" } } }));
  const usage = JSON.stringify({ status: { hard: { secrets: "2" }, used: { secrets: "0" } } });
  await app.kubectl("patch", "quota", "few", "--subresource=status", "--type=merge", "-p", usage);
  await app.ready();
  const secrets = ["a", "b", "c", "d"].map((name) => object("v1", "Secret", name, {}));
  const { status, rows, changes, notes } = await plan(app, { "app/c0.yaml": null, "app/s.yaml": yaml(...secrets) });
  expect([status, rows]).toEqual([2, ["create a", "create b", "fail c", "fail d"]]);
  expect(changes.c.message).toContain("exceeds quota few, which limits secrets to 2");
  expect(notes).toEqual([`1 deletion would follow once nothing fails or waits: ConfigMap ${app.namespace}/c0`]);

  await app.push({});
  expect(await app.notReady("Forbidden")).toContain("exceeded quota");
  await eventually(async () => expect(await app.names("Secret")).toHaveLength(2));
  expect(await app.names()).toContain("c0");
});

test("a deletion that admission denies fails, as it then does", async () => {
  const app = await world.app({ ...configMapFiles(3), "app/kept.yaml": yaml(configMap("kept")) });
  const name = world.unique("policy");
  const admission = (kind, spec) => object("admissionregistration.k8s.io/v1", kind, name, { spec });
  await world.apply([
    admission("ValidatingAdmissionPolicy", {
      matchConstraints: {
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": app.namespace } },
        resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["DELETE"], resources: ["configmaps"] }],
      },
      validations: [{ expression: "oldObject.metadata.name != 'kept'", message: "it is needed" }],
    }),
    admission("ValidatingAdmissionPolicyBinding", { policyName: name, validationActions: ["Deny"] }),
  ]);
  onTestFinished(() => world.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", name));
  await app.ready();
  await eventually(() => expect(app.kubectl("delete", "cm", "kept", "--dry-run=server")).rejects.toThrow("needed"));

  const { status, rows, changes } = await plan(app, { "app/c0.yaml": null, "app/kept.yaml": null });
  expect([status, rows]).toEqual([2, ["delete c0", "fail kept"]]);
  expect(changes.kept.message).toMatch(/^cannot delete it: .*it is needed/);
  expect(await app.names()).toContain("c0");

  await app.push({});
  expect(await app.notReady("PruneFailed")).toContain("it is needed");
  expect(await app.names()).toEqual(["c1", "c2", "kept"]);
});
