import type { Command } from "commander";
import { lazily, wholeNumberUpTo } from "../options.ts";

export function addUiCommand(program: Command): void {
  program
    .command("ui")
    .description("serve a live, read-only dashboard on loopback until interrupted; of every namespace without -n")
    .option("--port <number>", "the port, or 0 for any (default: 7480 if it is free)", wholeNumberUpTo(65535))
    .action(lazily(async () => (await import("./action.ts")).uiCommand));
}
