import type { Lease } from "../api/builtin.ts";
import { timestamp } from "../api/conditions.ts";
import { type HubScope, overlaps, scopeOf } from "../api/hub-scope.ts";
import { fullName, type KubeObject } from "../api/object.ts";
import { shardOf } from "../api/shard.ts";
import { type Verdict, worstFirst, worstOf } from "./verdict.ts";

/** A hub's Lease, with what the reader's own clock knows of it. The times inside it come from another clock. */
export interface SeenLease {
  readonly lease: Lease;
  /** When the reader first saw this version. */
  readonly seenAt: number;
  /** The reader saw an earlier version, so this one was written at about `seenAt`. */
  readonly isRenewal: boolean;
}

/** Takes in the Leases that have the label `shardLabel`. Call it whenever they are read or change. */
export function seeLeases(before: readonly SeenLease[], leases: readonly Lease[], now: number): SeenLease[] {
  return leases.map((lease) => {
    const seen = before.find((each) => fullName(each.lease.metadata) === fullName(lease.metadata));
    const { renewTime, holderIdentity } = seen?.lease.spec ?? {};
    const isSame = renewTime === lease.spec?.renewTime && holderIdentity === lease.spec?.holderIdentity;
    return seen && isSame ? seen : { lease, seenAt: now, isRenewal: seen !== undefined };
  });
}

/** The work of one of the controllers that are not divided, such as `registration`. Without a name, any work. */
export function controllerScope(controller?: string): HubScope {
  return { controllers: controller ? [controller] : undefined, namespaces: ["*"] };
}

/** The work of serving one Subscription. */
export function subscriptionScope(subscription: KubeObject): HubScope {
  const namespaces = [subscription.metadata.namespace ?? ""];
  return { controllers: ["subscription"], namespaces, shard: shardOf(subscription) };
}

/** Whether some hub is doing each of `work`. `leases` is undefined for a reader who may not list them. */
export function judgeHub(
  leases: readonly SeenLease[] | undefined,
  now: number,
  work: readonly HubScope[] = [],
): Verdict {
  if (!leases) {
    const message = "cannot tell whether the hub is running, as you may not list Leases";
    return { state: "unknown", reason: "LeasesUnreadable", message };
  }
  const judged = leases.map((seen) => ({ scope: scopeOf(seen.lease), verdict: judgeLease(seen, now) }));
  const distinct = new Map(work.map((scope) => [JSON.stringify(scope), scope]));
  const [first = controllerScope(), ...others] = distinct.values();
  const judgeWork = (wanted: HubScope): Verdict => {
    // A hub that was restarted with other flags leaves its old Lease behind, so the best one counts.
    const covering = judged.filter(({ scope }) => overlaps(scope, wanted)).map(({ verdict }) => verdict);
    return covering.sort(worstFirst).at(-1) ?? withoutLease(wanted);
  };
  const all: [Verdict, ...Verdict[]] = [judgeWork(first), ...others.map(judgeWork)];
  const worst = worstOf(...all);
  const times = all.flatMap(({ changesAt }) => changesAt ?? []);
  const verdict = worst.state === "failed" ? worst : (all.find(isSilent) ?? worst);
  return { ...verdict, changesAt: times.length > 0 ? Math.min(...times) : undefined };
}

function withoutLease({ shard }: HubScope): Verdict {
  return shard === undefined
    ? { state: "unknown", reason: "NoLease", message: "no hub has a Lease: none has run, or it may not use Leases" }
    : { state: "failed", reason: "HubStopped", message: `nothing runs shard ${shard}` };
}

function judgeLease({ lease, seenAt, isRenewal }: SeenLease, now: number): Verdict {
  const { holderIdentity: holder, renewTime = "", leaseDurationSeconds = 15 } = lease.spec ?? {};
  const shard = shardOf(lease);
  const name = shard === undefined ? "the hub" : `shard ${shard}`;
  // Long enough for two renewals, or for a standby to take over.
  const grace = (leaseDurationSeconds * 1000) / 3;
  const stated = Date.parse(renewTime) || 0;
  const renewedAt = isRenewal ? seenAt : Math.min(stated, seenAt);
  const expiresAt = renewedAt + leaseDurationSeconds * 1000 + grace;
  // A time in the future shows that the clocks differ, and so says nothing.
  const isCredible = isRenewal || stated <= seenAt + grace;
  if (holder && isCredible && now < expiresAt)
    return { state: "healthy", reason: "Running", message: `${holder} leads ${name}`, changesAt: expiresAt };

  const since = timestamp(stated);
  const stale = "what is shown may be out of date";
  const silence: Omit<Verdict, "state"> = holder
    ? { reason: "HubSilent", message: `${name} has been silent since ${since}; ${stale}`, since }
    : { reason: "HubStopped", message: `${name} stopped at ${since}; ${stale}`, since };
  // Only a wait on the reader's own clock tells silence from a clock that is wrong.
  const changesAt = seenAt + grace;
  return now < changesAt ? { ...silence, state: "unknown", changesAt } : { ...silence, state: "failed" };
}

/** Whether a hub's verdict says that it is not working, as opposed to that nobody can tell. */
export function isSilent({ reason }: Verdict): boolean {
  return reason === "HubSilent" || reason === "HubStopped";
}

/** Every status is written by the hub, so while the hub is silent, only bad news is still believed. */
export function unlessSilent(verdict: Verdict, hub: Verdict): Verdict {
  const isBad = verdict.state === "failed" || verdict.state === "waiting";
  return isSilent(hub) && !isBad ? { ...hub, state: "unknown" } : verdict;
}
