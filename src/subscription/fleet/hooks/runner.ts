import { type AnsibleJob, type AnsibleOutcome, ansibleJobs, ansibleOutcome } from "../../../api/ansible-job.ts";
import type { HookRecord } from "../../../api/inventory.ts";
import { digestOf } from "../../../api/json.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { preconditionOf } from "../../../apply/sync/write.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ConnectionError, hasStatus } from "../../../kube/errors.ts";
import type { SharedWatch } from "../../../kube/watches.ts";
import { describeOrigin } from "../../../manifest/manifest.ts";
import { hookDeadline, hookTimeoutKey } from "./deadline.ts";
import { type AnsibleHook, jobNameOf, jobOf } from "./jobs.ts";
import type { AnsibleHookRunKey } from "./progress.ts";
import { isRecordOf } from "./progress.ts";

export interface AnsibleHookRun extends AnsibleHookRunKey {
  readonly subscription: Subscription;
  readonly account: string | undefined;
  readonly revision: string;
  record(): HookRecord | undefined;
  /** Resolves once it is stored. */
  save(record: HookRecord): Promise<void>;
}

const jobsRemembered = 10;

/** Runs a Subscription's AnsibleJobs one after another. Progress is stored before each step, so none runs twice. */
export class AnsibleHookRunner {
  readonly #hub: Cluster;
  readonly #wake: () => void;
  #watch: SharedWatch<AnsibleJob> | undefined;
  #stopListening: (() => void) | undefined;
  #cancelDeadline: (() => void) | undefined;

  constructor(hub: Cluster, wake: () => void) {
    this.#hub = hub;
    this.#wake = wake;
  }

  /** Undefined once every hook of this type has succeeded. Otherwise what is being waited for, or what failed. */
  async run(type: AnsibleHook["type"], run: AnsibleHookRun): Promise<Problem | undefined> {
    const end = run.hooks.findLastIndex((hook) => hook.type === type) + 1;
    const title = type === "prehook" ? "Prehook" : "Posthook";
    if (run.hooks.length === 0 || run.clusters.length === 0) return undefined;
    try {
      for (let record = await this.#current(run); record.finished < end; ) {
        const hook = run.hooks[record.finished] as AnsibleHook;
        const job = await this.#ensure(hook, record, run);
        const outcome = this.#outcomeOf(job);
        if (outcome.state === "running")
          return new Problem(`${title}Running`, `waits for the ${type} ${job.metadata.name}`);
        if (outcome.state === "failed") {
          const remedy = "commit a fix, or run the hooks again with: fleetsync sync";
          return new Problem(`${title}Failed`, `${describeOrigin(hook.origin)}: ${outcome.message}; ${remedy}`);
        }
        await run.save({ ...(run.record() as HookRecord), finished: record.finished + 1 });
        record = await this.#current(run);
      }
    } catch (error) {
      if (error instanceof ConnectionError || hasStatus(error, 409)) throw error;
      const why = hasStatus(error, 404)
        ? "the hub does not serve AnsibleJobs; install the Ansible resource operator"
        : messageOf(error);
      throw new Problem(`${title}Failed`, `cannot run a ${type}: ${why}`, { cause: error });
    }
    if (end === run.hooks.length && run.record()?.finished === end) this.stop();
    return undefined;
  }

  stop(): void {
    this.#cancelDeadline?.();
    this.#stopListening?.();
    this.#watch?.release();
    this.#watch = undefined;
  }

  /** The playbook is not stopped at its deadline, so a late success still counts. */
  #outcomeOf(job: AnsibleJob): AnsibleOutcome {
    const { clock } = this.#hub;
    const outcome = ansibleOutcome(job);
    this.#cancelDeadline?.();
    if (outcome.state !== "running") return outcome;
    const left = hookDeadline(job) - clock.now();
    if (left <= 0)
      return { state: "failed", message: `AnsibleJob ${job.metadata.name} has run past its ${hookTimeoutKey}` };
    this.#cancelDeadline = clock.after(left, this.#wake);
    return outcome;
  }

  async #current(run: AnsibleHookRun): Promise<HookRecord> {
    const record = run.record();
    if (record && isRecordOf(record, run)) return record;

    const clusters = digestOf(run.clusters);
    const { generation, namespace } = run.subscription.metadata;
    const byCommit = `${generation}-${run.revision.slice(0, 6)}`;
    const names = run.hooks.map((hook) => jobNameOf(hook, byCommit));
    const jobs = await this.#jobs(namespace);
    const isTaken = record?.suffix === byCommit || names.some((name) => jobs.get({ namespace, name }));
    const isCommit = /^[0-9a-f]{40}$/.test(run.revision);
    const suffix =
      isTaken || !isCommit ? `${generation}-${digestOf([run.run, clusters, record?.suffix]).slice(0, 6)}` : byCommit;
    const fresh = { prehooks: [], posthooks: [], ...record, run: run.run, clusters, suffix, finished: 0 };
    await run.save(fresh);
    return fresh;
  }

  async #ensure(hook: AnsibleHook, record: HookRecord, run: AnsibleHookRun): Promise<AnsibleJob> {
    const job = jobOf(hook, run.subscription, record.suffix, run.clusters);
    const { name, namespace = "" } = job.metadata;
    const jobs = await this.#jobs(namespace);
    const known = jobs.get(job.metadata);
    if (known) return known;
    const list = `${hook.type}s` as const;
    // Even if the record names the job: that may be only in memory, from a save that failed.
    await run.save({ ...record, [list]: [...new Set([...record[list], name])].slice(-jobsRemembered) });
    const { client } = this.#hub;
    const author = run.account ? client.asServiceAccount(namespace, run.account) : client;
    return jobs.assume(
      await author.apply(ansibleJobs, { ...job, metadata: { ...job.metadata, ...preconditionOf(undefined) } }),
    );
  }

  async #jobs(namespace: string | undefined): Promise<SharedWatch<AnsibleJob>["informer"]> {
    if (!this.#watch) {
      this.#watch = this.#hub.watches.open(ansibleJobs, { namespace });
      this.#stopListening = this.#watch.informer.listen(this.#wake);
    }
    await this.#watch.informer.ready();
    return this.#watch.informer;
  }
}
