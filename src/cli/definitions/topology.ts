import type { Command } from "commander";

export function addTopologyCommands(_program: Command): void {}
