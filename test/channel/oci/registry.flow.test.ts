import { execFile } from "node:child_process";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { SignJWT } from "jose";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { helmLimits } from "../../../src/channel/helm/limits.ts";
import { ociLimits } from "../../../src/channel/oci/limits.ts";
import { render } from "../../../src/library/index.ts";
import { createAuthority } from "../../../src/sandbox/certificates.ts";
import { fleetsync } from "../../support/cli.ts";
import { channel, configMap, subscription, yaml } from "../../support/manifests.ts";
import { condaProgram } from "../../support/programs.ts";
import { startRegistry, writeFiles } from "../../support/registry.ts";
import { basic, cachedFiles, filesOf, latest, lower, nothingInUse, useFixtures } from "../support/fixtures.ts";
import { recordRequestsTo } from "../support/recorder.ts";
import { chartRepositoryFiles, requiring, serve, tarball } from "../support/servers.ts";
import { namesIn, trackers } from "../support/tracking.ts";

const fixtures = useFixtures();
const plain = { annotations: { "fleetsync.io/plain-http": "true" } };
const charts = { type: "HelmRepo", ...plain };
const artifacts = { type: "OCI", ...plain };
const web = (filter = {}) => ({ charts: { name: "web", ...filter } });
const dockerConfig = (host) => ({
  ".dockerconfigjson": JSON.stringify({ auths: { [host]: { auth: btoa("ann:pw") } } }),
});
const digests = {};
let registry;
let oras;

