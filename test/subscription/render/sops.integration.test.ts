import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateKey, readKey } from "openpgp";
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { confidentialMarkOf } from "../../../src/apply/rules/confidential.ts";
import { FolderTree } from "../../../src/channel/local/folder-tree.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { renderSpecOf } from "../../../src/subscription/render/render-spec.ts";
import { Renderer } from "../../../src/subscription/render/renderer.ts";
import { configMap, subscription, yaml } from "../../support/manifests.ts";
import { findTools } from "../../support/plane.ts";
import { ageKeys, encrypt } from "../../support/sops.ts";
import { chart, folderOf, manifest, objectsOf, serve } from "./support.ts";

beforeAll(findTools);
afterEach(() => vi.unstubAllEnvs());

const password = "correct-horse-9";
const login = { apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData: { password } };
const keysOf = ({ identity }) => ({ "team.agekey": `# created: today\r\n${identity}\r\n` });

/** The Subscription's namespace has the Secret `keys`, which a test may change between renders. */
function withKeys(files, data = keysOf(ageKeys.ours), annotations = { "fleetsync.io/sops-secret": "keys" }) {
  const folder = folderOf(files);
  const keys = { uid: "uid-1", data };
  const read = async (kind, name) => (`${kind}/${name}` === "Secret/keys" ? { ...keys } : undefined);
  const spec = renderSpecOf(subscription("shop", "source", { path: "app", namespace: "team", annotations }));
  const renderer = new Renderer(spec, { ...offlineEnvironment({}), namespace: { isConfined: false, read } });
  const render = () => renderer.render(new FolderTree(folder.path));
  return {
    keys,
    render,
    objects: async () => objectsOf(await render()),
    problem: async () => (await render()).problem?.message,
  };
}

describe("manifests", () => {
  const inUtf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
  test.each([
    ["YAML, whole", "a.yaml", () => encrypt("a.yaml", yaml(login))],
    [
      "YAML with CRLF",
      "a.yaml",
      () => encrypt("a.yaml", yaml(login), { only: "^stringData$" }).replaceAll("\n", "\r\n"),
    ],
    ["YAML in UTF-16", "a.yaml", () => inUtf16(encrypt("a.yaml", yaml(login)))],
    ["JSON", "a.json", () => encrypt("a.json", JSON.stringify(login))],
  ])("%s is decrypted", async (_name, file, content) => {
    const [secret] = await withKeys({ [`app/${file}`]: content() }).objects();
    expect(secret).toMatchObject(login);
    expect(secret.sops).toBeUndefined();
    expect(confidentialMarkOf(secret).nonce).toHaveLength(32);
  });

  test("of several documents, the fields that were encrypted are confidential", async () => {
    const settings = configMap("settings", { dsn: "postgres://u:p@db", mode: "fast" });
    const text = `# for the shop\n${yaml(login)}---\n${yaml(settings)}---\n${manifest("plain")}`;
    const objects = await withKeys({ "app/a.yaml": encrypt("a.yaml", text, { only: "^(stringData|dsn)$" }) }).objects();
    expect(objects).toMatchObject([login, settings, { metadata: { name: "plain" } }]);
    expect(objects.map((object) => confidentialMarkOf(object)?.paths)).toEqual([[], [["data", "dsn"]], undefined]);
  });

  test("a secret value is confidential even if the file has the same text elsewhere", async () => {
    const text = encrypt("a.yaml", yaml(configMap("db", { user: "admin", password: "admin" })), { only: "^password$" });
    const [db] = await withKeys({ "app/a.yaml": text }).objects();
    expect(confidentialMarkOf(db)?.paths).toEqual([["data", "password"]]);
  });

  test("empty documents draw no remark, as in a plain file", async () => {
    const text = encrypt("a.yaml", `${yaml(login)}---\n# later\n---\n`);
    const { manifests, skipped } = await withKeys({ "app/a.yaml": text }).render();
    expect([manifests.length, skipped]).toEqual([1, []]);
  });

  test("a PGP key works, beside an age key that does not fit", async () => {
    const { privateKey, publicKey } = await generateKey({
      type: "ecc",
      curve: "curve25519Legacy",
      userIDs: [{ name: "ci" }],
    });
    const key = await readKey({ armoredKey: publicKey });
    const home = folderOf({}).path;
    writeFileSync(join(home, "pubring.gpg"), key.write());
    const flags = [`--pgp=${key.getFingerprint().toUpperCase()}`];
    const files = { "app/a.yaml": encrypt("a.yaml", yaml(login), { flags, env: { GNUPGHOME: home } }) };
    expect(await withKeys(files, { ...keysOf(ageKeys.theirs), "ci.asc": privateKey }).objects()).toMatchObject([login]);
    expect(await withKeys(files, { "ci.asc": publicKey }).problem()).toMatch(/no private PGP key .* in ci.asc/);
  });

  test("what only mentions SOPS, or is for its operator, is applied as it is", async () => {
    const inner = encrypt("a.yaml", yaml(login));
    const forOperator = { apiVersion: "isindir.github.com/v1alpha3", kind: "SopsSecret", metadata: { name: "b" } };
    const files = {
      "app/a.yaml": manifest("a", { "inner.yaml": inner }),
      "app/b.yaml": encrypt("b.yaml", yaml({ ...forOperator, spec: { password } }), { only: "^spec$" }),
    };
    expect(await withKeys(files, {}, {}).objects()).toMatchObject([
      { data: { "inner.yaml": inner } },
      { spec: { password: expect.stringMatching(/^ENC/) }, sops: {} },
    ]);
  });
});

