import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import { failed, waiting } from "../../api/curator/conditions.ts";
import { formatJobMessage } from "../../api/curator/job-message.ts";
import { jobCondition } from "../../api/curator/keys.ts";
import { unfinished } from "../../api/curator/progress.ts";
import { type Run, runOf } from "../../api/curator/run.ts";
import { conditionTypeOf } from "../../api/curator/steps.ts";
import { fullName, isOwnedBy, type KubeObject } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { manifestWorks } from "../../api/work/manifest-work.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import { upgradeWorkLabel } from "../../clusterversion/works.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliest, LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound, quotesMalformedObject } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { measureVerdicts } from "../../kube/verdict-metric.ts";
import { judgeCuration } from "../../verdict/operations.ts";
import { authorizeSteps } from "./authorize.ts";
import { hasCondition, readClusterObjects } from "./cluster-objects.ts";
import { ClusterWaiter } from "./cluster-waiter.ts";
import { flowOf } from "./flow.ts";
import { findPodFailure, type Job, jobFor, jobLabel, jobs } from "./job.ts";
import {
  type CuratorPatch,
  endPatch,
  idlePatch,
  jobCreatedPatch,
  nextJobPatch,
  patchCurator,
  runFor,
} from "./patches.ts";
import { accessFor } from "./rbac.ts";
import { requestOf } from "./request.ts";
import { RunObjects } from "./run-objects.ts";
import { type CuratorOptions, noImage, startRun } from "./start.ts";
import { type NextAction, startGrace, supervise } from "./supervise.ts";
import { holdForWindow } from "./time-window.ts";
import { UpgradeRequests } from "./upgrade-requests.ts";

/** Runs a Job for each request of a ClusterCurator, follows it to its end, and then revokes its rights. */
export class CuratorController extends LoopController {
  readonly #options: CuratorOptions;
  readonly #curators: Informer<ClusterCurator>;
  readonly #jobs: Informer<Job>;
  readonly #requests: UpgradeRequests;
  readonly #runObjects: RunObjects;
  readonly #clusterWaiter: ClusterWaiter;
  /** Worked out once for each Job, so that an edit to a running curator gains it no rights. */
  readonly #access = new Map<string, { job: string | undefined; objects: KubeObject[] }>();

