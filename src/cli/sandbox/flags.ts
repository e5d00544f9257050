import type { Command } from "commander";
import { lazily, wholeNumberUpTo } from "../options.ts";

export function addSandboxCommands(program: Command): void {
  const sandbox = program.command("sandbox").description("a real local control plane, with sample repositories");
  sandbox
    .command("up")
    .description("start the sandbox in the background")
    .option("--clusters <count>", "also start this many clusters, each joined by its agent", wholeNumberUpTo(20))
    .option("--foreground", "stay attached, and stop on Ctrl-C")
    .action(lazily(async () => (await import("./actions.ts")).upCommand));
  sandbox
    .command("down")
    .description("stop the sandbox and remove its data")
    .action(lazily(async () => (await import("./actions.ts")).downCommand));
  sandbox
    .command("snapshot")
    .description("save the state of the hub's etcd, until the sandbox stops")
    .argument("<name>", "what to call it")
    .action(lazily(async () => (await import("./actions.ts")).snapshotCommand));
  sandbox
    .command("restore")
    .description("take the hub's etcd back to a snapshot, while fleetsync and its agents keep running")
    .argument("[name]", "the snapshot")
    .option("--empty", "start on an empty etcd instead, as a rebuilt hub does")
    .action(lazily(async () => (await import("./actions.ts")).restoreCommand));
  sandbox
    .command("tour")
    .description("start a sandbox and show fleetsync at work")
    .option("--fleet", "with three managed clusters: a plan, a staged rollout and a rollback")
    .action(lazily(async () => (await import("./actions.ts")).tourCommand));
}
