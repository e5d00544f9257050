import { isDeepStrictEqual } from "node:util";
import type { ConditionUpdate } from "../../api/conditions.ts";
import { digestOf } from "../../api/json.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import {
  type ManagedClusterSet,
  type ManagedClusterSetBinding,
  managedClusterSetBindings,
  managedClusterSets,
} from "../../api/placement/cluster-set.ts";
import { boundSets, type SetSelector, selectorOfSet } from "../../api/placement/membership.ts";
import { isScheduledElsewhere, type Placement, placements } from "../../api/placement/placement.ts";
import { clustersOn, decidedClusters, decisionLabels } from "../../api/placement/placement-decision.ts";
import { type AddOnPlacementScore, addOnPlacementScores } from "../../api/placement/placement-score.ts";
import { Problem } from "../../api/problem.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliest, LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { clustersIn, type PagedGroups, paginateGroups } from "./decisions/pages.ts";
import { DecisionPublisher } from "./decisions/publisher.ts";
import { hasSameSchedulingFields } from "./scheduler/candidate.ts";
import type { FindScores } from "./scheduler/cel-selector.ts";
import { expiryOf, type ScoringContext } from "./scheduler/prioritizers.ts";
import {
  type CompiledPlacement,
  compilePlacement,
  ignoredFields,
  isSureToSelect,
  schedule,
  schedulingInputsOf,
  unsatisfied,
} from "./scheduler/schedule.ts";
import { misconfiguredCondition, orProblem, scheduleInterval, staleCacheRetry } from "./scheduling.ts";

/** An expression that went over its cost limit may stay within it once the cluster has changed. */
const overCostRetry = 60_000;

/** One placement's last schedule. If someone edits its decisions, they are restored from this without rescheduling. */
interface SchedulingState {
  readonly uid: string | undefined;
  /** Something that the schedule was made from has changed. */
  isStale: boolean;
  plan?: CompiledPlacement | Problem;
  /** Clusters that the next schedule is sure to add. */
  readonly aboutToSelect: Set<string>;
  notBefore: number;
  validUntil: number;
  result?: PagedGroups & { satisfied: ConditionUpdate; selected: ReadonlySet<string>; inputs: string };
}

/** Schedules Placements and keeps their decisions. */
export class PlacementController extends LoopController {
  readonly #states = new Map<string, SchedulingState>();
  readonly #placements: Informer<Placement>;
  readonly #bindings: Informer<ManagedClusterSetBinding>;
  readonly #sets: Informer<ManagedClusterSet>;
  readonly #clusters: Informer<ManagedCluster>;
  readonly #scores: Informer<AddOnPlacementScore>;
  readonly #decisions: DecisionPublisher;

