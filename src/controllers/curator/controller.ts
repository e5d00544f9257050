import { type ClusterCurator, clusterCurators, jobCondition } from "../../api/curator/cluster-curator.ts";
import { failed, waiting } from "../../api/curator/findings.ts";
import { formatJobMessage } from "../../api/curator/job-message.ts";
import { unfinished } from "../../api/curator/progress.ts";
import { type Run, runOf } from "../../api/curator/run.ts";
import { conditionTypeOf } from "../../api/curator/steps.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type ManifestWork, manifestWorks } from "../../api/work/manifest-work.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import { upgradeWorkLabel } from "../../clusterversion/works.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliest, LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound, quotesMalformedObject } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { accessFor } from "./access.ts";
import { Arrivals } from "./arrivals.ts";
import { type Change, runFor, toEnd, toJobCreated, toNextJob, toRest, write } from "./changes.ts";
import { clear } from "./clearance.ts";
import { flowOf } from "./flow.ts";
import { Holdings } from "./holdings.ts";
import { worksFor } from "./hops.ts";
import { type Job, jobFor, jobLabel, jobs } from "./job.ts";
import { type CuratorOptions, noImage, open } from "./opening.ts";
import { findPodTrouble } from "./pod-trouble.ts";
import { requestOf } from "./request.ts";
import { type Order, startGrace, supervise } from "./supervise.ts";
import { hasCondition, hasOwnNamespace, survey } from "./survey.ts";

/** Gives each request of a ClusterCurator a Job, sees it through, and takes the Job's rights back. */
export class CuratorController extends LoopController {
  readonly #options: CuratorOptions;
  readonly #curators: Informer<ClusterCurator>;
  readonly #jobs: Informer<Job>;
  readonly #works: Informer<ManifestWork>;
  readonly #holdings: Holdings;
  readonly #arrivals: Arrivals;
  /** Worked out once for each Job, so that an edit to a running curator gains it no rights. */
  readonly #access = new Map<string, { job: string | undefined; objects: KubeObject[] }>();

  constructor(cluster: Cluster, pipeline: Pipeline, options: CuratorOptions) {
    super(cluster, "curator");
    const { loop } = this;
    this.#options = options;
    this.#holdings = new Holdings(cluster, pipeline, (key) => loop.add(key));
    this.#arrivals = new Arrivals(cluster.watches, (key) => loop.add(key));
    this.#curators = loop.watchPrimary(clusterCurators);
    const neighbours = (before: KubeObject | undefined, after: KubeObject | undefined): string[] =>
      this.#curators
        .items()
        .filter(
          ({ metadata, spec }) => spec?.curatorJob && metadata.namespace === (after ?? before)?.metadata.namespace,
        )
        .map(({ metadata }) => fullName(metadata));
    this.#jobs = loop.watch(jobs, neighbours, { labelSelector: `${jobLabel.key}=${jobLabel.value}` });
    this.#works = loop.watch(
      manifestWorks,
      (before, after) => {
        const name = (after ?? before)?.metadata.namespace ?? "";
        return [fullName({ namespace: name, name })].filter((key) => this.#access.has(key));
      },
      { labelSelector: upgradeWorkLabel, optional: true },
    );
  }

  protected override started(): Promise<void> {
    return this.#holdings.wakeHolders();
  }

  override async stop(): Promise<void> {
    await super.stop();
    this.#arrivals.stop();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const cached = this.#curators.get(key);
    const curator = cached?.metadata.deletionTimestamp ? undefined : cached;
    const run = curator && runOf(curator);
    if (curator && run?.state === "Running") return this.#follow(key, curator, run, signal);

    this.#access.delete(key);
    await this.#holdings.release(key, signal);
    const request = curator && !this.#isHeldByOthers(curator) ? requestOf(curator) : undefined;
    if (!curator || !request) {
      this.#arrivals.forget(key);
      const change = curator && toRest(curator);
      if (change) await this.#write(curator, change);
      return undefined;
    }
    const opening = await open(
      this.cluster,
      curator,
      runFor(curator, request, this.cluster.clock.now()),
      this.#options,
    );
    if (opening.awaitsCluster) this.#arrivals.expect(key);
    else this.#arrivals.forget(key);
    await this.#write(curator, opening.change);
    return opening.retryAt;
  }

