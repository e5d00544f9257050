import type { Command } from "commander";

export function addGenerateCommands(_program: Command): void {}
