import type { StepName } from "../../api/curator/steps.ts";
import { stepVariables } from "../../controllers/curator/job.ts";
import { runStep } from "../../controllers/curator/steps/run-step.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { print } from "../terminal.ts";

export function curateCommand(action: StepName, name: string | undefined, flags: ClusterFlags): Promise<void> {
  // A container's first process ignores this signal unless it has a handler.
  process.once("SIGTERM", () => process.exit(143));
  return withCluster(flags, (cluster, namespace) =>
    runStep(cluster, {
      action,
      target: { namespace, name: name ?? namespace },
      job: process.env[stepVariables.job],
      container: process.env[stepVariables.container],
      releaseMirror: process.env[stepVariables.mirror],
      log: print,
    }),
  );
}
