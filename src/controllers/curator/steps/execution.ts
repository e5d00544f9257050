import { type ConditionUpdate, findCondition } from "../../../api/conditions.ts";
import { type ClusterCurator, type Curation, clusterCurators } from "../../../api/curator/cluster-curator.ts";
import { running } from "../../../api/curator/findings.ts";
import { type ClusterType, type Run, type UpgradeRequest, upgradeRequestOf } from "../../../api/curator/run.ts";
import type { KubeObject, Named, ResourceOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { type Cancel, sleep } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { hasStatus } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import { write } from "../changes.ts";
import { type Limits, limitsOf } from "../limits.ts";
import { survey, typeOf } from "../survey.ts";
import { type StepContext, stepFailure, type Verdict } from "./step.ts";

export interface Assignment {
  readonly target: Named & { readonly namespace: string };
  /** The type of the step's condition. */
  readonly type: string;
  /** The condition's message while there is nothing else to say. */
  readonly executing: string;
  readonly runId: string;
  /** Absent for a step that was started by hand. */
  readonly run: Run | undefined;
  readonly say: (text: string) => void;
  readonly signal: AbortSignal;
}

export const superseded = "Superseded";

/** One step at work: its watches, its waits, and its writes to the curator. */
export class Execution implements StepContext {
  readonly client: KubeClient;
  readonly target: Assignment["target"];
  readonly curation: Curation;
  readonly runId: string;
  readonly upgrade: UpgradeRequest;
  curator: ClusterCurator;
  readonly #cluster: Cluster;
  readonly #assignment: Assignment;
  readonly #cancels: Cancel[] = [];
  readonly #createdAt: number;
  #change = new AbortController();
  #lastSaid = "";

  /** A `curator` without a UID stands in for one that does not exist, and nothing is reported on it. */
  constructor(cluster: Cluster, curator: ClusterCurator, assignment: Assignment) {
    this.#cluster = cluster;
    this.#assignment = assignment;
    this.#createdAt = cluster.clock.now();
    this.client = cluster.client;
    this.curator = curator;
    this.target = assignment.target;
    this.runId = assignment.runId;
    this.curation = assignment.run?.curation ?? curator.spec?.desiredCuration ?? "install";
    this.upgrade = assignment.run?.upgrade ?? upgradeRequestOf(curator);
  }

  get limits(): Limits {
    return limitsOf(this.curator, this.curation);
  }

  /** A resumed step keeps its deadline, since its condition keeps its time. */
  get startedAt(): number {
    const own = this.#assignment.run && findCondition(this.curator.status?.conditions, this.#assignment.type);
    return own ? Date.parse(own.lastTransitionTime) : this.#createdAt;
  }

  async clusterType(): Promise<ClusterType | undefined> {
    const { run } = this.#assignment;
    return run ? run.clusterType : typeOf(this.target, await survey(this.client, this.target));
  }

  say(text: string): void {
    if (text !== this.#lastSaid) this.#assignment.say(text);
    this.#lastSaid = text;
  }

  async report(...findings: ConditionUpdate[]): Promise<void> {
    while (this.curator.metadata.uid) {
      try {
        this.curator = await write(this.#cluster, this.curator, { findings });
        return;
      } catch (error) {
        if (!hasStatus(error, 404, 409)) throw error;
        this.#adopt(await this.client.get(clusterCurators, this.target));
      }
    }
  }

  async watch<T extends KubeObject>(
    resource: ResourceOf<T>,
    { namespace, name }: Partial<Named>,
  ): Promise<Informer<T>> {
    const selection = {
      namespace: resource.namespaced ? namespace : undefined,
      fieldSelector: name && `metadata.name=${name}`,
    };
    const { informer, release } = this.#cluster.watches.open(resource, selection);
    this.#cancels.push(
      informer.listen(() => this.#change.abort()),
      release,
    );
    await informer.ready();
    return informer;
  }

  async until(timedOut: string, judge: () => Verdict | Promise<Verdict>, since?: number): Promise<void> {
    const { clock } = this.#cluster;
    const { signal, type, executing } = this.#assignment;
    const curators = this.curator.metadata.uid ? await this.watch(clusterCurators, this.target) : undefined;
    const stop = (): void => this.#change.abort();
    signal.addEventListener("abort", stop);
    this.#cancels.push(() => signal.removeEventListener("abort", stop));
    for (;;) {
      signal.throwIfAborted();
      this.#change = new AbortController();
      if (curators) {
        curators.assume(this.curator);
        this.#adopt(curators.get(this.target));
      }
      const verdict = await judge();
      const notice = verdict.state === "waiting" ? [running(type, verdict.notice ?? executing)] : [];
      await this.report(...(verdict.findings ?? []), ...notice);
      if (verdict.state === "done") return;
      if (verdict.state === "failed") throw stepFailure(verdict.why);

      const left = (since ?? this.startedAt) + verdict.limit.milliseconds - clock.now();
      if (left <= 0) throw stepFailure(`${timedOut} after ${verdict.limit.text}: ${verdict.why}`);
      this.say(`Waiting: ${verdict.why}`);
      await sleep(clock, left, this.#change.signal);
    }
  }

  releaseWatches(): void {
    for (const cancel of this.#cancels.splice(0)) cancel();
  }

  /** A Job that has lost the lock must stop: another may be doing its work. */
  #adopt(latest: ClusterCurator | undefined): void {
    const job = this.#assignment.run?.job?.name;
    if (!latest || latest.metadata.uid !== this.curator.metadata.uid)
      throw new Problem(superseded, "the ClusterCurator was deleted");
    if (job && latest.spec?.curatorJob !== job) throw new Problem(superseded, `${job} is no longer the curator's Job`);
    this.curator = latest;
  }
}
