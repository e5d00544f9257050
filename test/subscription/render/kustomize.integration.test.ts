import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { loadManifests } from "../../../src/manifest/load.ts";
import { Repository } from "../../../src/sandbox/repository.ts";
import { isRemote } from "../../../src/subscription/render/kustomize/references.ts";
import { startGitHost } from "../../support/git-host.ts";
import { configMap, deployment, yaml } from "../../support/manifests.ts";
import { findTools } from "../../support/plane.ts";
import { folderOf, link, manifest, names, objects, objectsOf, problem, project, render, serve } from "./support.ts";

let tools: Awaited<ReturnType<typeof findTools>>;
beforeAll(async () => {
  tools = await findTools();
}, 1_200_000);

const app = (kustomization, files = {}) => ({ "app/kustomization.yaml": yaml(kustomization), ...files });
const base = { "base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": manifest("a") };
const builtin = (kind, fields) => yaml({ apiVersion: "builtin", kind, metadata: { name: "x" }, ...fields });

test("every way of naming a file gives what kustomize gives in the repository itself", async () => {
  const target = { kind: "ConfigMap", name: "a" };
  const adding = (key) => yaml([{ op: "add", path: `/data/${key}`, value: "yes" }]);
  const files = app(
    {
      resources: ["../base", "sub/web.yaml"],
      components: ["../component"],
      configurations: ["fields.yaml"],
      patches: [
        { path: "one.yaml", target },
        { patch: adding("inline"), target },
      ],
      patchesJson6902: [{ path: "two.yaml", target: { version: "v1", ...target } }],
      patchesStrategicMerge: ["merge.yaml", manifest("a", { merged: "inline" })],
      replacements: [{ path: "replacement.yaml" }],
      configMapGenerator: [{ name: "g", files: ["sub/text.txt", "other=sub/text.txt"], literals: ["a=b"] }],
      secretGenerator: [{ name: "s", envs: [".env"] }],
      generators: [builtin("ConfigMapGenerator", { files: ["sub/text.txt"] })],
      transformers: ["patcher.yaml", "../transformers"],
    },
    {
      ...base,
      "app/sub/web.yaml": yaml(deployment("web")),
      "app/sub/text.txt": "héllo\r\n",
      "app/.env": "USER=me\n",
      "app/fields.yaml": "nameReference: []",
      "app/one.yaml": adding("one"),
      "app/two.yaml": adding("two"),
      "app/three.yaml": adding("three"),
      "app/merge.yaml": manifest("a", { file: "0644" }),
      "app/patcher.yaml": builtin("PatchTransformer", { path: "three.yaml", target }),
      "app/replacement.yaml": yaml({ source: target, targets: [{ select: target, fieldPaths: ["data.key"] }] }),
      "component/kustomization.yml": "kind: Component\ncommonAnnotations: {team: shop}",
      "transformers/Kustomization": "resources: [prefix.yaml]",
      "transformers/prefix.yaml": builtin("PrefixTransformer", {
        prefix: "p-",
        fieldSpecs: [{ path: "metadata/name" }],
      }),
    },
  );
  const output = execFileSync(tools.kustomize, ["build", join(folderOf(files).path, "app")], { stdio: "pipe" });
  const expected = loadManifests(output, "").manifests.map(({ object }) => object);
  expect(expected).toHaveLength(5);
  expect(await objects(files)).toEqual(expected);
});

test("symlinks to files and folders of the repository are followed, and CRLF and UTF-16 are read", async () => {
  const files = {
    ...base,
    "deep/er/kustomization.yaml": Buffer.from("\ufeffresources:\r\n- ../../base\r\n", "utf16le"),
    "shared/b.yaml": manifest("b"),
    "app/linked": link("../deep/er"),
    "app/b.yaml": link("../shared/b.yaml"),
  };
  expect(await names(app({ resources: ["linked", "b.yaml"] }, files))).toEqual(["a", "b"]);
});

test("a kustomization at the repository's root builds", async () => {
  expect(await names({ ...base, "kustomization.yaml": "resources: [base]" }, { path: "" })).toEqual(["a"]);
});

