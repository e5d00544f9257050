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
import { looksTheSame } from "./scheduler/candidate.ts";
import { type Circumstances, expiryOf } from "./scheduler/prioritizers.ts";
import {
  ignoredFields,
  isSureToSelect,
  type Plan,
  planOf,
  schedule,
  standingOf,
  unsatisfied,
} from "./scheduler/schedule.ts";
import { catchUpDelay, configuration, orProblem, pauseFor } from "./scheduling.ts";

/** One placement's last schedule. A change to its decisions restores this, and schedules nothing anew. */
interface Memory {
  readonly uid: string | undefined;
  /** Something that the schedule was made from has changed. */
  isStale: boolean;
  plan?: Plan | Problem;
  /** Clusters that the next schedule is sure to add. */
  readonly arriving: Set<string>;
  notBefore: number;
  validUntil: number;
  result?: PagedGroups & { satisfied: ConditionUpdate; selected: ReadonlySet<string>; inputs: string };
}

/** Schedules Placements and keeps their decisions. */
export class PlacementController extends LoopController {
  readonly #memories = new Map<string, Memory>();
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
      if (before.metadata.generation !== after.metadata.generation) this.#outdate((other) => other === key);
      return true;
    });
    this.#bindings = loop.watch(managedClusterSetBindings, (before, after) =>
      isDeepStrictEqual(before?.spec, after?.spec) ? [] : this.#outdateBeside([before ?? after ?? []].flat()),
    );
    this.#sets = loop.watch(managedClusterSets, (before, after, name) =>
      isDeepStrictEqual(selectorOfSet(name, before), selectorOfSet(name, after))
        ? []
        : this.#outdateBeside(this.#bindings.items().filter(({ spec }) => spec?.clusterSet === name)),
    );
    this.#clusters = loop.watch(managedClusters, (before, after, name) => {
      if (before && after && looksTheSame(before, after)) return [];
      this.#noteArrival(name, after);
      return this.#outdatePlans((plan) => standingOf(plan, before) !== standingOf(plan, after));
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
      this.#memories.delete(key);
      return placement ? void this.#decisions.objects.release(key) : this.#decisions.objects.forget(key);
    }
    const memory = this.#memoryOf(placement);
    const now = this.cluster.clock.now();
    if (memory.isStale || memory.validUntil <= now) {
      if (now < memory.notBefore) return memory.notBefore;
      memory.isStale = false;
      let isScheduled = false;
      try {
        isScheduled = await this.#schedule(placement, memory);
      } finally {
        memory.isStale ||= !isScheduled;
      }
      if (!isScheduled) return this.cluster.clock.now() + catchUpDelay;
    }

    const { plan, result } = memory;
    const { refusal, retryAt } = result ? await this.#decisions.publish(placement, result.pages, signal) : {};
    const problem = plan instanceof Problem ? plan : undefined;
    const obstacle = problem?.message ?? refusal;
    const satisfied = result && !obstacle ? result.satisfied : unsatisfied("NotAllDecisionsScheduled", obstacle ?? "");
    await updateStatus(this.cluster, { resource: placements, cache: this.#placements }, placement, {
      fields: refusal ? undefined : result?.status,
      conditions: [configuration(problem, ignoredFields(placement.spec)), satisfied],
      observedGeneration: placement.metadata.generation,
    });
    return earliest(retryAt, memory.validUntil);
  }

  /** False when a watch is behind the server, so that nothing was decided. */
  async #schedule(placement: Placement, memory: Memory): Promise<boolean> {
    const { namespace, generation } = placement.metadata;
    const key = fullName(placement.metadata);
    const bindings = this.#bindings.items().filter(({ metadata }) => metadata.namespace === namespace);
    const bound = boundSets(bindings, (name) => this.#sets.get(name));
    const plan = orProblem(() => planOf(placement.spec, bound));
    const inputs = inputsOf(generation, bound);
    if (inputs !== memory.result?.inputs) memory.arriving.clear();
    memory.plan = plan;
    memory.validUntil = Infinity;
    if (plan instanceof Problem) return true;
    // Without their CRD there are no scores. Scores that cannot be read are not zero.
    if (plan.prioritizers.some(({ type }) => type === "AddOn")) await this.#scores.ready().catch(ignoreNotFound);

    const circumstances: Circumstances = {
      now: this.cluster.clock.now(),
      chosen: memory.result?.selected ?? decidedClusters(this.#decisions.index.of(key)),
      usage: () => this.#usageBeside(key),
      findScores: (namespace, name) => this.#scores.get({ namespace, name }),
    };
    const clusters = this.#clusters.items();
    const { groups, satisfied, validUntil } = schedule(plan, clusters, circumstances);
    const selected = clustersIn(groups);

    // Each kind has its own watch, so the caches can show a mix of old and new that never existed. That may add a
    // cluster early, but it must not remove one.
    const leaving = [...circumstances.chosen].filter((name) => !selected.has(name));
    if (leaving.length > 0 && inputs !== (await this.#readInputs(placement))) return false;
    if (leaving.length > 0 && inputs !== memory.result?.inputs) {
      const fresh = await this.cluster.client.list(managedClusters);
      const confirmed = clustersIn(schedule(plan, fresh, circumstances).groups);
      if (leaving.some((name) => confirmed.has(name))) return false;
    }

    memory.result = { ...paginateGroups(placement.metadata.name, groups), satisfied, selected, inputs };
    for (const name of memory.arriving) if (selected.has(name)) memory.arriving.delete(name);
    memory.validUntil = validUntil;
    memory.notBefore = circumstances.now + pauseFor(clusters.length);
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
  #usageBeside(key: string): Map<string, number> {
    const usage = new Map<string, number>();
    const count = (clusters: Iterable<string>): void => {
      for (const name of clusters) usage.set(name, (usage.get(name) ?? 0) + 1);
    };
    for (const [other, { result, arriving }] of this.#memories) {
      if (other !== key) count([...(result?.selected ?? []), ...arriving]);
    }
    for (const decision of this.#decisions.all()) {
      const [owner = ""] = this.#decisions.index.ownersOf(decision);
      if (owner !== key && !this.#memories.get(owner)?.result) count(clustersOn(decision));
    }
    return usage;
  }

  /** Otherwise a new cluster would look unused to whichever placement is scheduled first, and Balance would move it there. */
  #noteArrival(name: string, cluster: ManagedCluster | undefined): void {
    const now = this.cluster.clock.now();
    for (const { plan, result, arriving } of this.#memories.values()) {
      if (!plan || plan instanceof Problem || result?.selected.has(name)) continue;
      if (cluster && isSureToSelect(plan, cluster, now)) arriving.add(name);
      else arriving.delete(name);
    }
  }

  #memoryOf({ metadata }: Placement): Memory {
    const known = this.#memories.get(fullName(metadata));
    if (known && known.uid === metadata.uid) return known;
    const memory = {
      uid: metadata.uid,
      isStale: true,
      arriving: new Set<string>(),
      notBefore: 0,
      validUntil: Infinity,
    };
    this.#memories.set(fullName(metadata), memory);
    return memory;
  }

  #scoresChanged(before: AddOnPlacementScore | undefined, after: AddOnPlacementScore | undefined): string[] {
    // A schedule is made again when the old expiry comes, which covers scores that were only renewed.
    const isRenewal = expiryOf(before) > this.cluster.clock.now() && expiryOf(after) >= expiryOf(before);
    if (isRenewal && isDeepStrictEqual(before?.status?.scores, after?.status?.scores)) return [];
    const { name, namespace = "" } = ((before ?? after) as AddOnPlacementScore).metadata;
    const scored = this.#clusters.get(namespace);
    return this.#outdatePlans(
      ({ prioritizers, isCandidate, matches }) =>
        prioritizers.some((by) => by.type === "AddOn" && by.resourceName === name) &&
        Boolean(scored && isCandidate(scored) && matches(scored)),
    );
  }

  #outdateBeside(bindings: readonly KubeObject[]): string[] {
    return this.#outdate((key) => bindings.some(({ metadata }) => key.startsWith(`${metadata.namespace}/`)));
  }

  #outdatePlans(isAffected: (plan: Plan) => boolean): string[] {
    return this.#outdate((_key, { plan }) => plan !== undefined && !(plan instanceof Problem) && isAffected(plan));
  }

  /** A placement that is stale already is queued or has a timer, so it needs no second notice. */
  #outdate(isAffected: (key: string, memory: Memory) => boolean): string[] {
    const affected = [...this.#memories].filter(([key, memory]) => !memory.isStale && isAffected(key, memory));
    for (const [, memory] of affected) memory.isStale = true;
    return affected.map(([key]) => key);
  }
}

function inputsOf(generation: number | undefined, bound: ReadonlyMap<string, SetSelector>): string {
  return digestOf([generation, [...bound]]);
}