const pushChart = (name, version, note = version) =>
  registry.pushChart(
    writeFiles(fixtures.folder, {
      "Chart.yaml": `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
      "templates/a.yaml": yaml(configMap("a", { note })),
    }),
  );

async function push(reference, files, args = Object.keys(files), prepare = () => {}) {
  const cwd = writeFiles(fixtures.folder, files);
  prepare(cwd);
  const command = ["push", "--plain-http", `${registry.host}/${reference}`, ...args];
  const { stdout } = await promisify(execFile)(oras, command, { cwd, env: { HOME: cwd } });
  return /Digest: (\S+)/.exec(stdout)[1];
}

const revisionOf = async (source) => (await source.check()).resolve({});

beforeAll(async () => {
  oras = await condaProgram("oras");
  registry = await startRegistry(join(fixtures.folder, "registry"));
  for (const version of ["1.9.0", "1.10.0+build.5", "2.0.0-rc.1"]) digests[version] = await pushChart("web", version);
  digests.app = await push("app:latest,v1.0.0", { "a.yaml": yaml(configMap("a")) });
}, 600_000);
afterAll(() => registry?.stop());

describe("charts", () => {
  test.each([
    [{}, "1.10.0+build.5"],
    [{ version: ">=1.0, <1.10" }, "1.9.0"],
    [{ version: "1.10.0+build.5" }, "1.10.0+build.5"],
    [{ version: ">=2.0.0-0" }, "2.0.0-rc.1"],
  ])("%j gives %s, at the digest that helm push printed", async (filter, version) => {
    const source = await fixtures.source(`oci://${registry.host}/charts`, charts, web(filter));
    expect(await revisionOf(source)).toBe(`web:${version}@${digests[version]}`);
    expect((await latest(source))["web/Chart.yaml"]).toContain(`version: ${version}`);
  });

  test("the last good revision still opens after spec.name is mistyped", async () => {
    const source = await fixtures.source(`oci://${registry.host}/charts`, charts, web({ name: "wbe" }));
    const files = await filesOf(await source.open(`web:1.9.0@${digests["1.9.0"]}`, nothingInUse));
    expect(files["web/Chart.yaml"]).toContain("version: 1.9.0");
  });

  test("a digest names a chart", async () => {
    const files = await fixtures.read(`oci://${registry.host}/charts/`, charts, web({ digest: digests["1.9.0"] }));
    expect(files["web/Chart.yaml"]).toContain("version: 1.9.0");
  });

  test.each([
    ["/charts", web({ version: "4.x" }), "RevisionNotFound", /no version of web.* 2.0.0-rc.1, 1.10.0\+build.5, 1.9.0/],
    ["/charts", web({ version: "1.0.0" }), "RevisionNotFound", /no version of web.* 1.9.0/],
    ["/charts", web({ name: "wbe" }), "FetchFailed", /charts\/wbe: it is not there/],
    ["", web({ name: "app" }), "InvalidChart", /not a Helm chart/],
  ])("%s with %j is an error", async (path, selector, reason, message) => {
    const reading = fixtures.read(`oci://${registry.host}${path}`, charts, selector);
    await expect(reading).rejects.toMatchObject({ reason, message: expect.stringMatching(message) });
  });

  test("a poll costs one request, and a version that is pushed again is noticed", async () => {
    const first = await pushChart("db", "1.0.0");
    const recorder = await recordRequestsTo(registry.port);
    const follow = (version) => fixtures.source(`oci://${recorder.host}/charts`, charts, web({ name: "db", version }));
    const [exact, range] = [await follow("1.0.0"), await follow("1.x")];
    for (const source of [exact, range]) await latest(source);
    recorder.take();
    for (const source of [exact, range]) await latest(source);
    expect(recorder.take()).toEqual(["HEAD /v2/charts/db/manifests/1.0.0", "GET /v2/charts/db/tags/list?n=1000"]);

    const second = await pushChart("db", "1.0.0", "again");
    expect([await revisionOf(exact), await revisionOf(range)]).toEqual([`db:1.0.0@${second}`, `db:1.0.0@${first}`]);
    range.expire();
    expect((await latest(range))["db/templates/a.yaml"]).toContain("again");
    expect(cachedFiles(range)).toHaveLength(2);
  });

  test("every page of tags is read, and one that fails makes the list unreadable", async () => {
    const recorder = await recordRequestsTo(registry.port);
    let status = 200;
    // This release of the registry gives all tags at once. The link names its address behind the recorder.
    recorder.intercept = ({ url }, response) => {
      const Link = `<http://${registry.host}/v2/charts/web/tags/list?last=1.9.0>; rel="next"`;
      if (url.endsWith("n=1000")) return response.writeHead(200, { Link }).end('{"tags":["1.9.0","1.99"]}');
      return status !== 200 && response.writeHead(status).end();
    };
    const source = await fixtures.source(`oci://${recorder.host}/charts`, charts, web());
    expect(await revisionOf(source)).toContain("web:1.10.0+build.5@");
    status = 500;
    await expect(source.check()).rejects.toThrow(/HTTP 500/);
    lower(ociLimits, { tagPages: 1 });
    await expect(source.check()).rejects.toThrow(/more than 1 pages/);
  });

  test("an index may list oci:// URLs, with or without a tag", async () => {
    const recorder = await recordRequestsTo(registry.port);
    const chartRepository = chartRepositoryFiles();
    const { url } = await serve(requiring(basic("index", "pw"), chartRepository.handler));
    const read = (version, listed) => {
      chartRepository.publish("web", version, {}, listed);
      return fixtures.read(url, { ...charts, secret: { user: "index", password: "pw" } }, web({ version }));
    };
    const repository = `oci://${recorder.host}/charts/web`;
    const tagged = await read("1.9.0", { urls: [`${repository}:1.9.0`], digest: digests["1.9.0"] });
    expect(tagged["web/templates/a.yaml"]).toContain("1.9.0");
    const untagged = await read("1.10.0+build.5", { urls: [repository], digest: undefined });
    expect(untagged["web/templates/a.yaml"]).toContain("1.10.0+build.5");
    await expect(read("2.0.0-rc.1", { urls: [repository] })).rejects.toThrow(/does not have the digest/);

    recorder.intercept = (_request, response) => response.writeHead(401, { "WWW-Authenticate": "Basic" }).end();
    await expect(read("2.0.0-rc.1", { urls: [repository] })).rejects.toThrow(/HTTP 401/);
    expect(recorder.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });
});

