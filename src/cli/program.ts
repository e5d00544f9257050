import { Command, Option } from "commander";
import { addCuratorCommands } from "./definitions/curator.ts";
import { addDailyCommands } from "./definitions/daily.ts";
import { addFleetCommands } from "./definitions/fleet.ts";
import { addGenerateCommands } from "./definitions/generate.ts";
import { addOperateCommands } from "./definitions/operate.ts";
import { addPlanCommands } from "./definitions/plan.ts";
import { addSandboxCommands } from "./definitions/sandbox.ts";
import { addTopologyCommands } from "./definitions/topology.ts";
import { addUiCommand } from "./definitions/ui.ts";
import { addUpgradeCommands } from "./definitions/upgrade.ts";
import { addExamples } from "./examples.ts";
import { durationOfAtLeast, httpsUrl } from "./flag-values.ts";
import { lazily, listOption, outputOption } from "./options.ts";
import { description, version } from "./version.ts";

export function createProgram(): Command {
  const program = new Command("fleetsync")
    .description(description)
    .version(version)
    .option("--kubeconfig <file>", "the kubeconfig to use (default: as kubectl)")
    .option("--context <name>", "the kubeconfig context to use")
    .option("-n, --namespace <name>", "the namespace to use (default: the context's)")
    .configureHelp({ showGlobalOptions: true });
  addOperatorCommands(program);
  addSubscriptionCommands(program);
  addDailyCommands(program);
  addFleetCommands(program);
  addPlanCommands(program);
  addUpgradeCommands(program);
  addCuratorCommands(program);
  addTopologyCommands(program);
  addGenerateCommands(program);
  addOperateCommands(program);
  addUiCommand(program);
  addSandboxCommands(program);
  addExamples(program);
  return program;
}

function addOperatorCommands(program: Command): void {
  program
    .command("install")
    .description("install the CRDs and RBAC; a CRD that someone else installed is left alone")
    .option("--crds-only", "leave out the namespace, account and roles")
    .option("--print", "print the objects and change nothing")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./commands/install.ts")).installCommand));

  program
    .command("run")
    .description("run the controllers until interrupted")
    .addOption(listOption("--controllers <list>", "which to run: names, * for the defaults, -name to leave one out"))
    .option("--listen <host:port>", "serve /healthz, /readyz, /metrics and /webhook here (default: nowhere)")
    .option("--leader-elect", "work only while holding a Lease, so that several replicas can run")
    .option("--shard <name>", "serve only Subscriptions labelled fleetsync.io/shard=NAME, under a Lease of their own")
    .option("--lease-namespace <name>", "where the replicas meet (default: the pod's own, or fleetsync-system)")
    .option(
      "--lease-duration <duration>",
      "how long a silent leader is waited for (default: 15s)",
      durationOfAtLeast("3s"),
    )
    .addOption(
      listOption(
        "--trusted-namespace <name>",
        "may write anywhere (default: fleetsync-system, open-cluster-management, and the pod's own)",
      ),
    )
    .addOption(
      listOption(
        "--tenant-cluster-kind <kind>",
        "a cluster-scoped kind that tenants may apply (default: ClusterImageSet)",
      ),
    )
    .option("--default-service-account <name>", "the account as which tenants apply when they name none")
    .addOption(listOption("--local-root <folder>", "let Channels read repositories and folders under this one"))
    .addOption(
      listOption("--watch-namespace <pattern>", "serve only the Subscriptions of these namespaces; * matches anything"),
    )
    .option("--allow-remote-bases", "let kustomize and Helm fetch bases and charts from outside the repository")
    .addOption(
      listOption(
        "--cluster-auto-approval-users <list>",
        "approve these users' requests to join, and accept every new cluster",
      ),
    )
    .option("--curator-image <image>", "the image of curator Jobs (default: $IMAGE_URI)")
    .option("--allow-curator-containers", "let a ClusterCurator's overrideJob run containers of its own")
    .option("--agent-image <image>", "the image of the agent on imported clusters (default: the curator's)")
    .option(
      "--hub-url <url>",
      "this hub's API server as imported clusters reach it (default: the kubeconfig's)",
      httpsUrl,
    )
    .option("--cache-dir <folder>", "where fetched commits are kept (default: the user's cache)")
    .addOption(
      new Option("--log-level <level>", "how much to log").choices(["debug", "info", "warn", "error"]).default("info"),
    )
    .action(lazily(async () => (await import("./commands/run.ts")).runCommand));
}

function addSubscriptionCommands(program: Command): void {
  program
    .command("render")
    .description("print the objects in a file, folder or Git URL; needs no cluster")
    .argument("<source>", "a file, a folder, a Git URL, or - for standard input")
    .option(
      "--ref <ref>",
      "the branch, tag or commit to read (default: a folder's working files, or the remote's HEAD)",
    )
    .option("--path <path>", "the folder to read, from the source's root")
    .option("--allow-remote-bases", "let kustomize and Helm fetch bases and charts from outside the repository")
    .option("--kube-version <version>", "the Kubernetes version that charts are rendered for")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./commands/render.ts")).renderCommand));

  program
    .command("status")
    .description("show Subscriptions, or one in detail")
    .argument("[subscription]", "a name, or namespace/name")
    .option("-A, --all-namespaces", "list every namespace (the default without -n)")
    .option("--clusters", "list the managed clusters of every Subscription, and not only of those in trouble")
    .option("-w, --watch", "keep showing it as it changes, until interrupted")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./commands/status.ts")).statusCommand));

  program
    .command("approve")
    .description("show a Subscription's held deletions and release them, for that revision only")
    .argument("<subscription>", "a name, or namespace/name")
    .option("--revision <revision>", "fail unless this is the revision that is held")
    .option("--dry-run", "show what is held and release nothing")
    .option("-y, --yes", "do not ask first on a terminal")
    .action(lazily(async () => (await import("./commands/approve.ts")).approveCommand));
}
