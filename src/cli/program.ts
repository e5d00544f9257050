import { Command } from "commander";
import { description, version } from "../runtime/version.ts";
import { addAgentCommand } from "./agent/flags.ts";
import { addClusterCommands } from "./clusters/flags.ts";
import { addCompletionCommands } from "./completion/flags.ts";
import { addCuratorCommands } from "./curator/flags.ts";
import { addDoctorCommand } from "./doctor/flags.ts";
import { addExamples } from "./examples.ts";
import { addGenerateCommands } from "./generate/flags.ts";
import { addImageSetCommands } from "./image-sets/flags.ts";
import { addInstallCommand } from "./install/flags.ts";
import { addPlanCommand } from "./plan/flags.ts";
import { addRenderCommand } from "./render/flags.ts";
import { addRunCommand } from "./run/flags.ts";
import { addSandboxCommands } from "./sandbox/flags.ts";
import { addRollbackCommand, addSubscriptionCommands } from "./subscriptions/flags.ts";
import { addTopologyCommands } from "./topology/flags.ts";
import { addUiCommand } from "./ui/flags.ts";
import { addUninstallCommand } from "./uninstall/flags.ts";
import { addUpgradeCommands } from "./upgrade/flags.ts";

/** Loads only each subject's `flags.ts`. A command's action is loaded when it runs. */
export function createProgram(): Command {
  const program = new Command("fleetsync")
    .description(description)
    .version(version)
    .option("--kubeconfig <file>", "the kubeconfig to use (default: as kubectl)")
    .option("--context <name>", "the kubeconfig context to use")
    .option("-n, --namespace <name>", "the namespace to use (default: the context's)")
    .configureHelp({ showGlobalOptions: true });
  addInstallCommand(program);
  addRunCommand(program);
  addRenderCommand(program);
  addSubscriptionCommands(program);
  addImageSetCommands(program);
  addAgentCommand(program);
  addClusterCommands(program);
  addPlanCommand(program);
  addRollbackCommand(program);
  addUpgradeCommands(program);
  addCuratorCommands(program);
  addTopologyCommands(program);
  addGenerateCommands(program);
  addDoctorCommand(program);
  addUninstallCommand(program);
  addCompletionCommands(program);
  addUiCommand(program);
  addSandboxCommands(program);
  addExamples(program);
  return program;
}
