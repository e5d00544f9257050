import { type ConditionUpdate, findCondition } from "../../../api/conditions.ts";
import { type ClusterCurator, type Curation, clusterCurators } from "../../../api/curator/cluster-curator.ts";
import { running } from "../../../api/curator/conditions.ts";
import { type ClusterType, type Run, type UpgradeRequest, upgradeRequestOf } from "../../../api/curator/run.ts";
import type { KubeObject, Named, ResourceOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { type Cancel, sleep } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { hasStatus } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import { readClusterObjects, typeOf } from "../cluster-objects.ts";
import { patchCurator } from "../patches.ts";
import { type Timeouts, timeoutsOf } from "../timeouts.ts";
import { type StepCheck, type StepContext, stepFailure } from "./step.ts";

export interface StepParameters {
  readonly target: Named & { readonly namespace: string };
  /** The type of the step's condition. */
  readonly type: string;
  /** The condition's message while there is nothing else to say. */
  readonly executing: string;
  readonly runId: string;
  /** Absent for a step that was started by hand. */
  readonly run: Run | undefined;
  readonly releaseMirror?: string | undefined;
  readonly log: (text: string) => void;
  readonly signal: AbortSignal;
}

export const superseded = "Superseded";

/** One running step: its watches, its waits, and its writes to the curator. */
export class StepExecution implements StepContext {
  readonly client: KubeClient;
  readonly target: StepParameters["target"];
  readonly curation: Curation;
  readonly runId: string;
  readonly upgrade: UpgradeRequest;
  curator: ClusterCurator;
  readonly #cluster: Cluster;
  readonly #parameters: StepParameters;
  readonly #cancels: Cancel[] = [];
  readonly #createdAt: number;
  #change = new AbortController();
  #lastLogged = "";

  /** A `curator` without a UID stands in for one that does not exist, and nothing is reported on it. */
  constructor(cluster: Cluster, curator: ClusterCurator, parameters: StepParameters) {
    this.#cluster = cluster;
    this.#parameters = parameters;
    this.#createdAt = cluster.clock.now();
    this.client = cluster.client;
    this.curator = curator;
    this.target = parameters.target;
    this.runId = parameters.runId;
    this.curation = parameters.run?.curation ?? curator.spec?.desiredCuration ?? "install";
    this.upgrade = parameters.run?.upgrade ?? upgradeRequestOf(curator);
  }

  get releaseMirror(): string | undefined {
    return this.#parameters.releaseMirror;
  }

  get timeouts(): Timeouts {
    return timeoutsOf(this.curator, this.curation);
  }

  /** A resumed step keeps its deadline, since its condition keeps its time. */
  get startedAt(): number {
    const own = this.#parameters.run && findCondition(this.curator.status?.conditions, this.#parameters.type);
    return own ? Date.parse(own.lastTransitionTime) : this.#createdAt;
  }

  async clusterType(): Promise<ClusterType | undefined> {
    const { run } = this.#parameters;
    return run ? run.clusterType : typeOf(this.target, await readClusterObjects(this.client, this.target));
  }

  log(text: string): void {
    if (text !== this.#lastLogged) this.#parameters.log(text);
    this.#lastLogged = text;
  }

  async report(...conditions: ConditionUpdate[]): Promise<void> {
    while (this.curator.metadata.uid) {
      try {
        this.curator = await patchCurator(this.#cluster, this.curator, { conditions });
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

  async until(timedOut: string, check: () => StepCheck | Promise<StepCheck>, since?: number): Promise<void> {
    const { clock } = this.#cluster;
    const { signal, type, executing } = this.#parameters;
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
      const verdict = await check();
      const notice = verdict.state === "waiting" ? [running(type, verdict.notice ?? executing)] : [];
      await this.report(...(verdict.conditions ?? []), ...notice);
      if (verdict.state === "done") return;
      if (verdict.state === "failed") throw stepFailure(verdict.why);

      const left = (since ?? this.startedAt) + verdict.timeout.milliseconds - clock.now();
      if (left <= 0) throw stepFailure(`${timedOut} after ${verdict.timeout.text}: ${verdict.why}`);
      this.log(`Waiting: ${verdict.why}`);
      await sleep(clock, left, this.#change.signal);
    }
  }

  releaseWatches(): void {
    for (const cancel of this.#cancels.splice(0)) cancel();
  }

  /** A Job that `spec.curatorJob` no longer names must stop, since another may be doing its work. */
  #adopt(latest: ClusterCurator | undefined): void {
    const job = this.#parameters.run?.job?.name;
    if (!latest || latest.metadata.uid !== this.curator.metadata.uid)
      throw new Problem(superseded, "the ClusterCurator was deleted");
    if (job && latest.spec?.curatorJob !== job) throw new Problem(superseded, `${job} is no longer the curator's Job`);
    this.curator = latest;
  }
}
