import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { keepGenerated, withoutGenerated } from "../../../src/apply/rules/generated-values.ts";
import { configMap, crd, ocm, yaml } from "../../support/manifests.ts";
import { findTools } from "../../support/plane.ts";
import {
  chart,
  folderOf,
  link,
  manifest,
  names,
  objects,
  objectsOf,
  problem,
  project,
  render,
  serve,
} from "./support.ts";

let tools: Awaited<ReturnType<typeof findTools>>;
beforeAll(async () => {
  tools = await findTools();
}, 1_200_000);

/** A ConfigMap whose values are template expressions. */
const showing = (expressions, name = "shown") =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${Object.entries(expressions)
    .map(([key, expression]) => `  ${key}: {{ ${expression} | toString | quote }}\n`)
    .join("")}`;

const withValues = (value, more = {}) => ({
  spec: { packageOverrides: [{ packageName: "web", packageOverrides: [{ path: "spec", value }], ...more }] },
});

function packaged(files) {
  const { path } = folderOf(files);
  execFileSync(tools.helm, ["package", "app", "--destination", "out"], { cwd: path, stdio: "pipe" });
  return readFileSync(join(path, "out", "db-1.0.0.tgz"));
}

describe("values and names", () => {
  const expressions = { release: ".Release.Name", namespace: ".Release.Namespace", values: "toJson .Values" };
  const files = chart({ a: showing(expressions, "web") }, { files: { "values.yaml": "a: {b: 1, c: 2}\nd: x" } });

  test("overrides become values, the alias names the release, and objects go to its namespace", async () => {
    const options = withValues({ a: { b: "yes" }, d: null }, { packageAlias: "front" });
    options.spec.overrides = [{ clusterName: "local-cluster", clusterOverrides: [{ path: "spec.a.e", value: [1] }] }];
    const rendering = await render(files, options);
    const [object] = objectsOf(rendering);
    expect(object.data).toEqual({ release: "front", namespace: "team", values: '{"a":{"b":"yes","c":2,"e":[1]}}' });
    expect(object.metadata.namespace).toBe("team");
    expect(object.spec).toBeUndefined();
    expect(rendering.manifests[0].origin).toEqual({
      file: "app/templates/a.yaml",
      chart: { release: "front", namespace: "team" },
    });
    expect(rendering.warnings).toEqual([]);
  });

  test("a namespace override moves the release, and a long alias is shortened as OCM does", async () => {
    const options = withValues({}, { packageAlias: "a".repeat(40) });
    options.spec.overrides = [{ clusterName: "/", clusterOverrides: [{ path: "metadata.namespace", value: "other" }] }];
    const [{ data, metadata }] = await objects(files, options);
    expect(data.release).toMatch(/^a{25}-[0-9a-f]{5}$/);
    expect([data.namespace, metadata.namespace]).toEqual(["other", "other"]);
  });

  test("bad values and aliases name their field", async () => {
    await expect(render(files, withValues([1]))).rejects.toThrow(
      "packageOverrides[0].packageOverrides[0]: value must be a map",
    );
    await expect(render(files, withValues({}, { packageAlias: "--help" }))).rejects.toThrow("packageAlias must be");
  });

  test("an override of a chart that is not under spec is an error", async () => {
    const options = withValues({}, { packageOverrides: [{ path: "values", value: { d: "y" } }] });
    await expect(render(files, options)).rejects.toThrow("packageOverrides[0]: a chart's values are under spec");
  });

  test("a spec.name that names no chart is an error, unless it filters plain objects", async () => {
    const mixed = { ...chart({}, { folder: "app/web" }), "app/a.yaml": manifest("a") };
    expect(await problem(mixed, { spec: { name: "wbe" } })).toMatch(/^spec.name: no chart is named "wbe".*web$/);
    expect(await names(mixed, { spec: { name: "a", packageFilter: {} } })).toEqual(["a"]);
  });

  test("spec.name, a version range and a selector of keywords choose among charts, and libraries give nothing", async () => {
    const several = {
      ...chart({ a: manifest("one") }, { folder: "app/one", name: "one", keywords: ["fast"] }),
      ...chart({ a: manifest("two") }, { folder: "app/two", name: "two", version: "2.1.0" }),
      ...chart({}, { folder: "app/common", name: "common", type: "library" }),
    };
    expect(await names(several, { spec: { packageFilter: { version: ">=2, <3" } } })).toEqual(["two"]);
    expect(await names(several, { spec: { name: "two" } })).toEqual(["two"]);
    expect(
      await names(several, { spec: { packageFilter: { labelSelector: { matchLabels: { fast: "true" } } } } }),
    ).toEqual(["one"]);
    expect((await render(several, { spec: { name: "two" } })).skipped.map(({ origin }) => origin.file)).toEqual([
      "app/common/Chart.yaml",
      "app/one/Chart.yaml",
    ]);
  });
});

test("a chart is rendered again only when its files, or what it asks of the cluster, have changed", async () => {
  let capabilities = { kubeVersion: "v1.29.2+k3s1", apiVersions: [] };
  const environment = { allowRemoteBases: false, capabilities: async () => capabilities };
  const asked = {
    version: ".Capabilities.KubeVersion.Minor",
    has: '.Capabilities.APIVersions.Has "example.com/v1/Widget"',
  };
  const shop = project(chart({ a: showing(asked) }, { files: { ".helmignore": "docs/\n*.md" } }), { environment });
  const [first] = (await shop.render()).manifests;
  expect(first.object.data).toEqual({ version: "29", has: "false" });
  expect((await shop.render({ "other/a.yaml": "x" })).manifests[0]).toBe(first);

  capabilities = { ...capabilities, apiVersions: ["example.com/v1", "example.com/v1/Widget"] };
  const [second] = (await shop.render({ "app/README.md": "x" })).manifests;
  expect(second.object.data.has).toBe("true");
  expect((await shop.render({ "app/README.md": "changed" })).manifests[0]).toBe(second);
  expect(objectsOf(await shop.render({ "app/templates/b.yaml": manifest("b") }))).toHaveLength(2);
});

test("a chart sees the kinds of its own crds/ before the cluster has them", async () => {
  const templates = { a: showing({ has: '.Capabilities.APIVersions.Has "example.com/v1/Widget"' }) };
  const made = await objects(chart(templates, { files: { "crds/widget.yaml": yaml(crd("example.com", "Widget")) } }));
  expect(made.find(({ kind }) => kind === "ConfigMap").data).toEqual({ has: "true" });
});

describe("hooks", () => {
  const hooked = (name, hook, more = {}) => manifest(name, {}, { annotations: { "helm.sh/hook": hook, ...more } });
  const job = (metadata, hook) =>
    yaml({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { ...metadata, annotations: { "helm.sh/hook": hook } },
      spec: { ttlSecondsAfterFinished: 5 },
    });

  test("keep the waves that stored digests depend on", async () => {
    const templates = {
      plain: manifest("plain"),
      kept: manifest("kept", {}, { annotations: { "helm.sh/resource-policy": "keep" } }),
      early: hooked("early", "pre-install", { "helm.sh/hook-weight": "-5" }),
      before: hooked("before", "pre-upgrade, pre-rollback"),
      beside: hooked("beside", "post-install,pre-upgrade"),
      after: hooked("after", "post-install,post-upgrade"),
      stated: hooked("stated", "pre-upgrade", { "fleetsync.io/wave": "3" }),
      twin: `${hooked("twin", "pre-install")}---\n${manifest("twin")}`,
      ...Object.fromEntries(
        ["test", "test-success", "pre-delete", "post-delete"].map((hook) => [hook, hooked(hook, hook)]),
      ),
    };
    const files = { "crds/all.yaml": `# Generated\n---\n${yaml(crd("a.io", "One"), crd("a.io", "Two"))}` };
    const marks = (await objects(chart(templates, { files }))).map(({ metadata: { name, annotations = {} } }) => [
      name,
      [annotations["fleetsync.io/wave"], annotations[`${ocm}/do-not-delete`] && "kept"].filter(Boolean).join(),
    ]);
    expect(Object.fromEntries(marks)).toEqual({
      "ones.a.io": "-20000,kept",
      "twos.a.io": "-20000,kept",
      early: "-10005",
      before: "-10000",
      twin: "-10000",
      beside: "",
      plain: "",
      kept: "kept",
      stated: "3",
      after: "10000",
    });
  });

  test("an upgrade Job is renamed when the release changes, and an install Job is left as it first was", async () => {
    const files = chart({
      a: showing({ value: ".Values.value", password: "randAlphaNum 20" }),
      upgrade: job({ generateName: "upgrade-" }, "pre-upgrade"),
      install: job({ name: "install" }, "post-install"),
    });
    const jobs = async (options) => (await objects(files, options)).filter(({ kind }) => kind === "Job");
    const [install, upgrade] = await jobs(withValues({ value: 1 }));
    expect(upgrade.metadata.name).toMatch(/^upgrade-[0-9a-f]{8}$/);
    expect(install).toMatchObject({
      metadata: { name: "install", annotations: { "fleetsync.io/ignore-fields": "spec" } },
    });
    expect(install.spec).toEqual({});
    expect((await jobs({ ...withValues({ value: 1 }), labels: { a: "b" } }))[1].metadata.name).toBe(
      upgrade.metadata.name,
    );
    expect((await jobs(withValues({ value: 2 })))[1].metadata.name).not.toBe(upgrade.metadata.name);
  });
});

