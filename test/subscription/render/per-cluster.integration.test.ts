// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are references for fleetsync to fill in.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { digestOf } from "../../../src/api/json.ts";
import { Problem } from "../../../src/api/problem.ts";
import { confidentialMarkOf } from "../../../src/apply/rules/confidential.ts";
import { hasGeneratedValues } from "../../../src/apply/rules/generated-values.ts";
import { FolderTree } from "../../../src/channel/local/folder-tree.ts";
import { loadManifests } from "../../../src/manifest/load.ts";
import { findProgram } from "../../../src/manifest/programs.ts";
import { redact } from "../../../src/subscription/fleet/bundle/chunk.ts";
import { TargetBuilder } from "../../../src/subscription/fleet/targets/targets.ts";
import { fieldDiffs } from "../../../src/subscription/plan/field-diffs.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { renderSpecOf } from "../../../src/subscription/render/render-spec.ts";
import { Renderer } from "../../../src/subscription/render/renderer.ts";
import { Variants } from "../../../src/subscription/source/variants.ts";
import { WatchedObjects } from "../../../src/subscription/source/watched-objects.ts";
import { configMap, deployment, subscription, yaml } from "../../support/manifests.ts";
import { chart, folderOf, manifest, objects, objectsOf, problem, serve } from "./support.ts";

/** Renders as the hub does: once for no cluster, and then for each. `stored` are the namespace's objects, by `Kind/name`. */
function fleet(files, settings, { path = "app", values, stored = {}, isConfined = false } = {}) {
  const folder = folderOf(files);
  const stated = Object.entries({ substitute: "true", ...settings }).map(([key, text]) => [
    `fleetsync.io/${key}`,
    text,
  ]);
  const packageOverrides = values && [{ packageName: "web", packageOverrides: [{ path: "spec", value: values }] }];
  const spec = renderSpecOf(
    subscription("shop", "source", {
      path,
      namespace: "team",
      annotations: Object.fromEntries(stated),
      spec: { packageOverrides, placement: { clusterSelector: {} } },
    }),
  );
  const namespace = { isConfined, read: async (kind, name) => stored[`${kind}/${name}`] };
  const tracker = {
    open: async () => new FolderTree(folder.path),
    rendererFor: (each) => new Renderer(each, { ...offlineEnvironment({}), namespace }),
  };
  const [base, variants] = [tracker.rendererFor(spec), new Variants(tracker)];
  let rendered;
  const commit = async (changes = {}) => {
    folder.write(changes);
    rendered = { spec, revision: "any", rendering: await base.render(await tracker.open()) };
  };
  async function renderFor(name = "east", labels = {}, claims = {}) {
    if (!rendered) await commit();
    return rendered.rendering.problem ?? variants.for(rendered, { name, labels, claims, kubeVersion: "v1.34.0" });
  }
  return {
    ...folder,
    commit,
    renderFor,
    known: () => variants.known(rendered),
    async objectsRead() {
      if (!rendered) await commit();
      const east = { cluster: { metadata: { name: "east" } }, target: { name: "east", labels: {}, claims: {} } };
      return (await new TargetBuilder({ metadata: {} }, {}).build(rendered, variants, [east])).objectsRead;
    },
    async objects(...cluster) {
      const result = await renderFor(...cluster);
      if (result instanceof Problem) throw result;
      return objectsOf(result);
    },
    problem: async (...cluster) => (await renderFor(...cluster).catch((error) => error)).message,
  };
}

const real = (program, cwd, ...args) =>
  loadManifests(execFileSync(findProgram(program), args, { cwd }), program).manifests.map(({ object }) => object);
const withData = (lines, kind = "ConfigMap", field = "data") =>
  `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: web\n${field}:\n${lines.map((line) => `  ${line}\n`).join("")}`;
const echo = { all: withData(["values: {{ toJson .Values | quote }}"]) };
const valuesIn = ([{ data }]) => JSON.parse(data.values);
const holding = (values, uid = "6f1c") => ({ uid, data: { "values.yaml": yaml(values) } });

