import semver from "semver";
import { type ClusterCurator, type Curation, curationSpecOf } from "../../api/curator/cluster-curator.ts";
import { type ClusterType, runOf, type UpgradeRequest } from "../../api/curator/run.ts";
import type { StepName } from "../../api/curator/steps.ts";
import { fullName } from "../../api/object.ts";
import { claimsOf } from "../../api/registration/managed-cluster.ts";
import { openShiftClaims } from "../../api/upgrade/cluster-version.ts";
import { completedVersion } from "../../clusterversion/hosted.ts";
import { type ClusterObjects, hasOwnNamespace, typeOf } from "./cluster-objects.ts";
import { type Flow, readOverrideJob } from "./override-job.ts";
import type { CurationRequest } from "./request.ts";
import { chosenPools } from "./steps/hosted-upgrade-rules.ts";

const mainSteps: Record<Curation, StepName[]> = {
  install: ["activate-and-monitor", "monitor-import"],
  upgrade: ["upgrade-cluster", "monitor-upgrade"],
  scale: ["monitor-scale"],
  destroy: ["destroy-cluster", "monitor-destroy"],
  "delete-cluster-namespace": [],
};

const twoHops: StepName[] = [
  "intermediate-upgrade-cluster",
  "intermediate-monitor-upgrade",
  "final-upgrade-cluster",
  "final-monitor-upgrade",
];

/** The steps that serve a request. Throws a Problem if its overrideJob cannot be used. */
export function flowOf(curator: ClusterCurator, request: CurationRequest, allowOwnContainers: boolean): Flow {
  const { curation, posthookOnly, upgrade } = request;
  const { overrideJob, prehook, posthook } = curationSpecOf(curator, curation);
  const of = (actions: StepName[]): Flow => ({ steps: actions.map((action) => ({ name: action, action })) });
  if (posthookOnly) return of(["posthook-ansiblejob"]);
  if (overrideJob)
    return readOverrideJob(overrideJob, `spec.${curation}.overrideJob`, curator.metadata.name, allowOwnContainers);

  const hasHooks = upgrade?.desiredUpdate !== "";
  return of([
    ...(hasHooks && prehook?.length ? (["prehook-ansiblejob"] as const) : []),
    ...(upgrade?.intermediateUpdate ? twoHops : mainSteps[curation]),
    ...(hasHooks && posthook?.length ? (["posthook-ansiblejob"] as const) : []),
  ]);
}

export type Admission =
  | { readonly verdict: "start"; readonly clusterType: ClusterType | undefined }
  | { readonly verdict: "wait" | "refuse" | "skip"; readonly why: string };

/** Whether a Job should start. What is bound to fail is refused here, before any hook has run. */
export function admit(curator: ClusterCurator, request: CurationRequest, found: ClusterObjects): Admission {
  const { metadata } = curator;
  const { curation, posthookOnly, upgrade } = request;
  const clusterType = typeOf(metadata, found);
  const curationSpec = curationSpecOf(curator, curation);
  const start: Admission = { verdict: "start", clusterType };
  if (posthookOnly) return curationSpec.posthook?.length ? start : refuse(`spec.${curation}.posthook is empty`);

  const kinds = hasOwnNamespace(metadata) ? "ClusterDeployment or HostedCluster" : "HostedCluster";
  const absence = `there is no ${kinds} ${fullName(metadata)}`;
  const isProvisioned = clusterType === "hive" || clusterType === "hosted";
  if (curation === "destroy" && !isProvisioned) {
    // Waiting would destroy the next cluster that is created under this name.
    if (clusterType === undefined) return { verdict: "skip", why: absence };
    return curationSpec.overrideJob ? start : refuse(`${absence}; to detach the cluster, delete its ManagedCluster`);
  }
  if (curation === "upgrade" ? !clusterType : !isProvisioned) return { verdict: "wait", why: absence };
  if (curation === "install" && isReverted(curator, found))
    return { verdict: "skip", why: "the cluster is already installed; to run the hooks anyway, ask once more" };
  if (curationSpec.overrideJob || !upgrade) return start;
  const vendor = found.managed?.metadata.labels?.vendor ?? "auto-detect";
  if (clusterType === "imported" && !/^(OpenShift|auto-detect)/.test(vendor))
    return refuse(`only OpenShift can be upgraded, and the cluster's label vendor is ${vendor}`);

  const refusal = refuseUpgrade(upgrade, clusterType === "hosted", versionOf(clusterType, found));
  if (refusal) return refuse(refusal);
  return isReached(upgrade, clusterType, found)
    ? { verdict: "skip", why: `the cluster is already at ${upgrade.desiredUpdate}` }
    : start;
}

