import type { Command } from "commander";

export function addCuratorCommands(_program: Command): void {}
