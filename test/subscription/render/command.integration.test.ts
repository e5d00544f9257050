import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { fixturePath, Repository } from "../../../src/sandbox/repository.ts";
import { fleetsync } from "../../support/cli.ts";
import { configMap } from "../../support/manifests.ts";
import { findTools } from "../../support/plane.ts";
import { chart, folderOf, manifest } from "./support.ts";

beforeAll(findTools, 1_200_000);

async function items(args, options) {
  const { status, stdout, stderr } = await fleetsync(["render", ...args, "-o", "json"], options);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout).items;
}

test("a file prints as YAML that standard input reads back, with notes on standard error", async () => {
  const { path } = folderOf({ "a.txt": `${manifest("a", { on: "yes" })}---\nreplicas: 1\n` });
  const { stdout, stderr } = await fleetsync(["render", "a.txt"], { cwd: path });
  expect(stderr).toMatch(/a.txt:\d+: skipped/);
  expect(await items(["-"], { input: stdout })).toEqual([configMap("a", { on: "yes" })]);
});

test("with an error it prints no object, names every file, and fails", async () => {
  const { path } = folderOf({ "a.yaml": manifest("a"), "b.yaml": "kind: A", "c.yaml": "kind: A\n\tb: c" });
  const { status, stdout, stderr } = await fleetsync(["render", path]);
  expect([status, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/b.yaml:1: apiVersion is missing.*c.yaml:2: invalid YAML.*2 errors/s);
});

test("the sample's overlay reaches its base, at a branch and in the working files", async () => {
  const repository = await Repository.create(join(folderOf({}).path, "shop"), { from: fixturePath("shop") });
  repository.write({ "kustomize/production/kustomization.yaml": "resources: [../base]" });
  const replicas = async (...args) => (await items(args)).find(({ kind }) => kind === "Deployment").spec.replicas;
  expect(await replicas(repository.path, "--ref", "main", "--path", "kustomize/production")).toBe(3);
  expect(await replicas(join(repository.path, "kustomize/production"))).toBeUndefined();
});

test("a chart is rendered for --kube-version", async () => {
  const { path } = folderOf(chart({ a: manifest("v{{ .Capabilities.KubeVersion.Minor }}") }));
  expect(await items([path, "--kube-version", "1.27"])).toEqual([configMap("v27")]);
});

test.each([
  [["absent"], "absent is no file, folder or Git URL"],
  [[".", "--path", "absent"], "does not exist"],
  [[".", "--ref", "main"], "--ref needs the root of a Git repository"],
  [[".", "--kube-version", "new"], "--kube-version must look like"],
])("%j fails with a message", async (args, message) => {
  const result = await fleetsync(["render", ...args], { cwd: folderOf({}).path });
  expect(result).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(message) });
});
