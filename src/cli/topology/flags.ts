import type { Command } from "commander";
import { lazily } from "../options.ts";

const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addTopologyCommands(program: Command): void {
  addPlanCommand(program);
  addPlanCommand(program.command("alpha").description("clusterctl's spelling of topology plan"));
  program
    .command("get")
    .description("read what Cluster API keeps for a workload cluster")
    .command("kubeconfig")
    .description("print a workload cluster's admin kubeconfig")
    .argument("<cluster>", "the Cluster's name")
    .option("--kubeconfig-context <name>", "the same as --context")
    .action(lazily(async () => (await import("./kubeconfig.ts")).kubeconfigCommand));
}

function addPlanCommand(parent: Command): void {
  parent
    .command("topology")
    .description("Cluster API's ClusterClasses, and the Clusters made from them")
    .command("plan")
    .description("show what new or edited classes, templates and Clusters would create, modify and delete")
    .requiredOption(
      "-f, --file <file>",
      "a file or folder of changed objects, or - for standard input; repeatable",
      repeatable,
    )
    .option("-o, --output-directory <folder>", "write the created objects and the differences here")
    .option("-c, --cluster <name>", "plan only this one of the affected Clusters")
    .option("--offline", "use no cluster, even if there is a kubeconfig")
    .option("--live <file>", "take what exists from this file or folder instead of a cluster; repeatable", repeatable)
    .option("--kubeconfig-context <name>", "the same as --context")
    .action(lazily(async () => (await import("./action.ts")).planCommand));
}