describe("values", () => {
  test("files, then objects, then overrides are merged as helm template -f merges them", async () => {
    const [fromMap, fromSecret, overridden] = [
      { a: { c: "map" }, n: 1e6 },
      { a: { d: "secret" } },
      { a: { e: "last" } },
    ];
    const files = {
      "values.yaml": "a: {b: 1, c: 1, d: 1, e: 1, gone: 1}\nlist: [1, 2]\nmap: {x: 1}\nback: {x: 1}\n",
      "values-production.yaml": "\ufeffa: {b: yes, gone: null}\r\nlist: [3]\r\nback: null\r\n---\r\nsecond: 010\r\n",
      "empty.yaml": "# nothing\n",
    };
    const app = fleet(
      { ...chart(echo, { files }), "shared/eu.yaml": "map: text\nback: {z: 2}\n" },
      {
        "values-files": "values-${cluster.labels.env}.yaml, empty.yaml, ${cluster.name}.yaml?, ../shared/eu.yaml",
        "values-from": "configmap/tuning, secret/login-${cluster.labels.env}, secret/absent?",
      },
      {
        values: overridden,
        stored: { "ConfigMap/tuning": holding(fromMap), "Secret/login-production": holding(fromSecret) },
      },
    );
    app.write({ "1.yaml": yaml(fromMap), "2.yaml": yaml(fromSecret), "3.yaml": yaml(overridden) });
    const layers = ["app/values-production.yaml", "app/empty.yaml", "shared/eu.yaml", "1.yaml", "2.yaml", "3.yaml"];
    const expected = real("helm", app.path, "template", "web", "./app", ...layers.flatMap((file) => ["-f", file]));
    expect(valuesIn(expected).a).toEqual({ b: true, c: "map", d: "secret", e: "last" });
    expect(valuesIn(await app.objects("east", { env: "production" }))).toEqual(valuesIn(expected));
  });

  test("keep the characters that YAML allows only as escapes", async () => {
    const all = withData(["text: {{ .Values.text | b64enc }}"]);
    const files = chart({ all }, { files: { "odd.yaml": 'text: "a\\x85 b\\x7f"' } });
    const [{ data }] = await fleet(files, { "values-files": "odd.yaml" }).objects();
    expect(Buffer.from(data.text, "base64").toString()).toBe("a\x85 b\x7f");
  });

  test("a template sees the cluster's value, wherever the reference stands", async () => {
    const lines = [
      "upper: {{ .Values.site | upper }}",
      'first: {{ eq .Values.site "east" | quote }}',
      "encoded: {{ .Values.file | b64enc }}",
      "default: {{ .Values.default | upper }}",
      "escaped: {{ .Values.escaped | quote }}",
    ];
    const files = {
      "values.yaml":
        "default: ${cluster.claims.zone:-none}\nsite: ${cluster.labels.lacking}\nescaped: $${cluster.name}\n",
      "more.yaml": "file: ${cluster.labels.env}\n",
    };
    const app = fleet(
      chart({ all: withData(lines) }, { files }),
      { "values-files": "more.yaml" },
      { values: { site: "${cluster.name}" } },
    );
    const [{ data }] = await app.objects("east", { env: "dev" });
    // The doubled dollar is undone with the references in the output.
    expect(data).toEqual({
      upper: "EAST",
      first: "true",
      encoded: btoa("dev"),
      default: "NONE",
      escaped: "$${cluster.name}",
    });
  });

  test.each([
    [{ "values-files": "lost.yaml" }, /^app\/lost.yaml: .*does not exist; add it, or end its name with \?/],
    [{ "values-files": "../../outside.yaml?" }, /is no file of the source/],
    [{ "values-files": "/etc/hostname?" }, /is no file of the source/],
    [{ "values-files": "list.yaml" }, /^app\/list.yaml:1: this must be a map/],
    [
      { "values-files": "${cluster.name}.yaml?", substitute: "false" },
      /refers to the cluster; set fleetsync.io\/substitute/,
    ],
    [{ "values-from": "pod/x" }, /must be configmap\/NAME or secret\/NAME/],
    [{ "values-from": "secret/lost" }, /there is no Secret "lost" in the Subscription's namespace/],
    [{ "values-from": "secret/two" }, /has no key "values.yaml"; add it, or name another as secret\/two\/KEY/],
    [{ "values-from": "secret/two/a" }, /^secret\/two\/a:1: (?!.*hunter2)/],
    [{ "values-from": "secret/${cluster.claims.zone}" }, /could choose any Secret/],
    [{ "target-namespace": "Shop" }, /"Shop" cannot be a namespace/],
    [{ "target-namespace": "other" }, /"other" is out of reach, as this Subscription's objects stay in "team"/],
    [{ patches: "lost.yaml" }, /patches\[0\]: "app\/lost.yaml" is no file/],
    [{ patches: "- patch: '[]'\n  targets: {}" }, /"targets" is no field of a patch/],
    [{ patches: "- patch: '[]'\n  target: {knid: Service}" }, /target may have only these fields/],
    [{ patches: "- patch: '[]'" }, /a patch without a target needs apiVersion, kind and metadata.name/],
  ])("%j is refused", async (settings, message) => {
    const stored = { "Secret/two": { uid: "1", data: { a: 'key: "hunter2', b: "" } } };
    const files = { ...chart(echo, { files: { "list.yaml": "[1]" } }), "../outside.yaml": "a: 1" };
    expect(await fleet(files, settings, { stored, isConfined: true }).problem()).toMatch(message);
  });
});

describe("distinct inputs", () => {
  test("clusters that agree on what was asked share one render, which a commit elsewhere does not repeat", async () => {
    const files = { "dev.yaml": "size: 1", "production.yaml": "size: ${cluster.claims.size}" };
    const app = fleet(chart(echo, { files }), { "values-files": "${cluster.labels.env}.yaml" });
    const clusters = [
      ["a", { env: "dev", other: "1" }, { size: "1" }],
      ["b", { env: "dev", other: "2" }, { size: "2" }],
      ["c", { env: "production" }, { size: "3" }],
      ["d", { env: "production" }, { size: "3" }],
      ["e", { env: "production" }, { size: "4" }],
    ];
    const renderAll = async () => {
      const results = [];
      for (const cluster of clusters) results.push(await app.renderFor(...cluster));
      return results;
    };
    const results = await renderAll();
    expect(results.map((each) => valuesIn(objectsOf(each)).size)).toEqual([1, 1, "3", "3", "4"]);
    expect(new Set(results).size).toBe(3);

    await app.commit({ "README.md": "new" });
    for (const [index, { manifests }] of (await renderAll()).entries())
      expect(manifests[0]).toBe(results[index].manifests[0]);
    await app.renderFor("e", { env: "dev" });
    expect(app.known()).toHaveLength(2);
  });

  const overlays = {
    "app/overlays/dev/c.yaml": manifest("dev"),
    "app/overlays/eu/c.yaml": manifest("eu"),
    "private/c.yaml": manifest("private"),
  };

  test("the path is chosen by cluster, and one without a folder fails alone", async () => {
    const app = fleet(overlays, {}, { path: "app/overlays/${cluster.labels.env}" });
    expect(await app.problem("a", { env: "qa" })).toMatch(/"app\/overlays\/qa" does not exist/);
    expect(await app.problem("b")).toMatch(/git-path: the cluster has no label "env"/);
    expect(await app.objects("c", { env: "dev" })).toMatchObject([{ metadata: { name: "dev" } }]);
    await app.commit({ "app/overlays/dev/prehook/job.yaml": manifest("job") });
    expect(await app.problem("c", { env: "dev" })).toMatch(/prehook: .*move this folder into app\/overlays$/);
  });

  test.each([
    "../../private",
    "..",
    ".",
    "",
    "eu/..",
    "/private",
    "eu?",
    "eu,dev",
    "eu\n",
    "..\\private",
    "${cluster.name}",
  ])("the claim %j leads nowhere", async (zone) => {
    const byPath = fleet(overlays, {}, { path: "app/overlays/${cluster.claims.zone}" });
    const byName = ["values-files", "patches"].map((key) =>
      fleet(chart(echo), { [key]: "${cluster.claims.zone}/c.yaml?" }),
    );
    for (const app of [byPath, ...byName])
      expect(await app.problem("a", {}, { zone })).toMatch(
        /the cluster's claim "zone" must start with a letter or digit/,
      );
  });

  test.each(['{{ .Files.Get "production.yaml" }}', "a\n---\nkind: Secret"])(
    "the claim %j is no template",
    async (zone) => {
      const app = fleet(chart(echo), {}, { values: { zone: "${cluster.claims.zone}" } });
      expect(await app.problem("a", {}, { zone })).toMatch(/claim "zone" must hold no braces or line breaks/);
    },
  );

  test("target-namespace is for objects that state none, and is a release's namespace", async () => {
    const files = {
      ...chart({ all: withData(["in: {{ .Release.Namespace }}"]) }, { folder: "app/chart" }),
      "app/kustomize/kustomization.yaml": "resources: [c.yaml]",
      "app/kustomize/c.yaml": manifest("built"),
      "app/plain.yaml": yaml(configMap("plain"), configMap("stated", {}, { namespace: "own" })),
    };
    const objects = await fleet(files, { "target-namespace": "shop-${cluster.labels.env}" }).objects("a", {
      env: "dev",
    });
    expect(objects.map(({ metadata }) => metadata.namespace)).toEqual(["shop-dev", "shop-dev", "shop-dev", "own"]);
    expect(objects[0].data.in).toBe("shop-dev");
  });
});

test("a render that asked whether its namespace is in reach is outdated by other rights, and only by those", () => {
  const rights = { isConfined: true, spec: {} };
  const watched = new WatchedObjects({ rights: () => rights });
  expect(watched.isConfined).toBe(true);
  watched.renew();
  expect(watched.generation).toBe(0);
  rights.isConfined = false;
  watched.renew();
  expect([watched.generation, watched.isConfined]).toEqual([1, false]);
});

describe("patches", () => {
  const container = (fields) => ({ spec: { template: { spec: { containers: [{ name: "main", ...fields }] } } } });
  const named = (name, kind = "Deployment", apiVersion = "apps/v1") => ({ apiVersion, kind, metadata: { name } });

  test("give what kustomize gives, keep origins, and cost nothing for files that they do not concern", async () => {
    const objects = [
      deployment("web", { metadata: { labels: { tier: "front" } }, container: { env: [{ name: "A", value: "on" }] } }),
      deployment("worker"),
      configMap("dropped"),
      configMap("kept", { text: "yes", octal: "010", lines: "a\n---\nb\n", separator: "a \u2028 b" }),
    ];
    const patches = [
      { patch: yaml({ ...named("web"), ...container({ env: [{ name: "B", value: "2" }] }) }) },
      { path: "patches/scale.yaml", target: { kind: "Deployment", labelSelector: "tier!=front" } },
      { patch: yaml({ ...named("dropped", "ConfigMap", "v1"), $patch: "delete" }) },
      { patch: "- {op: replace, path: /metadata/name, value: renamed}", target: { name: "k.*" } },
    ];
    const files = Object.fromEntries(objects.map((object) => [`app/${object.metadata.name}.yaml`, yaml(object)]));
    const scale = "- {op: replace, path: /spec/replicas, value: 5}";
    const app = fleet({ ...files, "app/patches/scale.yaml": scale }, { patches: yaml(patches).replace(/^---\n/, "") });
    const rendering = await app.renderFor();

    const unpatched = await fleet(files, {}).objects();
    app.write({
      "k/all.yaml": yaml(...unpatched),
      "k/patches/scale.yaml": scale,
      "k/kustomization.yaml": yaml({ resources: ["all.yaml"], patches }),
    });
    const sorted = (list) => list.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name));
    expect(sorted(objectsOf(rendering))).toEqual(sorted(real("kustomize", app.path, "build", "k")));
    expect(rendering.manifests.map(({ origin }) => origin.file)).toEqual([
      "app/kept.yaml",
      "app/web.yaml",
      "app/worker.yaml",
    ]);
    expect(rendering.remarks).toEqual([]);

    await app.commit({ "app/other.yaml": manifest("other") });
    expect((await app.renderFor()).manifests.at(-1)).toBe(rendering.manifests.at(-1));
  });

  test("change a chart by cluster, and a value that they set is no longer generated", async () => {
    const files = {
      ...chart({ all: withData(["fixed: {{ randAlpha 9 }}", "random: {{ randAlpha 9 }}"]) }),
      "app/dev.yaml": yaml({ ...named("web", "ConfigMap", "v1"), data: { fixed: "mine" } }),
    };
    const [patched] = (
      await fleet(files, { patches: "${cluster.labels.env}.yaml, all.yaml?" }).renderFor("a", { env: "dev" })
    ).manifests;
    expect([patched.object.data.fixed, hasGeneratedValues(patched)]).toEqual(["mine", true]);
    expect(patched.object.metadata.annotations["fleetsync.io/generated"]).not.toContain("fixed");
  });

  test.each(["patches/ENV.yaml?", "./patch-ENV.yaml", "ENV/patch.yaml"])(
    "in %s are no manifests for the other clusters either",
    async (pattern) => {
      const file = (env) => pattern.replace("ENV", env);
      const path = (env) => join("app", file(env).replace("?", ""));
      const files = {
        "app/web.yaml": yaml(deployment("web")),
        [path("dev")]: yaml({ ...named("web"), spec: { replicas: 2 } }),
        [path("live")]: yaml({ ...named("web"), spec: { replicas: 9 } }),
      };
      const app = fleet(files, { patches: file("${cluster.labels.env:-dev}") });
      expect(await app.objects()).toMatchObject([{ spec: { replicas: 2 } }]);
      expect((await app.renderFor()).skipped).toMatchObject([{ origin: { file: path("live") } }]);
    },
  );

  test("one that finds nothing is an error, or with a target a warning", async () => {
    const patch = yaml({ ...named("wbe"), spec: { replicas: 2 } });
    const withPatch = (entry) =>
      fleet({ "app/web.yaml": yaml(deployment("web")) }, { patches: JSON.stringify([entry]) });
    expect(await withPatch({ patch }).problem()).toMatch(/patches\[0\]: this patch matches no object/);
    const { warnings } = await withPatch({ patch, target: { kind: "Deploymnet" } }).renderFor();
    expect(warnings).toMatchObject([{ message: expect.stringContaining("correct its target") }]);
    const failing = { patch: "- {op: remove, path: /spec/absent}", target: { kind: "Deployment" } };
    expect(await withPatch(failing).problem()).toMatch(/^fleetsync.io\/patches: kustomize failed: .*absent/);
  });
});

