import { type HubScope, overlaps, scopeOf } from "../api/hub-scope.ts";
import { fullName } from "../api/object.ts";
import { leaseNameOf, shardLabel, shardOf } from "../api/shard.ts";
import { monotonicClock } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasEnded } from "../kube/holder-identity.ts";
import { type ElectionLease, electionLeases, type OtherCandidates } from "../kube/leader-election.ts";
import type { SharedWatch } from "../kube/watches.ts";

const selection = { labelSelector: shardLabel };
/** Far more than two machines' clocks differ by. */
const abandonedAfter = 5 * 60_000;

/**
 * The hubs that one without `--leader-elect` stands back for: any with a share of its work that was elected, or that
 * was there first. Each is found by its Lease, in whichever namespace.
 */
export class OtherHubs implements OtherCandidates {
  readonly #cluster: Cluster;
  readonly #scope: HubScope;
  readonly #leases: SharedWatch<ElectionLease>;
  /** By Lease: its last version, and how long its holder may work without renewing it. */
  readonly #seen = new Map<string, { version: string | undefined; liveUntil: number }>();
  #announced: string | undefined;

  /** `onChange` is called when a Lease changes hands. */
  constructor(cluster: Cluster, scope: HubScope, onChange: () => void) {
    this.#cluster = cluster;
    this.#scope = scope;
    this.#leases = cluster.watches.open(electionLeases, selection);
    this.#leases.informer.listen((before, after) => {
      if (before?.spec?.holderIdentity !== after?.spec?.holderIdentity) onChange();
    });
  }

  seemsAbandoned({ spec }: ElectionLease): boolean {
    const silence = this.#cluster.clock.now() - Date.parse(spec?.renewTime ?? "");
    return hasEnded(spec?.holderIdentity ?? "") || silence > (spec?.leaseDurationSeconds ?? 0) * 1000 + abandonedAfter;
  }

  async whyStandBack(identity: string, held: ElectionLease | undefined): Promise<string | undefined> {
    // Not from the watch before starting, since a watch that is yet to reconnect makes every holder look silent.
    const leases = held ? this.#leases.informer.items() : await this.#cluster.client.list(electionLeases, selection);
    const other = leases
      .filter((lease) => this.#isLive(lease) && lease.spec?.holderIdentity !== identity)
      .find((lease) => overlaps(this.#scope, scopeOf(lease)) && (!held || outranks(lease, held)));
    const why = other && explain(other, this.#scope);
    if (why && why !== this.#announced) this.#cluster.log.warn(why);
    this.#announced = why;
    return why;
  }

  stop(): void {
    this.#leases.release();
  }

  /** Only a first sight is judged by appearances. A holder that renews is alive. */
  #isLive(lease: ElectionLease): boolean {
    const { metadata, spec } = lease;
    let seen = this.#seen.get(fullName(metadata));
    if (!seen || seen.version !== metadata.resourceVersion) {
      const duration = !seen && this.seemsAbandoned(lease) ? 0 : (spec?.leaseDurationSeconds ?? 0) * 1000;
      seen = { version: metadata.resourceVersion, liveUntil: monotonicClock.now() + duration };
      this.#seen.set(fullName(metadata), seen);
    }
    return Boolean(spec?.holderIdentity) && monotonicClock.now() < seen.liveUntil;
  }
}

function outranks(other: ElectionLease, held: ElectionLease): boolean {
  // The watch may still show the last holder of the Lease that is now ours.
  if (fullName(other.metadata) === fullName(held.metadata)) return false;
  const rank = ({ metadata, spec }: ElectionLease): string => `${spec?.acquireTime} ${fullName(metadata)}`;
  return other.metadata.name === leaseNameOf(shardOf(other)) || rank(other) < rank(held);
}

function explain({ metadata, spec }: ElectionLease, { controllers = [] }: HubScope): string {
  return (
    `standing back: another hub, ${spec?.holderIdentity}, does the same work under the Lease ${fullName(metadata)}; ` +
    `this one starts ${controllers.join(", ")} when that one stops. ` +
    "To divide the work, use --shard, --watch-namespace or --controllers"
  );
}