describe("a chart that asks whether it is upgraded", () => {
  const forEvents = ({ manifests }) =>
    manifests.map(({ object, origin }) => `${object.metadata.name} ${origin.chart.only}`).sort();

  test("has twice what differs, unless the upgrade would lose a generated value", async () => {
    const password = (name) =>
      manifest(name, { password: "{{ if .Release.IsInstall }}{{ randAlphaNum 20 }}{{ end }}" });
    const rendering = await render(
      chart({
        same: manifest("same"),
        differs: manifest("differs", { event: "{{ .Release.IsUpgrade }}" }),
        emptied: password("emptied"),
        dropped: `{{ if .Release.IsInstall }}\n${password("dropped")}{{ end }}`,
      }),
    );
    expect(forEvents(rendering)).toEqual([
      "differs install",
      "differs upgrade",
      "dropped undefined",
      "emptied undefined",
      "same undefined",
    ]);
    expect(rendering.errors).toEqual([]);
  });

  test("is rendered as an install, with a notice, if it refuses the upgrade", async () => {
    const rendering = await render(
      chart({ a: `{{ if .Release.IsUpgrade }}{{ fail "no password" }}{{ end }}\n${manifest("a")}` }),
    );
    expect(forEvents(rendering)).toEqual(["a undefined"]);
    expect(rendering.warnings).toMatchObject([{ message: expect.stringContaining("IsUpgrade stays false") }]);
  });
});