test("a build runs again only when something that it reaches has changed", async () => {
  const shop = project(app({ resources: ["../base"] }, base));
  const [first] = (await shop.render()).manifests;
  const unrelated = await shop.render({ "README.md": "x", "app/notes.txt": "x", "base/unused.yaml": manifest("u") });
  expect(unrelated.manifests[0]).toBe(first);
  expect(objectsOf(await shop.render({ "base/a.yaml": manifest("renamed") }))[0].metadata.name).toBe("renamed");
  expect((await shop.render({ "base/a.yaml": null })).problem.message).toContain('"a.yaml" does not exist');
  expect(objectsOf(await shop.render({ "base/a.yaml": manifest("back") }))[0].metadata.name).toBe("back");
});

describe("nothing outside the repository is read", () => {
  const everywhere = (to) => [
    ...["resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge"].map((key) => ({
      [key]: [to],
    })),
    ...["generators", "transformers", "validators", "Resources", "reſources"].map((key) => ({ [key]: [to] })),
    ...["patches", "patchesJson6902", "replacements"].flatMap((key) => [
      { [key]: [{ path: to }] },
      { [key]: [{ PATH: to }] },
    ]),
    ...["configMapGenerator", "secretGenerator"].flatMap((key) =>
      [{ files: [to] }, { files: [`key=${to}`] }, { envs: [to] }, { env: to }].map((source) => ({
        [key]: [{ name: "g", ...source }],
      })),
    ),
    { openapi: { path: to } },
    { generators: [builtin("SecretGenerator", { files: [to] })] },
    { transformers: [builtin("PatchTransformer", { path: to })] },
    { transformers: [builtin("PatchStrategicMergeTransformer", { paths: [to] })] },
    { transformers: [builtin("ReplacementTransformer", { replacements: [{ path: to }] })] },
    { transformers: [builtin("ValueAddTransformer", { targetFilePath: to })] },
  ];

  test("by a URL in any field", async () => {
    const server = await serve({ "/a.yaml": manifest("a") });
    for (const kustomization of everywhere(`${server.url}/a.yaml`))
      expect(await problem(app(kustomization)), yaml(kustomization)).toMatch(
        /^app\/kustomization.yaml: .* is remote; copy/,
      );
    expect(server.requests).toEqual([]);
  });

  test("by dots, an absolute path, a symlink or a file URL in any field, even with remote bases allowed", async () => {
    const shop = project({ "../a.yaml": manifest("a"), "app/out": link("../../a.yaml") }, { allowRemoteBases: true });
    const outside = join(shop.parent, "a.yaml");
    for (const kustomization of ["../../a.yaml", outside, "out", `file://${outside}`].flatMap(everywhere)) {
      const { problem } = await shop.render(app(kustomization));
      expect(problem?.message, yaml(kustomization)).toMatch(/out of the repository|is remote; copy/);
    }
  });

  test("by a quoted merge key", async () => {
    const server = await serve();
    const transformers = [builtin("PatchTransformer", { "<<": { path: `${server.url}/a.yaml` } })];
    expect(await problem(app({ transformers }))).toContain("kustomize failed");
    expect(server.requests).toEqual([]);
  });

  test("by a base's own references, or by an override", async () => {
    const server = await serve();
    const remote = { resources: [`${server.url}/a.yaml`] };
    expect(await problem(app({ resources: ["../base"] }, { "base/kustomization.yaml": yaml(remote) }))).toMatch(
      /^base\/kustomization.yaml: resources\[0\] is remote.*--allow-remote-bases/,
    );
    const spec = { packageOverrides: [{ packageName: "kustomization", packageOverrides: [{ value: remote }] }] };
    expect(await problem(app({}), { spec })).toContain("is remote");
    expect(server.requests).toEqual([]);
  });

  test.each([
    "github.com/org/repo",
    "git@example.invalid:org/repo",
    "ssh://example.invalid/r",
    "git::https://example.invalid/r",
  ])("%s counts as remote", (reference) => expect(isRemote(reference)).toBe(true));

  test("a folder whose name looks like a Git address is still a folder", async () => {
    const files = { "app/me@team/r/kustomization.yaml": "resources: [a.yaml]", "app/me@team/r/a.yaml": manifest("a") };
    expect(await names(app({ resources: ["me@team/r"] }, files))).toEqual(["a"]);
  });

  test.each([
    [
      { generators: [yaml({ apiVersion: "example.com/v1", kind: "Script", metadata: { name: "x" } })] },
      "plugins are not run",
    ],
    [{ generators: [builtin("HelmChartInflationGenerator", {})] }, "plugins are not run"],
    [{ helmChartInflationGenerator: [{ chartName: "web" }] }, "is unsupported; use helmCharts"],
    [{ transformers: ["../patched"] }, "may only list them as resources"],
    [{ resource: ["a.yaml"] }, '"resource" is no field'],
    [{ resources: ["../base/a.yaml"] }, "outside the kustomization's folder"],
  ])("%j is refused", async (kustomization, message) => {
    const files = { ...base, "patched/kustomization.yaml": "resources: []\npatches: []" };
    expect(await problem(app(kustomization, files))).toContain(message);
  });
});

