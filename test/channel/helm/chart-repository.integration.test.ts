import { writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { unpackChart } from "../../../src/channel/helm/archive.ts";
import { ChartIndex } from "../../../src/channel/helm/chart-index.ts";
import { chooseVersions } from "../../../src/channel/helm/choose.ts";
import { helmLimits } from "../../../src/channel/helm/limits.ts";
import { createAuthority } from "../../../src/sandbox/certificates.ts";
import { basic, cachedFiles, filesOf, latest, lower, nothingInUse, useFixtures } from "../support/fixtures.ts";
import { chartRepositoryFiles, requiring, serve, tarball } from "../support/servers.ts";

const fixtures = useFixtures();
const type = "HelmRepo";

describe("choosing charts", () => {
  const entries = {
    web: [
      { version: "1.9.0", digest: "a".repeat(64), keywords: ["edge"], description: "two\ndb:\nlines" },
      { version: "2.0.0-rc.1", digest: "b".repeat(64) },
      { version: "1.10.0" },
      { version: "nonsense" },
    ],
    db: [{ version: "v3.1.0", keywords: ["storage"] }],
    "../up": [{ version: "1.0.0" }],
  };
  const { "../up": _, ...usual } = entries;
  const layouts = [
    stringify({ apiVersion: "v1", entries: usual, generated: "now" }, { indentSeq: false }),
    stringify({ entries: usual }, { indent: 4 }).replaceAll("\n", "\r\n"),
    stringify({ entries }, { collectionStyle: "flow", defaultStringType: "QUOTE_DOUBLE" }),
    JSON.stringify({ entries }),
  ];
  const choose = async (filter, text = layouts[0]) =>
    chooseVersions(await ChartIndex.of([Buffer.from(text)]), filter).map(({ name, version }) => `${name} ${version}`);

  test.each([
    [{}, ["db v3.1.0", "web 1.10.0"]],
    [{ name: "web", version: ">=1.0, <1.10" }, ["web 1.9.0"]],
    [{ name: "web", version: ">=2.0.0-0" }, ["web 2.0.0-rc.1"]],
    [{ version: "3.x" }, ["db v3.1.0"]],
    [{ digest: `sha256:${"B".repeat(64)}` }, ["web 2.0.0-rc.1"]],
    [{ keywords: { matchLabels: { edge: "true" } } }, ["web 1.9.0"]],
  ])("%j gives %j in every layout", async (filter, expected) => {
    for (const text of layouts) expect(await choose(filter, text)).toEqual(expected);
  });

  test.each([
    [{ name: "wbe" }, /no chart "wbe"; set spec.name to one of db, web/],
    [{ name: "web", version: "4.x" }, /no version of web matches.* 2.0.0-rc.1, 1.10.0, 1.9.0/],
    [{ digest: "c" }, /no chart matches/],
    [{ version: "newest" }, /spec.packageFilter.version must be a version range/],
  ])("%j is an error", (filter, why) => expect(choose(filter)).rejects.toThrow(why));

  test.each([
    ["<html>", /no entries/],
    ["entries:\n  web:\n  - version: 1.0.0\n<<<<<<< HEAD\n  - version: 2.0.0\n=======\n", /not valid YAML/],
    ["entries: {}", /has no charts/],
    ["entries:\n  web:\n  - [", /not valid YAML/],
  ])("the index %j is an error", (text, why) => expect(choose({}, text)).rejects.toThrow(why));

  test("a version stays text, and another chart's part is not parsed", async () => {
    expect(await choose({ name: "web" }, "entries:\n  db:\n  - [\n  web:\n  - version: 1.10\n")).toEqual(["web 1.10"]);
  });

  test.each([
    ["an alias of another chart's part", "entries:\n  db:\n  - version: &v 1.0.0\n  web:\n  - version: *v\n"],
    ["an alias of an unused field", "entries:\n  web:\n  - appVersion: &a-b 1.0.0\n    version: *a-b # c\n"],
    ["a tag", "entries:\n  web:\n  - keywords: [!!binary /w==]\n    version: 1.0.0\n"],
    ["a list over several lines", "entries:\n  web:\n  - sources: [\n      a\n    ]\n    version: 1.0.0\n"],
    ["a quoted field", 'entries:\n  web:\n  - home: a\n    "version": 1.0.0\n'],
    ["comments and blank lines", "entries:\n\n# a\n  web:\n\n # b\n  - version: 1.0.0\n# c\ngenerated: now"],
    ["a BOM and no final newline", "\ufeffentries:\n  web:\n  - version: 1.0.0"],
    ["a quoted name", 'entries:\n  db: []\n  "web":\n  - version: 1.0.0\n'],
    ["another key that ends alike", "old-entries:\n  web:\n  - version: 2.0.0\nentries:\n  web:\n  - version: 1.0.0\n"],
  ])("an index with %s is read", async (_name, text) => {
    expect(await choose({ name: "web" }, text)).toEqual(["web 1.0.0"]);
  });

  test("in any chunks and layout, an index gives what a parse of the whole gives", async () => {
    const text = fc.constantFrom(
      "1.0.0",
      "a™",
      "",
      "x\n- version: 9\nversion: 8\n",
      "# a\n\nentries:\n",
      "long ".repeat(30),
    );
    const fields = ["annotations", "description", "keywords", "sources", "urls", "version"];
    const value = fc.oneof(text, fc.array(text, { maxLength: 2 }), fc.record({ version: text }));
    const versions = fc.array(fc.dictionary(fc.constantFrom(...fields), value), { maxLength: 3 });
    const charts = fc.dictionary(fc.constantFrom("db", "web"), versions, { minKeys: 1 });
    const layout = fc.record({ indent: fc.constantFrom(2, 4), indentSeq: fc.boolean() });
    const listed = async (chunks) => {
      const index = await ChartIndex.of(chunks);
      return index.names.map((name) => index.versions(name).filter(({ version, urls }) => version || urls.length > 0));
    };
    const property = fc.asyncProperty(charts, layout, fc.integer({ min: 1, max: 50 }), async (entries, style, size) => {
      const bytes = Buffer.from(stringify({ entries, generated: "now" }, { ...style, aliasDuplicateObjects: false }));
      const chunks = Array.from({ length: bytes.length / size + 1 }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      expect(await listed(chunks)).toEqual(await listed([Buffer.from(JSON.stringify({ entries }))]));
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("only the fields that are used count against the limit of a parse, unless the index cannot be divided", async () => {
    lower(helmLimits, { parsedBytes: 100 });
    const text = `entries:\n  web:\n  - description: ${"x".repeat(200)}\n    version: &v 1.0.0\n`;
    expect(await choose({}, text)).toEqual(["web 1.0.0"]);
    await expect(choose({}, `${text}  - version: *v\n`)).rejects.toThrow(/one part of index.yaml is larger/);
  });

  test("a check parses every chart only for a filter that names none, and a damaged one fails that alone", async () => {
    const { url } = await serve((_request, response) =>
      response.end("entries:\n  db:\n  - [\n  web:\n  - version: 1\n"),
    );
    const source = await fixtures.source(url, { type: "HelmRepo" });
    const [named, any] = [{ charts: { name: "web" } }, { charts: {} }];
    expect((await source.check([named])).covers(any)).toBe(false);
    const catalog = await source.check([named, any]);
    expect([catalog.covers(any), catalog.resolve(named)]).toEqual([true, "web:1"]);
    expect(() => catalog.resolve(any)).toThrow(/not valid YAML/);
  });
});

describe("archives", () => {
  const chart = { "c/Chart.yaml": "name: c" };

  test("ids follow content alone", async () => {
    const ids = async (entries) => {
      const { id, children } = await unpackChart("c", tarball(entries));
      return [id, ...children.map((child) => child.id)];
    };
    const first = await ids({ ...chart, "c/t/a": "1" });
    expect(await ids({ "x/t/": { type: "Directory" }, "./x/t/a": "1", "x/Chart.yaml": "name: c" })).toEqual(first);
    expect((await ids({ ...chart, "c/t/a": "2" })).map((id, index) => id === first[index])).toEqual([
      false,
      true,
      false,
    ]);
  });

  test.each([
    ["a path that leads up", tarball({ ...chart, "c/../../x": "" }), {}, /leads out/],
    ["an absolute path", tarball({ ...chart, "/etc/x": "" }), {}, /leads out/],
    ["a symlink", tarball({ ...chart, "c/l": { type: "SymbolicLink", linkpath: "/etc" } }), {}, /link or a special/],
    ["a file as a folder", tarball({ ...chart, "c/Chart.yaml/x": "" }), {}, /one name/],
    ["no Chart.yaml", tarball({ "c/values.yaml": "" }), {}, /no Chart.yaml/],
    ["cut gzip", tarball(chart).subarray(0, 40), {}, /not whole gzip/],
    [
      "a cut tar",
      gzipSync(gunzipSync(tarball({ ...chart, "c/a": "x".repeat(2000) })).subarray(0, 2048)),
      {},
      /not a whole tar/,
    ],
    ["no tar", gzipSync("text"), {}, /not a whole tar/],
    ["two layers of gzip", gzipSync(tarball(chart)), {}, /compressed twice/],
    ["too many bytes", tarball({ ...chart, "c/a": "x".repeat(9000) }), { unpackedBytes: 8000 }, /is larger than/],
    ["too many files", tarball({ ...chart, "c/a": "", "c/b": "" }), { files: 2 }, /more than 2 files/],
  ])("%s is refused", async (_name, archive, limits, why) => {
    lower(helmLimits, limits);
    await expect(unpackChart("c", archive)).rejects.toThrow(why);
  });
});

describe("a Helm repository", () => {
  test("gives a folder for each chart, and downloads only those that changed", async () => {
    const chartRepository = chartRepositoryFiles();
    const digest = chartRepository.publish("web", "1.0.0", { "templates/a.yaml": "1" });
    chartRepository.publish("db", "2.0.0", {}, { digest: undefined });
    const { url, requests } = await serve(chartRepository.handler);
    const source = await fixtures.source(`${url}/charts/`, { type });
    expect((await source.check()).resolve({})).toBe(`db:2.0.0,web:1.0.0@${digest.slice(0, 16)}`);
    expect(Object.keys(await latest(source))).toEqual(["db/Chart.yaml", "web/Chart.yaml", "web/templates/a.yaml"]);
    expect(requests[1]).toMatchObject({ url: "/charts/index.yaml", headers: { "if-none-match": expect.any(String) } });

    chartRepository.publish("web", "1.0.0", { "templates/a.yaml": "2" });
    expect((await latest(source))["web/templates/a.yaml"]).toBe("2");
    const downloads = requests.map((request) => request.url).filter((path) => path.endsWith(".tgz"));
    expect(downloads).toEqual(["/charts/db-2.0.0.tgz", "/charts/web-1.0.0.tgz", "/charts/web-1.0.0.tgz"]);
    expect(cachedFiles(source)).toHaveLength(2);
  });

  test("a revision opens after a restart: from the cache with no request, else from the server", async () => {
    const chartRepository = chartRepositoryFiles();
    chartRepository.publish("web", "1.0.0", { a: "old" });
    const { url, requests } = await serve(chartRepository.handler);
    const source = await fixtures.source(url, { type });
    const revision = (await source.check()).resolve({});
    await source.open(revision, nothingInUse);
    chartRepository.publish("web", "1.1.0", { a: "new" });
    const reopen = async () => filesOf(await (await fixtures.source(url, { type })).open(revision, nothingInUse));
    expect([(await reopen())["web/a"], requests.length]).toEqual(["old", 2]);
    writeFileSync(cachedFiles(source)[0], chartRepository.archives.get("web-1.1.0.tgz"));
    expect([(await reopen())["web/a"], requests.length]).toEqual(["old", 4]);
  });

  test("credentials and TLS settings apply, and credentials stay with their origin", async () => {
    const chartRepository = chartRepositoryFiles();
    const elsewhere = await serve(chartRepository.handler);
    chartRepository.publish("near", "1.0.0");
    chartRepository.publish("far", "1.0.0", {}, { urls: [`${elsewhere.url}/far-1.0.0.tgz`] });
    const authority = await createAuthority("test");
    const { url } = await serve(
      requiring(basic("ann", "pw"), chartRepository.handler),
      await authority.issue("CN=charts"),
    );
    const secret = { user: "ann", password: "pw" };
    for (const settings of [{ caCerts: authority.cert }, { insecureSkipVerify: "true" }])
      expect(Object.keys(await fixtures.read(url, { type, secret, settings }))).toHaveLength(2);
    expect(elsewhere.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
    await expect(fixtures.read(url, { type, secret })).rejects.toThrow(/caCerts/);
    await expect(fixtures.read(url, { type, insecureSkipVerify: true })).rejects.toThrow(/HTTP 401/);
  });

  test("the index's query goes with relative URLs alone", async () => {
    const chartRepository = chartRepositoryFiles();
    const handler = (request, response) =>
      chartRepository.handler({ headers: {}, url: request.url.split("?")[0] }, response);
    const [near, far] = [await serve(handler), await serve(handler)];
    chartRepository.publish("a", "1.0.0");
    chartRepository.publish("b", "1.0.0", {}, { urls: [`${near.url}/b-1.0.0.tgz?own`] });
    chartRepository.publish("c", "1.0.0", {}, { urls: [`//127.0.0.1:${far.port}/c-1.0.0.tgz`] });
    await fixtures.read(`${near.url}/charts?sig=s`, { type });
    expect([...near.requests, ...far.requests].map(({ url }) => url)).toEqual([
      "/charts/index.yaml?sig=s",
      "/charts/a-1.0.0.tgz?sig=s",
      "/b-1.0.0.tgz?own",
      "/c-1.0.0.tgz",
    ]);
  });

  test.each([
    [{ digest: "0".repeat(64) }, {}, /chart web:1.0.0 of .*does not have the digest/],
    [{ urls: ["absent.tgz"] }, {}, /HTTP 404/],
    [{ urls: ["file:///srv/web.tgz", "oci://"] }, {}, /no HTTP\(S\) or oci:\/\/ URL/],
    [{}, { archiveBytes: 10 }, /its archive is larger/],
    [{}, { indexBytes: 10 }, /index.yaml is larger/],
    [{}, { charts: 0 }, /more than 0 charts match/],
  ])("a release listed with %j under limits %j is an error", async (listed, limits, why) => {
    const chartRepository = chartRepositoryFiles();
    chartRepository.publish("web", "1.0.0", {}, listed);
    lower(helmLimits, limits);
    await expect(fixtures.read((await serve(chartRepository.handler)).url, { type })).rejects.toThrow(why);
  });
});