describe("generated values", () => {
  const template = `{{- $password := randAlphaNum 16 }}{{ $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: Secret
metadata: {name: s}
data:
  password: {{ b64enc $password }}
  ca.crt: {{ b64enc $ca.Cert }}
stringData:
  config: |
    {{- range .Values.lines }}
    {{ . }}
    {{- end }}
    url = db://me:{{ $password }}@{{ .Values.host }}/x
    id = {{ uuidv4 }}
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: w
  annotations: {at: {{ now | quote }}}
spec:
  port: {{ randInt 1 1000000000 }}
  webhooks:
  {{- range .Values.lines }}
  - name: {{ . }}
  {{- end }}
  - name: main
    caBundle: {{ b64enc $ca.Cert }}
    args: [{{ range .Values.lines }}{{ . }}, {{ end }}--token={{ $password }}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: task-{{ randAlphaNum 8 | lower }}
`;
  const decoded = (text) => Buffer.from(text, "base64").toString();

  test("are the same declaration on every render, and are kept while the text around them changes", async () => {
    const renders = [{ host: "old" }, { host: "old" }, { host: "new", lines: ["added"] }];
    const [live, again, changed] = await Promise.all(
      renders.map((values) => objects(chart({ a: template }), withValues(values))),
    );
    expect(again[0].data.password).not.toBe(live[0].data.password);
    expect(again.map(withoutGenerated)).toEqual(live.map(withoutGenerated));
    const content = ({ metadata: _metadata, ...rest }) => rest;
    expect(again.map((object, index) => content(keepGenerated(object, live[index])))).toEqual(live.map(content));

    const [secret, job, widget] = changed.map((object, index) => keepGenerated(object, live[index]));
    const password = decoded(live[0].data.password);
    expect(decoded(secret.data.config)).toBe(`added\n${decoded(live[0].data.config).replace("@old", "@new")}`);
    expect(widget.spec).toEqual({
      port: live[2].spec.port,
      webhooks: [
        { name: "added" },
        { name: "main", caBundle: live[0].data["ca.crt"], args: ["added", `--token=${password}`] },
      ],
    });
    expect(widget.metadata.annotations.at).toBe(live[2].metadata.annotations.at);
    expect(job.metadata.name).toBe(live[1].metadata.name);
    expect(JSON.stringify(live.map(({ metadata }) => metadata))).not.toContain(password);
  });

  test("a random name on anything but a Job or a Pod is an error", async () => {
    expect(await problem(chart({ a: showing({}, "c{{ randNumeric 12 }}") }))).toBe(
      "app/templates/a.yaml: metadata.name of a ConfigMap differs on every render; set it through the chart's values",
    );
  });
});