  constructor(cluster: Cluster, pipeline: Pipeline) {
    super(cluster, "placements");
    const { loop } = this;
    this.#decisions = new DecisionPublisher(cluster, pipeline, loop, {
      kind: placements.kind,
      label: decisionLabels.placement,
    });
    this.#placements = loop.watchPrimary(placements, (before, after) => {
      const key = fullName(after.metadata);
      if (before.metadata.generation !== after.metadata.generation) this.#invalidate((other) => other === key);
      return true;
    });
    this.#bindings = loop.watch(managedClusterSetBindings, (before, after) =>
      isDeepStrictEqual(before?.spec, after?.spec) ? [] : this.#invalidateNamespacesOf([before ?? after ?? []].flat()),
    );
    this.#sets = loop.watch(managedClusterSets, (before, after, name) =>
      isDeepStrictEqual(selectorOfSet(name, before), selectorOfSet(name, after))
        ? []
        : this.#invalidateNamespacesOf(this.#bindings.items().filter(({ spec }) => spec?.clusterSet === name)),
    );
    this.#clusters = loop.watch(managedClusters, (before, after, name) => {
      const isSame = before && after && hasSameSchedulingFields(before, after);
      if (!isSame) this.#countNewCluster(name, after);
      return this.#invalidatePlans(
        (plan) => (!isSame || plan.cel.isUsed) && schedulingInputsOf(plan, before) !== schedulingInputsOf(plan, after),
      );
    });
    this.#scores = loop.watch(addOnPlacementScores, (before, after) => this.#scoresChanged(before, after), {
      optional: true,
    });
  }

  protected override started(): Promise<void> {
    return this.#decisions.objects.wakeRecorded();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const placement = this.#placements.get(key);
    if (!placement || placement.metadata.deletionTimestamp || isScheduledElsewhere(placement)) {
      this.#states.delete(key);
      return placement ? void this.#decisions.objects.release(key) : this.#decisions.objects.forget(key);
    }
    const state = this.#stateOf(placement);
    const now = this.cluster.clock.now();
    if (state.isStale || state.validUntil <= now) {
      if (now < state.notBefore) return state.notBefore;
      state.isStale = false;
      let isScheduled = false;
      try {
        isScheduled = await this.#schedule(placement, state);
      } finally {
        state.isStale ||= !isScheduled;
      }
      if (!isScheduled) return this.cluster.clock.now() + staleCacheRetry;
    }

    const { plan, result } = state;
    const { refusal, retryAt } = result ? await this.#decisions.publish(placement, result.pages, signal) : {};
    const problem = plan instanceof Problem ? plan : undefined;
    const failure = problem?.message ?? refusal;
    const satisfied = result && !failure ? result.satisfied : unsatisfied("NotAllDecisionsScheduled", failure ?? "");
    await updateStatus(this.cluster, { resource: placements, cache: this.#placements }, placement, {
      fields: refusal ? undefined : result?.status,
      conditions: [misconfiguredCondition(problem, ignoredFields(placement.spec)), satisfied],
      observedGeneration: placement.metadata.generation,
    });
    return earliest(retryAt, state.validUntil);
  }

  /** False when a watch is behind the server, so that nothing was decided. */
  async #schedule(placement: Placement, state: SchedulingState): Promise<boolean> {
    const { namespace, generation } = placement.metadata;
    const key = fullName(placement.metadata);
    const bindings = this.#bindings.items().filter(({ metadata }) => metadata.namespace === namespace);
    const bound = boundSets(bindings, (name) => this.#sets.get(name));
    const findScores: FindScores = (cluster, name) => this.#scores.get({ namespace: cluster, name });
    const plan = orProblem(() => compilePlacement(placement.spec, bound, findScores));
    const inputs = inputsOf(generation, bound);
    if (inputs !== state.result?.inputs) state.aboutToSelect.clear();
    state.plan = plan;
    state.validUntil = Infinity;
    if (plan instanceof Problem) return true;
    // Without their CRD there are no scores. Scores that cannot be read are not zero.
    if (plan.cel.readsScores || plan.prioritizers.some(({ type }) => type === "AddOn"))
      await this.#scores.ready().catch(ignoreNotFound);

    const context: ScoringContext = {
      now: this.cluster.clock.now(),
      chosen: state.result?.selected ?? decidedClusters(this.#decisions.index.of(key)),
      usage: () => this.#usageByOthers(key),
      findScores,
    };
    const clusters = this.#clusters.items();
    const scheduled = orProblem(() => schedule(plan, clusters, context));
    if (scheduled instanceof Problem) {
      state.plan = scheduled;
      state.validUntil = context.now + overCostRetry;
      return true;
    }
    const { groups, satisfied, validUntil } = scheduled;
    const selected = clustersIn(groups);

    // Each kind has its own watch, so the caches can show a mix of old and new that never existed. That may add a
    // cluster early, but it must not remove one.
    const leaving = [...context.chosen].filter((name) => !selected.has(name));
    if (leaving.length > 0 && inputs !== (await this.#readInputs(placement))) return false;
    if (leaving.length > 0 && inputs !== state.result?.inputs) {
      const fresh = await this.cluster.client.list(managedClusters);
      const confirmed = clustersIn(schedule(plan, fresh, context).groups);
      if (leaving.some((name) => confirmed.has(name))) return false;
    }

    state.result = { ...paginateGroups(placement.metadata.name, groups), satisfied, selected, inputs };
    for (const name of state.aboutToSelect) if (selected.has(name)) state.aboutToSelect.delete(name);
    state.validUntil = validUntil;
    state.notBefore = context.now + scheduleInterval(clusters.length);
    return true;
  }

  async #readInputs({ metadata }: Placement): Promise<string> {
    const { client } = this.cluster;
    const [placement, bindings, sets] = await Promise.all([
      client.get(placements, metadata),
      client.list(managedClusterSetBindings, { namespace: metadata.namespace }),
      client.list(managedClusterSets),
    ]);
    const bound = boundSets(bindings, (name) => sets.find((set) => set.metadata.name === name));
    return inputsOf(placement?.metadata.generation, bound);
  }

  /** Counts schedules that are not written yet too, so that placements made together spread out. */
  #usageByOthers(key: string): Map<string, number> {
    const usage = new Map<string, number>();
    const count = (clusters: Iterable<string>): void => {
      for (const name of clusters) usage.set(name, (usage.get(name) ?? 0) + 1);
    };
    for (const [other, { result, aboutToSelect }] of this.#states) {
      if (other !== key) count([...(result?.selected ?? []), ...aboutToSelect]);
    }
    for (const decision of this.#decisions.all()) {
      const [owner = ""] = this.#decisions.index.ownersOf(decision);
      if (owner !== key && !this.#states.get(owner)?.result) count(clustersOn(decision));
    }
    return usage;
  }

  /**
   * Counts a new cluster as used by the placements that will select it. Otherwise Balance would move whichever
   * placement runs first onto it.
   */
  #countNewCluster(name: string, cluster: ManagedCluster | undefined): void {
    const now = this.cluster.clock.now();
    for (const { plan, result, aboutToSelect } of this.#states.values()) {
      if (!plan || plan instanceof Problem || result?.selected.has(name)) continue;
      if (cluster && isSureToSelect(plan, cluster, now)) aboutToSelect.add(name);
      else aboutToSelect.delete(name);
    }
  }

  #stateOf({ metadata }: Placement): SchedulingState {
    const known = this.#states.get(fullName(metadata));
    if (known && known.uid === metadata.uid) return known;
    const state = {
      uid: metadata.uid,
      isStale: true,
      aboutToSelect: new Set<string>(),
      notBefore: 0,
      validUntil: Infinity,
    };
    this.#states.set(fullName(metadata), state);
    return state;
  }

  #scoresChanged(before: AddOnPlacementScore | undefined, after: AddOnPlacementScore | undefined): string[] {
    // A schedule is made again when the old expiry comes, which covers scores that were only renewed.
    const isRenewal = expiryOf(before) > this.cluster.clock.now() && expiryOf(after) >= expiryOf(before);
    if (isRenewal && isDeepStrictEqual(before?.status?.scores, after?.status?.scores)) return [];
    const { name, namespace = "" } = ((before ?? after) as AddOnPlacementScore).metadata;
    const scored = this.#clusters.get(namespace);
    return this.#invalidatePlans(
      ({ prioritizers, isCandidate, matches, cel }) =>
        (cel.readsScores || prioritizers.some((by) => by.type === "AddOn" && by.resourceName === name)) &&
        Boolean(scored && isCandidate(scored) && (cel.isUsed || matches(scored))),
    );
  }

  #invalidateNamespacesOf(bindings: readonly KubeObject[]): string[] {
    return this.#invalidate((key) => bindings.some(({ metadata }) => key.startsWith(`${metadata.namespace}/`)));
  }

  #invalidatePlans(isAffected: (plan: CompiledPlacement) => boolean): string[] {
    return this.#invalidate((_key, { plan }) => plan !== undefined && !(plan instanceof Problem) && isAffected(plan));
  }

  /** Marks schedules stale and returns their keys. One that is stale already is skipped: it is queued or has a timer. */
  #invalidate(isAffected: (key: string, state: SchedulingState) => boolean): string[] {
    const affected = [...this.#states].filter(([key, state]) => !state.isStale && isAffected(key, state));
    for (const [, state] of affected) state.isStale = true;
    return affected.map(([key]) => key);
  }
}

function inputsOf(generation: number | undefined, bound: ReadonlyMap<string, SetSelector>): string {
  return digestOf([generation, [...bound]]);
}
