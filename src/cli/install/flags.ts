import type { Command } from "commander";
import { lazily, outputOption } from "../options.ts";

export function addInstallCommand(program: Command): void {
  program
    .command("install")
    .description("install the CRDs and RBAC; a CRD that someone else installed is left alone")
    .option("--crds-only", "leave out the namespace, account and roles")
    .option("--print", "print the objects and change nothing")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./action.ts")).installCommand));
}