describe("refusals", () => {
  let file = "";
  beforeAll(() => {
    file = encrypt("a.yaml", yaml(login), { only: "^stringData$" });
  });
  const same = (text) => text;

  test.each([
    ["no annotation", same, [{}, {}], /encrypted with SOPS; set .* fleetsync.io\/sops-secret/],
    ["no Secret", same, [{}, { "fleetsync.io/sops-secret": "kyes" }], /no Secret "kyes"/],
    ["another's key", same, [keysOf(ageKeys.theirs)], /no age or PGP key in the Secret "keys" can decrypt/],
    [
      "an edited plain field",
      (text) => text.replace("name: login", "name: other"),
      [],
      /changed after it was encrypted/,
    ],
    ["a moved value", (text) => text.replace("password:", "pass:"), [], /changed after it was encrypted/],
    ["lost metadata", (text) => text.replace(/^sops:.*/ms, ""), [], /not its sops metadata/],
    ["metadata under a merge key", (text) => `<<: {sops: {}}\n${text}`, [], /not laid out as sops writes/],
  ])("%s names the file", async (_name, change, keys, why) => {
    const message = await withKeys({ "app/a.yaml": change(file) }, ...keys).problem();
    expect(message).toMatch(/^app\/a.yaml: /);
    expect(message).toMatch(why);
    expect(message).not.toContain(password);
  });

  test("a changed key is noticed with no change to the file", async () => {
    const app = withKeys({ "app/a.yaml": file }, { "key.txt": ageKeys.ours.identity });
    expect(await app.problem()).toContain("no entry whose name ends in .agekey or .asc");
    app.keys.data = keysOf(ageKeys.ours);
    expect(await app.objects()).toMatchObject([login]);
  });

  test("sops gets none of this process's keys, and calls no Vault that a file names", async () => {
    const vault = await serve();
    vi.stubEnv("SOPS_AGE_KEY", ageKeys.ours.identity);
    const entry = {
      vault_address: vault.url,
      engine_path: "t",
      key_name: "k",
      created_at: "2025-01-01T00:00:00Z",
      enc: "e",
    };
    const inYaml = file.replace("sops:\n", `sops:\n    hc_vault: ${JSON.stringify([entry])}\n`);
    const lines = Object.entries(entry).map(([key, value]) => `sops_hc_vault__list_0__map_${key}=${value}\n`);
    const inDotenv = encrypt("a.env", "A=b\n") + lines.join("");
    for (const files of [
      { "app/a.yaml": inYaml },
      { "app/a.env": inDotenv, "app/kustomization.yaml": "secretGenerator: [{name: a, envs: [a.env]}]" },
    ])
      expect(await withKeys(files, keysOf(ageKeys.theirs)).problem()).toContain("no age or PGP key");
    expect(vault.requests).toEqual([]);
  });
});

