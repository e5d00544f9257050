import { type ConditionUpdate, timestamp } from "../../api/conditions.ts";
import type { ResourceOf } from "../../api/object.ts";
import { foreignReason } from "../../api/reasons.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { PodRunner, type RunningPod } from "./pods.ts";
import { deployments, isRunLocally, type JobOrDeployment, jobs } from "./workloads.ts";

interface Run {
  /** The pod is replaced when this changes. */
  readonly purpose: string;
  readonly pod: RunningPod;
  readonly startedAt: number;
}

const restartInterval = 5000;

/** Runs the Jobs and Deployments of our own image as local processes, with their logs in `folder`. Returns a way to stop. */
export function runOwnWorkloads(cluster: Cluster, folder: string): () => Promise<void> {
  const pods = new PodRunner(cluster, folder);
  const controllers = [new JobRunner(cluster, pods, jobs), new DeploymentRunner(cluster, pods, deployments)];
  for (const controller of controllers) void controller.start();
  return async () => {
    await Promise.all(controllers.map((controller) => controller.stop()));
    pods.stop();
  };
}

/** Keeps at most one pod for each workload of a kind. */
abstract class WorkloadRunner extends LoopController {
  protected readonly runs = new Map<string, Run>();
  readonly #pods: PodRunner;
  readonly #kind: { resource: ResourceOf<JobOrDeployment>; cache: Informer<JobOrDeployment> };

  constructor(cluster: Cluster, pods: PodRunner, resource: ResourceOf<JobOrDeployment>) {
    super(cluster, `${resource.plural}-runner`);
    this.#pods = pods;
    this.#kind = { resource, cache: this.loop.watchPrimary(resource) };
  }

  override async stop(): Promise<void> {
    await super.stop();
    await Promise.all([...this.runs.keys()].map((key) => this.remove(key)));
  }

  protected abstract purposeOf(workload: JobOrDeployment): string;
  protected abstract advance(key: string, workload: JobOrDeployment): Promise<number | undefined>;

  protected async reconcile(key: string): Promise<number | undefined> {
    const workload = this.#kind.cache.get(key);
    const isWanted = workload && isRunLocally(workload) && !workload.metadata.deletionTimestamp;
    if (!isWanted || this.runs.get(key)?.purpose !== this.purposeOf(workload)) await this.remove(key);
    return isWanted ? this.advance(key, workload) : undefined;
  }

  protected async launch(key: string, workload: JobOrDeployment): Promise<void> {
    const pod = await this.#pods.start(workload, () => this.loop.add(key));
    this.runs.set(key, { purpose: this.purposeOf(workload), pod, startedAt: this.cluster.clock.now() });
  }

  protected async remove(key: string): Promise<undefined> {
    await this.runs.get(key)?.pod.remove();
    this.runs.delete(key);
  }

  protected async report(
    workload: JobOrDeployment,
    fields: Record<string, unknown>,
    conditions?: ConditionUpdate[],
  ): Promise<undefined> {
    await updateStatus(this.cluster, this.#kind, workload, { fields, conditions });
  }
}

class JobRunner extends WorkloadRunner {
  protected purposeOf({ metadata, spec }: JobOrDeployment): string {
    return `${metadata.uid} ${spec.suspend}`;
  }

  protected async advance(key: string, job: JobOrDeployment): Promise<number | undefined> {
    const { backoffLimit = 6, activeDeadlineSeconds = Number.POSITIVE_INFINITY, suspend } = job.spec;
    if (job.status?.conditions?.some(({ type }) => type === "Complete" || type === "Failed")) return undefined;
    if (suspend) return job.status?.active ? this.report(job, { active: 0 }) : undefined;
    const now = this.cluster.clock.now();
    const startTime = job.status?.startTime ?? timestamp(now);
    const deadline = Date.parse(startTime) + activeDeadlineSeconds * 1000;
    const failed = (job.status?.failed ?? 0) + 1;
    const end = (types: string[], reason: string, message: string, counts: object): Promise<undefined> => {
      const conditions = types.map(
        (type): ConditionUpdate => ({ type, status: "True", reason: foreignReason(reason), message }),
      );
      return this.report(job, { startTime, active: 0, ...counts }, conditions);
    };
    const fail = (reason: string, message: string): Promise<undefined> =>
      end(["FailureTarget", "Failed"], reason, message, { failed });

    const succeeded = this.runs.get(key)?.pod.succeeded;
    if (succeeded) {
      const counts = { succeeded: 1, completionTime: timestamp(now) };
      return end(["SuccessCriteriaMet", "Complete"], "CompletionsReached", "Its pod has succeeded.", counts);
    }
    if (now >= deadline) {
      await this.remove(key);
      return fail("DeadlineExceeded", "It ran for longer than activeDeadlineSeconds.");
    }
    if (succeeded === false) {
      if (failed > backoffLimit)
        return fail("BackoffLimitExceeded", "More of its pods failed than backoffLimit allows.");
      await this.report(job, { startTime, failed });
      // A failed pod stays until its Job goes.
      this.runs.delete(key);
      return now;
    }
    if (!this.runs.has(key)) await this.launch(key, job);
    await this.report(job, { startTime, active: 1 });
    return Number.isFinite(deadline) ? deadline : undefined;
  }
}

/** One pod stands for any number of replicas, and is ready while it runs. */
class DeploymentRunner extends WorkloadRunner {
  protected purposeOf({ metadata, spec }: JobOrDeployment): string {
    return JSON.stringify([metadata.uid, spec.template, spec.replicas === 0]);
  }

  protected async advance(key: string, deployment: JobOrDeployment): Promise<number | undefined> {
    const { replicas = 1 } = deployment.spec;
    const run = this.runs.get(key);
    const restartAt = run && run.pod.succeeded !== undefined ? run.startedAt + restartInterval : undefined;
    const isDown = restartAt !== undefined && restartAt > this.cluster.clock.now();
    if (restartAt !== undefined && !isDown) await this.remove(key);
    if (replicas > 0 && !this.runs.has(key)) await this.launch(key, deployment);

    const ready = isDown ? 0 : replicas;
    // The server leaves out a count of zero, which would otherwise look like a change each time.
    const counts = Object.entries({
      replicas,
      updatedReplicas: replicas,
      readyReplicas: ready,
      availableReplicas: ready,
    });
    const changed = counts.filter(([field, amount]) => amount > 0 || Object.hasOwn(deployment.status ?? {}, field));
    await this.report(deployment, {
      observedGeneration: deployment.metadata.generation,
      ...Object.fromEntries(changed),
    });
    return isDown ? restartAt : undefined;
  }
}
