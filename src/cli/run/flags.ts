import { type Command, InvalidArgumentError } from "commander";
import { isMirror } from "../../api/upgrade/mirror.ts";
import { durationOfAtLeast, httpsUrl, lazily, listOption, logLevelOption } from "../options.ts";

export function addRunCommand(program: Command): void {
  program
    .command("run")
    .description("run the controllers until interrupted")
    .addOption(listOption("--controllers <list>", "which to run: names, * for the defaults, -name to leave one out"))
    .option("--listen <host:port>", "serve /healthz, /readyz, /metrics and /webhook here (default: nowhere)")
    .option("--leader-elect", "work only while holding a Lease, so that several replicas can run")
    .option("--shard <name>", "serve only Subscriptions labelled fleetsync.io/shard=NAME, under a Lease of their own")
    .option(
      "--lease-namespace <name>",
      "where the replicas meet (default: the pod's own, or fleetsync-system; kube-system for a hub that elects no leader)",
    )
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
    .addOption(
      listOption("--guarded-kind <kind>", "a Kind or Kind.group whose objects are deleted only after approval"),
    )
    .option(
      "--health-rules <namespace/name>",
      "the ConfigMap of health rules, or none (default: fleetsync-system/fleetsync-health-rules)",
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
    .addOption(
      listOption(
        "--notifier-host <pattern>",
        "a host or host:port that tenants' Notifiers may reach; * matches anything",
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
    .option(
      "--release-mirror <registry>",
      "where OpenShift's release images are mirrored: a host, or a repository",
      releaseMirror,
    )
    .option("--cache-dir <folder>", "where fetched commits are kept (default: the user's cache)")
    .addOption(logLevelOption())
    .action(lazily(async () => (await import("./action.ts")).runCommand));
}

function releaseMirror(text: string): string {
  if (isMirror(text)) return text;
  throw new InvalidArgumentError(
    "Give a registry such as mirror.example.com:5000, or a repository in it, with no scheme or tag.",
  );
}
