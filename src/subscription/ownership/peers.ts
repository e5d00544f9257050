import { findCondition } from "../../api/conditions.ts";
import { annotations, isPaused } from "../../api/keys.ts";
import { type ObjectRef, parseFullName, refKey } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { CurrentOwner } from "../../apply/rules/ownership.ts";
import { isSubscriptionMark } from "../../apply/rules/ownership.ts";
import { isAllowed } from "../../kube/access.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { unlessAborted } from "../../kube/concurrency.ts";
import { suspectsIn } from "../render/damaged-files.ts";
import { declares, keyOf, type Member } from "../runtime.ts";
import { dependenciesOf, destinationOf } from "../settings.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import type { Neighbours } from "./other-shards.ts";

/** How long to wait for a peer that is in the middle of reading its source. */
const patience = 2000;

/** Answers one Subscription's questions about the others. */
export class Peers {
  readonly #cluster: Cluster;
  readonly #members: ReadonlyMap<string, Member>;
  readonly #find: (key: string) => Subscription | undefined;
  readonly #neighbours: Neighbours | undefined;

  /** `find` also knows the Subscriptions that another process serves, which are not members. */
  constructor(
    cluster: Cluster,
    members: ReadonlyMap<string, Member>,
    find: (key: string) => Subscription | undefined,
    neighbours?: Neighbours,
  ) {
    this.#neighbours = neighbours;
    this.#cluster = cluster;
    this.#members = members;
    this.#find = find;
  }

  /** A holder whose source cannot be read counts as still declaring the object. */
  holderOf(mark: string | undefined, ref: ObjectRef): CurrentOwner {
    if (!mark) return { state: "none" };
    if (!isSubscriptionMark(mark)) return { state: "controller", mark };
    const { namespace, name } = parseFullName(mark);
    const subscription = this.#find(mark);
    if (!subscription) return { state: "gone", namespace };
    const member = this.#peer(mark);
    const stillDeclares = !member || (deliversTo("here", member) && mayDeclare(member, ref));
    return { state: isPaused(subscription) ? "paused" : "active", namespace, name, declares: stillDeclares };
  }

  /** Gives the holder a moment to read the commit that its rival has already read. */
  async letCatchUp(mark: string | undefined): Promise<void> {
    const tracker = this.#peer(mark ?? "")?.tracker;
    if (tracker?.isLoading) await unlessAborted(tracker.settled(), AbortSignal.timeout(patience)).catch(() => {});
  }

