import { type CustomResourceDefinition, customResourceDefinitions } from "../../api/builtin.ts";
import type { ConditionUpdate } from "../../api/conditions.ts";
import { describeRef, fullName, type KubeObject } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import type { Reason } from "../../api/reasons.ts";
import { firstFew } from "../../api/text.ts";
import { capiVersionOf, hasTopology, readTopology } from "../../api/topology/cluster.ts";
import { clusterApiClusters, isPausedInClusterApi, withGeneration } from "../../api/topology/keys.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { SyncResult } from "../../apply/result.ts";
import { topologyConditionOf } from "../../clusterversion/cluster-api.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { applyDecision, completeCluster } from "./apply.ts";
import { admitsClasses, evidenceOfClusterApi, validatingWebhooks } from "./cluster-api-detection.ts";
import { notReconciled, reconciledCondition } from "./condition.ts";
import { EditDebouncer } from "./debounce.ts";
import { ClassCache } from "./decision/class-rules.ts";
import { decideTopology, type TopologyDecision } from "./decision/decide.ts";
import { refuseExternalPatches } from "./decision/external-patches.ts";
import { CachedObjects, type KindWatch } from "./sources/cached-objects.ts";
import { observe } from "./sources/observe.ts";
import { permittedObjects, providerGroupOf } from "./sources/permitted-objects.ts";

/** A key that names no Cluster. Reconciling it discovers the kind and queues every Cluster. */
const everyCluster = "*";
const failed = "TopologyReconcileFailed";

/** Keeps the objects of each Cluster that has a topology, where Cluster API's own controller does not. */
export class TopologyController extends LoopController {
  readonly #objects: ComputedObjects;
  readonly #cache: CachedObjects;
  readonly #webhooks: Informer<KubeObject & { webhooks?: { name: string }[] }>;
  readonly #crds: Informer<CustomResourceDefinition>;
  readonly #classes = new ClassCache();
  readonly #debouncer = new EditDebouncer();
  readonly #leftToClusterApi = new Set<string>();

