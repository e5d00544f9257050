import { leases } from "../api/builtin.ts";
import { type KubeObject, type ResourceOf, typeMeta } from "../api/object.ts";
import { messageOf } from "../api/problem.ts";
import type { KubeClient } from "./client.ts";
import { type Cancel, type Clock, sleep } from "./clock.ts";
import { hasStatus } from "./errors.ts";
import type { Logger } from "./log.ts";

export interface ElectionLease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const electionLeases = leases as ResourceOf<ElectionLease>;

/** One uninterrupted period of leadership. */
export interface LeaderTerm {
  /** Asked before each write. It reads the clock, so it is right even when no timer has run, as after a freeze. */
  isCurrent(): boolean;
  /** Aborts when the term is over, for good. */
  readonly ended: AbortSignal;
}

/** Those who may be doing the same work, under this Lease or another. */
export interface OtherCandidates {
  /** Why not to lead, if there is a reason. `held` is the Lease while it is ours. */
  whyStandBack(identity: string, held: ElectionLease | undefined): Promise<string | undefined>;
  /** Asked of the Lease as it is first read. If so, its holder is not waited for. */
  seemsAbandoned(lease: ElectionLease): boolean;
}

export interface ElectionOptions {
  readonly client: Pick<KubeClient, "get" | "create" | "replace">;
  /** Must be monotonic. No time that another machine wrote is ever compared with it. */
  readonly clock: Clock;
  readonly log: Logger;
  readonly lease: Pick<KubeObject["metadata"], "name" | "labels" | "annotations"> & { readonly namespace: string };
  readonly others?: OtherCandidates;
  readonly identity: string;
  /** Milliseconds for which the others wait after the last renewal that they saw. */
  readonly duration: number;
  onElected(term: LeaderTerm): void;
}

/** The rest of the duration is for writes that were already sent. */
const renewDeadlineFraction = 2 / 3;
const retryPeriodFraction = 2 / 15;

/** Tries to acquire and renew a Lease until stopped. A replica that loses the Lease keeps trying. */
export class LeaderElection {
  /** Why the last attempt to read or write the Lease failed, if it did. */
  lastError: string | undefined = "the Lease has not been read yet";
  /** Why it leaves the work to another candidate, if it does. */
  standsBack: string | undefined;
  readonly #options: ElectionOptions;
  readonly #running: Promise<void>;
  #observed: { lease: ElectionLease | undefined; at: number } | undefined;
  /** The longest that the last holder we saw may go on leading, from `#observed.at`. */
  #othersLeadFor = 0;
  #term: { until: number; end: AbortController; cancelExpiry?: Cancel } | undefined;
  #pause = new AbortController();
  #isStopped = false;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#running = this.#run();
  }

  get isLeader(): boolean {
    return this.#term !== undefined && this.#options.clock.now() < this.#term.until;
  }

  get holder(): string | undefined {
    return this.#observed?.lease?.spec?.holderIdentity || undefined;
  }

  /** Reads the Lease now, without waiting for the retry period. */
  wake(): void {
    this.#pause.abort();
  }

  /** Frees the Lease for a successor, so call it only once the leader's work has stopped. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.wake();
    await this.#running;
    this.#endTerm();
    await this.#release();
  }

  async #release(): Promise<void> {
    const { client, identity, log } = this.#options;
    const lease = this.#observed?.lease;
    if (lease?.spec?.holderIdentity !== identity) return;
    await client
      .replace(electionLeases, { ...lease, spec: { ...lease.spec, holderIdentity: "" } })
      .catch((error: unknown) => log.warn({ error: messageOf(error) }, "lease not released"));
  }

  async #run(): Promise<void> {
    const { clock, duration, log } = this.#options;
    while (!this.#isStopped) {
      this.#pause = new AbortController();
      try {
        await this.#tryAcquireOrRenew();
        this.lastError = undefined;
      } catch (error) {
        const lastError = `cannot use the Lease: ${messageOf(error)}`;
        if (lastError !== this.lastError) log.warn(lastError);
        this.lastError = lastError;
      }
      await sleep(clock, duration * retryPeriodFraction, this.#pause.signal);
    }
  }

  async #tryAcquireOrRenew(): Promise<void> {
    const { client, clock, identity, others, lease: target } = this.#options;
    const lease = await client.get(electionLeases, target);
    this.#observe(lease);
    if (lease && this.holder !== identity) this.#stepDown("another replica holds the Lease");
    if (others) this.standsBack = await others.whyStandBack(identity, this.holder === identity ? lease : undefined);
    if (this.standsBack) {
      this.#stepDown("another hub does the same work");
      return this.#release();
    }
    if (this.#isStopped || clock.now() < (this.#observed?.at ?? 0) + this.#othersLeadFor) return;

    // From before the request: the others start counting when they see its result, which is later.
    const sentAt = clock.now();
    try {
      const claim = this.#claim(lease);
      this.#observe(await (lease ? client.replace(electionLeases, claim) : client.create(electionLeases, claim)));
    } catch (error) {
      if (hasStatus(error, 409)) return;
      throw error;
    }
    if (!this.#isStopped) this.#leadUntil(sentAt + this.#options.duration * renewDeadlineFraction);
  }

  #observe(lease: ElectionLease | undefined): void {
    const { clock, duration, identity, others } = this.#options;
    if (this.#observed && this.#observed.lease?.metadata.resourceVersion === lease?.metadata.resourceVersion) return;
    const isAbandoned = !this.#observed && lease && others?.seemsAbandoned(lease);
    this.#observed = { lease, at: clock.now() };
    // A deleted Lease frees nothing: its holder may not know yet.
    if (!lease) return;
    const isAnothers = this.holder !== undefined && this.holder !== identity && !isAbandoned;
    this.#othersLeadFor = isAnothers ? (lease.spec?.leaseDurationSeconds ?? duration / 1000) * 1000 : 0;
  }

  #claim(lease: ElectionLease | undefined): ElectionLease {
    const { identity, duration, lease: target } = this.#options;
    const now = new Date().toISOString().replace("Z", "000Z");
    const takeover = lease?.spec?.holderIdentity !== identity && {
      acquireTime: now,
      leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1,
    };
    return {
      ...typeMeta(electionLeases),
      metadata: lease
        ? { ...lease.metadata, annotations: { ...lease.metadata.annotations, ...target.annotations } }
        : target,
      spec: {
        ...lease?.spec,
        ...takeover,
        holderIdentity: identity,
        leaseDurationSeconds: Math.ceil(duration / 1000),
        renewTime: now,
      },
    };
  }

  #leadUntil(until: number): void {
    const { clock, log, lease, identity, onElected } = this.#options;
    const expire = (): void => this.#stepDown("the Lease was not renewed in time");
    if (!this.isLeader) expire();
    if (until <= clock.now()) return;
    const isNew = !this.#term;
    const term = this.#term ?? { until, end: new AbortController(), cancelExpiry: undefined };
    this.#term = term;
    term.until = until;
    term.cancelExpiry?.();
    term.cancelExpiry = clock.after(until - clock.now(), expire);
    if (!isNew) return;
    log.info({ lease: lease.name, identity }, "leading");
    onElected({ isCurrent: () => this.#term === term && this.isLeader, ended: term.end.signal });
  }

  #stepDown(why: string): void {
    if (this.#term) this.#options.log.warn({ lease: this.#options.lease.name, why }, "no longer leading");
    this.#endTerm();
  }

  #endTerm(): void {
    const term = this.#term;
    this.#term = undefined;
    term?.cancelExpiry?.();
    term?.end.abort();
  }
}
