import { Argument, type Command } from "commander";

export function addCompletionCommands(program: Command): void {
  program
    .command("completion")
    .description("print the script with which a shell completes commands and flags")
    .addArgument(new Argument("<shell>", "the shell").choices(["bash", "zsh", "fish"]))
    .action(async (shell: "bash" | "zsh" | "fish") => {
      process.stdout.write((await import("./complete.ts")).completionScripts[shell]);
    });

  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      const candidates = (await import("./complete.ts")).complete(program, words);
      process.stdout.write(candidates.map(({ word, description }) => `${word}\t${description}\n`).join(""));
    });
}
