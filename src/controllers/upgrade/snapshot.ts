import { type ClusterImageSet, clusterImageSets } from "../../api/cluster-image-set.ts";
import { fullName } from "../../api/object.ts";
import { type Placement, placements } from "../../api/placement/placement.ts";
import { decisionLabels, type PlacementDecision, placementDecisions } from "../../api/placement/placement-decision.ts";
import type { Decided } from "../../api/placement/settled.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { isSubscriptionMark, markOn } from "../../apply/rules/ownership.ts";
import { readTopologyParts, type TopologyParts } from "../../clusterversion/cluster-api.ts";
import {
  type InstallationObjects,
  noInstallationObjects,
  readInstallationObjects,
} from "../../clusterversion/installations.ts";
import type { ListServed } from "../../kube/served-objects.ts";
import { isKubernetes } from "./platform/choose.ts";
import type { UpgradeSettings } from "./settings.ts";
import type { InheritedWindow } from "./windows.ts";

/** What an upgrade needs of the kinds that a hub may lack. */
export interface RelatedObjects {
  readonly installations: InstallationObjects;
  readonly topologyParts: ReadonlyMap<string, TopologyParts>;
  readonly imageSets: readonly ClusterImageSet[];
  readonly placement: Decided | undefined;
  readonly inheritedWindow: InheritedWindow | undefined;
}

export interface UpgradeSnapshot extends RelatedObjects {
  readonly upgrade: ManagedClustersUpgrade;
  readonly settings: UpgradeSettings;
  readonly clusters: readonly ManagedCluster[];
  /** Everyone's works that upgrade a cluster. */
  readonly works: readonly ManifestWork[];
  /** By cluster, the other upgrade that has started on it. Its works may not be in the cache yet. */
  readonly claims: ReadonlyMap<string, string>;
  readonly undelivered: ReadonlyMap<string, string>;
  /** The flag `--release-mirror`. */
  readonly mirror?: string | undefined;
  readonly now: number;
}

/** Reads only the kinds that this upgrade's settings call for. */
export async function readRelatedObjects(
  list: ListServed,
  upgrade: ManagedClustersUpgrade,
  settings: UpgradeSettings,
): Promise<RelatedObjects> {
  const { platform, stream } = settings;
  const { namespace } = upgrade.metadata;
  const [installations, imageSets, placement, inheritedWindow] = await Promise.all([
    platform || stream ? readInstallationObjects(list) : noInstallationObjects,
    stream ? list<ClusterImageSet>(clusterImageSets) : [],
    settings.placement ? readPlacement(list, namespace, settings.placement) : undefined,
    readInheritedWindow(list, upgrade),
  ]);
  const topologyParts = await readTopologyParts(
    list,
    platform && isKubernetes(platform) ? installations.topologies : [],
  );
  return { installations, topologyParts, imageSets, placement, inheritedWindow };
}

async function readPlacement(list: ListServed, namespace: string | undefined, name: string): Promise<Decided> {
  const [all, decisions] = await Promise.all([
    list<Placement>(placements, { namespace }),
    list<PlacementDecision>(placementDecisions, { namespace }),
  ]);
  return {
    key: fullName({ namespace, name }),
    placement: all.find(({ metadata }) => metadata.name === name),
    decisions: decisions.filter(({ metadata }) => metadata.labels?.[decisionLabels.placement] === name),
  };
}

async function readInheritedWindow(
  list: ListServed,
  upgrade: ManagedClustersUpgrade,
): Promise<InheritedWindow | undefined> {
  const subscription = markOn(upgrade);
  if (!subscription || !isSubscriptionMark(subscription) || !/^[a-z0-9-]+\/[a-z0-9.-]+$/.test(subscription))
    return undefined;
  const [namespace, name] = subscription.split("/");
  const [found] = await list<Subscription>(subscriptions, { namespace, fieldSelector: `metadata.name=${name}` });
  return found?.spec.timewindow && { subscription, window: found.spec.timewindow };
}
