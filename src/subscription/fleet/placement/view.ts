import { digestOf } from "../../../api/json.ts";
import { fullName, type KubeObject, type ResourceOf } from "../../../api/object.ts";
import { managedClusterSetBindings, managedClusterSets } from "../../../api/placement/cluster-set.ts";
import { DecisionIndex } from "../../../api/placement/decision-index.ts";
import { boundSets, compileMembership } from "../../../api/placement/membership.ts";
import { placements } from "../../../api/placement/placement.ts";
import { decisionLabels, placementDecisions } from "../../../api/placement/placement-decision.ts";
import { placementRules } from "../../../api/placement/placement-rule.ts";
import type { ClusterTest } from "../../../api/placement/predicates.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import { clusterCondition, type ManagedCluster, managedClusters } from "../../../api/registration/managed-cluster.ts";
import type { Subscription } from "../../../api/subscription.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import type { Informer } from "../../../kube/informer.ts";
import { destinationOf } from "../../settings.ts";
import type { FleetChange } from "../wake-scheduler.ts";
import { directChoice, placementChoice, ruleChoice } from "./choices.ts";
import type { Choice, SelectionInput } from "./selection.ts";

/** The clusters and what chooses among them. Each kind is watched from when a Subscription first needs it. */
export class FleetView {
  readonly #hub: Cluster;
  readonly #onChange: (change: FleetChange) => void;
  readonly #informers = new Map<string, Informer<KubeObject>>();
  readonly #releases: (() => void)[] = [];

  constructor(hub: Cluster, onChange: (change: FleetChange) => void) {
    this.#hub = hub;
    this.#onChange = onChange;
  }

  /** Throws a Problem if the placement is malformed, or something that it rests on cannot be listed. */
  async read(
    subscription: Subscription,
    isTrusted: boolean,
  ): Promise<Pick<SelectionInput, "clusters" | "choice" | "isAllowed">> {
    const all = (await this.#watch(managedClusters)).items();
    return {
      clusters: new Map(all.map((cluster) => [cluster.metadata.name, cluster])),
      choice: await this.#choice(subscription, all),
      isAllowed: isTrusted ? () => true : await this.#inBoundSets(subscription.metadata.namespace ?? ""),
    };
  }

  async cluster(name: string): Promise<ManagedCluster | undefined> {
    return (await this.#watch(managedClusters)).get(name);
  }

  /** A later read lists everything again. */
  stop(): void {
    for (const release of this.#releases.splice(0)) release();
    this.#informers.clear();
  }

  async #choice(subscription: Subscription, all: readonly ManagedCluster[]): Promise<Choice> {
    if (destinationOf(subscription) !== "fleet") return { chosen: new Set(), isExplicit: true, isComplete: true };
    const { namespace = "" } = subscription.metadata;
    const reference = subscription.spec.placement?.placementRef;
    if (!reference) return directChoice(subscription, all);
    const kind = reference.kind || placementRules.kind;
    if (!reference.name || (kind !== placementRules.kind && kind !== placements.kind))
      throw new Problem(
        "InvalidPlacement",
        "spec.placement.placementRef needs a name, and the kind Placement or PlacementRule",
      );

    const key = fullName({ namespace, name: reference.name });
    const pages = await this.#watch(placementDecisions);
    if (kind === placementRules.kind) {
      const rule = (await this.#watch(placementRules)).get(key);
      return {
        ...ruleChoice(key, rule, new DecisionIndex(pages, decisionLabels.placementRule).of(key)),
        placement: key,
      };
    }
    const placement = (await this.#watch(placements)).get(key);
    const decisions = new DecisionIndex(pages, decisionLabels.placement).of(key);
    const isInSets = await this.#inBoundSets(namespace, placement?.spec.clusterSets);
    return { ...placementChoice({ key, placement, decisions }, isInSets), placement: key };
  }

  async #inBoundSets(namespace: string, only: readonly string[] = []): Promise<ClusterTest> {
    const sets = await this.#watch(managedClusterSets);
    const bindings = (await this.#watch(managedClusterSetBindings)).items();
    const own = bindings.filter(({ metadata }) => metadata.namespace === namespace);
    const tests = [...boundSets(own, (name) => sets.get(name))]
      .filter(([name]) => only.length === 0 || only.includes(name))
      .map(([name, selector]) => compileMembership(name, selector));
    return ({ metadata }) => tests.some((holds) => holds(metadata.labels));
  }

  async #watch<T extends KubeObject>(resource: ResourceOf<T>): Promise<Informer<T>> {
    const informer = this.#informers.get(resource.kind) ?? this.#open(resource);
    try {
      await informer.ready();
    } catch (error) {
      throw new Problem("ListFailed", `cannot list ${resource.plural}: ${messageOf(error)}`, { cause: error });
    }
    return informer as unknown as Informer<T>;
  }

  #open(resource: ResourceOf<KubeObject>): Informer<KubeObject> {
    const { informer, release } = this.#hub.watches.open(resource);
    const stopListening = informer.listen((before, after, key) => {
      for (const change of changesOf(resource.kind, before, after, key)) this.#onChange(change);
    });
    this.#informers.set(resource.kind, informer);
    this.#releases.push(stopListening, release);
    return informer;
  }
}

function changesOf(
  kind: string,
  before: KubeObject | undefined,
  after: KubeObject | undefined,
  key: string,
): FleetChange[] {
  const { namespace } = ((after ?? before) as KubeObject).metadata;
  switch (kind) {
    case managedClusters.kind: {
      const [was, is] = [before, after] as (ManagedCluster | undefined)[];
      const isSame = was && is && relevantDigest(was) === relevantDigest(is);
      return isSame ? [] : [{ type: "cluster", name: key, before: was, after: is }];
    }
    case placements.kind:
    case placementRules.kind:
      return [{ type: "placement", key }];
    case placementDecisions.kind:
      return [before, after]
        .flatMap((page) =>
          [decisionLabels.placement, decisionLabels.placementRule].map((label) => page?.metadata.labels?.[label]),
        )
        .flatMap((name) => (name ? [{ type: "placement", key: fullName({ namespace, name }) }] : []));
    default:
      return [{ type: "sets", namespace }];
  }
}

/** A hash of what delivery reads of a cluster. */
function relevantDigest(cluster: ManagedCluster): string {
  const { metadata, spec, status } = cluster;
  const conditions = (["available", "accepted", "joined"] as const).map(
    (type) => clusterCondition(cluster, type)?.status,
  );
  return digestOf([
    metadata.labels,
    metadata.deletionTimestamp,
    spec?.taints,
    spec?.hubAcceptsClient,
    status?.clusterClaims,
    status?.version,
    conditions,
  ]);
}
