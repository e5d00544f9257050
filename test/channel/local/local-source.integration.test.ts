import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { resolvePath } from "../../../src/manifest/tree.ts";
import { eventually } from "../../support/eventually.ts";
import { filesOf, latest, nothingInUse, useFixtures } from "../support/fixtures.ts";

const fixtures = useFixtures();
const open = (path, root = fixtures.folder) => fixtures.source(path, { localRoots: [root] });

function folder(files, path = mkdtempSync(join(fixtures.folder, "plain"))) {
  mkdirSync(path, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(path, name), text);
  return path;
}

/** Reads only when the source says that it has changed. The result waits for the given files. */
async function watched(source) {
  let files = null;
  let turn = Promise.resolve();
  source.watch(() => {
    turn = turn.then(async () => (files = await latest(source).catch(({ message }) => message)));
  });
  await source.check();
  await eventually(() => expect(files).not.toBeNull());
  return (expected) => eventually(() => expect(files).toEqual(expected), 15_000);
}

describe("a local repository", () => {
  test("gives its commits, packed or not, and never its working files", async () => {
    const repository = await fixtures.repository({ a: "first" });
    await repository.git("tag", "-a", "v1.0.0", "-m", "release");
    await repository.commit({ a: "tip" });
    repository.write({ a: "uncommitted" });
    await repository.git("clone", "--quiet", "--bare", ".", `${repository.path}.git`);
    const source = await open(repository.path);
    expect(await latest(source)).toEqual({ a: "tip" });
    await repository.git("gc", "--quiet");
    expect(await latest(source, { semver: "1.x" })).toEqual({ a: "first" });
    expect(await latest(await open(`file://${repository.path}.git`), { commit: repository.first })).toEqual({
      a: "first",
    });
  });

  test("announces each commit", async () => {
    const repository = await fixtures.repository({ a: "0" });
    const becomes = await watched(await open(repository.path));
    for (const a of ["1", "2", "3"]) {
      await repository.commit({ a });
      await becomes({ a });
    }
  });
});

describe("a plain folder", () => {
  test("announces files that are added, changed and removed", async () => {
    const path = folder({ a: "1" });
    const becomes = await watched(await open(path));
    folder({ b: "1" }, join(path, "sub"));
    await becomes({ a: "1", "sub/b": "1" });
    folder({ a: "2" }, path);
    await becomes({ a: "2", "sub/b": "1" });
    rmSync(join(path, "sub"), { recursive: true });
    await becomes({ a: "2" });
  });

  test("that vanishes is an error, and is watched again once it is back", async () => {
    const path = folder({ a: "1" });
    const source = await open(path);
    const becomes = await watched(source);
    rmSync(path, { recursive: true });
    await becomes(`${path} does not exist`);
    folder({ a: "2" }, path);
    expect(await latest(source)).toEqual({ a: "2" });
    folder({ a: "3" }, path);
    await becomes({ a: "3" });
  });

  test("never mixes two states, and leaves out pipes", async () => {
    const path = folder({ a: "1" });
    execFileSync("mkfifo", [join(path, "pipe.yaml")]);
    const source = await open(path);
    const revision = (await source.check()).resolve({});
    const tree = await source.open(revision, nothingInUse);
    expect(await filesOf(tree)).toEqual({ a: "1" });
    folder({ a: "22" }, path);
    await expect(filesOf(tree)).rejects.toThrow(/is being changed/);
    await source.check();
    await expect(source.open(revision, nothingInUse)).rejects.toThrow(/keeps no history/);
  });

  test("has no tag or commit to pin", async () => {
    await expect(latest(await open(folder({ a: "1" })), { tag: "v1" })).rejects.toThrow(/is a plain folder/);
  });
});

describe("local roots", () => {
  test("nothing outside the roots is read, nor said to exist", async () => {
    const [root, outside] = [folder({}), folder({ secret: "1" })];
    symlinkSync(outside, join(root, "link"));
    const neighbour = folder({ a: "1" }, `${root}-neighbour`);
    const paths = [outside, `${outside}-absent`, `${root}/..`, `${root}/link`, `${root}/link/absent`, neighbour];
    for (const path of paths)
      await expect(latest(await open(path, root)), path).rejects.toMatchObject({ reason: "ChannelForbidden" });
    await expect(fixtures.read(root)).rejects.toThrow(/--local-root/);
  });

  test("a symlink inside is not followed out, and a folder that becomes one is refused", async () => {
    const [root, outside] = [folder({}), folder({ secret: "1" })];
    const path = folder({ a: "1" }, join(root, "app"));
    symlinkSync(outside, join(path, "absolute"));
    symlinkSync("../..", join(path, "up"));
    symlinkSync("a", join(path, "near"));
    const source = await open(path, root);
    const tree = await source.open((await source.check()).resolve({}), nothingInUse);
    expect(await Promise.all(["absolute/secret", "up", "near"].map((name) => resolvePath(tree, name)))).toMatchObject([
      { failure: "outside" },
      { failure: "outside" },
      { path: "a" },
    ]);
    renameSync(path, `${path}-old`);
    symlinkSync(outside, path);
    await expect(source.check()).rejects.toMatchObject({ reason: "ChannelForbidden" });
  });

  test("a .git that is a link to elsewhere is refused", async () => {
    const root = folder({});
    symlinkSync(join((await fixtures.repository({ a: "1" })).path, ".git"), join(root, ".git"));
    await expect(latest(await open(root, root))).rejects.toMatchObject({ reason: "InvalidChannel" });
  });
});
