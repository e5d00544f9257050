import { isDeepStrictEqual } from "node:util";
import { describeRef, fullName, refOf } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import { type HostedCluster, hostedClusters } from "../../api/provisioning/hypershift.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { type ManagedClustersUpgrade, managedClustersUpgrades } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { type ManifestWork, manifestWorks } from "../../api/work/manifest-work.ts";
import { ComputedObjects } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import { isFailure } from "../../apply/result.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { exclusivePolicy, holderName, upgradingWorks } from "../../clusterversion/works.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { earliest, LoopController } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { ServedObjects } from "../../kube/served-objects.ts";
import { measureVerdicts } from "../../kube/verdict-metric.ts";
import { judgeUpgrade } from "../../verdict/operations.ts";
import { decide, overlappingUpgrades } from "./decide.ts";
import { eventsOf } from "./events.ts";
import type { ObjectEdit } from "./platform/driver.ts";
import { ordersIn, type Writes, withWithdrawals } from "./platform/work.ts";
import { isIdle } from "./record.ts";
import { isLeaving, isUnreachable } from "./selection.ts";
import { settingsOf, type UpgradeSettings } from "./settings.ts";
import { type RelatedObjects, readRelatedObjects } from "./snapshot.ts";
import { refusedStatus, statusOf, type UpgradeStatus } from "./status.ts";
import { manager, UpgradeStore } from "./store.ts";
import { runningPhase } from "./target.ts";

const retryAfterRefusal = 10_000;

/** Runs ManagedClustersUpgrades. A cluster's start is stored before its work is made, so no restart exceeds a limit. */
export class UpgradeController extends LoopController {
  readonly #objects: ComputedObjects;
  readonly #store: UpgradeStore;
  readonly #upgrades: Informer<ManagedClustersUpgrade>;
  readonly #clusters: Informer<ManagedCluster>;
  readonly #works: Informer<ManifestWork>;
  readonly #served: ServedObjects;
  readonly #mirror: string | undefined;
  /** The clusters that each upgrade is running, from the moment of the decision. */
  readonly #claims = new Map<string, { holder: string; clusters: string[] }>();
  readonly #undelivered = new Map<string, Map<string, string>>();