  constructor(cluster: Cluster, pipeline: Pipeline, options: CuratorOptions) {
    super(cluster, "curator");
    const { loop } = this;
    this.#options = options;
    this.#runObjects = new RunObjects(cluster, pipeline, (key) => loop.add(key));
    this.#clusterWaiter = new ClusterWaiter(cluster.watches, (key) => loop.add(key));
    this.#curators = loop.watchPrimary(clusterCurators);
    loop.onStop(measureVerdicts(cluster.metrics, clusterCurators, () => this.#curators.items().map(judgeCuration)));
    const curatorsInNamespace = (before: KubeObject | undefined, after: KubeObject | undefined): string[] =>
      this.#curators
        .items()
        .filter(
          ({ metadata, spec }) => spec?.curatorJob && metadata.namespace === (after ?? before)?.metadata.namespace,
        )
        .map(({ metadata }) => fullName(metadata));
    this.#jobs = loop.watch(jobs, curatorsInNamespace, { labelSelector: `${jobLabel.key}=${jobLabel.value}` });
    const works = loop.watch(
      manifestWorks,
      (before, after) => {
        const name = (after ?? before)?.metadata.namespace ?? "";
        return [fullName({ namespace: name, name })].filter((key) => this.#runObjects.has(key));
      },
      { labelSelector: upgradeWorkLabel, optional: true },
    );
    this.#requests = new UpgradeRequests(cluster, works, this.#runObjects, options.releaseMirror);
  }

  protected override started(): Promise<void> {
    return this.#runObjects.wakeRecorded();
  }

  override async stop(): Promise<void> {
    await super.stop();
    this.#clusterWaiter.stop();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const cached = this.#curators.get(key);
    const curator = cached?.metadata.deletionTimestamp ? undefined : cached;
    const run = curator && runOf(curator);
    if (curator && run?.state === "Running") return this.#follow(key, curator, run, signal);

    const retryAt = await this.#release(key, signal);
    const request = curator && !this.#isHeldByOthers(curator) ? requestOf(curator) : undefined;
    if (!curator || !request) {
      this.#clusterWaiter.forget(key);
      const change = curator && idlePatch(curator);
      if (change) await this.#write(curator, change);
      return retryAt;
    }
    const start = await startRun(
      this.cluster,
      curator,
      runFor(curator, request, this.cluster.clock.now()),
      this.#options,
    );
    if (start.awaitsCluster) this.#clusterWaiter.expect(key);
    else this.#clusterWaiter.forget(key);
    await this.#write(curator, start.change);
    return earliest(start.retryAt, retryAt);
  }

  /** Whether `spec.curatorJob` names a running Job that is not ours, such as one that OCM's controller started. */
  #isHeldByOthers({ metadata, spec }: ClusterCurator): boolean {
    const job = spec?.curatorJob ? this.#jobs.get({ namespace: metadata.namespace, name: spec.curatorJob }) : undefined;
    return job !== undefined && !hasCondition(job, "Complete") && !hasCondition(job, "Failed");
  }

  async #follow(key: string, curator: ClusterCurator, run: Run, signal: AbortSignal): Promise<number | undefined> {
    const { client, clock, log } = this.cluster;
    const where = { namespace: curator.metadata.namespace, name: run.job?.name ?? "" };
    const named = run.job && (this.#jobs.get(where) ?? (await client.get(jobs, where)));
    // The run annotation can be edited to name any Job, and the hub deletes the Jobs that it replaces.
    const job = isOwnedBy(named, curator.metadata.uid) ? named : undefined;
    const next = supervise(curator, run, job, clock.now());
    const hold = next.action === "fail" ? undefined : await holdForWindow(this.cluster, curator, run);
    if (hold) {
      await this.#write(curator, hold.change);
      if (job) await client.delete(jobs, job.metadata, { uid: job.metadata.uid });
      return hold.retryAt;
    }
    try {
      if (next.action === "create") return await this.#create(key, curator, run, signal);
      if (next.action !== "watch") return await this.#advance(curator, run, next, job);

      if (!run.job?.created) await this.#write(curator, jobCreatedPatch(run));
      const requests = await this.#requests.worksOf(key, curator, run);
      const objects = [...(await this.#accessOf(key, curator, run)), ...requests.works];
      const { failures, retryAt } = await this.#runObjects.apply(key, objects, true, signal);
      if (failures) log.warn({ curator: key, failures }, "a curator's objects are not all applied");
      return earliest(next.until, retryAt, requests.retryAt);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      await this.#write(curator, endPatch(curator, run, { failure: error.message }));
      return undefined;
    }
  }

  async #create(key: string, curator: ClusterCurator, run: Run, signal: AbortSignal): Promise<number | undefined> {
    const { image, allowOwnContainers } = this.#options;
    const name = run.job?.name ?? "";
    const access = await this.#accessOf(key, curator, run);
    let applied = await this.#runObjects.apply(key, access, false, signal);
    if (image && !applied.failures) {
      const job = jobFor(curator, name, flowOf(curator, run, allowOwnContainers), image, this.#options.releaseMirror);
      applied = await this.#runObjects.apply(key, [...access, job], false, signal);
    }
    const failures = image ? applied.failures : noImage;
    if (!failures) {
      await this.#write(curator, jobCreatedPatch(run));
      return undefined;
    }
    // A refusal by a quota or a webhook may be temporary. A malformed Job fails at once.
    const deadline = Date.parse(run.since) + startGrace;
    if (quotesMalformedObject(failures) || this.cluster.clock.now() >= deadline)
      throw new Problem("JobRefused", failures);
    const message = `${formatJobMessage(name, run.curation)} Waiting - ${failures}`;
    await this.#write(curator, { conditions: [waiting(jobCondition, message)] });
    return earliest(deadline, applied.retryAt);
  }

  async #advance(curator: ClusterCurator, run: Run, next: NextAction, job: Job | undefined): Promise<undefined> {
    const { client, clock, events } = this.cluster;
    if (next.action === "resume") {
      const { steps } = flowOf(curator, run, this.#options.allowOwnContainers);
      await this.#write(curator, nextJobPatch(run, steps, clock.now()));
      events.record(curator, "Warning", "Resumed", `${next.why}; another Job takes over from ${run.job?.name}`);
    } else if (next.action === "abandon") {
      const podFailure = job && (await findPodFailure(client, job.metadata));
      const failure = podFailure ? `${next.why}: ${podFailure}` : next.why;
      const end = endPatch(curator, run, { failure });
      const stepFailed = next.step ? [failed(conditionTypeOf(next.step), failure)] : [];
      const others = end.conditions.filter(({ type }) => type !== stepFailed[0]?.type);
      await this.#write(curator, { ...end, conditions: [...stepFailed, ...others] });
    } else {
      await this.#write(curator, endPatch(curator, run, next.action === "fail" ? { failure: next.why } : {}));
      return undefined;
    }
    if (job && !hasCondition(job, "Failed")) await client.delete(jobs, job.metadata, { uid: job.metadata.uid });
    return undefined;
  }

  async #accessOf(key: string, curator: ClusterCurator, run: Run): Promise<KubeObject[]> {
    const known = this.#access.get(key);
    if (known && known.job === run.job?.name) return known.objects;
    const { client } = this.cluster;
    // A step that has succeeded needs no rights, and what it used may be gone.
    const remaining = { ...run, steps: unfinished(curator, run.steps) };
    const authorized = await authorizeSteps(
      client,
      curator,
      remaining,
      await readClusterObjects(client, curator.metadata),
    );
    const objects = accessFor(curator, remaining, authorized);
    this.#access.set(key, { job: run.job?.name, objects });
    return objects;
  }

  /** Takes back an ended run's rights, and a request that its cluster has not accepted. */
  async #release(key: string, signal: AbortSignal): Promise<number | undefined> {
    this.#access.delete(key);
    if (!this.#runObjects.has(key)) return undefined;
    await this.#requests.withdrawHostedRelease(key);
    const works = await this.#requests.withdrawalWorks(key);
    if (works.length > 0) return (await this.#runObjects.apply(key, works, true, signal)).retryAt;
    await this.#runObjects.release(key, signal);
    return undefined;
  }

  async #write(curator: ClusterCurator, change: CuratorPatch): Promise<void> {
    const stored = await patchCurator(this.cluster, curator, change).catch(ignoreNotFound);
    if (!stored || stored === curator) return;
    this.#curators.assume(stored);
    const overall = change.conditions.find(({ type }) => type === jobCondition);
    const state = change.run?.state;
    if (!overall || !state || state === runOf(curator)?.state) return;
    this.cluster.events.record(curator, state === "Failed" ? "Warning" : "Normal", state, overall.message);
    this.cluster.log.info({ curator: fullName(curator.metadata), state }, overall.message);
  }
}
