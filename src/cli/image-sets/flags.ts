import { type Command, Option } from "commander";
import { lazily, outputOption, timeoutOption } from "../options.ts";

export function addImageSetCommands(program: Command): void {
  const imagesets = program.command("imagesets").description("the OpenShift releases on offer, as ClusterImageSets");
  imagesets
    .command("list")
    .description("list ClusterImageSets in version order")
    .option("--channel <name>", "only those of this channel")
    .option("--arch <name>", "only those for this architecture")
    .addOption(new Option("--visible", "only those that the console offers").conflicts("hidden"))
    .option("--hidden", "only those that it does not")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./list.ts")).listCommand));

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
    .action(lazily(async () => (await import("./add.ts")).addCommand));

  imagesets
    .command("switch")
    .description("take the sets from another channel, with no moment without them")
    .argument("<channel>", "fast, stable, candidate, or another folder beside the present one")
    .option("--from <subscription>", "the Subscription to switch from, where there are several")
    .option("--dry-run", "show what would happen, and change nothing")
    .addOption(timeoutOption())
    .action(lazily(async () => (await import("./switch.ts")).switchCommand));
}
