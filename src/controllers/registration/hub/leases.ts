import { type Lease, leases } from "../../../api/builtin.ts";
import type { ConditionUpdate } from "../../../api/conditions.ts";
import { clusterLeaseName } from "../../../api/registration/keys.ts";
import {
  clusterCondition,
  clusterConditions,
  leaseDuration,
  type ManagedCluster,
  managedClusters,
} from "../../../api/registration/managed-cluster.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { LoopController } from "../../../kube/control-loop.ts";
import type { Informer } from "../../../kube/informer.ts";
import { conflictRetry, reportStatus } from "../status.ts";

/** What the hub has seen of one lease. Times are the hub's own, so an agent's clock cannot keep it fresh. */
export interface LeaseObservation {
  readonly renewTime: string | undefined;
  /** When `renewTime` last changed, or when the hub began to look. */
  readonly seenAt: number;
  /** How far the agent's clock was from the hub's, if a renewal has been seen. */
  readonly skew?: number;
}

const missedRenewals = 5;

const stopped: ConditionUpdate = {
  type: clusterConditions.available,
  status: "Unknown",
  reason: "ManagedClusterLeaseUpdateStopped",
  message: "Registration agent stopped updating its lease.",
};

export function observe(
  observed: LeaseObservation | undefined,
  lease: Lease | undefined,
  now: number,
): LeaseObservation {
  const renewTime = lease?.spec?.renewTime;
  if (!observed) return { renewTime, seenAt: now };
  if (!renewTime || renewTime === observed.renewTime) return observed;
  return { renewTime, seenAt: now, skew: Math.abs(now - Date.parse(renewTime)) };
}

/**
 * When a lease expires. One that was never renewed counts from its creation, so a recreated lease gets a full grace
 * period.
 */
export function expiry(observed: LeaseObservation, lease: Lease | undefined, grace: number): number {
  const isBlank = lease !== undefined && !lease.spec?.renewTime;
  return (isBlank ? Date.parse(lease.metadata.creationTimestamp ?? "") : observed.seenAt) + grace;
}

function clockCondition(isSynced: boolean): ConditionUpdate {
  const type = clusterConditions.clockSynced;
  return isSynced
    ? {
        type,
        status: "True",
        reason: "ManagedClusterClockSynced",
        message: "The clock of the managed cluster is synced with the hub.",
      }
    : {
        type,
        status: "False",
        reason: "ManagedClusterClockOutOfSync",
        message:
          "The clock of hub and agent is out of sync. This may cause the Unknown status and affect agent functionalities.",
      };
}

/** Marks a cluster Unknown when its agent stops renewing its lease. Each cluster has a timer; nothing scans. */
export class LeaseController extends LoopController {
  readonly #clusters: Informer<ManagedCluster>;
  readonly #leases: Informer<Lease>;
  readonly #observations = new Map<string, LeaseObservation>();

  constructor(hub: Cluster) {
    super(hub, "cluster-leases", { concurrency: 8, conflictRetry });
    this.#clusters = this.loop.watchPrimary(managedClusters, (before, after) => {
      // An agent needs time to learn that it must renew sooner.
      if (leaseDuration(after) < leaseDuration(before)) this.#restartTimer(after.metadata.name);
      return true;
    });
    this.#leases = this.loop.watch(
      leases,
      (before, after) => {
        const name = (after ?? before)?.metadata.namespace ?? "";
        this.#note(name, after);
        return [name];
      },
      { fieldSelector: `metadata.name=${clusterLeaseName}`, optional: true },
    );
  }

  #note(name: string, lease: Lease | undefined): LeaseObservation {
    const observed = observe(this.#observations.get(name), lease, this.cluster.clock.now());
    this.#observations.set(name, observed);
    return observed;
  }

  #restartTimer(name: string): void {
    const observed = this.#observations.get(name);
    if (observed) this.#observations.set(name, { ...observed, seenAt: this.cluster.clock.now() });
  }

  protected async reconcile(name: string): Promise<number | undefined> {
    const { clock } = this.cluster;
    await this.#leases.ready();
    const cluster = this.#clusters.get(name);
    if (!cluster || !clusterCondition(cluster, "accepted")) {
      this.#observations.delete(name);
      return undefined;
    }

    const grace = missedRenewals * leaseDuration(cluster);
    let lease = this.#leases.get({ namespace: name, name: clusterLeaseName });
    let observed = this.#observations.get(name) ?? this.#note(name, lease);
    const isUnknown = clusterCondition(cluster, "available")?.status === "Unknown";
    if (!isUnknown && expiry(observed, lease, grace) <= clock.now()) {
      lease = await this.#readUncached(name);
      observed = this.#note(name, lease);
    }

    const expiresAt = expiry(observed, lease, grace);
    const hasExpired = expiresAt <= clock.now();
    const conditions = [
      ...(hasExpired && !isUnknown ? [stopped] : []),
      ...(hasExpired || observed.skew === undefined ? [] : [clockCondition(observed.skew < grace)]),
    ];
    await reportStatus(this.cluster, managedClusters, cluster, { conditions: conditions });
    return hasExpired ? undefined : expiresAt;
  }

  /**
   * The watch may have stalled, so expiry is confirmed by a read. If that fails, the agent cannot renew either, and the
   * timer restarts.
   */
  async #readUncached(name: string): Promise<Lease | undefined> {
    try {
      return await this.cluster.client.get(leases, { namespace: name, name: clusterLeaseName });
    } catch (error) {
      this.#restartTimer(name);
      throw error;
    }
  }
}