  constructor(cluster: Cluster, pipeline: Pipeline, mirror?: string) {
    super(cluster, "upgrade");
    const { loop } = this;
    this.#mirror = mirror;
    this.#served = new ServedObjects(cluster, () => {
      for (const key of this.#unfinished()) loop.add(key);
    });
    loop.onStop(() => this.#served.stop());
    this.#objects = new ComputedObjects(cluster, pipeline, managedClustersUpgrades.kind, (key) => loop.add(key));
    this.#upgrades = loop.watchPrimary(managedClustersUpgrades);
    loop.onStop(
      measureVerdicts(cluster.metrics, managedClustersUpgrades, () => this.#upgrades.items().map(judgeUpgrade)),
    );
    this.#store = new UpgradeStore(cluster.client, this.#upgrades);
    // Upgrades that share a cluster report on each other.
    loop.watch(managedClustersUpgrades, () => this.#unfinished());
    this.#clusters = loop.watch(managedClusters, (before, after) =>
      before && after && isDeepStrictEqual(relevantFieldsOf(before), relevantFieldsOf(after)) ? [] : this.#unfinished(),
    );
    this.#works = loop.watch(
      manifestWorks,
      (before, after) => [...upgradeOf(after ?? before), ...(before && after ? [] : this.#unfinished())],
      upgradingWorks,
    );
  }

  protected override async started(): Promise<void> {
    for (const key of this.#works.items().flatMap(upgradeOf)) this.loop.add(key);
    await this.#objects.wakeRecorded();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const upgrade = this.#upgrades.get(key);
    if (!upgrade || upgrade.metadata.deletionTimestamp || isIdle(upgrade)) return this.#cleanUp(key, signal);
    const { clock } = this.cluster;
    let settings: UpgradeSettings;
    let related: RelatedObjects;
    try {
      settings = settingsOf(upgrade);
      related = await readRelatedObjects(this.#served.list, upgrade, settings);
    } catch (error) {
      if (!(error instanceof Problem) && !hasStatus(error, 403)) throw error;
      // An invalid spec, or a kind that may not be read, changes nothing: the works stay as they are.
      await this.#report(key, upgrade, refusedStatus(upgrade, messageOf(error), clock.now()));
      return hasStatus(error, 403) ? clock.now() + retryAfterRefusal : undefined;
    }

    const snapshot = {
      ...related,
      upgrade,
      settings,
      clusters: this.#clusters.items(),
      works: this.#works.items(),
      claims: this.#claimsOfOthers(key),
      undelivered: this.#undelivered.get(key) ?? new Map<string, string>(),
      mirror: this.#mirror,
      now: clock.now(),
    };
    const decision = decide(snapshot);
    const running = decision.targets.filter(runningPhase).map(({ name }) => name);
    this.#claims.set(key, { holder: holderName(upgrade), clusters: running });
    const status = statusOf(snapshot, decision, overlappingUpgrades(upgrade, this.#upgrades.items()));
    await this.#report(key, await this.#store.saveRecord(upgrade, decision.record), status);
    return earliest(decision.wakeAt, await this.#deliver(key, decision, signal));
  }

  async #report(key: string, upgrade: ManagedClustersUpgrade, status: UpgradeStatus): Promise<void> {
    const stored = await this.#store.saveStatus(key, upgrade, status);
    if (stored === upgrade) return;
    for (const { type, reason, message } of eventsOf(upgrade, stored))
      this.cluster.events.record(upgrade, type, reason, message);
  }

  /** Returns when to try again, if anything is left over. */
  async #deliver(key: string, { works, edits }: Writes, signal: AbortSignal): Promise<number | undefined> {
    // First, since a work that goes takes with it the record of what a hosted cluster was asked for.
    const refused = await this.#edit(edits);
    await this.#deleteFinishedWorks(key, works);
    const result = await this.#objects.sync(key, [...works], { prune: true, policy: exclusivePolicy }, signal);
    const undelivered = new Map(refused);
    for (const { ref, verdict } of result.outcomes) {
      if (isFailure(verdict) && verdict.state === "failed")
        undelivered.set(ref.namespace, `ManifestWork ${ref.name} was not written: ${verdict.message}`);
    }
    if (!isDeepStrictEqual(undelivered, this.#undelivered.get(key) ?? new Map())) this.loop.add(key);
    this.#undelivered.set(key, undelivered);
    return earliest(result.retryAt, refused.size > 0 ? this.cluster.clock.now() + retryAfterRefusal : undefined);
  }

  /** Returns the refusals, by cluster. Each edit is conditional, so that none is made on a stale decision. */
  async #edit(edits: readonly ObjectEdit[]): Promise<Map<string, string>> {
    const { client, discovery } = this.cluster;
    const refused = new Map<string, string>();
    await forEachConcurrently(edits, 8, async ({ cluster, object, spec }) => {
      const resource = await discovery.find(object.apiVersion, object.kind);
      const patch = { metadata: { resourceVersion: object.metadata.resourceVersion }, spec };
      try {
        if (resource) await client.patch(resource, object.metadata, patch, { manager });
      } catch (error) {
        if (!cluster || !hasStatus(error, 400, 403, 404, 422)) throw error;
        refused.set(cluster, `${describeRef(refOf(object))} was not changed: ${messageOf(error)}`);
      }
    });
    return refused;
  }

  /** The pipeline prunes last, and only if all else has applied. A finished cluster's work must go first, and regardless. */
  async #deleteFinishedWorks(key: string, wanted: readonly ManifestWork[]): Promise<void> {
    const names = new Set(wanted.map(({ metadata }) => fullName(metadata)));
    const finished = this.#works
      .items()
      .filter((work) => this.#objects.owns(key, work) && !work.metadata.deletionTimestamp)
      .filter(({ metadata }) => !names.has(fullName(metadata)));
    await forEachConcurrently(finished, 8, ({ metadata }) =>
      this.cluster.client.delete(manifestWorks, metadata, { uid: metadata.uid }),
    );
  }

  async #cleanUp(key: string, signal: AbortSignal): Promise<number | undefined> {
    const own = this.#works.items().filter((work) => this.#objects.owns(key, work));
    const hosted = own.some((work) => ordersIn(work).hosted)
      ? await this.#served.list<HostedCluster>(hostedClusters)
      : [];
    const withdrawals = withWithdrawals({ works: [], edits: [] }, own, hosted);
    const retryAt = await this.#deliver(key, withdrawals, signal);
    if (retryAt !== undefined) return retryAt;
    if (this.#claims.delete(key)) for (const other of this.#unfinished()) this.loop.add(other);
    this.#undelivered.delete(key);
    this.#store.forget(key);
    return this.#upgrades.get(key) || withdrawals.works.length > 0 ? undefined : this.#objects.forget(key);
  }

  #claimsOfOthers(key: string): Map<string, string> {
    const others = [...this.#claims].filter(([other]) => other !== key);
    return new Map(others.flatMap(([, { holder, clusters }]) => clusters.map((name) => [name, holder] as const)));
  }

  #unfinished(): string[] {
    return this.#upgrades.items().flatMap((upgrade) => (isIdle(upgrade) ? [] : [fullName(upgrade.metadata)]));
  }
}

function relevantFieldsOf(cluster: ManagedCluster): unknown {
  const { metadata, status } = cluster;
  return [metadata.labels, metadata.annotations, isLeaving(cluster), isUnreachable(cluster), status?.clusterClaims];
}

function upgradeOf(work: ManifestWork | undefined): string[] {
  const [kind, key] = (work && markOn(work))?.split(":") ?? [];
  return kind === managedClustersUpgrades.kind && key ? [key] : [];
}
