import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Tools } from "../src/sandbox/tools.ts";
import { Rig, type Running } from "./rig.ts";

export const clusterName = "cluster1";

/** Runs `measure` with a real agent that has joined the hub, from a control plane of its own. */
export async function withJoinedAgent<T>(
  hub: Rig,
  tools: Tools,
  measure: (spoke: Rig, agent: Running) => Promise<T>,
): Promise<T> {
  const spoke = await Rig.start(tools, join(hub.folder, "spoke"));
  const bootstrap = join(hub.folder, "bootstrap");
  // The output holds standard error too, which ends it with a warning.
  writeFileSync(bootstrap, (await hub.command("clusters", "token")).replace(/^Until .*$/m, ""));
  const agent = await spoke.run("agent", "--cluster-name", clusterName, "--bootstrap-kubeconfig", bootstrap);
  try {
    await hub.command("clusters", "accept", clusterName, "--wait", "1m");
    await hub.kubectl([
      "wait",
      `managedcluster/${clusterName}`,
      "--for=condition=ManagedClusterJoined",
      "--timeout=60s",
    ]);
    return await measure(spoke, agent);
  } finally {
    await agent.stop();
    await spoke.stop();
  }
}
