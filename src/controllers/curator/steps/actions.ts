import type { StepName } from "../../../api/curator/steps.ts";
import { askToDeleteNamespace, destroy, detach, monitorDestroy } from "./destroy.ts";
import { runHooks } from "./hooks.ts";
import { monitorHostedUpgrade, upgradeHosted } from "./hosted-upgrade.ts";
import { activateAndMonitor, monitorImport, monitorInstall } from "./install.ts";
import { applyProvider } from "./providers.ts";
import { monitorScale } from "./scale.ts";
import { type Action, byType } from "./step.ts";
import { askForHop, monitorHop } from "./upgrade.ts";

function standalone(action: Action, hosted?: Action): Action {
  return byType({ hive: action, imported: action, ...(hosted && { hosted }) });
}

export const actions: Readonly<Record<Exclude<StepName, "done">, Action>> = {
  "applycloudprovider-aws": applyProvider("aws"),
  "applycloudprovider-gcp": applyProvider("gcp"),
  "applycloudprovider-azure": applyProvider("azure"),
  "applycloudprovider-vmware": applyProvider("vmware"),
  "applycloudprovider-ansible": applyProvider("ansible"),
  "prehook-ansiblejob": runHooks("prehook"),
  "posthook-ansiblejob": runHooks("posthook"),
  "activate-and-monitor": activateAndMonitor,
  monitor: monitorInstall,
  "monitor-import": monitorImport,
  "upgrade-cluster": standalone(askForHop("only"), upgradeHosted),
  "monitor-upgrade": standalone(monitorHop("only"), monitorHostedUpgrade),
  "intermediate-upgrade-cluster": standalone(askForHop("intermediate")),
  "intermediate-monitor-upgrade": standalone(monitorHop("intermediate")),
  "final-upgrade-cluster": standalone(askForHop("final")),
  "final-monitor-upgrade": standalone(monitorHop("final")),
  "monitor-scale": monitorScale,
  "destroy-cluster": destroy,
  "monitor-destroy": monitorDestroy,
  "detach-nowait": detach,
  "delete-cluster-namespace": askToDeleteNamespace,
};