describe("artifacts", () => {
  const read = (name, selector) => fixtures.read(`oci://${registry.host}/${name}`, artifacts, selector);
  const archive = tarball({ "./": { type: "Directory" }, "./base/a.yaml": "1" });

  test("oras's files, folders and symlinks keep their names", async () => {
    const files = { "top.yaml": "1", "deploy/base/a.yaml": "2", "charts/dependency.tgz": "3" };
    await push("mixed:latest", files, ["top.yaml", "deploy", "charts/dependency.tgz"], (cwd) =>
      symlinkSync("base/a.yaml", join(cwd, "deploy/link.yaml")),
    );
    expect(await read("mixed")).toEqual({ ...files, "deploy/link.yaml": "base/a.yaml" });
  });

  test("a lone archive is unpacked, whether oras titled it or Flux did not", async () => {
    await push("titled:latest", { "manifests.tar.gz": archive });
    expect(await read("titled")).toEqual({ "base/a.yaml": "1" });
    await pushUntitled("flux", "application/vnd.cncf.flux.content.v1.tar+gzip", archive);
    expect(await read("flux")).toEqual({ "base/a.yaml": "1" });
  });

  /** The manifest that `flux push artifact` writes, whose one layer has no title. */
  async function pushUntitled(name, mediaType, bytes) {
    const cwd = writeFiles(fixtures.folder, { layer: bytes, config: "{}" });
    const run = (...args) => promisify(execFile)(oras, [...args, "--plain-http"], { cwd, env: { HOME: cwd } });
    const blob = async (file, type) =>
      JSON.parse(
        (await run("blob", "push", "--descriptor", "--media-type", type, `${registry.host}/${name}`, file)).stdout,
      );
    const config = await blob("config", "application/vnd.cncf.flux.config.v1+json");
    const layers = [await blob("layer", mediaType)];
    const manifest = { schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", config, layers };
    writeFileSync(join(cwd, "manifest"), JSON.stringify(manifest));
    await run("manifest", "push", `${registry.host}/${name}:latest`, "manifest");
  }

  test.each([
    ["application/wasm", archive, /layer of type application\/wasm/],
    ["application/x.tar+gzip", tarball({ "../a.yaml": "1" }), /leads out/],
    ["application/x.tar+gzip", tarball({}), /not a whole tar|holds no files/],
  ])("a layer of %s that cannot be used is an error", async (mediaType, bytes, message) => {
    await pushUntitled("unusable", mediaType, bytes);
    await expect(read("unusable")).rejects.toMatchObject({
      reason: "InvalidArtifact",
      message: expect.stringMatching(message),
    });
  });

  test("a tag, a range and a digest are followed, and a new push downloads only its new layers", async () => {
    const first = await push("moving:v1.0.0,stable", { "a.yaml": "1", "same.yaml": "same" });
    const recorder = await recordRequestsTo(registry.port);
    const stable = await fixtures.source(`oci://${recorder.host}/moving`, artifacts, { artifact: { tag: "stable" } });
    await latest(stable);
    const second = await push("moving:v1.1.0,stable", { "a.yaml": "2", "same.yaml": "same" });
    await push("moving:v2.0.0", { "a.yaml": "3" });
    recorder.take();
    expect([(await latest(stable))["a.yaml"], recorder.take().length]).toEqual(["2", 3]);
    expect([await revisionOf(stable), recorder.take().length]).toEqual([`stable@${second}`, 1]);
    expect((await filesOf(await stable.open(`stable@${first}`, nothingInUse)))["a.yaml"]).toBe("1");

    expect((await read("moving", { artifact: { semver: "1.x" } }))["a.yaml"]).toBe("2");
    expect((await read("moving", { artifact: { digest: first, tag: "stable" } }))["a.yaml"]).toBe("1");
    expect((await read("moving", { tag: "v2.0.0" }))["a.yaml"]).toBe("3");
    await expect(read("moving")).rejects.toThrow(/no "latest".*oci-tag.* v2.0.0, v1.1.0, v1.0.0, stable/);
  });

  test("after a restart a revision opens from the cache, and what is damaged there is fetched again", async () => {
    const recorder = await recordRequestsTo(registry.port);
    const connect = () => fixtures.source(`oci://${recorder.host}/app`, artifacts);
    const source = await connect();
    const files = await latest(source);
    const reopen = async () => filesOf(await (await connect()).open(`latest@${digests.app}`, nothingInUse));
    recorder.take();
    expect([await reopen(), recorder.take().length]).toEqual([files, 0]);
    for (const file of cachedFiles(source)) writeFileSync(file, "damaged");
    expect([await reopen(), recorder.take().length]).toEqual([files, 2]);
  });

  test.each(["manifests", "blobs"])("content of %s that does not match its digest is refused", async (part) => {
    const recorder = await recordRequestsTo(registry.port);
    recorder.rewrite = ({ method, url }, body) =>
      method === "GET" && url.includes(part) ? body.toString().replace("a", "b") : body;
    await expect(fixtures.read(`oci://${recorder.host}/app`, artifacts)).rejects.toThrow(/does not match its digest/);
  });

  test.each([
    [{ manifestBytes: 10 }, /its manifest is larger/],
    [{ layers: 0 }, /more than 0 layers/],
    [{ packedBytes: 10 }, /the artifact is larger/],
    [{ unpackedBytes: 10 }, /unpacked artifact is larger/],
    [{ files: 0 }, /more than 0 files/],
  ])("the limit %j is kept", async (limits, why) => {
    lower(ociLimits, limits);
    const recorder = await recordRequestsTo(registry.port);
    await expect(fixtures.read(`oci://${recorder.host}/app`, artifacts)).rejects.toThrow(why);
  });

  test("a chart that is too large is refused before it is downloaded", async () => {
    lower(helmLimits, { archiveBytes: 10 });
    const recorder = await recordRequestsTo(registry.port);
    await expect(fixtures.read(`oci://${recorder.host}/charts`, charts, web())).rejects.toThrow(/archive is larger/);
    expect(recorder.take().filter((call) => call.includes("blobs"))).toEqual([]);
  });
});

describe("logins", () => {
  const secret = { user: "ann", password: "pw" };

  async function startGuarded(auth) {
    const guarded = await startRegistry(join(fixtures.folder, "registry"), { auth });
    onTestFinished(() => guarded.stop());
    return guarded;
  }

  test("a password comes from the Secret or its Docker config, and never follows a redirect", async () => {
    const path = join(fixtures.folder, "htpasswd");
    // The bcrypt hash of "pw".
    writeFileSync(path, "ann:$2b$04$abcdefghijklmnopqrstuuyvPXIbu7xe6/CED2DzX8z6Si09MlzlW\n");
    const recorder = await recordRequestsTo((await startGuarded({ htpasswd: { realm: "test", path } })).port);
    const storage = await recordRequestsTo(registry.port);
    recorder.intercept = ({ url }, response) =>
      url.includes("blobs") && response.writeHead(307, { Location: storage.url + url }).end();
    const url = `oci://${recorder.host}/app`;
    for (const login of [secret, dockerConfig(`https://${recorder.host}/v1/`)]) {
      const source = await fixtures.source(url, { ...artifacts, secret: login });
      expect(await latest(source)).toHaveProperty(["a.yaml"]);
      recorder.take();
      await source.check();
      expect(recorder.take()).toHaveLength(1);
    }
    expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);

    await expect(fixtures.read(url, artifacts)).rejects.toThrow(/HTTP 401/);
    const wrong = await fixtures.source(url, { ...artifacts, secret: { ...secret, password: "wrong" } });
    for (const _poll of [1, 2]) await expect(wrong.check()).rejects.toThrow(/HTTP 401/);
    expect(recorder.requests.filter(({ headers }) => headers.authorization === basic("ann", "wrong"))).toHaveLength(2);

    const home = writeFiles(fixtures.folder, { "config.json": dockerConfig(recorder.host)[".dockerconfigjson"] });
    vi.stubEnv("DOCKER_CONFIG", home);
    expect((await render(url, { plainHttp: true })).manifests).toHaveLength(1);
  });

  test("a token is bought where the registry says, kept while it lasts, and then renewed", async () => {
    const { cert, key } = await (await createAuthority("tokens")).issue("CN=tokens");
    const x5c = [new X509Certificate(cert).raw.toString("base64")];
    const signingKey = createPrivateKey(key);
    const service = await serve(
      requiring(basic("ann", "pw"), async (request, response) => {
        const query = new URL(request.url, "http://127.0.0.1").searchParams;
        const [type, name, action] = query.get("scope").split(":");
        const token = await new SignJWT({ access: [{ type, name, actions: [action] }] })
          .setProtectedHeader({ alg: signingKey.asymmetricKeyType === "rsa" ? "RS256" : "ES256", x5c })
          .setIssuer("tokens")
          .setAudience(query.get("service"))
          .setExpirationTime("1h")
          .sign(signingKey);
        response.end(JSON.stringify({ token, expires_in: 300 }));
      }),
    );
    const rootcertbundle = join(writeFiles(fixtures.folder, { cert }), "cert");
    const token = { realm: `${service.url}/token`, service: "registry", issuer: "tokens", rootcertbundle };
    const { port } = await startGuarded({ token });
    const recorder = await recordRequestsTo(port);
    const source = await fixtures.source(`oci://${recorder.host}/charts`, { ...charts, secret }, web());
    expect(await latest(source)).toHaveProperty(["web/Chart.yaml"]);
    expect(service.requests.map(({ url }) => decodeURIComponent(url))).toEqual([
      "/token?service=registry&scope=repository:charts/web:pull",
    ]);
    recorder.take();
    await source.check();
    expect([recorder.take().length, service.requests.length]).toEqual([1, 1]);

    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 300_000 });
    onTestFinished(() => void vi.useRealTimers());
    await source.check();
    expect([recorder.take().length, service.requests.length]).toEqual([1, 2]);
    await expect(fixtures.read(`oci://${recorder.host}/app`, artifacts)).rejects.toThrow(/token service.*HTTP 401/);

    const secure = await recordRequestsTo(port, { cert, key });
    const overTls = fixtures.read(`oci://${secure.host}/app`, { type: "OCI", secret, insecureSkipVerify: true });
    await expect(overTls).rejects.toThrow(/token service that is no HTTPS URL/);
    expect(service.requests).toHaveLength(3);
  });

  test("TLS is the default, with the Channel's authorities", async () => {
    const authority = await createAuthority("test");
    const { host } = await recordRequestsTo(registry.port, await authority.issue("CN=registry"));
    const settings = { caCerts: authority.cert };
    expect(await fixtures.read(`oci://${host}/app`, { type: "OCI", settings })).toHaveProperty(["a.yaml"]);
    await expect(fixtures.read(`oci://${host}/app`, { type: "OCI" })).rejects.toThrow(/caCerts/);
    await expect(fixtures.read(`oci://${registry.host}/app`, { type: "OCI" })).rejects.toThrow(/plain-http/);
  });
});

