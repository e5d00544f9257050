import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { channel, configMap, subscription, yaml } from "../support/manifests.ts";
import { findTools } from "../support/plane.ts";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const scratch = scratchFolder();
const at = (...path) => join(scratch.path, ...path);
const installing = ["install", "--prefer-offline", "--no-audit", "--no-fund"];
let tools;

/** As from a user's shell: without the settings and the PATH that `npm run` passes down. */
async function run(cwd, program, args, extra = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local_prefix)|NODE_ENV)/.test(name),
  );
  const PATH = process.env.PATH.split(":")
    .filter((folder) => !folder.includes("node_modules"))
    .join(":");
  const env = { ...Object.fromEntries(inherited), PATH, ...extra };
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout.trim();
}

/** A repository of the checkout's files as they are now, with nothing built. */
beforeAll(async () => {
  tools = await findTools();
  const files = (await run(checkout, "git", ["ls-files", "-zco", "--exclude-standard"])).split("\0");
  for (const file of files.filter((each) => each && existsSync(join(checkout, each))))
    cpSync(join(checkout, file), at("source", file));
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    [...identity, "commit", "-qm", "Snapshot"],
  ])
    await run(at("source"), "git", args);
});

afterAll(() => scratch.remove());

async function packed() {
  symlinkSync(join(checkout, "node_modules"), at("source", "node_modules"));
  const name = await run(at("source"), "npm", ["pack", "--silent", "--pack-destination", scratch.path]);
  return at(name.split("\n").at(-1));
}

describe.each([
  ["tarball", packed],
  ["git", () => `git+${pathToFileURL(at("source"))}`],
])("installed from %s", (name, locate) => {
  const project = at(name);
  const shop = join(project, "node_modules/fleetsync/fixtures/repos/shop");
  const fleetsync = (...args) =>
    run(project, join(project, "node_modules/.bin/fleetsync"), args, {
      XDG_CACHE_HOME: join(project, "cache"),
      FLEETSYNC_TOOLS: dirname(tools.etcd),
    });

  let kubeconfig;

  afterAll(() => existsSync(shop) && fleetsync("sandbox", "down"));
  beforeAll(async () => {
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), JSON.stringify({ type: "module", private: true }));
    await run(project, "npm", [...installing, await locate()]);
  });

  test("it knows its version, and renders plain files, a kustomization and a chart", async () => {
    expect(await fleetsync("--version")).toBe(JSON.parse(readFileSync(join(checkout, "package.json"), "utf8")).version);
    for (const path of ["app", "kustomize", "chart"])
      expect(await fleetsync("render", shop, "--path", path)).toContain("kind: Deployment");
  });

  test("its help, and its rendering of plain files, load no other package, which would slow their start", async () => {
    const alone = at(`${name}-alone`);
    for (const part of ["bin", "dist", "package.json"])
      cpSync(join(project, "node_modules/fleetsync", part), join(alone, part), { recursive: true });
    expect(await run(alone, "bin/fleetsync.js", ["--help"])).toContain("Examples:");
    expect(await run(alone, "bin/fleetsync.js", ["render", join(shop, "app")])).toContain("kind: Deployment");
  });

  test("it starts the sandbox and syncs", async () => {
    const greeting = await fleetsync("sandbox", "up");
    [, kubeconfig] = /export KUBECONFIG=(\S+)/.exec(greeting);
    const [, git] = /served at (\S+)\/NAME/.exec(greeting);
    const [, dashboard] = /Dashboard: +(\S+)/.exec(greeting);
    for (const file of ["", "page.js", "page.css", "icon.svg"])
      expect((await fetch(dashboard + file)).status).toBe(200);
    const kubectl = kubectlFor(tools.kubectl, kubeconfig);
    await kubectl(
      ["apply", "-f", "-"],
      yaml(channel("shop", `${git}/shop`), subscription("shop", "shop", { path: "app" })),
    );
    await fleetsync("sync", "shop", "--wait", "--kubeconfig", kubeconfig);
    expect(await kubectl(["get", "deployments", "-o", "name"])).toContain("deployment.apps/");
    expect(await fleetsync("doctor", "--kubeconfig", kubeconfig)).toMatch(/^ok +CRDs/);
  });

  test("its library type-checks and runs", async () => {
    cpSync(fileURLToPath(new URL("consumer.ts.txt", import.meta.url)), join(project, "consumer.ts"));
    mkdirSync(join(project, "broken"));
    writeFileSync(join(project, "broken/a.yaml"), "kind: A\n\tb: [");
    const types = ["--types", "node", "--typeRoots", join(checkout, "node_modules/@types")];
    await run(project, join(checkout, "node_modules/.bin/tsc"), [
      "--strict",
      "--module",
      "nodenext",
      ...types,
      "consumer.ts",
    ]);
    cpSync(shop, join(project, "shop"), { recursive: true });
    writeFileSync(join(project, "shop/app/extra.yaml"), yaml(configMap("extra")));
    const output = await run(project, "node", ["consumer.js", "shop", kubeconfig]);
    const { kinds, failedIn, changes, planned } = JSON.parse(output);
    expect([changes, planned]).toEqual([[true], ["create extra"]]);
    expect(kinds).toContain("Deployment");
    expect(failedIn).toBe("a.yaml");
  });
});