  /** As by OCM's controller, before it was replaced. A lock without a live Job holds nothing. */
  #isHeldByOthers({ metadata, spec }: ClusterCurator): boolean {
    const job = spec?.curatorJob ? this.#jobs.get({ namespace: metadata.namespace, name: spec.curatorJob }) : undefined;
    return job !== undefined && !hasCondition(job, "Complete") && !hasCondition(job, "Failed");
  }

  async #follow(key: string, curator: ClusterCurator, run: Run, signal: AbortSignal): Promise<number | undefined> {
    const { client, clock, log } = this.cluster;
    const where = { namespace: curator.metadata.namespace, name: run.job?.name ?? "" };
    const named = run.job && (this.#jobs.get(where) ?? (await client.get(jobs, where)));
    // The record can be edited to name any Job, and the hub deletes those that it replaces.
    const job = named?.metadata.ownerReferences?.some(({ uid }) => uid === curator.metadata.uid) ? named : undefined;
    const order = supervise(curator, run, job, clock.now());
    try {
      if (order.action === "create") return await this.#create(key, curator, run, signal);
      if (order.action !== "watch") return await this.#moveOn(curator, run, order, job);

      if (!run.job?.created) await this.#write(curator, toJobCreated(run));
      const objects = [...(await this.#accessOf(key, curator, run)), ...(await this.#worksOf(curator, run))];
      const { setbacks, retryAt } = await this.#holdings.hold(key, objects, true, signal);
      if (setbacks) log.warn({ curator: key, setbacks }, "a curator's objects are not all applied");
      return earliest(order.until, retryAt);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      await this.#write(curator, toEnd(curator, run, { failure: error.message }));
      return undefined;
    }
  }

  async #create(key: string, curator: ClusterCurator, run: Run, signal: AbortSignal): Promise<number | undefined> {
    const { image, allowOwnContainers } = this.#options;
    const name = run.job?.name ?? "";
    const access = await this.#accessOf(key, curator, run);
    let held = await this.#holdings.hold(key, access, false, signal);
    if (image && !held.setbacks) {
      const job = jobFor(curator, name, flowOf(curator, run, allowOwnContainers), image);
      held = await this.#holdings.hold(key, [...access, job], false, signal);
    }
    const setbacks = image ? held.setbacks : noImage;
    if (!setbacks) {
      await this.#write(curator, toJobCreated(run));
      return undefined;
    }
    // A quota or a webhook may relent. A malformed Job will not mend.
    const deadline = Date.parse(run.since) + startGrace;
    if (quotesMalformedObject(setbacks) || this.cluster.clock.now() >= deadline)
      throw new Problem("JobRefused", setbacks);
    const message = `${formatJobMessage(name, run.curation)} Waiting - ${setbacks}`;
    await this.#write(curator, { findings: [waiting(jobCondition, message)] });
    return earliest(deadline, held.retryAt);
  }

  async #moveOn(curator: ClusterCurator, run: Run, order: Order, job: Job | undefined): Promise<undefined> {
    const { client, clock, events } = this.cluster;
    if (order.action === "resume") {
      const { steps } = flowOf(curator, run, this.#options.allowOwnContainers);
      await this.#write(curator, toNextJob(run, steps, clock.now()));
      events.record(curator, "Warning", "Resumed", `${order.why}; another Job takes over from ${run.job?.name}`);
    } else if (order.action === "abandon") {
      const trouble = job && (await findPodTrouble(client, job.metadata));
      const failure = trouble ? `${order.why}: ${trouble}` : order.why;
      const end = toEnd(curator, run, { failure });
      const blame = order.step ? [failed(conditionTypeOf(order.step), failure)] : [];
      const others = end.findings.filter(({ type }) => type !== blame[0]?.type);
      await this.#write(curator, { ...end, findings: [...blame, ...others] });
    } else {
      await this.#write(curator, toEnd(curator, run, order.action === "fail" ? { failure: order.why } : {}));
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
    const clearance = await clear(client, curator, remaining, await survey(client, curator.metadata));
    const objects = accessFor(curator, remaining, clearance);
    this.#access.set(key, { job: run.job?.name, objects });
    return objects;
  }

  async #worksOf(curator: ClusterCurator, run: Run): Promise<ManifestWork[]> {
    const { metadata } = curator;
    if (!run.upgrade || run.clusterType === "hosted" || !hasOwnNamespace(metadata)) return [];
    await this.#works.ready();
    return worksFor(curator, run, (name) => this.#works.get({ namespace: metadata.namespace, name }));
  }

  async #write(curator: ClusterCurator, change: Change): Promise<void> {
    const stored = await write(this.cluster, curator, change).catch(ignoreNotFound);
    if (!stored || stored === curator) return;
    this.#curators.assume(stored);
    const overall = change.findings.find(({ type }) => type === jobCondition);
    const state = change.run?.state;
    if (!overall || !state || state === runOf(curator)?.state) return;
    this.cluster.events.record(curator, state === "Failed" ? "Warning" : "Normal", state, overall.message);
    this.cluster.log.info({ curator: fullName(curator.metadata), state }, overall.message);
  }
}
