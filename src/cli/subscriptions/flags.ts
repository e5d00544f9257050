import { type Command, Option } from "commander";
import { lazily, listOption, notEmpty, outputOption, timeoutOption } from "../options.ts";

export function addSubscriptionCommands(program: Command): void {
  program
    .command("status")
    .description("show Subscriptions, or one in detail")
    .argument("[subscription]", "a name, or namespace/name")
    .option("-A, --all-namespaces", "list every namespace (the default without -n)")
    .option("--clusters", "list the managed clusters of every Subscription, and not only of those in trouble")
    .option("-w, --watch", "keep showing it as it changes, until interrupted")
    .addOption(
      new Option("--exit-code", "exit with the worst verdict: 2 failed, 3 waiting, 4 unknown, 5 progressing").conflicts(
        "watch",
      ),
    )
    .addOption(outputOption())
    .action(lazily(async () => (await import("./status.ts")).statusCommand));

  program
    .command("approve")
    .description("show a Subscription's held deletions and release them, for that revision only")
    .argument("<subscription>", "a name, or namespace/name")
    .option("--revision <revision>", "fail unless this is the revision that is held", notEmpty)
    .option("--dry-run", "show what is held and release nothing")
    .option("-y, --yes", "do not ask first on a terminal")
    .action(lazily(async () => (await import("./approve.ts")).approveCommand));

  program
    .command("promote")
    .description("show the revision or the stage that waits for approval, with its commits and plan, and release it")
    .argument("<subscription>", "a name, or namespace/name")
    .option("--revision <revision>", "fail unless this is the revision that waits")
    .option("--stage <name>", "fail unless this is the stage that waits")
    .option("--dry-run", "show what waits and release nothing")
    .option("-y, --yes", "do not ask first on a terminal")
    .option("--wait", "wait until it is applied or the next stage needs approval, and fail if it fails")
    .addOption(timeoutOption())
    .option("--allow-remote-bases", "let the plan fetch bases and charts from outside the repository")
    .addOption(listOption("--local-root <folder>", "let Channels read repositories and folders under this one"))
    .action(lazily(async () => (await import("./promote.ts")).promoteCommand));

  const addCommand = (name: string, description: string, waitsFor: string): Command =>
    program
      .command(name)
      .description(description)
      .argument("[subscriptions...]", "names, or namespace/name")
      .option("-l, --selector <selector>", "choose by label, as with kubectl")
      .option("--all", "choose every Subscription of the namespace")
      .option("-A, --all-namespaces", "with -l or --all, look in every namespace")
      .option("--wait", `wait ${waitsFor}`)
      .addOption(timeoutOption());
  const load = (): Promise<typeof import("./sync-pause-resume.ts")> => import("./sync-pause-resume.ts");

  addCommand("sync", "check the source and sync now", "for the result, and fail if the sync does").action(
    lazily(async () => (await load()).syncCommand),
  );
  addCommand("pause", "stop all writes for Subscriptions", "until the last write has ended").action(
    lazily(async () => (await load()).pauseCommand),
  );
  addCommand("resume", "end a pause", "for the sync that follows, and fail if it does").action(
    lazily(async () => (await load()).resumeCommand),
  );
}

export function addRollbackCommand(program: Command): void {
  program
    .command("rollback")
    .description("pin a Subscription to its previous good revision")
    .argument("<subscription>", "a name, or namespace/name")
    .option("--to <revision>", "another revision from its history")
    .addOption(new Option("--list", "show the history and change nothing").conflicts(["to", "unpin"]))
    .addOption(new Option("--unpin", "follow what it followed before the rollback").conflicts("to"))
    .option("--dry-run", "say what would be pinned")
    .action(lazily(async () => (await import("./rollback.ts")).rollbackCommand));
}