describe("dependencies", () => {
  const db = (folder, more) => chart({ a: showing({ size: ".Values.size" }, "db") }, { folder, name: "db", ...more });
  const needing = (repository, files) =>
    chart(
      {},
      {
        dependencies: [{ name: "db", version: "^1.0.0", repository }],
        files: { "values.yaml": "db: {size: 3}", ...files },
      },
    );
  const rendered = [configMap("db", { size: "3" })];

  test("come from charts/, packaged or not, or from elsewhere in the repository", async () => {
    const server = await serve();
    const longName = { files: { [`${"deep/".repeat(60)}file.txt`]: "x" } };
    expect(await objects({ ...needing(server.url), ...db("app/charts/db") })).toEqual(rendered);
    expect(await objects(needing(server.url, { "charts/db-1.0.0.tgz": packaged(db("app", longName)) }))).toEqual(
      rendered,
    );
    const shop = project({ ...needing("file://../lib/db", { ".helmignore": "*.tgz" }), ...db("lib/db") });
    expect(objectsOf(await shop.render())).toEqual(rendered);
    expect(objectsOf(await shop.render({ "lib/db/templates/b.yaml": manifest("b") }))).toHaveLength(2);
    expect(server.requests).toEqual([]);
  });

  test("are fetched from a repository only with the flag, at the locked version", async () => {
    const entry = (version) => ({ apiVersion: "v2", name: "db", version, urls: [`db-${version}.tgz`] });
    const server = await serve({
      "/index.yaml": yaml({ apiVersion: "v1", entries: { db: [entry("1.1.0"), entry("1.0.0")] } }),
      "/db-1.0.0.tgz": packaged(db("app")),
    });
    const lock = { "Chart.lock": yaml({ dependencies: [{ name: "db", repository: server.url, version: "1.0.0" }] }) };
    expect(await problem(needing(server.url, lock))).toMatch(
      /^app\/Chart.yaml: the dependency db is remote.*--allow-remote-bases/,
    );
    expect(server.requests).toEqual([]);
    expect(await objects(needing(server.url, lock), { allowRemoteBases: true })).toEqual(rendered);
    await expect(render(needing(server.url), { allowRemoteBases: true })).rejects.toMatchObject({
      reason: "FetchFailed",
    });
  });

  test("never come from outside the repository by a path", async () => {
    const shop = project(db("../db"), { allowRemoteBases: true });
    for (const path of ["../../db", join(shop.parent, "db")])
      expect((await shop.render(needing(`file://${path}`))).problem.message).toContain("is not in the repository");
    expect((await shop.render(needing("file://."))).problem.message).toContain("depends on itself");
  });

  test("a damaged or oversized archive is refused", async () => {
    const whole = packaged(db("app"));
    for (const archive of [whole.subarray(0, 100), gzipSync(whole), gzipSync(Buffer.alloc(101 << 20), { level: 1 })])
      expect(await problem(needing("", { "charts/db.tgz": archive }))).toMatch(
        /^app\/charts\/db.tgz: .*(not whole gzip|compressed twice|MiB)/,
      );
  });

  test("a schema is enforced, unless it would send Helm to a URL or a file", async () => {
    const strict = { type: "object", required: ["absent"] };
    const server = await serve({ "/schema.json": JSON.stringify(strict) });
    const onDisk = join(folderOf({ "schema.json": JSON.stringify(strict) }).path, "schema.json");
    const withSchema = (schema) => ({ files: { "values.schema.json": JSON.stringify(schema) } });
    expect(await problem(chart({}, withSchema(strict)))).toMatch(/^app\/values.schema.json: helm failed: .*absent/);

    const url = `${server.url}/schema.json`;
    const rendering = await render({
      ...needing("", {
        "charts/db.tgz": packaged(db("app", withSchema({ $ref: url }))),
        ...withSchema({ $schema: url }).files,
      }),
      ...chart(
        {},
        { folder: "app/charts/other", name: "other", ...withSchema({ allOf: [{ $ref: `file://${onDisk}` }] }) },
      ),
    });
    expect(objectsOf(rendering)).toEqual(rendered);
    expect(rendering.warnings).toHaveLength(3);
    expect(server.requests).toEqual([]);
  });
});