test("render reads a chart or an artifact", async () => {
  const url = `oci://${registry.host}/charts/web`;
  const noteOf = async (source, ref) => (await render(source, { ref, plainHttp: true })).manifests[0].object.data.note;
  expect([await noteOf(url), await noteOf(url, "1.9.x")]).toEqual(["1.10.0+build.5", "1.9.0"]);
  expect(await noteOf(`${url}@${digests["2.0.0-rc.1"]}`)).toBe("2.0.0-rc.1");
  const { stdout, stderr } = await fleetsync(["render", `oci://${registry.host}/app:v1.0.0`, "--plain-http"]);
  expect(stdout, stderr).toContain("kind: ConfigMap");
});

test("Subscriptions of one Channel follow their own charts, and a sync looks a range's tag up again", async () => {
  const source = channel("source", `oci://${registry.host}/charts`, charts);
  const newTracker = trackers(fixtures.cacheDir, { source });
  const following = (name, version) => subscription(name, "source", { spec: { name, packageFilter: { version } } });
  const [one, other] = [newTracker(), newTracker()];
  const first = await pushChart("cache", "1.0.0");
  expect((await one.read(following("cache", "1.x"))).revision).toBe(`cache:1.0.0@${first}`);
  expect((await other.read(following("web", "1.9.0"))).revision).toBe(`web:1.9.0@${digests["1.9.0"]}`);
  const again = await pushChart("cache", "1.0.0", "again");
  const { revision, rendered } = await one.read(following("cache", "1.x"));
  expect([revision, namesIn(rendered)]).toEqual([`cache:1.0.0@${again}`, ["a"]]);
});
