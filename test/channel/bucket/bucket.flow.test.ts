import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { bucketLimits } from "../../../src/channel/bucket/limits.ts";
import { render } from "../../../src/library/index.ts";
import { channel, configMap, ocm, subscription, yaml } from "../../support/manifests.ts";
import { cachedFiles, filesOf, latest, lower, nothingInUse, useFixtures } from "../support/fixtures.ts";
import { recordRequestsTo } from "../support/recorder.ts";
import { startS3 } from "../support/s3.ts";
import { serve } from "../support/servers.ts";
import { namesIn, trackers } from "../support/tracking.ts";

const fixtures = useFixtures();
const type = "ObjectBucket";
const shop = { "a.yaml": "1", "deep/é b+c&(d)%41?#.yaml": "2", empty: "" };
let s3;

const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([key, body]) => [`${folder}/${key}`, body]));
const connect = (server, bucketPath, secret = s3.secret) =>
  fixtures.source(`${server.url}/private/`, { type, secret }, { bucketPath });

beforeAll(async () => {
  s3 = await startS3(join(fixtures.folder, "s3"));
  await s3.write("private", { ...under("my shop", { ...shop, "folder/": "" }), "my shop-old/x.yaml": "3" });
}, 600_000);
afterAll(() => s3?.stop());

test("bucket-path is a folder, whose keys may hold any character", async () => {
  for (const path of ["my shop", "/my shop/"]) expect(await latest(await connect(s3, path))).toEqual(shop);
  expect(Object.keys(await latest(await connect(s3)))).toContain("my shop-old/x.yaml");
  await expect(latest(await connect(s3, "my"))).rejects.toMatchObject({ reason: "PathNotFound" });
  await expect(connect(s3, "../public")).rejects.toMatchObject({ reason: "InvalidSubscription" });
});

test("a public bucket needs no keys, and a refusal gives S3's code", async () => {
  expect(await fixtures.read(`${s3.url}/public`, { type })).toEqual({ ready: "yes" });
  await expect(fixtures.read(`${s3.url}/private`, { type })).rejects.toThrow(/HTTP 403\): AccessDenied/);
  await expect(latest(await connect(s3, "", { ...s3.secret, SecretAccessKey: "wrong" }))).rejects.toThrow(
    /SignatureDoesNotMatch/,
  );
  await expect(fixtures.read(`${s3.url}/absent`, { type, secret: s3.secret })).rejects.toThrow(/NoSuchBucket/);
});

test("a poll costs one request, a change downloads only itself, and the cache holds earlier revisions", async () => {
  await s3.write("private", under("moving", { a: "1", b: "2", c: "3" }));
  const recorder = await recordRequestsTo(s3.port);
  const source = await connect(recorder, "moving");
  const first = (await source.check()).resolve({});
  await source.open(first, nothingInUse);
  await s3.write("private", { "moving/b": "2", "elsewhere/x": "1" });
  recorder.take();
  await latest(source);
  const listing = "GET /private?list-type=2&prefix=moving%2F";
  expect(recorder.take()).toEqual([listing]);

  await s3.write("private", under("moving", { a: "changed", c: null }));
  expect(await latest(source, {}, () => new Set([first]))).toEqual({ a: "changed", b: "2" });
  expect(recorder.take()).toEqual([listing, "GET /private/moving/a"]);

  const reopen = async () => filesOf(await (await connect(recorder, "moving")).open(first, nothingInUse));
  expect([await reopen(), recorder.take()]).toEqual([{ a: "1", b: "2", c: "3" }, []]);
  expect(cachedFiles(source)).toHaveLength(4);
  for (const file of cachedFiles(source)) if (!file.endsWith(".json")) writeFileSync(file, "damaged");
  await expect(reopen()).rejects.toThrow(/changed since it was listed|HTTP 404/);
  for (const file of cachedFiles(source)) rmSync(file);
  await expect(reopen()).rejects.toThrow(/no longer holds the revision/);
});

test("a revision of the former folder still opens after bucket-path has changed", async () => {
  const revision = (await (await connect(s3, "my shop")).check()).resolve({});
  expect(revision).toMatch(/^\/my%20shop@\w{20}$/);
  const source = await connect(s3, "my shop-old");
  await source.check();
  expect(await filesOf(await source.open(revision, nothingInUse))).toEqual(shop);
});

