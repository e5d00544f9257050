import { execFile } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { fixturePath } from "../../../src/sandbox/repository.ts";
import { eventually } from "../../support/eventually.ts";
import { configMapFiles, crd, deployment, ocm, yaml } from "../../support/manifests.ts";
import { useWorld } from "../../support/world.ts";
import { chart, manifest } from "./support.ts";

const world = useWorld();

const setSpec = async (app, spec) => {
  await app.kubectl("patch", "appsub", app.name, "--type=merge", "-p", JSON.stringify({ spec }));
  return app.refresh();
};
const values = (value) => ({
  packageOverrides: [{ packageName: "checkout", packageOverrides: [{ path: "spec", value }] }],
});
const decoded = (text) => Buffer.from(text, "base64").toString();

function sampleChart() {
  const folder = fixturePath("shop/chart");
  const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".yaml"));
  return Object.fromEntries(names.map((name) => [`app/${name}`, readFileSync(join(folder, name))]));
}

test("a chart's password outlasts commits, a restart without the cache, and an upgrade that reruns its hook", async () => {
  const app = await world.app(sampleChart());
  await app.ready();
  const state = async () => ({
    secret: await app.get("Secret", "checkout"),
    pods: (await app.get("apps/v1 Deployment", "checkout")).spec.template,
    jobs: await app.names("batch/v1 Job"),
  });
  const before = await state();
  const password = decoded(before.secret.data.PASSWORD);
  expect(password).toHaveLength(24);
  expect(before.jobs).toEqual([expect.stringMatching(/^checkout-migrate-/)]);

  await app.push({ "README.md": "unrelated" });
  await world.stopHub();
  rmSync(join(world.folder, "cache"), { recursive: true, force: true });
  const requestsBefore = world.api.requests.length;
  await world.startHub();
  await app.ready((await app.push({ "app/notes.txt": "in the chart" })).attemptedRevision);
  expect(await state()).toEqual(before);
  const writes = world.api.requests.slice(requestsBefore).filter(({ method }) => method !== "GET");
  expect(writes.length).toBeGreaterThan(0);
  expect(writes.filter(({ path }) => /secrets|deployments|jobs/.test(path))).toEqual([]);

  await setSpec(app, values({ tag: "2.0", database: "archive" }));
  await eventually(async () => {
    const { secret, pods, jobs } = await state();
    expect(decoded(secret.data.DATABASE_URL)).toBe(`postgres://shop:${password}@db/archive`);
    expect(pods.metadata.annotations).not.toEqual(before.pods.metadata.annotations);
    expect(jobs).toHaveLength(1);
    expect(jobs).not.toEqual(before.jobs);
  });
  await app.ready();

  const records = [
    await world.list("fleetsync.io/v1 Inventory"),
    await app.subscription(),
    await app.details(),
    world.hubLog(),
  ];
  for (const spelling of [password, before.secret.data.PASSWORD])
    expect(JSON.stringify(records)).not.toContain(spelling);

  await setSpec(app, values({ password: "chosen" }));
  await eventually(async () => expect(decoded((await state()).secret.data.PASSWORD)).toBe("chosen"));
});

test("a Helm release is taken over in place with its password, which can then be changed by hand", async () => {
  const namespace = await world.namespace();
  const install = ["install", "orders", fixturePath("shop/chart"), "--no-hooks", "--namespace", namespace];
  await promisify(execFile)(world.tools.helm, install, { env: { HOME: world.folder, KUBECONFIG: world.kubeconfig } });
  const { metadata, data } = await world.get("Secret", "orders", namespace);

  const spec = { packageOverrides: [{ packageName: "checkout", packageAlias: "orders" }] };
  const app = await world.app(sampleChart(), { namespace, spec });
  await app.ready();
  const annotations = { [`${ocm}/hosting-subscription`]: `${namespace}/app` };
  expect(await app.get("Secret", "orders")).toMatchObject({ metadata: { uid: metadata.uid, annotations }, data });

  await app.kubectl("patch", "secret", "orders", "-p", '{"stringData":{"PASSWORD":"rotated"}}');
  await app.refresh();
  await app.ready();
  expect(decoded((await app.get("Secret", "orders")).data.PASSWORD)).toBe("rotated");
});

test("a chart learns the cluster's version and kinds, runs an install hook once, and leaves its CRDs behind", async () => {
  const group = `${world.unique()}.example.com`;
  const facts = {
    version: "{{ .Capabilities.KubeVersion.Version }}",
    known: `{{ .Capabilities.APIVersions.Has \`${ocm}/v1/Subscription\` }} {{ .Capabilities.APIVersions.Has \`v1/Pod\` }}`,
  };
  const job = (image) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "seed", annotations: { "helm.sh/hook": "post-install" } },
    spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "seed", image }] } } },
  });
  const widget = yaml({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } });
  const files = chart(
    { facts: manifest("facts", facts), widget, job: yaml(job("a:1")) },
    { files: { "crds/w.yaml": yaml(crd(group, "Widget")) } },
  );
  const app = await world.app(files, { trusted: true });
  await app.ready();
  const { serverVersion } = JSON.parse(await world.kubectl("version", "-o", "json"));
  expect((await app.get("ConfigMap", "facts")).data).toEqual({ version: serverVersion.gitVersion, known: "true true" });
  expect(await app.names(`${group}/v1 Widget`)).toEqual(["w"]);

  const { uid } = (await app.get("batch/v1 Job", "seed")).metadata;
  const changes = { "app/templates/job.yaml": yaml(job("a:2")), "app/crds": null, "app/templates/widget.yaml": null };
  await app.ready((await app.push(changes)).attemptedRevision);
  expect(await app.get("batch/v1 Job", "seed")).toMatchObject({ metadata: { uid }, spec: job("a:1").spec });
  expect(await app.names(`${group}/v1 Widget`)).toEqual([]);
});

