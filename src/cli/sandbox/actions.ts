import { execFile, fork } from "node:child_process";
import { join } from "node:path";
import { Problem } from "../../api/problem.ts";
import { shellWord } from "../../api/text.ts";
import { Cluster } from "../../kube/cluster.ts";
import { loadClusterAccess } from "../../kube/kubeconfig.ts";
import { createLogger } from "../../kube/log.ts";
import { type Fleetsync, playFleetTour } from "../../sandbox/fleet-tour.ts";
import { executable } from "../../sandbox/process.ts";
import { askRunning, findRunning, registerRunning, stopRunning } from "../../sandbox/registry.ts";
import { playTour } from "../../sandbox/tour.ts";
import { startDashboard } from "../../ui/dashboard.ts";
import { interrupted, print, warn, withProgress } from "../terminal.ts";
import { type LocalHub, startLocalHub } from "./local-hub.ts";

export async function upCommand({ foreground, clusters }: { foreground?: boolean; clusters?: number }): Promise<void> {
  const running = await findRunning();
  if (running && clusters !== undefined) {
    throw new Problem(
      "SandboxRunning",
      "a sandbox is already up, and --clusters applies to a new one; first run: fleetsync sandbox down",
    );
  }
  if (running) return print(`The sandbox is already up.\n\n${running}\n\nTo stop it: fleetsync sandbox down`);
  if (!foreground) return detach(clusters ?? 0);
  const hub = await startLocalHub(withProgress, clusters);
  const ending = `To stop it: ${process.send ? "" : "Ctrl-C, or "}fleetsync sandbox down`;
  await serveUntilStopped(hub, ending);
}

export async function downCommand(): Promise<void> {
  print((await stopRunning()) ? "The sandbox is stopped and its data removed." : "No sandbox is running.");
}

export async function snapshotCommand(name: string): Promise<void> {
  await askRunning({ action: "snapshot", name });
  print(`Saved the hub's etcd as ${name}.`);
}

export async function restoreCommand(name: string | undefined, { empty }: { empty?: boolean }): Promise<void> {
  if (Boolean(name) === Boolean(empty)) throw new Problem("InvalidFlag", "give either a snapshot's name or --empty");
  await askRunning({ action: "restore", name });
  print(name ? `Restored the hub's etcd from ${name}.` : "The hub's etcd is empty.");
}

export async function tourCommand({ fleet }: { fleet?: boolean }): Promise<void> {
  const hub = await startLocalHub(withProgress, fleet ? 3 : 0);
  const fleetsync: Fleetsync = (args) =>
    new Promise((resolve) => {
      const command = [executable, "--kubeconfig", hub.kubeconfig, ...args];
      execFile(process.execPath, command, (_error, output, errors) => resolve(output + errors));
    });
  const suggestions = await (fleet ? playFleetTour(hub, fleetsync, print) : playTour(hub, print)).catch(
    async (error: unknown) => {
      await hub.stop();
      throw error;
    },
  );
  if (!fleet)
    print("\nFor a staged rollout to three clusters: npm start -- --fleet, or fleetsync sandbox tour --fleet");
  if (process.stdout.isTTY)
    return serveUntilStopped(hub, `Things to try:\n\n${suggestions}\n\nCtrl-C stops the sandbox.`);
  await hub.stop();
  print("\nThe sandbox is stopped. On a terminal it stays up for you to explore.");
}

async function serveUntilStopped(hub: LocalHub, ending: string): Promise<void> {
  const { kubeconfig } = hub;
  const cluster = new Cluster(loadClusterAccess({ kubeconfig }), createLogger("silent"));
  const dashboard = await startDashboard(cluster, { kubeconfig });
  const usage = usageText(hub, dashboard.url);
  const registration = await registerRunning(hub.folder, usage, hub.snapshots);
  const stopping = Promise.race([interrupted(), registration.stopRequested]);
  print(`\n${usage}\n\n${ending}`);
  process.send?.("up");
  await stopping;
  if (!process.send) warn("\nStopping the sandbox.");
  await dashboard.stop();
  await cluster.close();
  await hub.stop();
  registration.close();
}

/** Runs `up --foreground` in a process of its own, and shows its output until it is up. */
function detach(clusters: number): Promise<void> {
  const child = fork(
    executable,
    ["sandbox", "up", "--foreground", ...(clusters > 0 ? ["--clusters", `${clusters}`] : [])],
    {
      detached: true,
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    },
  );
  child.stdout?.pipe(process.stdout);
  child.stderr?.pipe(process.stderr);
  const stopChild = (): void => void child.kill();
  process.once("SIGINT", stopChild).once("SIGTERM", stopChild);
  return new Promise((resolve, reject) => {
    child.once("close", () => reject(new Problem("SandboxFailed", "the sandbox did not start")));
    child.once("message", () => {
      // One more turn of the event loop lets the last of its output through.
      setImmediate(() => {
        child.stdout?.destroy();
        child.stderr?.destroy();
        child.disconnect();
        child.unref();
        resolve();
      });
    });
  });
}

function usageText(
  { kubeconfig, tools, git, repositories, logFile, folder, members }: LocalHub,
  dashboard: string,
): string {
  return [
    "The control plane is real. Workloads are simulated: they report ready, but no container runs.",
    "So are Hive, HyperShift and Ansible. Curator Jobs and imported agents run as local processes.",
    "",
    `  Dashboard:     ${dashboard}`,
    `  Kubeconfig:    ${kubeconfig}`,
    `  Repositories:  ${join(git.root, "NAME")}, served at ${git.url}/NAME (${[...repositories.keys()].join(", ")})`,
    `  Log:           ${logFile}`,
    `  Pods' logs:    ${join(folder, "pods")}`,
    ...(members.length > 0
      ? [
          `  Contexts:      hub (current), ${members.map(({ name }) => name).join(", ")}; each cluster's node is simulated`,
          `  Agents' logs:  ${join(folder, "CLUSTER", "agent.log")}`,
        ]
      : []),
    "",
    "To use it from a shell:",
    "",
    `  export KUBECONFIG=${shellWord(kubeconfig)} REPOS=${shellWord(git.root)} GIT=${git.url}`,
    `  alias kubectl=${shellWord(shellWord(tools.kubectl))} helm=${shellWord(shellWord(tools.helm))} fleetsync=${shellWord(shellWord(executable))}`,
  ].join("\n");
}