test("every page is read, and a listing that fails half way is unreadable", async () => {
  const files = { a: "1", b: "2", c: "3", d: "4", e: "5" };
  await s3.write("public", under("paged", files));
  const recorder = await recordRequestsTo(s3.port);
  let laterPage;
  recorder.intercept = (request, response) => {
    if (request.url.includes("list-type")) request.url += "&max-keys=2";
    return request.url.includes("continuation-token") && laterPage?.(response);
  };
  const source = await fixtures.source(`${recorder.url}/public`, { type }, { bucketPath: "paged" });
  expect(await latest(source)).toEqual(files);
  expect(recorder.take().filter((call) => call.includes("list-type"))).toHaveLength(3);

  const start = "<ListBucketResult><IsTruncated>false</IsTruncated>";
  for (const [answer, why] of [
    [(response) => response.writeHead(500).end(), /HTTP 500/],
    [(response) => response.end(start), /not a whole listing/],
    [(response) => response.end("<Error><Code>InternalError</Code></Error>"), /not a whole listing/],
    [(response) => response.end(`${start.replace("false", "true")}</ListBucketResult>`), /cannot be continued/],
    [(response) => response.destroy(), /cut short|hang up/],
  ]) {
    laterPage = answer;
    await expect(source.check()).rejects.toMatchObject({ reason: "FetchFailed", message: expect.stringMatching(why) });
  }
  laterPage = undefined;
  lower(bucketLimits, { pages: 2 });
  await expect(source.check()).rejects.toMatchObject({ reason: "LimitExceeded" });
});

test("an object that is not the one listed is refused", async () => {
  await s3.write("private", { "racing/a": "old" });
  const recorder = await recordRequestsTo(s3.port);
  const source = await connect(recorder, "racing");
  const revision = (await source.check()).resolve({});
  await s3.write("private", { "racing/a": "new" });
  await expect(source.open(revision, nothingInUse)).rejects.toThrow(/racing\/a: it has changed/);
  recorder.rewrite = ({ url }, body) => (url.endsWith("/a") ? "bad" : body);
  await expect(latest(source)).rejects.toThrow(/is damaged/);
  recorder.rewrite = undefined;
  expect(await latest(source)).toEqual({ a: "new" });
});

test.each([
  [{ objects: 2 }, /more than 2 objects/],
  [{ objectBytes: 0 }, /the object my shop\/.* is larger/],
  [{ totalBytes: 1 }, /sum of its objects is larger/],
  [{ pageBytes: 10 }, /a page of its listing is larger/],
])("the limit %j refuses before any download", async (limits, why) => {
  lower(bucketLimits, limits);
  await expect((await connect(s3, "my shop")).check()).rejects.toThrow(why);
});

test("a key that is no plain path is refused, and a redirect is explained but not followed", async () => {
  const recorder = await recordRequestsTo(s3.port);
  recorder.rewrite = (_request, body) => body.toString().replace("my shop/a.yaml", "my shop/../a.yaml");
  await expect((await connect(recorder, "my shop")).check()).rejects.toThrow(/is no file's path/);
  const elsewhere = await serve((_request, response) => response.end());
  recorder.intercept = (_request, response) =>
    response.writeHead(307, { Location: elsewhere.url, "x-amz-bucket-region": "eu-west-1" }).end();
  await expect((await connect(recorder)).check()).rejects.toThrow(/the bucket is in eu-west-1/);
  expect(elsewhere.requests).toEqual([]);
});

test("render reads keys of any extension, kustomizations and .kubernetesignore", async () => {
  await s3.write(
    "private",
    under("rendered", {
      "config.v1": yaml(configMap("bare")),
      "README.md": "Notes",
      "logo.png": Buffer.from([0x89, 0xff]),
      ".kubernetesignore": "*.png",
      "built/kustomization.yaml": "namePrefix: built-\nresources: [a.yaml]",
      "built/a.yaml": yaml(configMap("a")),
    }),
  );
  vi.stubEnv("AWS_ENDPOINT_URL_S3", s3.url);
  vi.stubEnv("AWS_ACCESS_KEY_ID", s3.secret.AccessKeyID);
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", s3.secret.SecretAccessKey);
  vi.stubEnv("AWS_SESSION_TOKEN", "");
  const { manifests } = await render("s3://private/rendered");
  expect(manifests.map(({ object }) => object.metadata.name)).toEqual(["built-a", "bare"]);
});

test("a Subscription sees what has moved to another's folder, before that one has polled", async () => {
  const file = (name) => yaml(configMap(name));
  await s3.write("private", { "one/a": file("a"), "one/b": file("b"), "two/c": file("c") });
  const source = channel("source", `${s3.url}/private`, { type, secretRef: { name: "login" } });
  const newTracker = trackers(fixtures.cacheDir, { source }, { login: s3.secret });
  const [one, two] = [newTracker(), newTracker()];
  const following = (folder) => subscription(folder, "source", { annotations: { [`${ocm}/bucket-path`]: folder } });
  expect(namesIn((await two.read(following("two"))).rendered)).toEqual(["c"]);
  await s3.write("private", { "two/b": file("b"), "one/b": null });
  expect(namesIn((await one.read(following("one"))).rendered)).toEqual(["a"]);
  expect(namesIn(await two.renderAt(one.position))).toEqual(["b", "c"]);
});
