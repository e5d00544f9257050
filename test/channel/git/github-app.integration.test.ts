import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseAddress } from "../../../src/channel/address.ts";
import { gitHubAppIn } from "../../../src/channel/git/github-app.ts";
import { render } from "../../../src/library/render.ts";
import { gitHttpBackend } from "../../../src/sandbox/git-server.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { latest, useFixtures } from "../support/fixtures.ts";
import { rsaKeys, startGitHub } from "../support/github.ts";
import { serve } from "../support/servers.ts";

const fixtures = useFixtures();
const keys = rsaKeys();

async function setUp() {
  const github = await startGitHub(fixtures.git.root, keys);
  const repository = await fixtures.repository({ a: "1" });
  const url = `${github.url}/team/${repository.name}`;
  const connect = (changes = {}) => fixtures.source(url, { secret: { ...github.secret, ...changes } });
  return { github, repository, connect };
}

test("one read-only token serves every poll, until it is old or revoked", async () => {
  const { github, repository, connect } = await setUp();
  const source = await connect();
  expect(await latest(source)).toEqual({ a: "1" });
  expect(github.tokens).toMatchObject([{ permissions: { contents: "read" } }]);
  const before = github.requests.length;
  await latest(source);
  expect(github.requests).toHaveLength(before + 1);

  await repository.commit({ a: "2" });
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect([await latest(source), github.tokens.length]).toEqual([{ a: "2" }, 2]);
  github.tokens.length = 0;
  await expect(source.check()).rejects.toThrow(/HTTP 401/);
  expect(await latest(source)).toEqual({ a: "2" });
});

test("render logs in with the Secret in a file", async () => {
  const { github, repository } = await setUp();
  await repository.commit({ "a.yaml": yaml(configMap("a")) });
  const credentials = join(fixtures.folder, "secret.yaml");
  writeFileSync(
    credentials,
    yaml({ apiVersion: "v1", kind: "Secret", metadata: { name: "app" }, stringData: github.secret }),
  );
  const url = `${github.url}/team/${repository.name}`;
  expect((await render(url, { credentials })).manifests).toHaveLength(1);
  await expect(render(url, { credentials: join(repository.path, "a.yaml") })).rejects.toThrow(/with one Secret/);
});

test("the installation is looked up when it is not given", async () => {
  const { connect } = await setUp();
  expect(await latest(await connect({ githubAppInstallationID: undefined }))).toEqual({ a: "1" });
});

test.each([
  [{ githubAppID: "8" }, /GitHub App got no token.*HTTP 401/],
  [{ githubAppInstallationID: "43" }, /GitHub App got no token.*HTTP 404.*installed on the repository/],
])("%j is refused by GitHub", async (changes, why) => {
  await expect(latest(await (await setUp()).connect(changes))).rejects.toThrow(why);
});

test("a submodule gets the App's token only on the same host", async () => {
  const { repository, connect } = await setUp();
  const other = await serve(gitHttpBackend(fixtures.git.root));
  const library = await fixtures.repository({ b: "2" });
  const urls = { near: `../${library.name}`, far: `${other.url}/${library.name}` };
  for (const [path, url] of Object.entries(urls)) {
    await repository.git("config", "--file", ".gitmodules", `submodule.${path}.path`, path);
    await repository.git("config", "--file", ".gitmodules", `submodule.${path}.url`, url);
    await repository.git("update-index", "--add", "--cacheinfo", `160000,${library.first},${path}`);
  }
  await repository.git("add", ".gitmodules");
  await repository.git("commit", "-m", "Add submodules");
  expect(await latest(await connect())).toMatchObject({ "near/b": "2", "far/b": "2" });
  expect(new Set(other.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
});

const secret = { githubAppID: "7", githubAppPrivateKey: keys.pem };

test.each([
  ["https://github.com/team/app.git", {}, "https://api.github.com"],
  ["https://corp.ghe.com/team/app", {}, "https://api.corp.ghe.com"],
  ["https://git.example:8443/team/app", {}, "https://git.example:8443/api/v3"],
  ["https://git.example/team/app", { githubAppBaseURL: "https://api.git.example/" }, "https://api.git.example"],
])("the API of %s with %j is %s", (url, changes, api) => {
  expect(gitHubAppIn({ ...secret, ...changes }, parseAddress(url))).toMatchObject({ api, repository: "team/app" });
});

test.each([
  ["https://git.example/a/b", { githubAppID: "" }, /both githubAppID and githubAppPrivateKey/],
  ["https://git.example/a/b", { githubAppPrivateKey: "x" }, /the App's .pem file/],
  ["https://git.example/a/b", { githubAppInstallationID: "../x" }, /a number in githubAppInstallationID/],
  ["https://git.example/a/b", { githubAppBaseURL: "http://git.example" }, /https:\/\/ URL in githubAppBaseURL/],
  ["git@git.example:a/b", {}, /only with an https/],
])("%s with %j is invalid", (url, changes, why) => {
  expect(() => gitHubAppIn({ ...secret, ...changes }, parseAddress(url))).toThrow(why);
});
