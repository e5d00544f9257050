import type { Command } from "commander";

export function addOperateCommands(_program: Command): void {}