test("a bad override, a broken build and a denied kind each say why and delete nothing", async () => {
  const app = await world.app({
    ...configMapFiles(2),
    "app/built/kustomization.yaml": "resources: [web.yaml]",
    "app/built/web.yaml": yaml(deployment("web")),
  });
  await app.ready();
  await setSpec(app, {
    packageOverrides: [{ packageName: "c0", packageOverrides: [{ path: "data.key.deeper", value: "x" }] }],
  });
  expect(await app.notReady("RenderFailed")).toContain("data.key is not a map");

  await setSpec(app, { packageOverrides: null, deny: [{ apiVersion: "apps/v1", kinds: ["*"] }] });
  await eventually(async () =>
    expect((await app.details()).statuses.packages.filter(({ phase }) => phase === "Failed")).toMatchObject([
      { name: "web", message: expect.stringContaining("spec.deny lists Deployment in apps/v1; take it off that list") },
    ]),
  );

  await app.push({ "app/built/web.yaml": null });
  expect(await app.notReady("RenderFailed")).toContain("app/built/kustomization.yaml");
  expect([await app.names(), await app.names("apps/v1 Deployment")]).toEqual([["c0", "c1"], ["web"]]);
});

test("no override takes a tenant out of its namespace or gives it rights, though an administrator's may", async () => {
  const elsewhere = await world.namespace();
  const moving = [{ path: "metadata.namespace", value: elsewhere }];
  const files = {
    ...configMapFiles(1),
    "app/built/kustomization.yaml": "resources: [a.yaml]",
    "app/built/a.yaml": manifest("built"),
    ...chart({ a: manifest("charted") }, { folder: "app/chart" }),
  };
  const packageOverrides = [
    { packageName: "c0", packageOverrides: moving },
    { packageName: "web", packageOverrides: moving },
    { packageName: "kustomization", packageOverrides: [{ value: { namespace: elsewhere } }] },
  ];
  const namesElsewhere = async () =>
    (await world.list("ConfigMap", { namespace: elsewhere })).map(({ metadata }) => metadata.name).sort();

  const tenant = await world.app(files, { spec: { packageOverrides } });
  await tenant.ready();
  await setSpec(tenant, { overrides: [{ clusterName: "/", clusterOverrides: moving }] });
  expect(await tenant.names()).toEqual(["built", "c0", "charted"]);
  const intoRole = [
    { path: "apiVersion", value: "rbac.authorization.k8s.io/v1" },
    { path: "kind", value: "Role" },
  ];
  const allow = [{ apiVersion: "*", kinds: ["*"] }];
  const { reason } = await setSpec(tenant, {
    allow,
    packageOverrides: [{ packageName: "c0", packageOverrides: intoRole }],
  });
  expect(reason).toContain("Role could grant rights");
  expect(await namesElsewhere()).toEqual([]);

  await (await world.app(files, { trusted: true, spec: { packageOverrides } })).ready();
  expect(await namesElsewhere()).toEqual(["built", "c0", "charted"]);
});

test("values-from is read with the account's rights, and its Secret reaches no log, cache or inventory", async () => {
  const template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\ndata:\n  key: {{ .Values.key }}\n";
  const annotations = { "fleetsync.io/values-from": "secret/login", "fleetsync.io/service-account": "deployer" };
  const app = await world.app(chart({ c: template }), { annotations });
  const grant = async (name, ...rule) => {
    await app.kubectl("create", "role", name, ...rule);
    await app.kubectl("create", "rolebinding", name, `--role=${name}`, `--serviceaccount=${app.namespace}:deployer`);
  };
  await app.kubectl("create", "secret", "generic", "login", "--from-literal=values.yaml=key: swordfish");
  await grant("write", "--verb=*", "--resource=configmaps");
  expect(await app.notReady("FetchFailed")).toContain('the account "deployer" may not get the Secret');

  await grant("read", "--verb=get", "--resource=secrets", "--resource-name=login");
  await app.ready();
  expect((await app.get("ConfigMap", "c")).data).toEqual({ key: "swordfish" });
  const onDisk = readdirSync(world.folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"));
  const stored = JSON.stringify([
    await world.list("fleetsync.io/v1 Inventory"),
    await app.subscription(),
    await app.details(),
  ]);
  expect([stored, ...onDisk].filter((text) => text.includes("swordfish"))).toEqual([]);
});
