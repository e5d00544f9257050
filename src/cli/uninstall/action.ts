import { systemNamespace } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { agentNamespace } from "../../api/registration/keys.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { confirm, print, withProgress } from "../terminal.ts";
import { agentSteps } from "./agent.ts";
import { hubSteps } from "./hub.ts";

interface Flags extends ClusterFlags {
  agent?: boolean;
  crds?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

export async function uninstallCommand(flags: Flags): Promise<void> {
  const { agent, crds = false, namespace = agent ? agentNamespace : systemNamespace } = flags;
  await withCluster(flags, async (cluster) => {
    const steps = await (agent ? agentSteps : hubSteps)(cluster, namespace, crds);
    for (const { title } of steps) print(title);
    if (!steps.some(({ run }) => run)) return print("Nothing to remove.");
    if (flags.dryRun) return;
    if (!flags.yes && !(await confirm(`Do this at ${cluster.client.connection.server}?`)))
      throw new Problem("Cancelled", "nothing was removed");
    await withProgress("Uninstalling", async () => {
      for (const { run } of steps) await run?.();
    });
    print(`What fleetsync applied is still there, and so is the namespace ${namespace}.`);
  });
}
