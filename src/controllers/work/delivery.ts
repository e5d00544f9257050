import { describeRef } from "../../api/object.ts";
import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import type { AppliedManifestWork } from "../../api/work/applied-manifest-work.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import type { InventoryStore } from "../../apply/inventory/store.ts";
import { type ApplyFailure, failed, isFailure } from "../../apply/result.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { refuseCel } from "./configs.ts";
import { Executor } from "./executor.ts";
import { Observer } from "./observer.ts";
import { policyOf } from "./policy.ts";
import { completedIn, type ItemReport, type Sighting } from "./status.ts";
import { type Item, isReadOnly, itemsOf, manifestsOf } from "./workload.ts";

/** What the last sync made of one generation of a work. */
export interface Delivered {
  readonly generation: number | undefined;
  readonly reports: readonly ItemReport[];
  /** What is wrong with the work as a whole. */
  readonly trouble?: string;
  readonly retryAt?: number;
}

/** Objects that we did not apply cost a watch each, so only this many of a work's failed manifests are looked for. */
const mostFailuresWatched = 50;
const rightsRecheck = 60_000;

/** Takes one work to this cluster. It needs nothing from the hub but the work as last seen. */
export class Delivery {
  readonly uid: string | undefined;
  last: Delivered | undefined;
  readonly #spoke: Cluster;
  readonly #observer: Observer;
  /** Kept while they stay the same, since the pipeline takes new ones as a reason to retry at once. */
  #parsed: { generation: number | undefined; manifests: Manifest[] } | undefined;
  #toApply: Manifest[] = [];

  constructor(spoke: Cluster, work: ManifestWork, wake: () => void) {
    this.uid = work.metadata.uid;
    this.#spoke = spoke;
    this.#observer = new Observer(spoke, wake);
  }

  async sync(
    work: ManifestWork,
    record: AppliedManifestWork,
    set: AppliedSet<InventoryStore>,
    signal: AbortSignal,
  ): Promise<Delivered> {
    const { generation } = work.metadata;
    try {
      this.last = { generation, ...(await this.#deliver(work, record, set, signal)) };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      this.last = { generation, reports: [], trouble: error.message };
    }
    this.#observer.sweep();
    return this.last;
  }

  stop(): void {
    this.#observer.stop();
  }

  async #deliver(
    work: ManifestWork,
    record: AppliedManifestWork,
    set: AppliedSet<InventoryStore>,
    signal: AbortSignal,
  ): Promise<Omit<Delivered, "generation">> {
    const { client, discovery, clock } = this.#spoke;
    const { spec = {}, metadata } = work;
    if (!this.#parsed || this.#parsed.generation !== metadata.generation)
      this.#parsed = { generation: metadata.generation, manifests: manifestsOf(spec) };
    const items = await itemsOf(spec, this.#parsed.manifests, discovery);
    const executor = new Executor(this.#spoke, spec);
    const isComplete = completedIn(work);
    const toApply = items.filter((item) => !isReadOnly(item) && !isComplete(item)).map(({ manifest }) => manifest);
    if (toApply.length !== this.#toApply.length || toApply.some((manifest, index) => manifest !== this.#toApply[index]))
      this.#toApply = toApply;

    const policy = policyOf({ record, spec, items, deleteClient: client, executor });
    const { outcomes, pruned, retryAt } = await set.sync({ manifests: this.#toApply, policy }, signal);
    const verdicts = new Map(outcomes.map(({ origin, verdict }) => [origin, verdict]));

    const reports: ItemReport[] = [];
    let failures = 0;
    for (const item of items) {
      const verdict = verdicts.get(item.manifest.origin);
      const setback = verdict && isFailure(verdict) ? verdict : undefined;
      const isApplied = verdict !== undefined && !setback;
      const hasRules = item.settings.feedbackRules || item.settings.conditionRules;
      if (isApplied && !hasRules) reports.push({ item, setback, sighting: { exists: true } });
      else if (setback && ++failures > mostFailuresWatched)
        reports.push({ item, setback, sighting: unknown("too many manifests have failed") });
      else reports.push({ ...(await this.#observe(item, setback, isApplied, executor)), isFrozen: isComplete(item) });
    }
    const undeleted = (pruned?.failed ?? []).map(({ ref, message }) => `cannot delete ${describeRef(ref)}: ${message}`);
    const isBlind =
      reports.some(({ sighting }) => sighting.exists === undefined) ||
      (executor.client.impersonating && reports.some(({ setback }) => setback));
    const times = [retryAt, isBlind ? clock.now() + rightsRecheck : undefined].filter((time) => time !== undefined);
    return {
      reports,
      trouble: firstFew(undeleted) || undefined,
      retryAt: times.length > 0 ? Math.min(...times) : undefined,
    };
  }

  /** Reading is limited by the executor as writing is, or feedback would be a way round it. */
  async #observe(
    item: Item,
    setback: ApplyFailure | undefined,
    isApplied: boolean,
    executor: Executor,
  ): Promise<ItemReport> {
    try {
      if (item.resource) await executor.require(["get"], item.ref, item.resource);
    } catch (error) {
      const { reason, message } = asProblem(error, "Forbidden");
      return { item, setback: setback ?? failed(reason, message), sighting: unknown(messageOf(error)) };
    }
    const refusal = refuseCel(item.settings);
    return {
      item,
      setback: setback ?? (refusal ? failed("UnsupportedSetting", refusal) : undefined),
      sighting: await this.#observer.look(item, isApplied),
    };
  }
}

function unknown(why: string): Sighting {
  return { exists: undefined, reason: "FetchingResourceFailed", message: `Failed to fetch resource: ${why}` };
}
