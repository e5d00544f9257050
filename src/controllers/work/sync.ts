import { isDeepStrictEqual } from "node:util";
import { describeRef } from "../../api/object.ts";
import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import type { AppliedManifestWork } from "../../api/work/applied-manifest-work.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import { type ApplyFailure, describeLingering, failed, isFailure, isWritten } from "../../apply/result.ts";
import { withoutFallbacks } from "../../apply/works/fallbacks.ts";
import { versionOf } from "../../apply/works/work.ts";
import { orderOf } from "../../apply/works/work-version.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliest } from "../../kube/control-loop.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { ExecutorAccount } from "./executor.ts";
import { type ApplyFacts, FeedbackWatcher } from "./feedback-watcher.ts";
import type { AppliedWorkInventory } from "./inventory.ts";
import { policyOf } from "./policy.ts";
import { completedIn, fetchFailed, type ManifestObservation, type ManifestReport, type WorkOutcome } from "./status.ts";
import { isReadOnly, itemsOf, manifestsOf, type WorkItem } from "./workload.ts";

/** The result of the last sync of one generation of a work. */
export interface WorkSyncResult extends WorkOutcome {
  readonly generation: number | undefined;
  /** A later version of the work has been applied, so this one was not. */
  readonly isOutdated?: boolean;
  readonly retryAt?: number;
}

/** Objects that we did not apply cost a watch each, so only this many of a work's failed manifests are looked for. */
const mostFailuresWatched = 50;
const rightsRecheck = 60_000;

/** Applies one work to this cluster. It needs only the cached work, so it goes on while the hub is unreachable. */
export class WorkSync {
  readonly uid: string | undefined;
  last: WorkSyncResult | undefined;
  readonly #spoke: Cluster;
  readonly #watcher: FeedbackWatcher;
  /** Kept while they stay the same, since the pipeline takes new ones as a reason to retry at once. */
  #parsed: { spec: ManifestWork["spec"]; manifests: Manifest[] } | undefined;
  #toApply: Manifest[] = [];

  constructor(spoke: Cluster, work: ManifestWork, wake: () => void) {
    this.uid = work.metadata.uid;
    this.#spoke = spoke;
    this.#watcher = new FeedbackWatcher(spoke, wake);
  }

  async sync(
    work: ManifestWork,
    appliedWork: AppliedManifestWork,
    set: AppliedSet<AppliedWorkInventory>,
    signal: AbortSignal,
  ): Promise<WorkSyncResult> {
    const { generation } = work.metadata;
    try {
      this.last = { generation, ...(await this.#deliver(work, appliedWork, set, signal)) };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      this.last = { generation, reports: [], workError: error.message };
    }
    this.#watcher.sweep();
    return this.last;
  }

  stop(): void {
    this.#watcher.stop();
  }

  async #deliver(
    work: ManifestWork,
    appliedWork: AppliedManifestWork,
    set: AppliedSet<AppliedWorkInventory>,
    signal: AbortSignal,
  ): Promise<Omit<WorkSyncResult, "generation">> {
    const { client, discovery, clock } = this.#spoke;
    const { metadata } = work;
    const version = versionOf(work);
    const order = orderOf(version, set.inventory.version);
    if (order === "older") return { reports: [], isOutdated: true };
    // Stored before any new object is written, whereas a diverged version counts once what it lacks has been released.
    if (order === "follows") set.inventory.version = version;
    const spec = withoutFallbacks(work.spec ?? {});
    // Not by the generation, which a restored hub gives out a second time.
    if (!this.#parsed || !isDeepStrictEqual(this.#parsed.spec, work.spec))
      this.#parsed = { spec: work.spec, manifests: manifestsOf(spec) };
    const items = await itemsOf(spec, this.#parsed.manifests, discovery);
    const executor = new ExecutorAccount(this.#spoke, spec);
    const isComplete = completedIn(work);
    const toApply = items.filter((item) => !isReadOnly(item) && !isComplete(item)).map(({ manifest }) => manifest);
    if (toApply.length !== this.#toApply.length || toApply.some((manifest, index) => manifest !== this.#toApply[index]))
      this.#toApply = toApply;

    const policy = policyOf({
      appliedWork,
      spec,
      items,
      deleteClient: client,
      executor,
      releasesUnlisted: order === "diverged",
    });
    const { outcomes, pruned, retryAt } = await set.sync({ manifests: this.#toApply, policy }, signal);
    if (order === "diverged" && !pruned?.failed.length) {
      this.#spoke.log.warn({ work: metadata.name }, "the hub has lost versions of a work; objects that it lacks stay");
      set.inventory.version = version;
      await set.inventory.save();
    }
    const verdicts = new Map(outcomes.map(({ origin, verdict }) => [origin, verdict]));

    const reports: ManifestReport[] = [];
    let failures = 0;
    for (const item of items) {
      const verdict = verdicts.get(item.manifest.origin);
      const failure = verdict && isFailure(verdict) ? verdict : undefined;
      const isApplied = verdict !== undefined && !failure;
      const facts = { isApplied, wasWritten: isWritten(verdict) };
      const hasRules = item.settings.feedbackRules || item.settings.conditionRules;
      if (isApplied && !hasRules) reports.push({ item, failure, observed: { exists: true } });
      else if (failure && ++failures > mostFailuresWatched)
        reports.push({ item, failure, observed: fetchFailed("too many manifests have failed") });
      else reports.push({ ...(await this.#observe(item, failure, facts, executor)), hasCompleted: isComplete(item) });
    }
    const undeleted = (pruned?.failed ?? []).map(({ ref, message }) => `cannot delete ${describeRef(ref)}: ${message}`);
    const needsRecheck =
      reports.some(({ observed }) => observed.exists === undefined) ||
      (executor.client.impersonating && reports.some(({ failure }) => failure));
    return {
      reports,
      workError: firstFew(undeleted) || undefined,
      lingering: describeLingering(pruned),
      retryAt: earliest(retryAt, needsRecheck ? clock.now() + rightsRecheck : undefined),
    };
  }

  /** Reading is limited by the executor as writing is, or feedback would be a way round it. */
  async #observe(
    item: WorkItem,
    failure: ApplyFailure | undefined,
    facts: ApplyFacts,
    executor: ExecutorAccount,
  ): Promise<ManifestReport> {
    try {
      if (item.resource) await executor.require(["get"], item.ref, item.resource);
    } catch (error) {
      const { reason, message } = asProblem(error, "Forbidden");
      return { item, failure: failure ?? failed(reason, message), observed: fetchFailed(messageOf(error)) };
    }
    const observed = await this.#watcher.observe(item, facts);
    return {
      item,
      failure,
      observed:
        facts.isApplied && (await this.#hasDeletedItself(item, observed)) ? { exists: false, hasRun: true } : observed,
    };
  }

  /** The watch may not have seen a new Job yet, so its absence is confirmed by a read. */
  async #hasDeletedItself({ runsOnce, resource, ref }: WorkItem, observed: ManifestObservation): Promise<boolean> {
    if (!runsOnce || !resource || !observed.exists || observed.object) return false;
    return (await this.#spoke.client.get(resource, ref)) === undefined;
  }
}