test("with the flag, remote files and Git bases are fetched, and a failure to fetch is one to retry", async () => {
  const server = await serve({ "/b.yaml": manifest("b") });
  const git = await startGitHost(folderOf({}).path);
  onTestFinished(() => git.stop());
  await (await Repository.create(join(git.root, "bases"))).commit(base);
  const options = { allowRemoteBases: true };
  const resources = [`${git.url}/bases//base?ref=main`, `${server.url}/b.yaml`];
  expect(await names(app({ resources }), options)).toEqual(["a", "b"]);
  await expect(render(app({ resources: [`${server.url}/gone.yaml`] }), options)).rejects.toMatchObject({
    reason: "FetchFailed",
  });
});

test("overrides replace top-level keys, of every kustomization or of one", async () => {
  const files = {
    ...base,
    "app/one/kustomization.yaml": "resources: [../../base]\nnamePrefix: old-",
    "app/two/kustomization.yaml": "resources: [../../base]\nnamePrefix: two-",
  };
  const packageOverrides = [
    { packageName: "kustomization", packageOverrides: [{ value: "nameSuffix: -all" }] },
    { packageName: "app/one/kustomization.yaml", packageOverrides: [{ value: { namePrefix: "one-" } }] },
  ];
  const rendering = await render(files, { spec: { packageOverrides } });
  expect(objectsOf(rendering).map(({ metadata }) => metadata.name)).toEqual(["one-a-all", "two-a-all"]);
  expect(rendering.warnings).toEqual([]);
  packageOverrides[0].packageOverrides = [{ value: "a: [" }];
  expect(await problem(files, { spec: { packageOverrides } })).toContain("packageOverrides[0].value:1: invalid YAML");
});