describe("helmCharts", () => {
  const kustomization = (entry, fields) => ({
    "app/kustomization.yaml": yaml({ helmCharts: [{ name: "web", releaseName: "shop", ...entry }], ...fields }),
  });
  const inHome = (templates, files) => chart(templates, { folder: "app/charts/web", files });

  test("give what kustomize gives with --enable-helm", async () => {
    const entry = {
      namespace: "shop",
      valuesFile: "a.yaml",
      additionalValuesFiles: ["b.yaml"],
      valuesInline: { c: { d: 3 } },
    };
    const templates = {
      all: withData(["values: {{ toJson .Values | quote }}", "release: {{ .Release.Name }}.{{ .Release.Namespace }}"]),
    };
    const app = fleet(
      {
        ...inHome(templates, { "values.yaml": "a: 0\nz: 0" }),
        ...kustomization(entry, { namePrefix: "eu-", namespace: "shop" }),
        "app/a.yaml": "a: 1\nc: {d: 1, e: yes}",
        "app/b.yaml": "b: 2",
      },
      {},
    );
    const [expected] = real(
      "kustomize",
      app.path,
      "build",
      "--enable-helm",
      `--helm-command=${findProgram("helm")}`,
      "app",
    );
    const [
      {
        metadata: { labels: _labels, ...metadata },
        ...fields
      },
    ] = await app.objects();
    expect({ ...fields, metadata }).toEqual(expected);
    expect(valuesIn([expected])).toMatchObject({ a: 1, b: 2, c: { d: 3 }, z: 0 });
  });

  test("may lie elsewhere, see the cluster, keep generated values and drop test hooks", async () => {
    const templates = {
      all: withData([
        "site: {{ .Values.site | upper }}",
        "minor: {{ .Capabilities.KubeVersion.Minor | quote }}",
        "random: {{ randAlpha 9 }}",
      ]),
      hook: yaml(configMap("test", {}, { annotations: { "helm.sh/hook": "test" } })),
    };
    const files = kustomization(
      { valuesInline: { site: "${cluster.name}" } },
      { helmGlobals: { chartHome: "../vendor" } },
    );
    const { manifests } = await fleet({ ...chart(templates, { folder: "vendor/web" }), ...files }, {}).renderFor();
    expect(manifests).toMatchObject([{ object: { data: { site: "EAST", minor: "34" } } }]);
    expect(hasGeneratedValues(manifests[0])).toBe(true);
  });

  test("are fetched only with the flag", async () => {
    const vendor = folderOf(chart(echo));
    const { url, bodies, requests } = await serve();
    execFileSync(findProgram("helm"), ["package", "app"], { cwd: vendor.path });
    bodies["/web.tgz"] = readFileSync(join(vendor.path, "web-1.0.0.tgz"));
    bodies["/index.yaml"] = yaml({
      apiVersion: "v1",
      entries: { web: [{ name: "web", version: "1.0.0", urls: ["web.tgz"] }] },
    });
    const files = kustomization({ repo: url, version: "1.0.0", valuesInline: { a: 1 } });
    expect(await problem(files)).toMatch(/helmCharts\[0\] is remote; .*--allow-remote-bases/);
    const withBase = { ...inHome(echo), ...kustomization({}, { resources: [`${url}/base.yaml`] }) };
    expect(await problem(withBase, { allowRemoteBases: true })).toMatch(/cannot be built together with remote bases/);
    expect(requests).toEqual([]);
    expect(valuesIn(await objects(files, { allowRemoteBases: true }))).toEqual({ a: 1 });
  });

  test.each([
    [{ releaseName: "--debug" }, {}, /helmCharts\[0\].releaseName is not valid/],
    [{ name: "../web" }, {}, /helmCharts\[0\].name is not valid/],
    [{ ChartHome: ".." }, {}, /"ChartHome" is unsupported/],
    [{ valuesFile: "../../outside.yaml" }, {}, /is no file of the repository/],
    [{}, { helmGlobals: { chartHome: "../.." } }, /there is no chart at/],
    [{ valuesInline: { bad: "hunter2" } }, {}, /kustomize failed: .*templates\/all.yaml:1.*refused \*\*\*$/],
  ])("%j with %j is refused", async (entry, fields, message) => {
    const files = {
      ...inHome({ all: '{{ fail (print "refused " .Values.bad) }}' }),
      ...chart(echo, { folder: "../web" }),
      "../outside.yaml": "a: 1",
    };
    expect(await problem({ ...files, ...kustomization(entry, fields) })).toMatch(message);
  });
});

