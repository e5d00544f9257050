import { type CustomResourceDefinition, customResourceDefinitions } from "../../api/builtin.ts";
import { type Condition, type ConditionUpdate, findCondition } from "../../api/conditions.ts";
import { valueAt } from "../../api/field-path.ts";
import { describeRef, fullName, type KubeObject } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import type { Reason } from "../../api/reasons.ts";
import { firstFew } from "../../api/text.ts";
import { dialectOf, hasTopology, readTopology } from "../../api/topology/cluster.ts";
import { isPausedInClusterApi } from "../../api/topology/keys.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { SyncResult } from "../../apply/result.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { conditionType, findingOf, notReconciled } from "./condition.ts";
import { ClassCache } from "./decision/class-rules.ts";
import { type Decision, decideTopology } from "./decision/decide.ts";
import { completeCluster, deliver } from "./delivery.ts";
import { Settling } from "./settling.ts";
import { clusterType, observe } from "./sources/observe.ts";
import { permittedObjects, providerGroupOf } from "./sources/permitted-objects.ts";
import { type KindWatch, WatchedObjects } from "./sources/watched-objects.ts";
import { admitsClasses, traceOfClusterApi, validatingWebhooks } from "./standing-back.ts";

/** A key that is no Cluster's. It looks for the kind, and wakes them all. */
const everyCluster = "*";
const failed = "TopologyReconcileFailed";

/** Keeps the objects of each Cluster that has a topology, where Cluster API's own controller does not. */
export class TopologyController extends LoopController {
  readonly #objects: ComputedObjects;
  readonly #watched: WatchedObjects;
  readonly #webhooks: Informer<KubeObject & { webhooks?: { name: string }[] }>;
  readonly #crds: Informer<CustomResourceDefinition>;
  readonly #classes = new ClassCache();
  readonly #settling = new Settling();
  readonly #leftToClusterApi = new Set<string>();

  constructor(cluster: Cluster, pipeline: Pipeline) {
    super(cluster, "topology");
    const wake = (key: string): void => this.loop.add(key);
    this.#objects = new ComputedObjects(cluster, pipeline, clusterType.kind, wake);
    this.#watched = new WatchedObjects(cluster, wake, () => wake(everyCluster));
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
    this.#watched.start();
    this.loop.add(everyCluster);
    return this.#objects.wakeRecorded();
  }

  override stop(): Promise<void> {
    this.#watched.stop();
    return super.stop();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const clusters = await this.#watched.watch(clusterType);
    if (key === everyCluster) {
      for (const { metadata } of clusters?.cache.items() ?? []) this.loop.add(fullName(metadata));
      return undefined;
    }
    const stated = clusters?.cache.get(key);
    if (!clusters || !stated) {
      this.#leftToClusterApi.delete(key);
      this.#settling.forget(key);
      this.#watched.forget(key);
      return this.#objects.forget(key);
    }
    if (!hasTopology(stated) || stated.metadata.deletionTimestamp) return void this.#objects.release(key);

    const decision = await this.#decide(key, clusters, stated);
    if (!decision) return void this.#objects.release(key);
    const settledAt = this.#settling.until(key, decision, this.cluster.clock.now());
    if (settledAt) return settledAt;
    const { result, isComplete } = await deliver(this.cluster, this.#objects, decision, signal);
    this.#announce(stated, result);
    const stored = isComplete ? await completeCluster(this.cluster, clusters, stated, decision, result) : stated;
    const strays = decision.deleted.filter((object) => !this.#objects.owns(key, object));
    const setbacks = describeFailures(result);
    if (setbacks || isComplete)
      await this.#report(clusters, stored, setbacks ? notReconciled(failed, setbacks) : findingOf(decision, strays));
    return result.retryAt;
  }

  /** Undefined when nothing may be done, and the Cluster has been told why. */
  async #decide(key: string, clusters: KindWatch, stated: KubeObject): Promise<Decision | undefined> {
    const isAdmitted = this.#webhooks.items().some(admitsClasses);
    if (this.#standsBack(stated, isAdmitted ? "its webhook admits classes" : traceOfClusterApi([stated])))
      return undefined;
    try {
      const source = permittedObjects(this.#watched.readBy(key), readTopology(stated), () => this.#crds.items());
      const observed = await observe(source, stated, this.#classes);
      if (this.#standsBack(stated, traceOfClusterApi(observed.objects, observed.clusterClass?.object)))
        return undefined;
      this.#leftToClusterApi.delete(key);
      if (!isPausedInClusterApi(stated)) return decideTopology(observed);
      await this.#report(clusters, stated, notReconciled("Paused", "the Cluster is paused"));
    } catch (error) {
      if (!(error instanceof Problem) && !hasStatus(error, 403)) throw error;
      const isAboutClass = ["ClassNotFound", "InvalidClusterClass"].includes(error.reason);
      await this.#report(
        clusters,
        stated,
        notReconciled(isAboutClass ? "ClusterClassNotReconciled" : failed, messageOf(error)),
      );
      if (!(error instanceof Problem)) throw error;
    }
    return undefined;
  }

  /** The condition is then Cluster API's to write, so an event says it. */
  #standsBack(stated: KubeObject, trace: string | undefined): boolean {
    const key = fullName(stated.metadata);
    if (trace && !this.#leftToClusterApi.has(key)) {
      this.#leftToClusterApi.add(key);
      const message = `fleetsync leaves this Cluster to Cluster API's topology controller: ${trace}`;
      this.cluster.events.record(stated, "Normal", "LeftToClusterApi", message);
    }
    return trace !== undefined;
  }

  #announce(stated: KubeObject, { outcomes, pruned }: SyncResult): void {
    const having = (state: string): string[] =>
      outcomes.flatMap(({ ref, verdict }) => (verdict.state === state ? [describeRef(ref)] : []));
    const changes: [Reason, string[]][] = [
      ["TopologyUpdate", having("configured")],
      ["TopologyRepair", having("repaired")],
      ["TopologyDelete", pruned?.deleted.map(describeRef) ?? []],
    ];
    for (const [reason, objects] of changes) {
      if (objects.length > 0) this.cluster.events.record(stated, "Normal", reason, firstFew(objects, 10, ", "));
    }
  }

  async #report(clusters: KindWatch, stated: KubeObject, finding: ConditionUpdate): Promise<void> {
    const before = findCondition(valueAt(stated, ["status", "conditions"]) as Condition[] | undefined, conditionType);
    // A v1beta1 condition has no such field, and one that the server drops would be written for ever.
    const observedGeneration = dialectOf(stated) === "v1beta2" ? stated.metadata.generation : undefined;
    await updateStatus(this.cluster, clusters, stated, { conditions: [finding], observedGeneration });
    if (finding.reason === failed && before?.message !== finding.message) {
      this.cluster.events.record(stated, "Warning", failed, finding.message);
    }
  }
}
