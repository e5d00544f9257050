import { namespaces } from "../../api/builtin.ts";
import { controllerReference, fullName, type KubeObject, typeMeta } from "../../api/object.ts";
import { addOnGroup } from "../../api/placement/add-on-fragments.ts";
import { type ClusterManagementAddOn, clusterManagementAddOns } from "../../api/placement/cluster-management-add-on.ts";
import { DecisionIndex } from "../../api/placement/decision-index.ts";
import { type ManagedClusterAddOn, managedClusterAddOns } from "../../api/placement/managed-cluster-add-on.ts";
import { type Placement, placements } from "../../api/placement/placement.ts";
import { decidedClusters, decisionLabels, placementDecisions } from "../../api/placement/placement-decision.ts";
import { type Decided, faultOf, isSettled } from "../../api/placement/settled.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Policy } from "../../apply/policy.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliest, type KeysOf, LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";

interface InstallState {
  /** When the add-on is due to go from each cluster that is no longer selected. */
  leaving: Map<string, number>;
  warnings: ReadonlySet<string>;
}

/** A cluster that passes from one placement to another may leave the first a moment before it enters the second. */
const removalDelay = 2000;

/** Installs add-ons on the clusters that their ClusterManagementAddOn's placements select. */
export class AddOnInstallController extends LoopController {
  readonly #states = new Map<string, InstallState>();
  readonly #objects: ComputedObjects;
  readonly #definitions: Informer<ClusterManagementAddOn>;
  readonly #addOns: Informer<ManagedClusterAddOn>;
  readonly #placements: Informer<Placement>;
  readonly #decisions: DecisionIndex;
  readonly #clusters: Informer<ManagedCluster>;
  readonly #namespaces: Informer<KubeObject>;

  constructor(cluster: Cluster, pipeline: Pipeline) {
    super(cluster, "add-on-install");
    const { loop } = this;
    this.#objects = new ComputedObjects(cluster, pipeline, clusterManagementAddOns.kind, (name) => loop.add(name));
    this.#definitions = loop.watchPrimary(clusterManagementAddOns);
    this.#addOns = loop.watch(managedClusterAddOns, (before, after) => {
      const { name } = ((before ?? after) as KubeObject).metadata;
      return !(before && after) && this.#states.has(name) ? [name] : [];
    });
    this.#placements = loop.watch(placements, (_before, _after, key) => this.#users([key]));
    const decisions = loop.watch(placementDecisions, (before, after) =>
      this.#users(this.#decisions.ownersOf(before, after)),
    );
    this.#decisions = new DecisionIndex(decisions, decisionLabels.placement);
    const onCreateOrDelete: KeysOf<KubeObject> = (before, after, name) =>
      isPresent(before) !== isPresent(after) && this.#clusters.get(name) ? this.#states.keys() : [];
    this.#clusters = loop.watch(managedClusters, onCreateOrDelete);
    this.#namespaces = loop.watch(namespaces, onCreateOrDelete, { metadataOnly: true });
  }

  protected override started(): Promise<void> {
    return this.#objects.wakeRecorded();
  }

  protected async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const definition = this.#definitions.get(name);
    const named = definition && placementsOf(definition);
    if (!named) {
      this.#states.delete(name);
      return definition ? void this.#objects.release(name) : this.#objects.forget(name);
    }
    const state: InstallState = this.#states.get(name) ?? { leaving: new Map(), warnings: new Set() };
    this.#states.set(name, state);

    const { selected, isComplete, errors } = targetsOf(
      named.map((key) => ({ key, placement: this.#placements.get(key), decisions: this.#decisions.of(key) })),
    );
    const existing = this.#addOns.items().filter(({ metadata }) => metadata.name === name);
    const clustersWith = (isOurs: boolean): string[] =>
      existing.flatMap((addOn) => (this.#objects.owns(name, addOn) === isOurs ? [addOn.metadata.namespace ?? ""] : []));

    const now = this.cluster.clock.now();
    const unselected = clustersWith(true).filter((cluster) => !selected.has(cluster));
    const dueAt = (cluster: string): number => state.leaving.get(cluster) ?? now + removalDelay;
    state.leaving = new Map(isComplete ? unselected.map((cluster) => [cluster, dueAt(cluster)]) : []);
    const pendingRemoval = unselected.filter((cluster) => dueAt(cluster) > now);

    // An add-on that someone else made keeps their settings, and stays when its cluster is no longer selected.
    const theirs = new Set(clustersWith(false));
    const objects = [...selected, ...pendingRemoval]
      .filter((cluster) => !theirs.has(cluster) && this.#canHost(cluster))
      .sort()
      .map((namespace) => ({
        ...typeMeta(managedClusterAddOns),
        metadata: { name, namespace, ownerReferences: [controllerReference(definition)] },
        spec: {},
      }));
    const result = await this.#objects.sync(name, objects, { prune: isComplete, policy: this.#policy }, signal);

    const settledOutcomes = result.outcomes.filter(({ verdict }) => verdict.state !== "waiting");
    this.#warn(definition, state, [
      ...errors.map((fault) => `${fault}, so no add-on is removed`),
      ...unevaluatedFields(definition),
      describeFailures({ ...result, outcomes: settledOutcomes }),
    ]);
    return earliest(result.retryAt, ...(isComplete ? new Set(pendingRemoval.map(dueAt)) : []));
  }

  readonly #policy: Partial<Policy> = {
    refuseTakeover: async () => "someone else created it",
    refuseDeletion: ({ namespace }) =>
      this.#clusters.get(namespace)?.metadata.deletionTimestamp && "its cluster's deletion removes add-ons in order",
  };

  /** A cluster has no namespace until it is accepted. */
  #canHost(cluster: string): boolean {
    return isPresent(this.#clusters.get(cluster)) && isPresent(this.#namespaces.get(cluster));
  }

  #users(placementKeys: readonly string[]): string[] {
    return this.#definitions
      .items()
      .filter((definition) => placementsOf(definition)?.some((key) => placementKeys.includes(key)))
      .map(({ metadata }) => metadata.name);
  }

  /** Records each warning once, as an Event: this kind has no conditions. */
  #warn(definition: ClusterManagementAddOn, state: InstallState, messages: Array<string | undefined>): void {
    const warnings = new Set(messages.filter((message) => message !== undefined));
    for (const message of warnings)
      if (!state.warnings.has(message)) this.cluster.events.record(definition, "Warning", "InstallStrategy", message);
    state.warnings = warnings;
  }
}

