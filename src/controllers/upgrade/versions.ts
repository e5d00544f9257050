import semver from "semver";
import type { ClusterImageSet } from "../../api/cluster-image-set.ts";
import { groupBy } from "../../api/collections.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import type { HostedCluster, NodePool } from "../../api/provisioning/hypershift.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { hasTopology } from "../../api/topology/cluster.ts";
import type { OpenShiftFacts } from "../../api/upgrade/openshift-facts.ts";
import { classVersionsOf, declaredVersionOf, topologyConditionOf } from "../../clusterversion/cluster-api.ts";
import {
  hostedFactsOf,
  type InstallationObjects,
  indexInstallations,
  knownVersionOf,
  poolsByCluster,
} from "../../clusterversion/installations.ts";
import { releaseOf } from "../../subscription/image-sets/release.ts";
import { byName, isUnreachable } from "./selection.ts";

/** Where one cluster stands, as `fleetsync versions` and the dashboard show it. */
export interface ClusterVersionRow {
  /** A HostedCluster or Cluster that is no ManagedCluster has its namespace in front. */
  readonly name: string;
  readonly type: "OpenShift" | "Hosted" | "Cluster API";
  readonly version?: string | undefined;
  readonly channel?: string | undefined;
  readonly architecture?: string | undefined;
  /** Newest first. Undefined where nothing reports them. */
  readonly offered?: readonly string[] | undefined;
  readonly upgradeable?: boolean | undefined;
  readonly adminGates: readonly string[];
  /** The newest synced release or, for Cluster API, the newest that its class lists. */
  readonly newest?: string | undefined;
  readonly isBehind: boolean;
  readonly notes: readonly string[];
}

export interface FleetObjects extends InstallationObjects {
  readonly clusters: readonly ManagedCluster[];
  readonly imageSets: readonly ClusterImageSet[];
  readonly classes: readonly KubeObject[];
}

/** Clusters that are neither OpenShift nor Cluster API's are left out. */
export function versionRowsOf(objects: FleetObjects): ClusterVersionRow[] {
  const installationOf = indexInstallations(objects);
  const newestFor = newestReleases(objects.imageSets);
  const openShift = (
    name: string,
    type: "OpenShift" | "Hosted",
    facts: OpenShiftFacts,
    notes: Note[] = [],
  ): ClusterVersionRow => {
    const { version, channel, architecture, availableUpdates, notUpgradeable, adminGates, updatingTo, failing } = facts;
    const newest = newestFor(channel);
    const paused = facts.workerPools?.filter(({ pausedBy }) => pausedBy).map((pool) => pool.name) ?? [];
    return {
      name,
      type,
      version,
      channel,
      architecture,
      offered: availableUpdates,
      upgradeable: !notUpgradeable,
      adminGates,
      newest,
      isBehind: isOlder(version, newest),
      notes: present([
        updatingTo && `updating to ${updatingTo}`,
        failing !== undefined && `failing: ${failing}`,
        adminGates.length === 0 && notUpgradeable && `not upgradeable: ${notUpgradeable.message}`,
        paused.length > 0 && `paused pools: ${paused.join(", ")}`,
        ...notes,
      ]),
    };
  };
  const hostedRow = (
    name: string,
    hosted: HostedCluster,
    pools: readonly NodePool[],
    guest?: OpenShiftFacts,
  ): ClusterVersionRow => {
    const facts = hostedFactsOf(hosted, guest);
    const behind = pools.filter(({ status }) => isOlder(status?.version, facts.version));
    const row = openShift(
      name,
      "Hosted",
      facts,
      behind.map(({ metadata, status }) => `NodePool ${metadata.name} is at ${status?.version}`),
    );
    return { ...row, isBehind: row.isBehind || behind.length > 0 };
  };

  const registered = new Set<KubeObject | undefined>();
  const rows = objects.clusters.flatMap((cluster): ClusterVersionRow[] => {
    const { name } = cluster.metadata;
    const { facts, hosted, pools, topology } = installationOf(cluster);
    registered.add(hosted).add(topology);
    const unreachable = isUnreachable(cluster) && "unreachable, so this may be out of date";
    const version = knownVersionOf(cluster);
    if (hosted) return [hostedRow(name, hosted, pools, facts)];
    if (topology) return [topologyRow(name, topology, objects.classes)];
    if (facts) return [openShift(name, "OpenShift", facts, [unreachable])];
    if (!version) return [];
    const newest = newestFor(undefined);
    const notes = present(["its agent reports only the version", unreachable]);
    return [{ name, type: "OpenShift", version, adminGates: [], newest, isBehind: isOlder(version, newest), notes }];
  });
  const pools = poolsByCluster(objects.nodePools);
  for (const hosted of objects.hosted.filter((each) => !registered.has(each)))
    rows.push(hostedRow(fullName(hosted.metadata), hosted, pools.get(fullName(hosted.metadata)) ?? []));
  for (const cluster of objects.topologies.filter((each) => hasTopology(each) && !registered.has(each)))
    rows.push(topologyRow(fullName(cluster.metadata), cluster, objects.classes));
  return rows.sort((a, b) => byName(a.name, b.name));
}

export function notesOf({ adminGates, notes }: ClusterVersionRow): string {
  return present([adminGates.length > 0 && `open gates: ${adminGates.join(", ")}`, ...notes]).join("; ");
}

function topologyRow(name: string, cluster: KubeObject, classes: readonly KubeObject[]): ClusterVersionRow {
  const version = declaredVersionOf(cluster);
  const listed = classVersionsOf(cluster, classes).sort(semver.rcompare);
  const condition = topologyConditionOf(cluster);
  return {
    name,
    type: "Cluster API",
    version,
    offered: listed.length > 0 ? listed.filter((each) => isOlder(version, each)) : undefined,
    adminGates: [],
    newest: listed[0],
    isBehind: isOlder(version, listed[0]),
    notes: present([condition?.status === "False" && condition.message]),
  };
}

/** The newest release of a cluster's kind of channel, such as `stable`. If none is synced, the newest that is no candidate. */
function newestReleases(sets: readonly ClusterImageSet[]): (channel: string | undefined) => string | undefined {
  const releases = sets
    .filter(({ metadata }) => metadata.labels?.[imageSetLabels.hidden] === undefined)
    .flatMap((set) => {
      const version = releaseOf(set)?.version;
      return version ? [{ version, channel: set.metadata.labels?.[imageSetLabels.channel] }] : [];
    })
    .sort((a, b) => b.version.compare(a.version));
  const general = releases.find(({ channel, version }) => channel !== "candidate" && version.prerelease.length === 0);
  const byChannel = groupBy(releases, ({ channel }) => channel);
  return (channel) =>
    ((channel ? byChannel.get(channel.replace(/-[\d.]+$/, ""))?.[0] : undefined) ?? general)?.version.version;
}

function isOlder(version: string | undefined, than: string | undefined): boolean {
  const [a, b] = [semver.parse(version), semver.parse(than)];
  return a !== null && b !== null && a.compare(b) < 0;
}

type Note = string | false | undefined;

function present(notes: readonly Note[]): string[] {
  return notes.filter((note): note is string => Boolean(note));
}