describe("errors", () => {
  test("name the file and line", async () => {
    expect(await problem(app({ resources: ["a.yaml"] }, { "app/a.yaml": "kind: A\n\tb: c" }))).toMatch(
      /^app\/a.yaml:2: /,
    );
    expect(await problem({ "app/kustomization.yaml": "resources:\n\t- a" })).toMatch(/^app\/kustomization.yaml:2: /);
    expect(await problem(app({ resources: ["."] }))).toMatch(/^app\/kustomization.yaml: kustomize failed: .*cycle/);
  });

  const password = "hunter2hunter2";
  const secret = { ...configMap("s"), kind: "Secret", data: undefined, stringData: { password } };
  const target = { kind: "Secret" };
  test.each([
    ["a literal without a key", { secretGenerator: [{ name: "s", literals: [password] }] }],
    ["a repeated literal", { secretGenerator: [{ name: "s", literals: [`a=${password}`, `a=${password}`] }] }],
    ["an env file that is not UTF-8", { secretGenerator: [{ name: "s", envs: ["binary.env"] }] }],
    ["a merge with nothing", { secretGenerator: [{ name: "s", behavior: "merge", literals: [`a=${password}`] }] }],
    ["a malformed patch", { resources: ["s.yaml"], patches: [{ target, patch: `password: ${password}\n  a: [` }] }],
    ["a patch without a target", { patches: [{ patch: yaml([{ op: "add", path: "/a", value: password }]) }] }],
    ["a patch with no kind", { resources: ["s.yaml"], patchesStrategicMerge: [`stringData:\n  a: ${password}\n`] }],
    ["a nameless Secret", { resources: ["nameless.yaml"] }],
    ["a value in place of a file", { secretGenerator: [{ name: "s", files: [`password=${password}`] }] }],
    ["a value in place of an env file", { secretGenerator: [{ name: "s", envs: [password] }] }],
    ["a value in place of a plugin's file", { generators: [builtin("SecretGenerator", { files: [password] })] }],
    ["a key of the kustomization that lacks its space", { [`password:${password}`]: null }],
    ["a key of a generator that lacks its space", { secretGenerator: [{ name: "s", [`password:${password}`]: null }] }],
    ["a wrapped env line that comes twice", { secretGenerator: [{ name: "s", envs: ["wrapped.env"] }] }],
    ["a repeated key that lacks its space", { resources: ["spaceless.yaml"] }],
    ["a Secret declared twice", { resources: ["s.yaml", "twice.yaml"] }],
  ])("do not quote the secret in %s", async (_title, kustomization) => {
    const message = await problem(
      app(kustomization, {
        "app/s.yaml": yaml(secret),
        "app/twice.yaml": yaml(secret),
        "app/nameless.yaml": yaml({ ...secret, metadata: {} }),
        "app/wrapped.env": `A=first\n${password}==\nB=second\n${password}==\n`,
        "app/spaceless.yaml": `${yaml({ ...secret, stringData: undefined })}stringData: {a:${password}, a:${password}}\n`,
        "app/binary.env": Buffer.from(`A=${password}\xff`, "latin1"),
      }),
    );
    expect(message).toMatch(/^app\//);
    expect(message).not.toMatch(/hunter|aHVudGVy|104 117 110|fleetsync-build/);
  });

  test("name the file, the line and the key that is repeated", async () => {
    const repeated = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  size: s\n  size: m\n";
    expect(await problem(app({ resources: ["a.yaml"] }, { "app/a.yaml": repeated }))).toBe(
      'app/a.yaml:7: the key "size" is repeated, which kustomize refuses; remove one',
    );
  });

  test("say which of a Secret's files is missing, and give a ConfigMap's by name", async () => {
    const missing = (key) => problem(app({ [key]: [{ name: "g", files: ["key=absent.txt"] }] }));
    expect(await missing("secretGenerator")).toContain("secretGenerator[0].files[0] does not exist");
    expect(await missing("configMapGenerator")).toContain('configMapGenerator[0].files[0] "absent.txt" does not exist');
  });

  test("include a warning for a wrapped line of a Secret's env file", async () => {
    const env = `# note\nEMPTY=\nA=first\r\n${password}\r\n`;
    const { warnings } = await render(app({ secretGenerator: [{ name: "s", envs: [".env"] }] }, { "app/.env": env }));
    expect(warnings).toEqual([
      { origin: { file: "app/.env", line: 4 }, message: expect.not.stringContaining(password) },
    ]);
  });
});

test.each([
  "x://../../../../../outside",
  "x://127.0.0.1/a/b",
  "git@x:/../../../outside",
  "https://../../../outside",
  "http:///outside",
  "http://127.0.0.1/a/b?ref=/../../../../outside",
  "http://127.0.0.1/a/b//%2e%2e/outside",
])("with the flag, %s is still refused", async (reference) => {
  expect(await problem(app({ resources: [reference] }), { allowRemoteBases: true })).toContain(
    "resources[0] must be an HTTP(S) URL",
  );
});

test("with the flag, an address cannot stand for a folder that was gathered as data", async () => {
  const address = `${(await serve()).url}/base`;
  const data = `${address.replace("//", "/")}/kustomization.yaml`;
  const kustomization = { resources: [`${address}/`], configMapGenerator: [{ name: "g", files: [`./${data}`] }] };
  expect(await problem(app(kustomization, { [`app/${data}`]: "resources: []" }), { allowRemoteBases: true })).toContain(
    "both an address and a path",
  );
});

test("a file that is no text and holds SOPS's marker is read as it is", async () => {
  const bytes = Buffer.from("\xff ENC[AES256_GCM,", "latin1");
  const [{ binaryData }] = await objects(
    app({ configMapGenerator: [{ name: "g", files: ["a"] }] }, { "app/a": bytes }),
  );
  expect(binaryData).toEqual({ a: bytes.toString("base64") });
});