function isPresent(object: KubeObject | undefined): boolean {
  return object !== undefined && !object.metadata.deletionTimestamp;
}

/** The full names of the placements to install by. Undefined when installing is left to others. */
function placementsOf(definition: ClusterManagementAddOn): string[] | undefined {
  const strategy = definition.spec.installStrategy;
  const installsItself = definition.metadata.annotations?.[`${addOnGroup}/lifecycle`] === "self";
  if (strategy?.type !== "Placements" || installsItself || !isPresent(definition)) return undefined;
  return strategy.placements?.map(fullName) ?? [];
}

function unevaluatedFields({ spec }: ClusterManagementAddOn): string[] {
  return (spec.installStrategy?.placements ?? []).flatMap(({ configs, rolloutStrategy }, index) => {
    const field = `spec.installStrategy.placements[${index}]`;
    const isStaged = (rolloutStrategy?.type ?? "All") !== "All";
    return [
      ...(configs?.length ? [`${field}.configs is not supported; set spec.configs on the add-ons`] : []),
      ...(isStaged ? [`${field}.rolloutStrategy is not supported; add-ons are installed all at once`] : []),
    ];
  });
}

export interface InstallTargets {
  readonly selected: ReadonlySet<string>;
  /** False if `selected` may lack clusters that belong in it. Nothing is deleted then. */
  readonly isComplete: boolean;
  /** Why `selected` is incomplete, where that needs a person to fix it. */
  readonly errors: readonly string[];
}

export function targetsOf(sources: readonly Decided[]): InstallTargets {
  const errors = sources.flatMap((source) => faultOf(source) ?? []);
  return {
    selected: decidedClusters(sources.flatMap(({ decisions }) => decisions)),
    isComplete: errors.length === 0 && sources.every(isSettled),
    errors,
  };
}
