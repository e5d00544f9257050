import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { runProgram } from "../../../src/subscription/render/builder/program.ts";
import { inWorkspace } from "../../../src/subscription/render/builder/workspace.ts";
import { eventually } from "../../support/eventually.ts";
import { chart, folderOf, render } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

/** Puts a shell script in Helm's place, since these tests are about how any program is run. */
function standIn(script) {
  const { path } = folderOf({ helm: `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}` });
  chmodSync(join(path, "helm"), 0o755);
  vi.stubEnv("FLEETSYNC_TOOLS", path);
  return path;
}

const run = (options = {}, files = new Map()) =>
  inWorkspace(files, (workspace) =>
    runProgram({ program: "helm", args: [], workspace, file: "Chart.yaml", ...options }),
  );

test("a missing program is named, with the remedy", async () => {
  for (const name of ["PATH", "FLEETSYNC_TOOLS", "XDG_CACHE_HOME"]) vi.stubEnv(name, folderOf({}).path);
  await expect(render(chart({}))).rejects.toThrow(
    "app/Chart.yaml: building this needs the program helm; install it on PATH",
  );
});

test("a program gets none of our environment, its arguments as they are, and a folder that is then removed", async () => {
  standIn('echo "$HOME"; echo "$1"; env');
  vi.stubEnv("OUR_TOKEN", "private");
  vi.stubEnv("HTTPS_PROXY", "private");
  const { output } = await run({ args: ["$HOME; a b"] });
  const [home, argument] = output.split("\n");
  expect(output).not.toContain("private");
  expect(argument).toBe("$HOME; a b");
  expect(home).toContain("fleetsync-build-");
  expect(existsSync(home)).toBe(false);
  expect((await run({ online: true })).output.match(/.*private/g)).toEqual(["HTTPS_PROXY=private"]);
});

test("at the deadline a program and its children are stopped, and the failure is one to retry", async () => {
  standIn("sleep 600 & wait");
  await expect(run({ seconds: 0.2 })).rejects.toMatchObject({
    reason: "FetchFailed",
    message: "Chart.yaml: helm did not finish in 0.2 s",
  });
});

test("a program's memory is limited", async () => {
  standIn("ulimit -d");
  expect(await run()).toEqual({ output: `${2048 * 1024}\n` });
});

test("endless output is cut off", async () => {
  standIn("exec cat /dev/zero");
  await expect(run()).rejects.toThrow("helm printed more than 64 MiB");
});

test("only so many programs run at once, and an abort ends both those and the ones that wait", async () => {
  const log = join(standIn('echo >> "$0.log"; exec sleep 600'), "helm.log");
  const abort = new AbortController();
  const runs = Promise.allSettled(Array.from({ length: 10 }, () => run({ signal: abort.signal })));
  await eventually(() => expect(readFileSync(log).length).toBeGreaterThanOrEqual(2));
  abort.abort(new Error("superseded"));
  expect((await runs).map(({ reason }) => reason.message)).toEqual(Array(10).fill("superseded"));
  expect(readFileSync(log).length).toBeLessThanOrEqual(8);
});

test("a file's name cannot lead out of the workspace", async () => {
  await expect(run({}, new Map([["a/../../b", Buffer.alloc(0)]]))).rejects.toThrow("cannot have this name");
});
