import { createHash } from "node:crypto";
import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { beforeEach, describe, expect, test } from "vitest";
import { gitLimits } from "../../../src/channel/git/limits.ts";
import { catalogOf } from "../../../src/channel/git/refs.ts";
import { networkLimits } from "../../../src/channel/network/limits.ts";
import { fleetsync } from "../../support/cli.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { cachedFiles, filesOf, latest, lower, nothingInUse, speakVersion0, useFixtures } from "../support/fixtures.ts";

const fixtures = useFixtures();
const noise = (seed) => createHash("shake256", { outputLength: 1000 }).update(String(seed)).digest("hex");
const isDown = (_seen, response) => response.writeHead(503).end();

describe.each([
  ["2", undefined],
  ["0", speakVersion0],
])("protocol version %s", (version, intercept) => {
  beforeEach(() => {
    fixtures.git.intercept = intercept;
  });

  test("branches, tags, ranges and old commits are read", async () => {
    const repository = await fixtures.repository({ a: "first" });
    await repository.commit({ a: "annotated" });
    await repository.git("tag", "-a", "v1.2.0", "-m", "release");
    await repository.commit({ a: "light" });
    await repository.git("branch", "team/next");
    await repository.git("tag", "main");
    await repository.commit({ a: "tip" });
    const source = await fixtures.source(repository.url);
    const selectors = [{}, { branch: "main" }, { branch: "team/next" }, { tag: "main" }, { semver: "1.x" }];
    const read = [];
    for (const selector of [...selectors, { commit: repository.first }]) read.push((await latest(source, selector)).a);
    expect(read).toEqual(["tip", "tip", "light", "light", "annotated", "first"]);
    expect(fixtures.git.seen(repository.name, "refs").length > 0).toBe(version === "2");
    await expect(latest(source, { commit: "1".repeat(40) })).rejects.toMatchObject({ reason: "RevisionNotFound" });
  });

  test("a new commit costs only what is new, and a force-push is followed", async () => {
    const files = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`d/${index}`, noise(index)]));
    const repository = await fixtures.repository(files);
    const source = await fixtures.source(repository.url);
    await latest(source);
    await repository.commit({ "d/7": "changed" });
    expect(await latest(source)).toEqual({ ...files, "d/7": "changed" });
    await repository.git("reset", "--hard", "HEAD~");
    await repository.commit({ "d/8": null });
    expect(await latest(source)).toEqual({ ...files, "d/8": undefined });

    const [first, ...later] = fixtures.git.seen(repository.name, "fetch").map(({ bytes }) => bytes);
    expect(first).toBeGreaterThan(200_000);
    expect(later.map((bytes) => bytes < 1500)).toEqual([true, true]);
  });

  test("an empty repository and a deleted branch are errors", async () => {
    const repository = await fixtures.repository();
    const source = await fixtures.source(repository.url);
    await expect(latest(source)).rejects.toThrow(/no branches; push a commit/);
    await repository.commit({ a: "1" });
    await repository.git("branch", "next");
    await latest(source, { branch: "next" });
    await repository.git("branch", "-D", "next");
    await expect(latest(source, { branch: "next" })).rejects.toThrow(/no branch "next".* one of main$/);
  });
});

describe("choosing a tag by range", () => {
  const names = ["v1.2.0", "v1.10.0", "1.9", "v2.0.0-rc.1", "v0.9.0", "2024", "latest"];
  const catalog = catalogOf(new Map(names.map((name) => [`refs/tags/${name}`, name])));

  test.each([
    ["*", "v1.10.0"],
    [">=1.0, <1.10", "1.9"],
    [">= 1.0, != 1.10.0", "1.9"],
    ["~1.2 || 0.x", "v1.2.0"],
    [">=2.0.0-0", "v2.0.0-rc.1"],
  ])("%s gives %s", (semver, tag) => expect(catalog.resolve({ semver })).toBe(tag));

  test("no match and a bad range each say what to do", () => {
    expect(() => catalog.resolve({ semver: "3.x" })).toThrow(/no tag in the range "3.x".*v1.10.0/);
    expect(() => catalog.resolve({ semver: "newest" })).toThrow(/git-semver must be a version range/);
  });

  test("a list of some tags does not answer for a range", () => {
    const partial = catalogOf(new Map([["refs/tags/v1.2.0", "a"]]), new Map(), ["refs/tags/v1.2.0"]);
    expect(partial.resolve({ tag: "v1.2.0" })).toBe("a");
    expect(() => partial.resolve({ semver: "*" })).toThrow(/have not been listed/);
  });

  test("a commit beats a tag, a tag a range, and a range a branch", () => {
    const selectors = [
      { commit: "c", tag: "latest" },
      { tag: "latest", semver: "*" },
      { semver: "*", branch: "b" },
    ];
    expect(selectors.map((selector) => catalog.resolve(selector))).toEqual(["c", "latest", "v1.10.0"]);
  });
});

