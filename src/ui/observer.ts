import { type Lease, leases, type SigningRequest, signingRequests } from "../api/builtin.ts";
import { type ClusterImageSet, clusterImageSets } from "../api/cluster-image-set.ts";
import { type ClusterCurator, clusterCurators } from "../api/curator/cluster-curator.ts";
import { type ClusterInfo, clusterInfos } from "../api/delivery.ts";
import { type Notifier, notifiers } from "../api/notifier.ts";
import type { KubeObject, ResourceOf } from "../api/object.ts";
import { messageOf } from "../api/problem.ts";
import { type HostedCluster, hostedClusters, type NodePool, nodePools } from "../api/provisioning/hypershift.ts";
import { requestSelector } from "../api/registration/join-request.ts";
import { type ManagedCluster, managedClusters } from "../api/registration/managed-cluster.ts";
import { shardLabel } from "../api/shard.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { type SubscriptionReport, subscriptionReports } from "../api/subscription-report.ts";
import { type SubscriptionStatus, subscriptionStatuses } from "../api/subscription-status.ts";
import { clusterApiGroup } from "../api/topology/keys.ts";
import { type ManagedClustersUpgrade, managedClustersUpgrades } from "../api/upgrade/managed-clusters-upgrade.ts";
import { withoutKinds } from "../clusterversion/installations.ts";
import type { Selection } from "../kube/client.ts";
import { sleep } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { type SeenLease, seeLeases } from "../verdict/hub.ts";
import type { ConnectionInfo } from "./model.ts";
import { WatchedKind } from "./watched-kind.ts";

interface Kinds {
  subscriptions: Subscription;
  statuses: SubscriptionStatus;
  reports: SubscriptionReport;
  clusters: ManagedCluster;
  requests: SigningRequest;
  imageSets: ClusterImageSet;
  curators: ClusterCurator;
  upgrades: ManagedClustersUpgrade;
  notifiers: Notifier;
  infos: ClusterInfo;
  hosted: HostedCluster;
  nodePools: NodePool;
  topologies: KubeObject;
  classes: KubeObject;
  /** As Cluster API served them before 1.11. */
  olderTopologies: KubeObject;
  olderClasses: KubeObject;
}

/** Of `statuses` and `reports` there is only the metadata. */
export type Observed = { readonly [Name in keyof Kinds]: readonly Kinds[Name][] } & {
  /** The hubs' Leases. Undefined while they cannot be read. */
  readonly leases: readonly SeenLease[] | undefined;
};

function clusterApiKind(kind: string, plural: string, version: string): ResourceOf<KubeObject> {
  return { group: clusterApiGroup, version, kind, plural, namespaced: true };
}

const probeTimeout = 10_000;

/** Watches all that the dashboard shows, and whether the API server still answers. */
export class Observer {
  readonly #cluster: Cluster;
  readonly #namespace: string | undefined;
  readonly #kinds: { readonly [Name in keyof Kinds]: WatchedKind<Kinds[Name]> };
  readonly #leases: WatchedKind<Lease>;
  #seenLeases: SeenLease[] = [];
  readonly #stop = new AbortController();
  #outage: string | undefined;

  constructor(cluster: Cluster, namespace: string | undefined, probeInterval: number, onChange: () => void) {
    this.#cluster = cluster;
    this.#namespace = namespace;
    const watch = <T extends KubeObject>(resource: ResourceOf<T>, selection: Selection = {}): WatchedKind<T> =>
      new WatchedKind(cluster, resource, { namespace, ...selection }, onChange);
    this.#kinds = {
      subscriptions: watch(subscriptions),
      statuses: watch(subscriptionStatuses, { metadataOnly: true }),
      reports: watch(subscriptionReports, { metadataOnly: true }),
      clusters: watch(managedClusters),
      requests: watch(signingRequests, { labelSelector: requestSelector() }),
      imageSets: watch(clusterImageSets),
      curators: watch(clusterCurators),
      upgrades: watch(managedClustersUpgrades),
      notifiers: watch(notifiers),
      infos: new WatchedKind(cluster, clusterInfos, { namespace }, onChange, withoutKinds),
      hosted: watch(hostedClusters),
      nodePools: watch(nodePools),
      topologies: watch(clusterApiKind("Cluster", "clusters", "v1beta2")),
      classes: watch(clusterApiKind("ClusterClass", "clusterclasses", "v1beta2")),
      olderTopologies: watch(clusterApiKind("Cluster", "clusters", "v1beta1")),
      olderClasses: watch(clusterApiKind("ClusterClass", "clusterclasses", "v1beta1")),
    };
    this.#leases = new WatchedKind(cluster, leases, { labelSelector: shardLabel }, () => {
      this.#seenLeases = seeLeases(this.#seenLeases, this.#leases.items(), cluster.clock.now());
      onChange();
    });
    void this.#probePeriodically(probeInterval, onChange);
  }

  get origin(): ConnectionInfo {
    const { context, cluster } = this.#cluster.access;
    const kinds = this.#watched;
    return {
      context: context ?? cluster.name,
      namespace: this.#namespace,
      isLoading: kinds.some(({ isLoading }) => isLoading),
      outage: this.#outage,
      unreadableKinds: [
        ...new Map(
          kinds.flatMap(({ unreadable }) => (unreadable ? [[`${unreadable.kind} ${unreadable.why}`, unreadable]] : [])),
        ).values(),
      ],
    };
  }

  get observed(): Observed {
    const objects = Object.fromEntries(Object.entries(this.#kinds).map(([name, kind]) => [name, kind.items()]));
    // A Lease that cannot be read says nothing of the hub.
    const isBlind = this.#outage || this.#leases.unreadable || this.#leases.isLost;
    return { ...objects, leases: isBlind ? undefined : this.#seenLeases } as unknown as Observed;
  }

  get #watched(): Omit<WatchedKind<KubeObject>, "items">[] {
    return [...Object.values(this.#kinds), this.#leases];
  }

  stop(): void {
    this.#stop.abort();
    for (const kind of this.#watched) kind.stop();
  }

  /** A watch on a dead connection looks like a quiet cluster for minutes, so the server is asked. */
  async #probePeriodically(interval: number, onChange: () => void): Promise<void> {
    const { signal } = this.#stop;
    for (; !signal.aborted; await sleep(this.#cluster.clock, interval, signal)) {
      const outage = await this.#probe();
      if (signal.aborted) return;
      const hasRecovered = this.#outage && !outage;
      for (const kind of this.#watched) if (hasRecovered || kind.isLost) kind.restart();
      this.#outage = outage;
      // Verdicts also change with time alone: a Lease runs out, or a deletion has taken too long.
      onChange();
    }
  }

  async #probe(): Promise<string | undefined> {
    const signal = AbortSignal.timeout(probeTimeout);
    try {
      await this.#cluster.client.connection.json({ method: "GET", path: "/version", signal });
      return undefined;
    } catch (error) {
      if (hasStatus(error, 403, 404)) return undefined;
      if (hasStatus(error, 401)) return "the API server refused the kubeconfig's credentials; log in again";
      return signal.aborted ? `the API server gave no answer within ${probeTimeout / 1000} s` : messageOf(error);
    }
  }
}
