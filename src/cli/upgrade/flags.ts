import type { Command } from "commander";
import { durationOfAtLeast, lazily, outputOption } from "../options.ts";

export function addUpgradeCommands(program: Command): void {
  program
    .command("versions")
    .description("list each cluster's version, what it is offered and what holds it back, beside the newest release")
    .option("--behind", "only clusters that are older than the newest release")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./versions.ts")).versionsCommand));
  const upgrade = program.command("upgrade").description("upgrades of OpenShift clusters and their operators");
  upgrade
    .command("plan")
    .description("show the order of an upgrade's clusters, each one's hops and window, and what stands in the way")
    .argument("[upgrade]", "a ManagedClustersUpgrade on the hub: a name, or namespace/name")
    .option("-f, --filename <file>", "a file of upgrades that need not be applied yet, or - for standard input")
    .option("--no-probe", "go by what the hub knows, and do not ask the clusters")
    .option(
      "--timeout <duration>",
      "how long to wait for the clusters' answers (default: 30s)",
      durationOfAtLeast("1s"),
    )
    .option("--strict", "fail if there is any warning")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./plan.ts")).planCommand));
  upgrade
    .command("status")
    .description("show upgrades, or one cluster by cluster")
    .argument("[upgrade]", "a name, or namespace/name")
    .option("-A, --all-namespaces", "list every namespace (the default without -n)")
    .option("-w, --watch", "print each change; with a name, until that upgrade ends, and fail unless it is complete")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./status.ts")).statusCommand));
}
