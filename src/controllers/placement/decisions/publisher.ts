import { controllerReference, fullName, type KubeObject, typeMeta } from "../../../api/object.ts";
import { DecisionIndex } from "../../../api/placement/decision-index.ts";
import { clustersOn, type PlacementDecision, placementDecisions } from "../../../api/placement/placement-decision.ts";
import { ComputedObjects, describeFailures } from "../../../apply/computed-objects.ts";
import { isProtected } from "../../../apply/live/live-object.ts";
import type { Pipeline } from "../../../apply/pipeline.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { forEachConcurrently } from "../../../kube/concurrency.ts";
import type { ControlLoop } from "../../../kube/control-loop.ts";
import type { Informer } from "../../../kube/informer.ts";
import { writeStatus } from "../../../kube/status.ts";
import type { DecisionPage } from "./pages.ts";
import { planRewrite } from "./rewrite.ts";

export interface PublishResult {
  /** Why the PlacementDecisions could not be applied. Their lists of clusters are then unchanged. */
  readonly refusal?: string;
  readonly retryAt?: number;
}

/** Keeps the PlacementDecisions of every owner of one kind, and wakes an owner when one of its own changes. */
export class DecisionPublisher {
  readonly objects: ComputedObjects;
  readonly index: DecisionIndex;
  readonly #cluster: Cluster;
  readonly #label: string;
  readonly #cache: Informer<PlacementDecision>;

  constructor(cluster: Cluster, pipeline: Pipeline, loop: ControlLoop, owner: { kind: string; label: string }) {
    this.#cluster = cluster;
    this.#label = owner.label;
    this.objects = new ComputedObjects(cluster, pipeline, owner.kind, (key) => loop.add(key));
    this.#cache = loop.watch(placementDecisions, (before, after) => this.index.ownersOf(before, after));
    this.index = new DecisionIndex(this.#cache, owner.label);
  }

  /** Of every owner, whatever its kind. */
  all(): PlacementDecision[] {
    return this.#cache.items();
  }

  /** Creates pages, moves clusters between them, and only then deletes the pages that are left over. */
  async publish(owner: KubeObject, pages: readonly DecisionPage[], signal: AbortSignal): Promise<PublishResult> {
    const key = fullName(owner.metadata);
    const declared = pages.map((page) => this.#declare(owner, page));
    const applied = await this.objects.sync(key, declared, { prune: false }, signal);
    const refusal = describeFailures(applied);
    if (refusal) return { refusal, retryAt: applied.retryAt };

    const rewritten = applied.outcomes.flatMap(({ ref, verdict }) => (verdict.state === "unchanged" ? [] : [ref.name]));
    await this.#rewrite(owner.metadata.namespace, pages, new Set(rewritten), signal);

    const { pruned, retryAt } = await this.objects.sync(key, declared, { prune: true }, signal);
    const accounted = new Set([...pages, ...(pruned?.deleted ?? [])].map(({ name }) => name));
    // Pages that another scheduler left behind are in no inventory, yet consumers would still read them.
    for (const orphan of pruned ? this.index.of(key) : []) {
      const { name, uid, deletionTimestamp } = orphan.metadata;
      if (accounted.has(name) || deletionTimestamp || isProtected(orphan)) continue;
      await this.#cluster.client.delete(placementDecisions, orphan.metadata, { uid });
    }
    return { retryAt };
  }

  #declare(owner: KubeObject, { name, labels }: DecisionPage): KubeObject {
    return {
      ...typeMeta(placementDecisions),
      metadata: {
        name,
        namespace: owner.metadata.namespace,
        labels: { ...labels, [this.#label]: owner.metadata.name },
        ownerReferences: [controllerReference(owner)],
      },
    };
  }

  /** `justApplied` names the pages that the cache may not have caught up with. */
  async #rewrite(
    namespace: string | undefined,
    pages: readonly DecisionPage[],
    justApplied: ReadonlySet<string>,
    signal: AbortSignal,
  ): Promise<void> {
    const { client } = this.#cluster;
    const stored = new Map<string, PlacementDecision>();
    const current = new Map<string, string[]>();
    const read = async ({ name }: DecisionPage): Promise<void> => {
      const cached = justApplied.has(name) ? undefined : this.#cache.get({ namespace, name });
      const decision = cached ?? (await client.get(placementDecisions, { namespace, name }));
      if (!decision) throw new Error(`PlacementDecision ${fullName({ namespace, name })} was deleted meanwhile`);
      stored.set(name, decision);
      if (decision.status?.decisions) current.set(name, clustersOn(decision));
    };
    await forEachConcurrently(pages, 8, read);

    const target = { resource: placementDecisions, cache: this.#cache };
    // One at a time, and no further after a failure: each write relies on those before it.
    for (const { name, clusters } of planRewrite(current, pages)) {
      signal.throwIfAborted();
      const decisions = clusters.map((clusterName) => ({ clusterName, reason: "" }));
      stored.set(name, await writeStatus(client, target, stored.get(name) as PlacementDecision, { decisions }));
    }
  }
}