test("a chart sees no DNS, no cluster, and no file but its own", async () => {
  const expressions = {
    address: 'getHostByName "localhost"',
    found: 'lookup "v1" "Namespace" "" "" | len',
    above: '.Files.Get "../values.json"',
    linked: '.Files.Get "linked.txt"',
  };
  const shop = project({
    ...chart({ a: showing(expressions) }),
    "shared.txt": "inside",
    "app/linked.txt": link("../shared.txt"),
  });
  expect(objectsOf(await shop.render())[0].data).toEqual({ address: "", found: "0", above: "", linked: "inside" });
  const { problem } = await shop.render({ "../private.txt": "x", "app/out.txt": link("../../private.txt") });
  expect(problem.message).toMatch(/^app\/out.txt: this symlink leads out of the repository/);
});

test.each([
  ["a: 1\nb: {{ .Values.absent.field }}", /^app\/templates\/a.yaml:2: helm failed: .*nil pointer/],
  [
    '{{ fail (printf "%s and %s are weak" .Values.word .Values.db.password) }}',
    /^app\/templates\/a.yaml:1: .*\*\*\* and \*\*\* are weak/,
  ],
  ["{{ .Values.word }}", /^app\/templates\/a.yaml: helm failed/],
  ['kind: Secret\na: *{{ .Values.word | b64enc | trimAll "=" }}', /^app\/templates\/a.yaml: helm failed/],
  [
    "kind: Secret\nstringData: {a: {{ .Values.word }}}",
    /^app\/templates\/a.yaml: in its output, apiVersion is missing/,
  ],
  ["word: {{ .Values.word }}", /^app\/templates\/a.yaml: its output holds something that is no Kubernetes object/],
])("the error for %j names the template and no secret", async (template, expected) => {
  const files = chart({ a: template }, { files: { "values.yaml": "db: {password: hunter3hunter3}" } });
  const message = await problem(files, withValues({ word: "hunter2hunter2" }));
  expect(message).toMatch(expected);
  expect(message).not.toMatch(/hunter|aHVudGVy/);
});
