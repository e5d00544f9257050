import type { Command } from "commander";
import { lazily } from "../options.ts";

export function addUninstallCommand(program: Command): void {
  program
    .command("uninstall")
    .description("remove the hub or an agent, and leave all that it applied in place")
    .option("--agent", "remove this cluster's agent instead of the hub")
    .option(
      "--crds",
      "also delete Subscriptions, Channels, Deliveries and their CRDs, and our other CRDs that have no objects",
    )
    .option("--dry-run", "show the steps and change nothing")
    .option("-y, --yes", "do not ask first on a terminal")
    .action(lazily(async () => (await import("./action.ts")).uninstallCommand));
}
