import type { ConditionUpdate } from "../../api/conditions.ts";
import { fullName, type KubeObject, parseFullName } from "../../api/object.ts";
import { asProblem } from "../../api/problem.ts";
import type { Reason } from "../../api/reasons.ts";
import type { ResourceSet } from "../../api/resource-set/kinds.ts";
import { count, firstFew, truncate } from "../../api/text.ts";
import { isPausedInClusterApi } from "../../api/topology/keys.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { ResourceSetApplier, type ResourceSetKinds, relevantFieldsOf } from "./applier.ts";
import { isActive, isSameSource, type ListedSource, refusalOf, selectorOf, selects } from "./decide.ts";
import { sourceResources } from "./sources.ts";

const appliedCondition = (reason: Reason, message: string): ConditionUpdate => ({
  type: "ResourcesApplied",
  status: reason === "Applied" ? "True" : "False",
  reason,
  message: truncate(message, 2000),
});

/** Runs the applier, and sums its results up in each set's condition. Keys are sets. */
export class ResourceSetController extends LoopController {
  readonly #kinds: ResourceSetKinds;
  readonly #sets: Informer<ResourceSet>;
  readonly #applier: ResourceSetApplier;

  constructor(hub: Cluster, kinds: ResourceSetKinds) {
    super(hub, "resource-set");
    this.#kinds = kinds;
    this.#applier = new ResourceSetApplier(hub, kinds, (key) => this.loop.add(key));
    this.#sets = this.loop.watchPrimary(kinds.sets);
    const keysOf = (key: string, concerns: (set: ResourceSet) => unknown = () => true): string[] => {
      const { namespace } = parseFullName(key);
      const sets = this.#sets.items().filter((set) => set.metadata.namespace === namespace && concerns(set));
      return sets.map(({ metadata }) => fullName(metadata));
    };
    this.loop.watch(kinds.clusters, (before, after, key) =>
      before && after && relevantFieldsOf(before) === relevantFieldsOf(after) ? [] : keysOf(key),
    );
    for (const kind of ["ConfigMap", "Secret"] as const) {
      const usersOf = (key: string): string[] =>
        keysOf(key, (set) => set.spec?.resources?.some((ref) => isSameSource(ref, { kind, ...parseFullName(key) })));
      this.loop.watch(sourceResources[kind], (_before, _after, key) => usersOf(key), { metadataOnly: true });
    }
  }

  override async start(): Promise<void> {
    await Promise.all([super.start(), this.#applier.start()]);
  }

  override async stop(): Promise<void> {
    await Promise.all([super.stop(), this.#applier.stop()]);
  }

  protected async reconcile(key: string): Promise<undefined> {
    const set = this.#sets.get(key);
    if (!set || !isActive(set)) return;
    const listed = await this.#applier.list(set);
    const found = this.#conditionOf(set, listed);
    const { sets } = this.#kinds;
    const { generation } = set.metadata;
    // Conditions of v1beta1 have no generation, so writing one would never settle.
    const observedGeneration = sets.version === "v1beta1" ? undefined : generation;
    const update = found && { fields: { observedGeneration: generation }, conditions: [found], observedGeneration };
    if (update) await updateStatus(this.cluster, { resource: sets, cache: this.#sets }, set, update);
  }

  /** Undefined while a Cluster has yet to be tried and no other has failed. */
  #conditionOf(set: ResourceSet, listed: readonly ListedSource[]): ConditionUpdate | undefined {
    try {
      selectorOf(set);
    } catch (error) {
      const { reason, message } = asProblem(error, "InvalidSelector");
      return appliedCondition(reason, message);
    }
    const refusal = refusalOf(listed);
    if (refusal) return appliedCondition("WrongSecretType", refusal);

    const isTarget = (cluster: KubeObject): boolean => selects(set, cluster) && !isPausedInClusterApi(cluster);
    const results = this.#applier.clusters
      .items()
      .filter(isTarget)
      .map((cluster) => ({ name: cluster.metadata.name, errors: this.#applier.errorsOf(set, cluster) }));
    const failed = results.flatMap(({ name, errors }) =>
      errors?.length ? [`Cluster ${name}: ${firstFew([...new Set(errors)])}`] : [],
    );
    if (failed.length > 0) return appliedCondition("NotApplied", firstFew(failed.sort()));
    if (results.some(({ errors }) => !errors)) return undefined;
    return appliedCondition("Applied", `applied to ${count(results.length, "Cluster")}`);
  }
}
