import type { Command } from "commander";
import { lazily } from "../options.ts";

export function addGenerateCommands(program: Command): void {
  program
    .command("generate")
    .description("fill in Cluster API templates")
    .command("yaml")
    .description("print a template with its variables replaced from the environment, as clusterctl does")
    .option("--from <source>", "a file, a URL, or - for standard input", "-")
    .option("--list-variables", "print the template's variables instead")
    .option("--config <file>", "a clusterctl configuration file with values (default: clusterctl's own)")
    .action(lazily(async () => (await import("./action.ts")).generateYamlCommand));
}
