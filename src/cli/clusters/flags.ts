import type { Command } from "commander";
import { durationOfAtLeast, httpsUrl, lazily, notEmpty, outputOption } from "../options.ts";

export function addClusterCommands(program: Command): void {
  const clusters = program.command("clusters").description("the clusters of this hub");
  clusters
    .command("list")
    .description("show the fleet, and who is waiting to join it")
    .option("-l, --selector <selector>", "only clusters with these labels")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./list.ts")).listCommand));
  clusters
    .command("export")
    .description("print the clusters' labels, claims and served kinds, for plan --offline; nothing in it is secret")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./export.ts")).exportCommand));
  clusters
    .command("token")
    .description("print a short-lived kubeconfig with which an agent can ask to join")
    .option("--ttl <duration>", "how long it is valid (default: 1h)", durationOfAtLeast("10m"))
    .option("--server <url>", "the hub's address as agents reach it (default: the kubeconfig's)", httpsUrl)
    .action(lazily(async () => (await import("./token.ts")).tokenCommand));
  clusters
    .command("accept")
    .description("show who is asking to join, approve the request and accept the cluster")
    .argument("<cluster>", "the cluster's name")
    .option("--request <name>", "the signing request to approve, where several are pending", notEmpty)
    .option("--wait <duration>", "wait this long for the agent to ask", durationOfAtLeast())
    .option("--dry-run", "show who is asking and change nothing")
    .option("-y, --yes", "do not ask first on a terminal")
    .action(lazily(async () => (await import("./accept.ts")).acceptCommand));
}
