import { type Command, InvalidArgumentError, Option } from "commander";
import { lazily, outputOption } from "../options.ts";

export function addDailyCommands(program: Command): void {
  const control = (name: string, description: string, waitsFor: string): Command =>
    program
      .command(name)
      .description(description)
      .argument("[subscriptions...]", "names, or namespace/name")
      .option("-l, --selector <selector>", "choose by label, as with kubectl")
      .option("--all", "choose every Subscription of the namespace")
      .option("-A, --all-namespaces", "with -l or --all, look in every namespace")
      .option("--wait", `wait ${waitsFor}`)
      .addOption(timeoutOption());
  const load = (): Promise<typeof import("../commands/control.ts")> => import("../commands/control.ts");

  control("sync", "check the source and sync now", "for the result, and fail if the sync does").action(
    lazily(async () => (await load()).syncCommand),
  );
  control("pause", "stop all writes for Subscriptions", "until the last write has ended").action(
    lazily(async () => (await load()).pauseCommand),
  );
  control("resume", "end a pause", "for the sync that follows, and fail if it does").action(
    lazily(async () => (await load()).resumeCommand),
  );
  addImageSetCommands(program.command("imagesets").description("the OpenShift releases on offer, as ClusterImageSets"));
}

function addImageSetCommands(imagesets: Command): void {
  imagesets
    .command("list")
    .description("list ClusterImageSets in version order")
    .option("--channel <name>", "only those of this channel")
    .option("--arch <name>", "only those for this architecture")
    .addOption(new Option("--visible", "only those that the console offers").conflicts("hidden"))
    .option("--hidden", "only those that it does not")
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/image-sets-list.ts")).listCommand));

  imagesets
    .command("add")
    .description("add a ClusterImageSet of your own, which is never pruned")
    .argument("<version>", "a release, such as 4.18.3 or 4.18.3-aarch64")
    .option("--arch <name>", "multi, x86_64, aarch64, ppc64le or s390x")
    .option("--image <reference>", "the release image (default: OpenShift's own for that version and architecture)")
    .option("--name <name>", "the set's name (default: img<version>-<arch>)")
    .option("--channel <name>", "a value for its channel label")
    .option("--hidden", "keep it out of the console's list")
    .option("--dry-run", "have the server check it, and store nothing")
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/image-sets-add.ts")).addCommand));

  imagesets
    .command("switch")
    .description("take the sets from another channel, with no moment without them")
    .argument("<channel>", "fast, stable, candidate, or another folder beside the present one")
    .option("--from <subscription>", "the Subscription to switch from, where there are several")
    .option("--dry-run", "show what would happen, and change nothing")
    .addOption(timeoutOption())
    .action(lazily(async () => (await import("../commands/image-sets-switch.ts")).switchCommand));
}

const seconds: Record<string, number> = { s: 1, m: 60, h: 3600 };

function timeoutOption(): Option {
  return new Option("--timeout <duration>", "how long to wait, such as 90s or 1m30s")
    .default(300_000, "5m")
    .argParser((text) => {
      const spelled = /^\d+$/.test(text) ? `${text}s` : text;
      const parts = /^(\d{1,6}[smh])+$/.test(spelled) ? [...spelled.matchAll(/(\d+)(.)/g)] : [];
      const total = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (seconds[unit] ?? 0), 0);
      if (total === 0) throw new InvalidArgumentError("Give a duration above zero, such as 90s or 5m.");
      return total * 1000;
    });
}
