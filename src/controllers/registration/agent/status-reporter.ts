import { isDeepStrictEqual } from "node:util";
import { leases, type Node, nodes } from "../../../api/builtin.ts";
import type { ConditionUpdate } from "../../../api/conditions.ts";
import { Problem } from "../../../api/problem.ts";
import { type ClusterClaim, clusterClaims } from "../../../api/registration/cluster-claim.ts";
import { clusterLeaseName } from "../../../api/registration/keys.ts";
import {
  clusterCondition,
  clusterConditions,
  leaseDuration,
  type ManagedCluster,
  managedClusters,
} from "../../../api/registration/managed-cluster.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ControlLoop } from "../../../kube/control-loop.ts";
import { Informer } from "../../../kube/informer.ts";
import { conflictRetry, reportStatus } from "../status.ts";
import { type NodeResources, resourcesOf, total } from "./capacity.ts";
import { exposedClaims, withDeliveryClaim } from "./claims.ts";
import { HealthProbe } from "./health.ts";
import type { RegistrationSettings } from "./settings.ts";

interface ReporterHooks {
  onDenied(): void;
  readsDeliveries(): Promise<boolean | undefined>;
}

const refreshInterval = 60_000;
const probeAgainAfter = 2000;
/** In lease periods. One late renewal is no outage. */
const contactGrace = 3;

const joined: ConditionUpdate = {
  type: clusterConditions.joined,
  status: "True",
  reason: "ManagedClusterJoined",
  message: "Managed cluster joined",
};

/** Renews an accepted cluster's lease and keeps its status. They run apart, so that a hung API server here cannot stop renewals. */
export class ClusterStatusReporter {
  readonly #spoke: Cluster;
  readonly #hub: Cluster;
  readonly #settings: RegistrationSettings;
  readonly #readsDeliveries: ReporterHooks["readsDeliveries"];
  readonly #own: Informer<ManagedCluster>;
  readonly #nodes: Informer<Node, NodeResources>;
  readonly #claims: Informer<ClusterClaim> | undefined;
  readonly #probe: HealthProbe;
  readonly #loop: ControlLoop;
  #renewal: { at: number; jitter: number } | undefined;
  /** Renewals have just begun or resumed, so an Unknown on the hub may be due to the gap and not to clock skew. */
  #hasResumed = true;
  #rotation: ConditionUpdate | undefined;

