import type { Command } from "commander";
import { lazily, listOption, outputOption } from "../options.ts";

export function addRenderCommand(program: Command): void {
  program
    .command("render")
    .description("print the objects in a file, folder or URL; needs no cluster")
    .argument("<source>", "a file, a folder, a URL of Git, oci:// or s3://, or - for standard input")
    .option(
      "--ref <ref>",
      "the branch, tag or commit to read, or an OCI digest or range (default: a folder's working files, or the remote's HEAD)",
    )
    .option("--path <path>", "the folder to read, from the source's root")
    .option("--plain-http", "reach an OCI registry without TLS")
    .option("--verify <file>", "refuse a commit unless it, or a tag of it, is signed by a PGP or SSH key in this file")
    .option("--credentials <file>", "log in with the Secret in this file, as a Channel would")
    .option("--allow-remote-bases", "let kustomize and Helm fetch bases and charts from outside the repository")
    .option("--kube-version <version>", "the Kubernetes version that charts are rendered for")
    .addOption(
      listOption("--subscription <files>", "render as the Subscription or SubscriptionSet in these files would"),
    )
    .option("--app <name>", "with a SubscriptionSet, which of its Subscriptions to render")
    .option("--cluster <name>", "with --subscription, the managed cluster to render for")
    .addOption(listOption("--label <key=value>", "a label of that cluster"))
    .addOption(listOption("--claim <name=value>", "a claim of that cluster"))
    .addOption(outputOption())
    .action(lazily(async () => (await import("./action.ts")).renderCommand));
}