function refuse(why: string): Admission {
  return { verdict: "refuse", why };
}

/** Reverting the commit that asked for an upgrade or a scale brings back the `install` that it replaced. */
function isReverted(curator: ClusterCurator, { deployment, hosted }: ClusterObjects): boolean {
  const isInstalled = deployment ? deployment.spec?.installed : hosted && completedVersion(hosted);
  return Boolean(isInstalled) && (runOf(curator)?.curation ?? "install") !== "install";
}

function versionOf(type: ClusterType | undefined, { hosted, managed }: ClusterObjects): string | undefined {
  return type === "hosted" && hosted ? completedVersion(hosted) : managed && claimsOf(managed)[openShiftClaims.version];
}

function refuseUpgrade(asked: UpgradeRequest, isHosted: boolean, current: string | undefined): string | undefined {
  const { desiredUpdate, intermediateUpdate, channel, upstream, upgradeType } = asked;
  if (!desiredUpdate && !channel && !upstream) return "spec.upgrade needs desiredUpdate, channel or upstream";
  const malformed = (["desiredUpdate", "intermediateUpdate"] as const).find(
    (field) => asked[field] && semver.valid(asked[field]) !== asked[field],
  );
  if (malformed) return `spec.upgrade.${malformed} must be a full version, such as 4.19.11`;

  const foreign = (
    isHosted ? (["intermediateUpdate", "upstream"] as const) : (["upgradeType", "nodePoolNames"] as const)
  ).find((field) => asked[field].length > 0);
  if (foreign)
    return `spec.upgrade.${foreign} is ${isHosted ? "not" : "only"} supported for hosted clusters; remove it`;
  if (upgradeType === "NodePools") return desiredUpdate ? undefined : "upgradeType NodePools needs desiredUpdate";

  const from = semver.parse(current);
  if (from && desiredUpdate && semver.lt(desiredUpdate, from))
    return `the cluster is at ${from}, and cannot go back to ${desiredUpdate}`;
  if (!intermediateUpdate) return undefined;
  const [first, second] = [new semver.SemVer(intermediateUpdate), new semver.SemVer(desiredUpdate)];
  const follows = (later: semver.SemVer, earlier: semver.SemVer): boolean =>
    later.major === earlier.major && later.minor === earlier.minor + 1;
  // A cluster that has made the first hop may try the second again.
  const isOnTheWay = !from || follows(first, from) || semver.gte(from, first);
  return follows(second, first) && isOnTheWay
    ? undefined
    : `each hop must raise the minor version by one, which ${[current, first, second].filter(Boolean).join(" to ")} does not`;
}

function isReached(asked: UpgradeRequest, type: ClusterType | undefined, found: ClusterObjects): boolean {
  const { desiredUpdate, channel, upstream, upgradeType, nodePoolNames } = asked;
  if (!desiredUpdate) return false;
  if (type !== "hosted") return !channel && !upstream && versionOf(type, found) === desiredUpdate;

  const [latest] = found.hosted?.status?.version?.history ?? [];
  const pools = chosenPools(asked, found.pools);
  const controlPlaneIs =
    latest?.state === "Completed" &&
    latest.version === desiredUpdate &&
    (!channel || found.hosted?.spec?.channel === channel);
  return (
    (upgradeType === "NodePools" || controlPlaneIs) &&
    (upgradeType === "ControlPlane" || pools.length >= nodePoolNames.length) &&
    pools.every(({ status }) => status?.version === desiredUpdate)
  );
}