describe("values from a Secret", () => {
  const templates = {
    config: withData([
      "url: db://{{ .Values.password | urlquery }}@db",
      "hash: {{ .Values.password | sha256sum | quote }}",
      "tag: {{ .Values.tag }}",
    ]),
    plain: yaml(configMap("plain")),
    secret: withData(["password: {{ .Values.password | b64enc }}"], "Secret"),
  };
  const from = (password, { tag = "v1", uid, files = chart(templates) } = {}) =>
    fleet(
      files,
      { "values-from": "secret/login" },
      { values: { tag }, stored: { "Secret/login": holding({ password }, uid) } },
    );
  const byKind = (objects) =>
    ["Secret web", "ConfigMap web", "ConfigMap plain"].map((id) =>
      objects.find(({ kind, metadata }) => `${kind} ${metadata.name}` === id),
    );

  test("are hidden in plans and Bundles, however a template changes them, and no hash can be guessed against", async () => {
    const [first, second, guessed] = await Promise.all(
      [from("hunter 2"), from("swordfish", { tag: "v2" }), from("hunter 2", { uid: "guess" })].map(async (app) =>
        byKind(await app.objects()),
      ),
    );
    expect(first.map((object) => confidentialMarkOf(object)?.paths)).toEqual([
      [],
      [
        ["data", "url"],
        ["data", "hash"],
      ],
      undefined,
    ]);
    expect(fieldDiffs(first[1], second[1]).sort((a, b) => a.path.localeCompare(b.path))).toEqual([
      { path: "data.hash", before: "***", after: "***" },
      { path: "data.tag", before: "v1", after: "v2" },
      { path: "data.url", before: "***", after: "***" },
    ]);
    const stored = (object) => redact({ object, origin: { file: "" } }, "salt").object;
    expect(JSON.stringify(first.map(stored))).not.toMatch(new RegExp(`hunter|${first[1].data.hash}|nonce`));
    // Someone who has the chart, the salt and the right guess, but cannot read the Secret, gets other hashes.
    for (const index of [0, 1]) {
      expect(guessed[index].data).toEqual(first[index].data);
      expect(digestOf(guessed[index])).not.toBe(digestOf(first[index]));
      expect(stored(guessed[index]).data).not.toEqual(stored(first[index]).data);
    }
  });

  test("are known to a rollout by the renderings that it sends, whatever has been read since", async () => {
    const stored = { "Secret/of-east": holding({ password: "old" }) };
    const app = fleet(chart(templates), { "values-from": "secret/of-${cluster.name}" }, { stored });
    const sent = await app.objectsRead();
    expect(Object.keys(sent)).toEqual(["Secret/of-east"]);
    stored["Secret/of-east"] = holding({ password: "new" });
    expect(await app.objectsRead()).toEqual(sent);
    await app.commit();
    expect(await app.objectsRead()).not.toEqual(sent);
  });

  test("hide every field if the chart accepts no other values", async () => {
    const guard = '{{ if ne .Values.password "hunter2" }}{{ fail "wrong" }}{{ end }}';
    const [object] = await from("hunter2", { files: chart({ config: `${guard}\n${templates.config}` }) }).objects();
    expect(confidentialMarkOf(object).paths).toContainEqual(["data"]);
  });

  test.each([
    ['{{ fail (printf "bad %s" (upper .Values.password)) }}', /bad \*\*\*/],
    ['{{ if eq .Values.password "hunter2" }}{{ fail (upper .Values.password) }}{{ end }}', /message is withheld/],
  ])("stay out of the error of %s", async (template, expected) => {
    const message = await from("hunter2", { files: chart({ config: template }) }).problem();
    expect(message).toMatch(/^app\/templates\/config.yaml:1: helm failed/);
    expect(message).toMatch(expected);
    expect(message).not.toMatch(/hunter/i);
  });
});
