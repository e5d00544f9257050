import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { listenOnLoopback } from "../../src/sandbox/network.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { downloadRelease } from "../../src/sandbox/releases.ts";
import { ensureTools } from "../../src/sandbox/tools.ts";

const scratch = scratchFolder();
afterAll(() => scratch.remove());
const names = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "kustomize", "helm", "sops"];

function folderWith(name, programs) {
  const folder = join(scratch.path, name);
  mkdirSync(folder);
  for (const [program, script] of Object.entries(programs))
    writeFileSync(join(folder, program), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return folder;
}

test("FLEETSYNC_TOOLS comes before PATH", async () => {
  const PATH = folderWith("path", Object.fromEntries(names.map((name) => [name, ""])));
  const FLEETSYNC_TOOLS = folderWith("chosen", { etcd: "" });
  const tools = await ensureTools(() => expect.unreachable(), { PATH, FLEETSYNC_TOOLS, XDG_CACHE_HOME: scratch.path });
  expect([tools.etcd, tools.helm]).toEqual([join(FLEETSYNC_TOOLS, "etcd"), join(PATH, "helm")]);
});

test("when nothing can install them, the error says what is missing and what to do", async () => {
  vi.stubGlobal("fetch", () => Promise.reject(new Error("offline")));
  onTestFinished(() => vi.unstubAllGlobals());
  const env = {
    PATH: folderWith("bare", { conda: "echo no such package >&2; exit 1", kubectl: "" }),
    XDG_CACHE_HOME: join(scratch.path, "cache"),
  };
  const { message } = await ensureTools((_title, work) => work(), env).catch((error) => error);
  expect(message).toMatch(
    /needs etcd, kube-apiserver, kube-controller-manager, kustomize, helm.*conda: no such package.*FLEETSYNC_TOOLS.*fleetsync install/s,
  );
  expect(readdirSync(join(scratch.path, "cache/fleetsync"))).toEqual([]);
});

test("a release is installed only if it matches its published checksum", async () => {
  folderWith("release", { etcd: "real" });
  const tarball = execFileSync("tar", ["-cz", "-C", scratch.path, "release"]);
  const sum = createHash("sha256").update(tarball).digest("hex");
  const files = {
    "/etcd.tar.gz": tarball,
    "/good": `${"0".repeat(64)}  other.tar.gz\n${sum}  etcd.tar.gz\n`,
    "/bad": "0".repeat(64),
  };
  const server = createServer((request, response) => response.end(files[request.url]));
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  const bin = folderWith("bin", {});
  const download = (sums) =>
    downloadRelease(
      { program: "etcd", url: `${url}/etcd.tar.gz`, checksumUrl: url + sums, member: "release/etcd" },
      bin,
    );

  await expect(download("/bad")).rejects.toThrow("does not match its published checksum");
  expect(readdirSync(bin)).toEqual([]);
  await download("/good");
  expect(readFileSync(join(bin, "etcd"), "utf8")).toContain("real");
  expect(statSync(join(bin, "etcd")).mode & 0o111).toBe(0o111);
});
