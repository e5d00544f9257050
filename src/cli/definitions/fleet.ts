import { type Command, Option } from "commander";
import { durationOfAtLeast, httpsUrl, wholeNumberUpTo } from "../flag-values.ts";
import { lazily, listOption, outputOption } from "../options.ts";

export function addFleetCommands(program: Command): void {
  addAgentCommand(program);
  addClusterCommands(program);
}

function addAgentCommand(program: Command): void {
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
    .addOption(
      new Option("--log-level <level>", "how much to log").choices(["debug", "info", "warn", "error"]).default("info"),
    )
    .action(lazily(async () => (await import("../commands/agent.ts")).agentCommand));
}

function addClusterCommands(program: Command): void {
  const clusters = program.command("clusters").description("the clusters of this hub");
  clusters
    .command("list")
    .description("show the fleet, and who is waiting to join it")
    .option("-l, --selector <selector>", "only clusters with these labels")
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/clusters-list.ts")).listCommand));
  clusters
    .command("token")
    .description("print a short-lived kubeconfig with which an agent can ask to join")
    .option("--ttl <duration>", "how long it is valid (default: 1h)", durationOfAtLeast("10m"))
    .option("--server <url>", "the hub's address as agents reach it (default: the kubeconfig's)", httpsUrl)
    .action(lazily(async () => (await import("../commands/clusters-token.ts")).tokenCommand));
  clusters
    .command("accept")
    .description("show who is asking to join, approve the request and accept the cluster")
    .argument("<cluster>", "the cluster's name")
    .option("--request <name>", "the signing request to approve, where several are pending")
    .option("--wait <duration>", "wait this long for the agent to ask", durationOfAtLeast())
    .option("--dry-run", "show who is asking and change nothing")
    .option("-y, --yes", "do not ask first on a terminal")
    .action(lazily(async () => (await import("../commands/clusters-accept.ts")).acceptCommand));
}