describe("builds", () => {
  test("kustomize's inputs are decrypted, and a generated name cannot be guessed against", async () => {
    const key = Buffer.from([0, 255, 254, 10, 128]);
    const inputs = {
      "db.env": `PASSWORD=${password}\n`,
      "tls.key": key,
      "flags.json": '{\n\t"token": "tok-12345"\n}\n',
    };
    const pod = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "web" },
      spec: { volumes: [{ name: "v", secret: { secretName: "db" } }] },
    };
    const files = (convert) => ({
      ...Object.fromEntries(Object.entries(inputs).map(([name, content]) => [`app/${name}`, convert(name, content)])),
      "app/pod.yaml": yaml(pod),
      "app/kustomization.yaml": yaml({
        resources: ["pod.yaml"],
        secretGenerator: [{ name: "db", envs: ["db.env"], files: ["tls.key"] }],
        configMapGenerator: [{ name: "flags", files: ["flags.json"] }],
      }),
    });
    const [plainFlags, plainSecret] = await withKeys(files((_name, content) => content)).objects();
    const [flags, secret, web] = await withKeys(files(encrypt)).objects();

    expect([secret.data, flags.data]).toEqual([plainSecret.data, plainFlags.data]);
    expect(secret.metadata.name).toMatch(/^db-\w{10}$/);
    expect(secret.metadata.name).not.toBe(plainSecret.metadata.name);
    expect(flags.metadata.name).not.toBe(plainFlags.metadata.name);
    expect(web.spec.volumes[0].secret.secretName).toBe(secret.metadata.name);
    expect([flags, secret, web].map((object) => confidentialMarkOf(object)?.paths)).toEqual([
      [["data", "flags.json"]],
      [],
      undefined,
    ]);
  });

  test("kustomize's copies are confidential when they are short, common, binary or encoded", async () => {
    const source = { kind: "Secret", name: "db", fieldPath: "data.TOKEN" };
    const objects = await withKeys({
      "app/db.env": encrypt("db.env", `PASSWORD=postgres\nTOKEN=${password}\n`),
      "app/pin.yaml": encrypt("pin.yaml", "pin: 123\n"),
      "app/store.jks": encrypt("store.jks", Buffer.alloc(200, 0xfe)),
      "app/plain.yaml": manifest("plain", { engine: "postgres", copy: "" }),
      "app/kustomization.yaml": yaml({
        resources: ["plain.yaml"],
        secretGenerator: [{ name: "db", envs: ["db.env"] }],
        configMapGenerator: [{ name: "all", envs: ["db.env"], files: ["pin.yaml", "store.jks"] }],
        replacements: [{ source, targets: [{ select: { name: "plain" }, fieldPaths: ["data.copy"] }] }],
      }),
    }).objects();
    const fields = objects.flatMap((object) => confidentialMarkOf(object)?.paths ?? []).map((path) => path.join("/"));
    expect(fields.sort()).toEqual([
      "binaryData/store.jks",
      "data/PASSWORD",
      "data/TOKEN",
      "data/copy",
      "data/pin.yaml",
    ]);
  });

  test("the literals of an encrypted kustomization are confidential", async () => {
    const text = yaml({ configMapGenerator: [{ name: "db", literals: [`PASSWORD="${password}"`] }] });
    const [db] = await withKeys({
      "app/kustomization.yaml": encrypt("k.yaml", text, { only: "^literals$" }),
    }).objects();
    expect([db.data.PASSWORD, confidentialMarkOf(db)?.paths]).toEqual([password, [["data", "PASSWORD"]]]);
  });

  test("a values file is decrypted, and what a template makes of it is confidential", async () => {
    const template = manifest("web", { login: "VALUE", mode: "fast" }).replace("VALUE", "{{ upper .Values.password }}");
    const secrets = encrypt("a.yaml", yaml({ password }));
    const annotations = { "fleetsync.io/sops-secret": "keys", "fleetsync.io/values-files": "secrets.yaml" };
    const files = chart({ web: template }, { files: { "secrets.yaml": secrets } });
    const [web] = await withKeys(files, undefined, annotations).objects();
    expect([web.data.login, confidentialMarkOf(web).paths]).toEqual([password.toUpperCase(), [["data", "login"]]]);

    expect(await withKeys({ ...files, "app/values.yaml": secrets }).problem()).toMatch(/values.yaml: .*values-files/);
  });

  test("so is what a chart of helmCharts makes of one, and its refusal is withheld", async () => {
    const files = (value) => ({
      ...chart(
        { web: manifest("web", { login: "VALUE", mode: "fast" }).replace("VALUE", value) },
        { folder: "app/charts/web" },
      ),
      "app/secrets.yaml": encrypt("a.yaml", yaml({ password })),
      "app/kustomization.yaml": "helmCharts: [{name: web, releaseName: shop, valuesFile: secrets.yaml}]",
    });
    const [web] = await withKeys(files("{{ upper .Values.password }}")).objects();
    expect([web.data.login, confidentialMarkOf(web)?.paths]).toEqual([password.toUpperCase(), [["data", "login"]]]);
    expect(await withKeys(files("{{ fail (upper .Values.password) }}")).problem()).toMatch(/templates\/web.* \*\*\*$/);
  });

  test("a failed build quotes no decrypted text", async () => {
    const files = {
      "app/db.env": encrypt("db.env", `user ${password}=x\n`),
      "app/kustomization.yaml": "configMapGenerator: [{name: db, envs: [db.env, db.env]}]",
    };
    const message = await withKeys(files).problem();
    expect(message).toMatch(/^app\//);
    expect(message).not.toContain(password);
  });
});
