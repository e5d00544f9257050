import type { Command } from "commander";
import { lazily, outputOption } from "../options.ts";

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("check a hub's CRDs, rights, Channels, agents and Deliveries, and say how to fix what is wrong")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./action.ts")).doctorCommand));
}
