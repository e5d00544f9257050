import type { Command } from "commander";
import { durationOfAtLeast, httpsUrl, lazily, listOption, logLevelOption, wholeNumberUpTo } from "../options.ts";

export function addAgentCommand(program: Command): void {
  program
    .command("agent")
    .description("join this cluster to a hub and apply its work, until interrupted")
    .requiredOption("--cluster-name <name>", "this cluster's name on the hub")
    .requiredOption("--bootstrap-kubeconfig <file>", "how to reach the hub until it issues a certificate")
    .option("--listen <host:port>", "serve /healthz, /readyz and /metrics here (default: nowhere)")
    .option(
      "--eviction-grace <duration>",
      "how long a work may be missing from the hub before its objects go (default: 1h)",
      durationOfAtLeast(),
    )
    .addOption(
      listOption(
        "--feature-gates <list>",
        "NAME=true|false, for AddonManagement (default: false) and ClusterClaim (default: true)",
      ),
    )
    .option("--agent-id <id>", "the agent's name in its certificate (default: the stored one, or a random one)")
    .option(
      "--certificate-lifetime <duration>",
      "the lifetime to ask for (default: the signer's)",
      durationOfAtLeast("1h"),
    )
    .option(
      "--cluster-url <url>",
      "an address of this cluster's API server, to publish on the hub",
      (url: string, earlier: string[] = []) => [...earlier, httpsUrl(url)],
    )
    .addOption(listOption("--cluster-annotation <key=value>", "for the ManagedCluster, if the agent creates it"))
    .option(
      "--max-custom-cluster-claims <count>",
      "how many unreserved claims to report (default: 20)",
      wholeNumberUpTo(1000),
    )
    .addOption(listOption("--reserved-cluster-claim-suffixes <list>", "claims that end so are always reported"))
    .addOption(logLevelOption())
    .action(lazily(async () => (await import("./action.ts")).agentCommand));
}
