import { Argument, type Command } from "commander";
import { stepNames } from "../../api/curator/steps.ts";
import { lazily, outputOption } from "../options.ts";

export function addCuratorCommands(program: Command): void {
  program
    .command("curate")
    .description("run one step of a ClusterCurator, as the containers of its Job do")
    .addArgument(new Argument("<step>", "the step").choices(stepNames))
    .argument("[cluster]", "the name of the cluster and its curator (default: the namespace's)")
    .action(lazily(async () => (await import("./curate.ts")).curateCommand));

  const curations = program
    .command("curations")
    .description("show each ClusterCurator's latest curation, step by step")
    .argument("[cluster]", "only this cluster's")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./curations.ts")).curationsCommand));

  curations
    .command("retry")
    .description("resume a failed curation at the step that failed, without repeating the hooks that succeeded")
    .argument("<cluster>", "the curator's name, or NAMESPACE/NAME")
    .action(lazily(async () => (await import("./retry.ts")).retryCommand));
}
