import semver from "semver";
import { type ConfigMap, configMaps } from "../api/builtin.ts";
import { findCondition } from "../api/conditions.ts";
import { asStored } from "../api/json.ts";
import type { Named } from "../api/object.ts";
import { truncate } from "../api/text.ts";
import { type ClusterVersion, clusterVersionName, clusterVersions } from "../api/upgrade/cluster-version.ts";
import {
  isWorkerPool,
  type MachineConfigPool,
  machineConfigPools,
  pausedForUpgrade,
} from "../api/upgrade/machine-config-pool.ts";
import { mostListed, type OpenShiftFacts } from "../api/upgrade/openshift-facts.ts";
import type { ListServed } from "../kube/served-objects.ts";
import { adminAcks, adminGates, openGates } from "./admin-gates.ts";

/** A cluster's own objects that say where it stands. */
export interface VersionObjects {
  readonly version: ClusterVersion;
  readonly gates?: ConfigMap["data"];
  readonly acknowledgements?: ConfigMap["data"];
  readonly pools?: readonly MachineConfigPool[];
}

/** Undefined on a cluster that is not OpenShift. */
export async function readFacts(list: ListServed): Promise<OpenShiftFacts | undefined> {
  const version = (await list<ClusterVersion>(clusterVersions)).find(
    ({ metadata }) => metadata.name === clusterVersionName,
  );
  if (!version) return undefined;
  const [gates, acknowledgements, pools] = await Promise.all([
    readConfigMap(list, adminGates),
    readConfigMap(list, adminAcks),
    list<MachineConfigPool>(machineConfigPools),
  ]);
  return factsOf({ version, gates: gates?.data, acknowledgements: acknowledgements?.data, pools });
}

export async function readConfigMap(list: ListServed, { namespace, name }: Named): Promise<ConfigMap | undefined> {
  return (await list<ConfigMap>(configMaps, { namespace, fieldSelector: `metadata.name=${name}` }))[0];
}

export function factsOf({
  version: { metadata, spec, status },
  gates,
  acknowledgements,
  pools = [],
}: VersionObjects): OpenShiftFacts {
  const [upgradeable, failing] = ["Upgradeable", "Failing"].map((type) => findCondition(status?.conditions, type));
  const rollout = rolloutOf(status);
  const workers = pools
    .filter(isWorkerPool)
    .map(poolFactsOf)
    .sort((a, b) => a.name.localeCompare(b.name));
  return asStored({
    clusterID: spec.clusterID,
    ...rollout,
    channel: spec.channel || undefined,
    upstream: spec.upstream ? truncate(spec.upstream, 300) : undefined,
    isStale: (status?.observedGeneration ?? 0) < (metadata.generation ?? 0) || undefined,
    architecture: architectureOf(status?.desired) ?? payloadArchitectureOf(status),
    notUpgradeable: upgradeable?.status === "False" ? objectionIn(upgradeable) : undefined,
    failing: failing?.status === "True" ? objectionIn(failing).message : undefined,
    adminGates: openGates(rollout.version ?? "", gates, acknowledgements)
      .sort()
      .slice(0, mostListed),
    workerPools: workers.length > 0 ? workers.slice(0, mostListed) : undefined,
  });
}

interface Release {
  readonly version?: string | undefined;
  readonly image?: string | undefined;
  readonly architecture?: unknown;
  readonly channels?: string[] | undefined;
}

/** What a ClusterVersion's status and a HostedCluster's `status.version` have in common. */
interface VersionStatus {
  readonly desired?: Release | undefined;
  readonly history?: readonly (Release & { state: string; verified: boolean })[] | undefined;
  readonly availableUpdates?: readonly Release[] | null | undefined;
  readonly conditionalUpdates?: readonly { release: Release }[] | undefined;
}

export function rolloutOf(
  status: VersionStatus | undefined,
): Pick<
  OpenShiftFacts,
  "version" | "verified" | "updatingTo" | "channels" | "availableUpdates" | "conditionalUpdates"
> {
  const [latest] = status?.history ?? [];
  const completed = status?.history?.find(({ state }) => state === "Completed");
  const versionsOf = (releases: readonly Release[]): string[] =>
    releases
      .flatMap(({ version }) => semver.valid(version) ?? [])
      .sort(semver.rcompare)
      .slice(0, mostListed);
  const availableUpdates = versionsOf(status?.availableUpdates ?? []);
  const conditional = versionsOf(status?.conditionalUpdates?.map(({ release }) => release) ?? []);
  return {
    version: completed?.version,
    verified: completed?.verified,
    updatingTo: latest === completed ? undefined : latest?.version,
    channels: status?.desired?.channels?.slice(0, mostListed),
    availableUpdates,
    // One whose risks do not apply to the cluster is in both lists.
    conditionalUpdates: conditional.filter((version) => !availableUpdates.includes(version)),
  };
}

export function objectionIn({
  reason = "",
  message = "",
}: {
  reason?: string | undefined;
  message?: string | undefined;
}): { reason: string; message: string } {
  return { reason: truncate(reason, 300), message: truncate(message.replace(/\s+/g, " "), 600) };
}

const tagNames: Readonly<Record<string, string>> = { amd64: "x86_64", arm64: "aarch64" };

/** As release tags spell it. Undefined for a single-architecture image that is named by its digest. */
export function architectureOf({ architecture, image = "" }: Release = {}): string | undefined {
  if (architecture === "Multi") return "multi";
  return /:\d[^:/@]*?-(multi|x86_64|aarch64|ppc64le|s390x)(@|$)/.exec(image)?.[1];
}

/** The cluster-version operator states a single architecture nowhere else. */
function payloadArchitectureOf(status: ClusterVersion["status"]): string | undefined {
  const accepted = findCondition(status?.conditions, "ReleaseAccepted");
  const name = / architecture="(\w{1,20})"/.exec(accepted?.message ?? "")?.[1]?.toLowerCase();
  return name && (Object.hasOwn(tagNames, name) ? tagNames[name] : name);
}

function poolFactsOf({
  metadata,
  spec,
  status,
}: MachineConfigPool): NonNullable<OpenShiftFacts["workerPools"]>[number] {
  const isOurs = metadata.annotations?.[pausedForUpgrade] !== undefined;
  return {
    name: metadata.name,
    pausedBy: spec?.paused ? (isOurs ? "upgrade" : "other") : undefined,
    isUpdated:
      spec?.configuration?.name === status?.configuration?.name && status?.updatedMachineCount === status?.machineCount,
  };
}
