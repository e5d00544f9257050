import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import type { UpgradeRequest } from "../../api/curator/run.ts";
import type { CurationStep, StepName } from "../../api/curator/steps.ts";
import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { type ClusterDeployment, isPausedInHive } from "../../api/provisioning/hive.ts";
import { howToAllow, importAnnotations, isTiedTo } from "../../api/provisioning/import.ts";
import { clusterCondition } from "../../api/registration/managed-cluster.ts";
import type { ClusterObjects } from "./cluster-objects.ts";
import { planHostedUpgrade } from "./steps/hosted-upgrade-rules.ts";
import { whyStopped } from "./steps/install.ts";

export interface Obstacle {
  readonly verdict: "wait" | "refuse";
  readonly why: string;
}

export interface PlannedSteps {
  readonly steps: readonly CurationStep[];
  readonly upgrade: UpgradeRequest | undefined;
  /** This hub imports provisioned clusters itself, so its rules decide whether one can join. */
  readonly importsClusters: boolean;
}

/** What would make one of the steps fail whatever the hooks before it did. */
export function findObstacle(
  curator: ClusterCurator,
  { steps, upgrade, importsClusters }: PlannedSteps,
  found: ClusterObjects,
): Obstacle | undefined {
  const has = (...names: StepName[]): boolean => steps.some(({ action }) => action && names.includes(action));
  const { deployment, hosted, pools } = found;
  if (deployment) {
    const needsMachines = has(
      "monitor-scale",
      "upgrade-cluster",
      "intermediate-upgrade-cluster",
      "final-upgrade-cluster",
    );
    if (needsMachines && deployment.spec?.powerState === "Hibernating")
      return refuse("the cluster is hibernating; set the ClusterDeployment's spec.powerState to Running first");
    return has("activate-and-monitor") ? refuseActivation(deployment) : undefined;
  }
  if (hosted && upgrade && has("upgrade-cluster")) {
    const plan = planHostedUpgrade(curator, upgrade, hosted, pools);
    const isNewChannel = upgrade.channel !== "" && upgrade.channel !== hosted.spec?.channel;
    if (plan.state === "refused" || (plan.state === "notOffered" && !isNewChannel)) return refuse(plan.why);
  }
  return importsClusters && has("monitor-import") ? findImportObstacle(found) : undefined;
}

export function refuse(why: string): Obstacle {
  return { verdict: "refuse", why };
}

function refuseActivation(deployment: ClusterDeployment): Obstacle | undefined {
  const { metadata, spec } = deployment;
  if (spec?.installed) return undefined;
  const again = "delete the ClusterDeployment, and create it again";
  if (spec?.installAttemptsLimit === 0 && !isPausedInHive(metadata))
    return refuse(
      `Hive stops for good when it sees installAttemptsLimit: 0; ${again} with the annotation ${annotations.hiveReconcilePause}: "true"`,
    );
  const stopped = whyStopped(deployment);
  return stopped ? refuse(`Hive has stopped for good (${stopped}); ${again}`) : undefined;
}

function findImportObstacle({ hosted, managed }: ClusterObjects): Obstacle | undefined {
  if (!hosted) return undefined;
  const { name, namespace = "" } = hosted.metadata;
  const subscription = hosted.metadata.annotations?.[annotations.hostingSubscription];
  if (!managed) {
    // A Subscription may bring it in a later wave, which waits for this cluster.
    if (subscription) return undefined;
    const needs = `spec.hubAcceptsClient: true and the annotation ${importAnnotations.from}: ${namespace}`;
    return { verdict: "wait", why: `there is no ManagedCluster ${name}; create it with ${needs}` };
  }
  if (isTiedTo(managed, { namespace, subscription }) || clusterCondition(managed, "joined")?.status === "True")
    return undefined;
  return refuse(
    `nothing ties the HostedCluster ${fullName(hosted.metadata)} to the ManagedCluster ${name}, so it would not be imported; ${howToAllow(name, namespace)}`,
  );
}
