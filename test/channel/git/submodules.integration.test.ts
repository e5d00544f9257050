import { expect, test } from "vitest";
import { gitLimits } from "../../../src/channel/git/limits.ts";
import { gitHttpBackend } from "../../../src/sandbox/git-server.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { Renderer } from "../../../src/subscription/render/renderer.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { basic, cachedFiles, latest, lower, nothingInUse, useFixtures } from "../support/fixtures.ts";
import { requiring, serve } from "../support/servers.ts";

const fixtures = useFixtures();

async function link(repository, path, url, commit) {
  if (url) await repository.git("config", "-f", ".gitmodules", `submodule.${path}.path`, path);
  if (url) await repository.git("config", "-f", ".gitmodules", `submodule.${path}.url`, url);
  await repository.git("add", "--ignore-removal", ".");
  await repository.git("update-index", "--add", "--cacheinfo", `160000,${commit},${path}`);
  await repository.git("commit", "--quiet", "--message", "Link a submodule");
  return repository.git("rev-parse", "HEAD");
}

test("nested submodules are read at their pinned commits, and only when the walk enters them", async () => {
  const inner = await fixtures.repository({ "i.yaml": yaml(configMap("inner")) });
  const middle = await fixtures.repository({ "base/m.yaml": yaml(configMap("middle")) });
  const outer = await fixtures.repository({ "app/o.yaml": yaml(configMap("outer")) });
  await inner.commit({ "i.yaml": null });
  const commit = await link(
    outer,
    "vendor/lib",
    `../${middle.name}`,
    await link(middle, "deep", inner.url, inner.first),
  );
  const source = await fixtures.source(outer.url);
  const names = async (path) => {
    const { manifests } = await new Renderer({ path }, offlineEnvironment({})).render(
      await source.open(commit, nothingInUse),
    );
    return manifests.map(({ object }) => object.metadata.name).sort();
  };
  const fetches = () => [middle, inner].map(({ name }) => fixtures.git.seen(name, "fetch").length);

  expect([await names("app"), fetches()]).toEqual([["outer"], [0, 0]]);
  expect([await names("vendor/lib/base"), fetches()]).toEqual([["middle"], [1, 0]]);
  expect([await names(""), fetches()]).toEqual([
    ["inner", "middle", "outer"],
    [1, 1],
  ]);
  lower(gitLimits, { submoduleDepth: 1 });
  await expect(names("")).rejects.toThrow(/submodule vendor\/lib\/deep: submodules nest more than 1 deep/);
});

test("a moved submodule is followed, and a removed one leaves the cache", async () => {
  const library = await fixtures.repository({ a: "1" });
  const outer = await fixtures.repository();
  await link(outer, "lib", library.url, library.first);
  const source = await fixtures.source(outer.url);
  expect((await latest(source))["lib/a"]).toBe("1");
  await link(outer, "lib", library.url, await library.commit({ a: "2" }));
  expect((await latest(source))["lib/a"]).toBe("2");
  const folders = source.cacheFolders();
  await outer.commit({ ".gitmodules": null, b: "1" });
  expect(await latest(source)).toEqual({ b: "1" });
  expect(folders.map((folder) => cachedFiles({ cacheFolders: () => [folder] }).length > 0)).toEqual([true, false]);
});

test("credentials go to submodules of the same origin alone", async () => {
  const backend = gitHttpBackend(fixtures.git.root);
  const [home, elsewhere] = [await serve(requiring(basic("ann", "pw"), backend)), await serve(backend)];
  const library = await fixtures.repository({ a: "1" });
  const outer = await fixtures.repository();
  await link(outer, "near", `../${library.name}`, library.first);
  await link(outer, "far", `${elsewhere.url}/${library.name}`, library.first);
  const expected = { "near/a": "1", "far/a": "1" };
  expect(
    await fixtures.read(`${home.url}/${outer.name}`, { secret: { user: "ann", accessToken: "pw" } }),
  ).toMatchObject(expected);
  expect(await fixtures.read(`${home.url.replace("//", "//ann:pw@")}/${outer.name}`)).toMatchObject(expected);
  expect(new Set(elsewhere.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
});

test.each([
  ["no URL", () => [undefined], /gives no URL/],
  ["a path on this machine", ({ path }) => [path], /must lead to an HTTP\(S\) or SSH server/],
  ["a file URL", ({ path }) => [`file://${path}`], /must lead to an HTTP\(S\) or SSH server/],
  ["no such repository", ({ url }) => [`${url}-gone`], /HTTP 404/],
  ["no such commit", ({ url }) => [url, "1".repeat(40)], /has no commit 1{40}/],
])("a submodule with %s is an error, never empty", async (_name, target, why) => {
  const library = await fixtures.repository({ a: "1" });
  const outer = await fixtures.repository();
  const [url, commit = library.first] = target(library);
  await link(outer, "lib", url, commit);
  await expect(fixtures.read(outer.url, { localRoots: [fixtures.folder] })).rejects.toThrow(
    new RegExp(`^submodule lib: .*${why.source}`),
  );
});
