import { KubeClient } from "./client.ts";
import { type Cancel, monotonicClock } from "./clock.ts";
import type { Cluster } from "./cluster.ts";
import { Connection } from "./connection.ts";
import { newIdentity } from "./holder-identity.ts";
import { type ElectionOptions, electionLeases, LeaderElection, type LeaderTerm } from "./leader-election.ts";

export interface Runnable {
  stop(): Promise<void>;
}

const leader = { name: "fleetsync_leader", help: "1 on the replica that holds the Lease.", labels: ["lease"] } as const;

/** Runs something while this process leads. Each term gets a Cluster of its own, which cannot write once the term is over. */
export class Leadership<Work extends Runnable> {
  readonly election: LeaderElection;
  /** Undefined on a standby. */
  running: Work | undefined;
  readonly #cluster: Cluster;
  readonly #start: (fenced: Cluster) => Work;
  readonly #cleanUps: Cancel[];
  #stopRunning: (() => Promise<void>) | undefined;
  #transitions = Promise.resolve();
  #isStopping = false;

  constructor(
    cluster: Cluster,
    { lease, duration, others }: Pick<ElectionOptions, "lease" | "duration" | "others">,
    start: (fenced: Cluster) => Work,
  ) {
    const { access, log, metrics, watches } = cluster;
    this.#cluster = cluster;
    this.#start = start;
    // Its own connection, so that a renewal queues behind nothing and a hung one is soon tried again.
    const connection = new Connection(access, { deadline: duration / 3, metrics });
    this.election = new LeaderElection({
      client: new KubeClient(connection),
      clock: monotonicClock,
      log,
      lease,
      duration,
      others,
      identity: newIdentity(),
      onElected: (term) => this.#serialize(() => this.#begin(term)),
    });
    const { informer, release } = watches.open(electionLeases, {
      namespace: lease.namespace,
      fieldSelector: `metadata.name=${lease.name}`,
    });
    this.#cleanUps = [
      informer.listen((before, after) => {
        if (!after || before?.spec?.holderIdentity !== after.spec?.holderIdentity) this.election.wake();
      }),
      release,
      metrics.gauge(leader, () => [[{ lease: lease.name }, Number(this.election.isLeader)]]),
      () => connection.close(),
    ];
  }

  /** Lets the running writes finish under the Lease, then releases it. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#serialize(() => this.#end());
    await this.#transitions;
    await this.election.stop();
    for (const cleanUp of this.#cleanUps) cleanUp();
  }

  /** Terms never overlap, since they share the cache on disk. */
  #serialize(step: () => void | Promise<void>): void {
    this.#transitions = this.#transitions
      .then(step)
      .catch((error: unknown) => this.#cluster.log.error({ err: error }, "change of leadership failed"));
  }

  #begin({ isCurrent, ended }: LeaderTerm): void {
    if (this.#isStopping || ended.aborted) return;
    const fenced = this.#cluster.fencedBy(isCurrent);
    ended.addEventListener("abort", () => {
      fenced.client.connection.close();
      this.#serialize(() => this.#end());
    });
    const running = this.#start(fenced);
    this.running = running;
    this.#stopRunning = () => running.stop().finally(() => fenced.close());
  }

  async #end(): Promise<void> {
    const stopRunning = this.#stopRunning;
    this.running = undefined;
    this.#stopRunning = undefined;
    await stopRunning?.();
  }
}