  constructor(cluster: Cluster, pipeline: Pipeline) {
    super(cluster, "topology");
    const wake = (key: string): void => this.loop.add(key);
    this.#objects = new ComputedObjects(cluster, pipeline, clusterApiClusters.kind, wake);
    this.#cache = new CachedObjects(cluster, wake, () => wake(everyCluster));
    this.#webhooks = this.loop.watch(validatingWebhooks, (before, after) =>
      admitsClasses(before) === admitsClasses(after) ? [] : [everyCluster],
    );
    this.#crds = this.loop.watch(
      customResourceDefinitions,
      (before, after) => (providerGroupOf(before) === providerGroupOf(after) ? [] : [everyCluster]),
      { metadataOnly: true },
    );
  }

  protected override started(): Promise<void> {
    this.#cache.start();
    this.loop.add(everyCluster);
    return this.#objects.wakeRecorded();
  }

  override stop(): Promise<void> {
    this.#cache.stop();
    return super.stop();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const clusters = await this.#cache.watch(clusterApiClusters);
    if (key === everyCluster) {
      for (const { metadata } of clusters?.cache.items() ?? []) this.loop.add(fullName(metadata));
      return undefined;
    }
    const declared = clusters?.cache.get(key);
    if (!clusters || !declared) {
      this.#leftToClusterApi.delete(key);
      this.#debouncer.forget(key);
      this.#cache.forget(key);
      return this.#objects.forget(key);
    }
    if (!hasTopology(declared) || declared.metadata.deletionTimestamp) return void this.#objects.release(key);

    const decision = await this.#decide(key, clusters, declared);
    if (!decision) return void this.#objects.release(key);
    const quietAt = this.#debouncer.until(key, decision, this.cluster.clock.now());
    if (quietAt) return quietAt;
    // While the watch lags, a sync would give the objects back the owner that `--cascade=orphan` has taken from them.
    const fresh = await this.cluster.client.get(clusters.resource, declared.metadata);
    if (!fresh || fresh.metadata.deletionTimestamp) return undefined;
    const { result, isComplete } = await applyDecision(this.cluster, this.#objects, decision, signal);
    this.#recordEvents(declared, result);
    const stored = isComplete ? await completeCluster(this.cluster, clusters, declared, decision, result) : declared;
    const unowned = decision.deleted.filter((object) => !this.#objects.owns(key, object));
    const failures = describeFailures(result);
    if (failures || isComplete)
      await this.#report(
        clusters,
        stored,
        failures ? notReconciled(failed, failures) : reconciledCondition(decision, unowned),
      );
    return result.retryAt;
  }

  /** Undefined when nothing may be done. The reason is then in the Cluster's condition or in an Event. */
  async #decide(key: string, clusters: KindWatch, declared: KubeObject): Promise<TopologyDecision | undefined> {
    const isAdmitted = this.#webhooks.items().some(admitsClasses);
    if (
      this.#defersToClusterApi(
        declared,
        isAdmitted ? "its webhook for classes is registered" : evidenceOfClusterApi([declared]),
      )
    )
      return undefined;
    try {
      const source = permittedObjects(this.#cache.readBy(key), readTopology(declared), () => this.#crds.items());
      const observed = await observe(source, declared, this.#classes);
      if (this.#defersToClusterApi(declared, evidenceOfClusterApi(observed.objects, observed.clusterClass?.object)))
        return undefined;
      this.#leftToClusterApi.delete(key);
      if (observed.clusterClass) refuseExternalPatches(observed.clusterClass);
      if (!isPausedInClusterApi(declared)) return decideTopology(observed);
      await this.#report(clusters, declared, notReconciled("Paused", "the Cluster is paused"));
    } catch (error) {
      if (!(error instanceof Problem) && !hasStatus(error, 403)) throw error;
      const isAboutClass = ["ClassNotFound", "InvalidClusterClass"].includes(error.reason);
      await this.#report(
        clusters,
        declared,
        notReconciled(isAboutClass ? "ClusterClassNotReconciled" : failed, messageOf(error)),
      );
      if (!(error instanceof Problem)) throw error;
    }
    return undefined;
  }

  /** Cluster API's controller then owns the condition, so this is reported as an Event. */
  #defersToClusterApi(declared: KubeObject, evidence: string | undefined): boolean {
    const key = fullName(declared.metadata);
    if (evidence && !this.#leftToClusterApi.has(key)) {
      this.#leftToClusterApi.add(key);
      const message = `fleetsync leaves this Cluster to Cluster API's topology controller: ${evidence}`;
      this.cluster.events.record(declared, "Normal", "LeftToClusterApi", message);
    }
    return evidence !== undefined;
  }

  #recordEvents(declared: KubeObject, { outcomes, pruned }: SyncResult): void {
    const having = (state: string): string[] =>
      outcomes.flatMap(({ ref, verdict }) => (verdict.state === state ? [describeRef(ref)] : []));
    const changes: [Reason, string[]][] = [
      ["TopologyUpdate", having("configured")],
      ["TopologyRepair", having("repaired")],
      ["TopologyDelete", pruned?.deleted.map(describeRef) ?? []],
    ];
    for (const [reason, objects] of changes) {
      if (objects.length > 0) this.cluster.events.record(declared, "Normal", reason, firstFew(objects, 10, ", "));
    }
  }

  async #report(clusters: KindWatch, declared: KubeObject, condition: ConditionUpdate): Promise<void> {
    const before = topologyConditionOf(declared);
    // A v1beta1 condition has no such field, and one that the server drops would be written for ever.
    const observedGeneration = capiVersionOf(declared) === "v1beta2" ? declared.metadata.generation : undefined;
    const message = observedGeneration ? condition.message : withGeneration(condition.message, declared);
    await updateStatus(this.cluster, clusters, declared, {
      conditions: [{ ...condition, message }],
      observedGeneration,
    });
    if (condition.reason === failed && before?.message !== message) {
      this.cluster.events.record(declared, "Warning", failed, condition.message);
    }
  }
}