describe("a bad answer", () => {
  const answer = (response) => response.writeHead(200, { "Content-Type": "application/x-git-upload-pack-result" });
  const partOfPack = "000dpackfile\n0009\x01PACK";

  test.each([
    ["refs", "an empty list", (response) => answer(response).end(), /cut short/],
    ["refs", "a login page", (response) => response.end("<html>"), /does not answer as a Git server/],
    ["fetch", "nothing", (response) => answer(response).end(), /cut short/],
    ["fetch", "a pack that stops between packets", (response) => answer(response).end(partOfPack), /cut short/],
    ["fetch", "a short pack", (response) => answer(response).end(`${partOfPack}0000`), /not a pack/],
    [
      "fetch",
      "a dropped connection",
      (response) => answer(response).write(partOfPack, () => response.destroy()),
      /cut short/,
    ],
    ["fetch", "an error", (response) => answer(response).end("000e\x03disk full"), /says: disk full/],
  ])("to %s, %s, fails and leaves nothing behind", async (type, _name, respond, why) => {
    const source = await fixtures.source((await fixtures.repository({ a: "1" })).url);
    fixtures.git.intercept = (seen, response) => seen.type === type && (respond(response) || true);
    await expect(latest(source)).rejects.toMatchObject({ reason: "FetchFailed", message: expect.stringMatching(why) });
    expect(cachedFiles(source)).toEqual([]);
    fixtures.git.intercept = undefined;
    expect(await latest(source)).toEqual({ a: "1" });
  });

  test("that stalls halfway times out", async () => {
    const repository = await fixtures.repository({ a: "1" });
    const source = await fixtures.source(repository.url);
    await source.check();
    lower(networkLimits, { idleMilliseconds: 200 });
    fixtures.git.intercept = (_seen, response) => answer(response).write(partOfPack) || true;
    await expect(source.open(repository.first, nothingInUse)).rejects.toThrow(/no answer within/);
  });

  test.each(["packBytes", "refListBytes"])("beyond %s is refused", async (limit) => {
    lower(gitLimits, { [limit]: 100 });
    const { url } = await fixtures.repository({ a: noise(0) });
    await expect(fixtures.read(url)).rejects.toMatchObject({ reason: "LimitExceeded" });
  });
});

describe("the cache", () => {
  async function fetchedTwice() {
    const repository = await fixtures.repository({ a: noise(1), b: "1" });
    const source = await fixtures.source(repository.url);
    await latest(source);
    const commit = await repository.commit({ b: "2" });
    await latest(source);
    return { repository, source, commit, packs: cachedFiles(source), files: { a: noise(1), b: "2" } };
  }

  test("serves a restart while the server is down, but not a Channel with other credentials", async () => {
    const { repository, source, commit, files } = await fetchedTwice();
    await source.close(false);
    fixtures.git.intercept = isDown;
    expect(await filesOf(await (await fixtures.source(repository.url)).open(commit, nothingInUse))).toEqual(files);
    const stranger = await fixtures.source(repository.url, { secret: { accessToken: "other" } });
    await expect(stranger.open(commit, nothingInUse)).rejects.toThrow(/HTTP 503/);
  });

  test.each([
    ["cut short", (pack) => truncateSync(pack, statSync(pack).size - 30)],
    ["altered", (pack) => writeFileSync(pack, readFileSync(pack).fill(7, 200, 210))],
    ["removed", (pack) => rmSync(pack)],
  ])("heals after a restart when its first pack was %s", async (_name, damage) => {
    const { repository, source, packs, files } = await fetchedTwice();
    await source.close(false);
    damage(packs[0]);
    writeFileSync(packs[0].replace(".pack", "-unfinished"), "PACK");
    const restarted = await fixtures.source(repository.url);
    expect(await latest(restarted)).toEqual(files);
    expect(cachedFiles(restarted).filter((path) => !path.endsWith(".pack"))).toEqual([]);
  });

  test("heals when it is damaged or removed while in use", async () => {
    const { repository, source, packs, files } = await fetchedTwice();
    truncateSync(packs[0], 12);
    await expect(latest(source)).rejects.toThrow(/damaged/);
    expect(await latest(source)).toEqual(files);
    rmSync(source.cacheFolders()[0], { recursive: true });
    await repository.commit({ b: "3" });
    expect(await latest(source)).toEqual({ ...files, b: "3" });
  });

  test("is compacted, keeping the revisions in use, even if one of them is no commit", async () => {
    const repository = await fixtures.repository({ a: noise(0) });
    const source = await fixtures.source(repository.url);
    await repository.git("tag", "-a", "v1", "-m", "release");
    const tag = await repository.git("rev-parse", "v1");
    const commits = [repository.first];
    const inUse = () => new Set([repository.first, commits.at(-2), tag]);
    await latest(source);
    await expect(source.open(tag, inUse)).rejects.toThrow(/is the id of a tag; give that of a commit/);
    for (let round = 1; round <= 34; round++) {
      commits.push(await repository.commit({ a: noise(round) }));
      expect(await latest(source, {}, inUse)).toEqual({ a: noise(round) });
    }
    expect(cachedFiles(source).length).toBeLessThan(5);
    fixtures.git.intercept = isDown;
    expect(await filesOf(await source.open(repository.first, inUse))).toEqual({ a: noise(0) });
    await expect(source.open(commits[5], inUse)).rejects.toThrow(/HTTP 503/);
  });
});

test("render --ref takes a branch, a tag or a commit, of a URL or a folder", async () => {
  const repository = await fixtures.repository({ "a.yaml": yaml(configMap("first")) });
  await repository.commit({ "a.yaml": yaml(configMap("tagged")) });
  await repository.git("tag", "-a", "v1", "-m", "release");
  await repository.commit({ "a.yaml": yaml(configMap("tip")) });
  const render = async (source, ref) => {
    const { stdout, stderr, status } = await fleetsync(["render", source, "--ref", ref, "-o", "json"]);
    return status === 0 ? JSON.parse(stdout).items[0].metadata.name : stderr;
  };
  const { url, path, first } = repository;
  expect(await Promise.all([render(url, "main"), render(path, "v1"), render(url, first), render(url, "v2")])).toEqual([
    "tip",
    "tagged",
    "first",
    expect.stringContaining('no branch or tag "v2"'),
  ]);
});