  constructor(
    spoke: Cluster,
    hub: Cluster,
    settings: RegistrationSettings,
    { onDenied, readsDeliveries }: ReporterHooks,
  ) {
    const { client, clock, log } = spoke;
    this.#spoke = spoke;
    this.#hub = hub;
    this.#settings = settings;
    this.#readsDeliveries = readsDeliveries;
    this.#probe = new HealthProbe(spoke);
    this.#loop = new ControlLoop(spoke, "cluster-status", (key) => this.#reconcile(key), {
      concurrency: 2,
      backoff: { first: 250, longest: 10_000 },
      conflictRetry,
    });
    this.#own = this.#loop.watch(
      managedClusters,
      (before, after) => {
        if (before && after && !isDenied(before) && isDenied(after)) onDenied();
        if (before && !after)
          log.warn("the hub has deleted this cluster; to rejoin, restart the agent with a valid bootstrap kubeconfig");
        // The hub has missed our renewals, so availability is claimed only after another.
        if (after && isUnknown(after) && !(before && isUnknown(before))) this.#renewal = undefined;
        return ["lease", "status"];
      },
      { cluster: hub, fieldSelector: `metadata.name=${settings.clusterName}`, optional: true },
    );
    if (settings.reportsClaims) this.#claims = this.#loop.watch(clusterClaims, () => ["status"], { optional: true });
    this.#nodes = new Informer({ client, clock, log, resource: nodes, selection: {}, keep: resourcesOf });
    this.#nodes.listen((before, after) => {
      if (!isDeepStrictEqual(before, after)) this.#loop.add("status");
    });
    void this.#loop.start();
  }

  get isAccepted(): boolean {
    return this.#acceptedCluster() !== undefined;
  }

  /** The cache stays filled when the hub is down, so only a recent lease renewal shows that it is reachable. */
  get isInContact(): boolean {
    const cluster = this.#acceptedCluster();
    if (!cluster || !this.#renewal) return false;
    return this.#hub.clock.now() < this.#renewal.at + contactGrace * leaseDuration(cluster);
  }

  reportRotation(condition: ConditionUpdate): void {
    if (isDeepStrictEqual(condition, this.#rotation)) return;
    this.#rotation = condition;
    this.#loop.add("status");
  }

  async stop(): Promise<void> {
    this.#nodes.stop();
    await this.#loop.stop();
  }

  #acceptedCluster(): ManagedCluster | undefined {
    const cluster = this.#own.get(this.#settings.clusterName);
    const isAccepted = cluster?.spec?.hubAcceptsClient && clusterCondition(cluster, "accepted")?.status === "True";
    return isAccepted && !cluster.metadata.deletionTimestamp ? cluster : undefined;
  }

  async #reconcile(key: string): Promise<number | undefined> {
    const cluster = this.#acceptedCluster();
    if (cluster) return key === "lease" ? this.#keepLease(cluster) : this.#keepStatus();
    this.#renewal = undefined;
    this.#hasResumed = true;
    return undefined;
  }

  async #keepLease(cluster: ManagedCluster): Promise<number> {
    const { client, clock } = this.#hub;
    const dueAt = ({ at, jitter }: { at: number; jitter: number }): number => at + leaseDuration(cluster) * jitter;
    if (this.#renewal && dueAt(this.#renewal) > clock.now()) return dueAt(this.#renewal);
    try {
      const lease = await client.get(leases, { namespace: cluster.metadata.name, name: clusterLeaseName });
      if (!lease) throw new Problem("NoLease", "the hub has not created this cluster's lease");
      // The API server insists on six digits of a second.
      const renewTime = new Date(clock.now()).toISOString().replace("Z", "000Z");
      await client.replace(leases, { ...lease, spec: { ...lease.spec, renewTime } }, { metadataOnly: true });
    } catch (error) {
      this.#hasResumed = true;
      throw error;
    }
    if (!this.#renewal || this.#hasResumed) this.#loop.add("status");
    this.#renewal = { at: clock.now(), jitter: 1 + Math.random() / 4 };
    return dueAt(this.#renewal);
  }

  async #keepStatus(): Promise<number | undefined> {
    if (!this.#renewal) return undefined;
    const { condition, version } = await this.#probe.run();
    const [hasNodes, hasClaims] = version ? await Promise.all([isReadable(this.#nodes), isReadable(this.#claims)]) : [];
    // Asked before the first report, so that the hub never takes this agent for one that needs works.
    const readsDeliveries = version ? await this.#readsDeliveries() : undefined;
    const cluster = this.#acceptedCluster();
    if (!cluster || !this.#renewal) return undefined;

    // While our clock is skewed, the hub would only mark us Unknown again.
    const isClockWrong =
      isUnknown(cluster) && clusterCondition(cluster, "clockSynced")?.status === "False" && !this.#hasResumed;
    const conditions = [joined, isClockWrong ? undefined : condition, this.#rotation].filter(
      (item) => item !== undefined,
    );
    const exposed = hasClaims ? exposedClaims(this.#claims?.items() ?? [], this.#settings) : undefined;
    const changes = statusChanges(cluster, {
      version,
      resources: hasNodes ? this.#nodes.items() : undefined,
      claims: withDeliveryClaim(cluster, exposed, readsDeliveries),
    });
    const update = { fields: changes, conditions, mustExist: true };
    await this.#publishAddresses(await reportStatus(this.#hub, managedClusters, cluster, update));
    if (condition) this.#hasResumed = false;
    return this.#spoke.clock.now() + (version ? Math.min(leaseDuration(cluster), refreshInterval) : probeAgainAfter);
  }

  async #publishAddresses(cluster: ManagedCluster): Promise<void> {
    const stated = cluster.spec?.managedClusterClientConfigs ?? [];
    const missing =
      this.#settings.clientConfigs?.filter(({ url }) => !stated.some((config) => config.url === url)) ?? [];
    if (missing.length === 0) return;
    const spec = { ...cluster.spec, managedClusterClientConfigs: [...stated, ...missing] };
    await this.#hub.client.replace(managedClusters, { ...cluster, spec });
  }
}

interface ObservedStatus {
  readonly version: string | undefined;
  readonly resources: readonly NodeResources[] | undefined;
  readonly claims: readonly { name: string; value: string }[] | undefined;
}

/** A merge patch of the status fields that differ. What could not be read stays as it is. */
export function statusChanges({ status = {} }: ManagedCluster, { version, resources, claims }: ObservedStatus): object {
  const changes: Record<string, unknown> = {};
  if (version && version !== status.version?.kubernetes) changes.version = { kubernetes: version };
  if (claims && !isDeepStrictEqual(claims, status.clusterClaims ?? []))
    changes.clusterClaims = claims.length > 0 ? claims : null;
  if (!resources) return changes;

  // Others add keys of their own to the capacity, such as sockets and cores.
  const capacity = { ...status.capacity, ...total(resources.map((node) => node.capacity)) };
  if (!isDeepStrictEqual(capacity, status.capacity ?? {})) changes.capacity = capacity;
  const allocatable = total(resources.map((node) => node.allocatable));
  if (!isDeepStrictEqual(allocatable, status.allocatable ?? {})) {
    changes.allocatable = {
      ...Object.fromEntries(Object.keys(status.allocatable ?? {}).map((key) => [key, null])),
      ...allocatable,
    };
  }
  return changes;
}

function isUnknown(cluster: ManagedCluster): boolean {
  return clusterCondition(cluster, "available")?.status === "Unknown";
}

function isDenied(cluster: ManagedCluster): boolean {
  return clusterCondition(cluster, "accepted")?.reason === "HubClusterAdminDenied";
}

async function isReadable(informer: { ready(): Promise<void> } | undefined): Promise<boolean> {
  return (
    (await informer?.ready().then(
      () => true,
      () => false,
    )) ?? false
  );
}
