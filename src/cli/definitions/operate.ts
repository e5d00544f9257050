import { Argument, type Command } from "commander";
import { lazily, outputOption } from "../options.ts";

export function addOperateCommands(program: Command): void {
  program
    .command("doctor")
    .description("check a hub's CRDs, rights, Channels and agents, and say how to fix what is wrong")
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/doctor.ts")).doctorCommand));

  program
    .command("uninstall")
    .description("remove the hub or an agent, and leave all that it applied in place")
    .option("--agent", "remove this cluster's agent instead of the hub")
    .option("--crds", "also delete Subscriptions, Channels and their CRDs, and our other CRDs that have no objects")
    .option("--dry-run", "show the steps and change nothing")
    .option("-y, --yes", "do not ask first on a terminal")
    .action(lazily(async () => (await import("../commands/uninstall.ts")).uninstallCommand));

  program
    .command("completion")
    .description("print the script with which a shell completes commands and flags")
    .addArgument(new Argument("<shell>", "the shell").choices(["bash", "zsh", "fish"]))
    .action(async (shell: "bash" | "zsh" | "fish") => {
      process.stdout.write((await import("../completion.ts")).completionScripts[shell]);
    });

  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      const candidates = (await import("../completion.ts")).complete(program, words);
      process.stdout.write(candidates.map(({ word, description }) => `${word}\t${description}\n`).join(""));
    });
}
