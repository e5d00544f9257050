import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { executable, fleetsync } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { findTools } from "../support/plane.ts";

/** A temporary folder and a cache of its own, so that whatever the sandbox leaves can be seen. */
async function isolated() {
  const scratch = scratchFolder();
  onTestFinished(() => scratch.remove());
  const TMPDIR = join(scratch.path, "tmp");
  mkdirSync(TMPDIR);
  const env = {
    TMPDIR,
    XDG_CACHE_HOME: join(scratch.path, "cache"),
    FLEETSYNC_TOOLS: dirname((await findTools()).etcd),
  };
  const processes = () =>
    execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line.includes(TMPDIR));
  const leavesNothing = () => eventually(() => expect([processes(), readdirSync(TMPDIR)]).toEqual([[], []]));
  return { env, processes, leavesNothing };
}

test("the tour shows the main job and, off a terminal, exits", async () => {
  const { env, leavesNothing } = await isolated();
  const { status, stdout, stderr } = await fleetsync(["sandbox", "tour"], { env });
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(
    /img4\.20\.2-multi .* fast +true.*img4\.21\.0-multi .* fast +true.*img4\.20\.1-multi .* stable +true/s,
  );
  await leavesNothing();
});

test("up returns with a working cluster, and down removes it", async () => {
  const { env, leavesNothing } = await isolated();
  onTestFinished(() => fleetsync(["sandbox", "down"], { env }));
  const { stdout } = await fleetsync(["sandbox", "up"], { env });
  const kubeconfig = /export KUBECONFIG=(\S+)/.exec(stdout)[1];
  expect(await fleetsync(["status", "--kubeconfig", kubeconfig])).toMatchObject({
    status: 0,
    stderr: "No Subscriptions found.\n",
  });
  expect(await (await fetch(/Dashboard: +(\S+)/.exec(stdout)[1])).text()).toContain("<title>fleetsync</title>");
  expect((await fleetsync(["sandbox", "up"], { env })).stdout).toContain("already up");
  expect((await fleetsync(["sandbox", "down"], { env })).stdout).toContain("stopped");
  await leavesNothing();
});

test.each(["SIGINT", "SIGKILL"])("%s while it starts leaves no process or file", async (signal) => {
  const { env, processes, leavesNothing } = await isolated();
  const child = spawn(process.execPath, [executable, "sandbox", "up", "--foreground"], {
    env: { ...process.env, ...env },
    stdio: "ignore",
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  await eventually(() => expect(processes().join("\n")).toContain("kube-apiserver"));
  child.kill(signal);
  await once(child, "exit");
  await leavesNothing();
});