  /**
   * For each object that `leaver` is about to delete, why it must be left for another, if it must. Peers on the
   * same repository are judged at the leaver's commit, so a moved file is seen in both places whichever syncs first.
   */
  async successors(leaver: Member, refs: readonly ObjectRef[], includePaused: boolean): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    const isEligible = (peer: Member): boolean =>
      peer !== leaver && deliversTo("here", peer) && (includePaused || !isPaused(peer.subscription));
    const consult = async (peer: Member): Promise<void> => {
      const { claimed, doubted } = await this.#interest(peer, leaver, refs);
      for (const ref of includePaused ? doubted : [])
        if (!found.has(refKey(ref))) found.set(refKey(ref), whyDoubted(peer));
      for (const ref of claimed) if (await this.#mayWrite(peer, ref)) found.set(refKey(ref), whyClaimed(peer));
    };
    await Promise.all((await this.#around(leaver)).filter(isEligible).map(consult));
    return found;
  }

  /** As `successors`, for managed clusters: the peers that may want some of these objects, with the reason by `refKey`. */
  async heirsOnFleet(
    leaver: Member,
    refs: readonly ObjectRef[],
  ): Promise<{ peer: Member; reasons: Map<string, string> }[]> {
    // A deletion of the Subscription itself must not wait for a peer that may never act.
    const isDeleted = leaver.subscription.metadata.deletionTimestamp !== undefined;
    const isEligible = (peer: Member): boolean =>
      peer !== leaver && deliversTo("fleet", peer) && !(isDeleted && isPaused(peer.subscription));
    const consult = async (peer: Member): Promise<{ peer: Member; reasons: Map<string, string> }> => {
      const { claimed, doubted } = await this.#interest(peer, leaver, refs);
      // The hub cannot ask what an account may do there, so a stranger's claim counts only in its own namespace.
      const credible = claimed.filter((ref) => isClose(peer, leaver) || ref.namespace === namespaceOf(peer));
      const reasons = new Map(isDeleted ? [] : doubted.map((ref) => [refKey(ref), whyDoubted(peer)]));
      for (const ref of credible) reasons.set(refKey(ref), whyClaimed(peer));
      return { peer, reasons };
    };
    const found = await Promise.all((await this.#around(leaver)).filter(isEligible).map(consult));
    return found.filter(({ reasons }) => reasons.size > 0);
  }

  /** Undefined for an owner whose wishes cannot be known here, and whose works must therefore be respected. */
  ownerOnFleet(owner: string): { peer: Member; declares(ref: ObjectRef): boolean } | undefined {
    const peer = this.#peer(owner);
    return peer && { peer, declares: (ref) => deliversTo("fleet", peer) && mayDeclare(peer, ref) };
  }

  #peer(key: string): Member | undefined {
    return this.#members.get(key) ?? this.#neighbours?.meet(key);
  }

  async #around(leaver: Member): Promise<Member[]> {
    const neighbours = (await this.#neighbours?.around(leaver)) ?? [];
    return [...this.#members.values(), ...neighbours];
  }

  async #interest(
    peer: Member,
    leaver: Member,
    refs: readonly ObjectRef[],
  ): Promise<{ claimed: ObjectRef[]; doubted: ObjectRef[] }> {
    await this.letCatchUp(keyOf(peer));
    const preview = await peer.tracker.preview(leaver.tracker);
    const previewed = preview === "unknown" ? undefined : preview;
    // The file may have moved into the very thing that cannot be read. A stranger's broken files hold nothing up.
    const isInDoubt = isClose(peer, leaver) && (preview === "unknown" || previewed?.rendering.problem);
    return {
      claimed: await this.#claims(peer, previewed ?? peer.tracker.attempt?.candidate, leaver, refs),
      doubted: isInDoubt ? refs.filter((ref) => !peer.rights.refuseDeletion(ref)) : [],
    };
  }

  async #claims(
    peer: Member,
    newest: RenderedRevision | undefined,
    leaver: Member,
    refs: readonly ObjectRef[],
  ): Promise<ObjectRef[]> {
    const candidates = newest && !newest.rendering.problem ? [newest] : [newest, peer.enforced];
    const claimed = refs.filter((ref) => candidates.some((candidate) => declares(peer, candidate, ref)));
    const { superseded } = leaver;
    if (claimed.length === 0 || !superseded || !isPaused(peer.subscription)) return claimed;
    // What both declared all along has not moved: the paused one is a standby, and the active one decides.
    const earlier = await peer.tracker.hindsight(leaver.tracker, superseded.revision);
    return claimed.filter((ref) => !(declares(leaver, superseded, ref) && declares(peer, earlier, ref)));
  }

  /** With an account anything can be declared, so a claim counts only if the account could act on it. */
  async #mayWrite(peer: Member, ref: ObjectRef): Promise<boolean> {
    const { account } = peer.rights;
    if (!account) return true;
    const { client, discovery } = this.#cluster;
    const resource = await discovery.findAnyVersion(ref.group, ref.kind);
    return (
      resource !== undefined && isAllowed(client.asServiceAccount(namespaceOf(peer), account), "patch", resource, ref)
    );
  }

  /** Why a Subscription may not move to a new revision yet. Undefined if all that it depends on is Ready. */
  dependencyProblem(member: Member): Problem | undefined {
    const cycle = findCycle(keyOf(member), (key) => {
      const subscription = this.#find(key);
      return subscription ? dependenciesOf(subscription) : [];
    });
    if (cycle)
      return new Problem(
        "DependencyCycle",
        `${annotations.dependsOn} goes in a circle (${cycle.join(" -> ")}); remove one`,
      );
    const lagging = dependenciesOf(member.subscription).find((key) => !this.#isReady(key));
    if (!lagging) return undefined;
    return new Problem(
      "DependencyNotReady",
      `waits for Subscription ${lagging}, which ${this.#find(lagging) ? "is not Ready" : "does not exist"}`,
    );
  }

  /** Ready for the newest revision that it knows of, which its stored status cannot show. */
  #isReady(key: string): boolean {
    const member = this.#members.get(key);
    if (member)
      return !member.tracker.isLoading && member.readyFor !== undefined && member.readyFor === member.tracker.attempt;
    const subscription = this.#find(key);
    const ready = findCondition(subscription?.status?.conditions, "Ready");
    return ready?.status === "True" && ready.observedGeneration === subscription?.metadata.generation;
  }
}

const whyClaimed = (peer: Member): string => `left for Subscription ${keyOf(peer)}, which declares it`;
const whyDoubted = (peer: Member): string =>
  `left until Subscription ${keyOf(peer)} can be rendered, since it may have moved there`;

function deliversTo(destination: "here" | "fleet", { subscription }: Member): boolean {
  return !subscription.metadata.deletionTimestamp && [destination, "both"].includes(destinationOf(subscription));
}

function isClose(peer: Member, leaver: Member): boolean {
  return peer.rights.trusted || namespaceOf(peer) === namespaceOf(leaver);
}

function namespaceOf({ subscription }: Member): string {
  return subscription.metadata.namespace ?? "";
}

function mayDeclare(member: Member, ref: ObjectRef): boolean {
  const { attempt, isOutdated } = member.tracker;
  if (isOutdated || !attempt?.candidate || attempt.problem) return true;
  // A suspect file may be the wreck of the one that declared it, until the member itself has accepted the revision.
  const isDoubtful = attempt.candidate !== member.enforced && suspectsIn(attempt.candidate.rendering).length > 0;
  return declares(member, attempt.candidate, ref) || isDoubtful;
}

/** A path from `start` back to itself, if there is one. */
export function findCycle(start: string, next: (key: string) => readonly string[]): string[] | undefined {
  const trails = new Map([[start, [start]]]);
  for (const [key, trail] of trails) {
    for (const dependency of next(key)) {
      if (dependency === start) return [...trail, start];
      if (!trails.has(dependency)) trails.set(dependency, [...trail, dependency]);
    }
  }
  return undefined;
}
