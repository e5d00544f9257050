import { type Command, InvalidArgumentError, Option } from "commander";
import { durationOfAtLeast, lazily, listOption } from "../options.ts";

/** As with `kubectl diff`, 1 means that there are changes. */
const failure = 2;

export function addPlanCommand(program: Command): void {
  program
    .command("plan")
    .description("show what a branch or a working folder would do on every cluster; exits 1 for changes, 2 for errors")
    .argument("[subscription]", "a name, or namespace/name (default: all that it could concern)")
    .addOption(
      new Option("--ref <ref>", "a branch, tag or commit (default: what each Subscription follows)").conflicts("dir"),
    )
    .option("--dir <folder>", "the root of a working copy, with its uncommitted changes")
    .option("--base <branch>", "leave out the Subscriptions that name another branch")
    .addOption(
      new Option("--verify", "have one agent of each group of clusters run a server dry run").conflicts("offline"),
    )
    .addOption(
      new Option("--verify-timeout <duration>", "how long to wait for an agent, up to 5m (default: 30s)")
        .argParser(verifyTimeoutOf)
        .implies({ verify: true })
        .conflicts("offline"),
    )
    .option("--offline", "use no cluster: compare with --against, by the Subscriptions under --hub-path")
    .option("--against <ref>", "with --offline, the branch, tag or commit that the clusters have")
    .addOption(listOption("--hub-path <folder>", "with --offline, where the repository has the hub's own objects"))
    .option("--clusters <file>", "with --offline, what `fleetsync clusters export` printed")
    .addOption(listOption("--trusted-namespace <name>", "as for run (default: the hub's own flag)"))
    .addOption(listOption("--tenant-cluster-kind <kind>", "likewise"))
    .addOption(listOption("--guarded-kind <kind>", "likewise"))
    .option("--default-service-account <name>", "likewise")
    .option("--allow-remote-bases", "let kustomize and Helm fetch bases and charts from outside the repository")
    .addOption(listOption("--local-root <folder>", "let Channels read repositories and folders under this one"))
    .addOption(
      new Option("-o, --output <format>", "print for a program or a pull request").choices([
        "json",
        "yaml",
        "markdown",
      ]),
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : failure))
    .hook("preAction", () => {
      process.exitCode = failure;
    })
    .action(lazily(async () => (await import("./action.ts")).planCommand));
}

/** The hub deletes a request after twice the longest. */
function verifyTimeoutOf(text: string): number {
  const timeout = durationOfAtLeast("1s")(text);
  if (timeout > 300_000) throw new InvalidArgumentError("Give at most 5m.");
  return timeout;
}
