import { withoutConfidential } from "../../../apply/rules/confidential.ts";
import { formerUsersAfter } from "../../../apply/works/config-users.ts";
import type { DesiredObjects } from "../../../apply/works/desired-objects.ts";
import { nextWorks } from "../../../apply/works/next-works.ts";
import type { Orphaning } from "../../../apply/works/orphaning.ts";
import { hasWrongRules, needsRule } from "../../../apply/works/orphaning.ts";
import type { WorkContents } from "../../../apply/works/packing.ts";
import { releasesAfter } from "../../../apply/works/releases.ts";
import type { Work, WorkProgress } from "../../../apply/works/work.ts";
import { isApplied, newestProgress, statusIn } from "../../../apply/works/work.ts";
import type { WorkCache } from "../../../apply/works/work-cache.ts";
import type { WorkDiff } from "../../../apply/works/work-diff.ts";
import type { WorkManifest } from "../../../apply/works/work-manifest.ts";
import { ApiError } from "../../../kube/errors.ts";
import type { ClusterUpdate, SentObject } from "../cluster-state.ts";
import { removableIn, startOf } from "../cluster-state.ts";

/** A cluster's works compared with what they should carry, and with what other Subscriptions claim. */
export interface WorksPlan {
  readonly desired: DesiredObjects;
  readonly diff: WorkDiff;
  /** Desired objects that another Subscription keeps there, by key, each with the message. */
  readonly conflicts: ReadonlyMap<string, string>;
  /** The keys of the objects that are new to these works and that no other work carried. */
  readonly unclaimed: readonly string[];
  readonly sizeBefore: number;
}

/** Takes one cluster's works a step further. Returns the objects that this has ordered deleted. */
export async function updateWorks(
  cache: WorkCache,
  owner: string,
  plan: WorksPlan,
  update: ClusterUpdate,
  now: number,
): Promise<SentObject[]> {
  const { name, sent } = update.cluster;
  const { works } = sent;
  const { desired, diff, conflicts, unclaimed } = plan;
  const removable = new Set(update.mayPrune ? removableIn(update.diff).map(({ key }) => key) : []);
  const address = { owner, cluster: name };
  const handedOver = (key: string): WorkManifest | undefined => {
    const work = cache.conflictingWork(address, key);
    return work && isApplied(statusIn(work, key)) ? work.manifests.get(key) : undefined;
  };
  const deletions = update.diff.prune.deletions.filter(({ key }) => removable.has(key));
  const orphaning = { guardedKinds: desired.guardedKinds, deleting: new Set(deletions.map(({ key }) => key)) };
  const limits = {
    withheld: new Set(conflicts.keys()),
    removable,
    removeWhen: update.removeWhen,
    handedOver,
    orphaning,
  };
  const contents = nextWorks(works, desired, diff, limits);
  const first = works.find(({ isDeleting }) => !isDeleting);
  if (update.isStarting && contents.size === 0 && first) contents.set(first.index, [...first.manifests.values()]);
  if (contents.size === 0) return [];
  await cache.withClusterLock(name, async () => {
    // Another Subscription has sent one of the objects since we looked. The next reconcile sees the conflict.
    if (unclaimed.some((key) => cache.conflictingWork(address, key))) throw new ApiError(409, {});
    try {
      await cache.write(address, works, contents, desired, progressAfter(plan, update, contents, now), orphaning);
    } catch (error) {
      // The hub checks the metadata of a work's manifests, and quotes what it refuses.
      if (error instanceof ApiError)
        for (const { body } of [...contents.values()].flat()) error.message = withoutConfidential(error.message, body);
      throw error;
    }
  });
  const remaining = new Set(manifestsAfter(works, contents).map(({ key }) => key));
  return deletions.filter(({ key }) => !remaining.has(key));
}

function manifestsAfter(works: readonly Work[], contents: WorkContents): WorkManifest[] {
  const untouched = works.filter(({ index }) => !contents.has(index)).map(({ manifests }) => [...manifests.values()]);
  return [...untouched, ...contents.values()].flat();
}

function progressAfter(plan: WorksPlan, update: ClusterUpdate, contents: WorkContents, now: number): WorkProgress {
  const { works } = update.cluster.sent;
  const at = Math.max(now, (newestProgress(works)?.at ?? 0) + 1);
  const after = manifestsAfter(works, contents);
  const undeclared = new Set(plan.diff.undeclared.map(({ key }) => key));
  return {
    at,
    revision: update.revision,
    consignment: plan.desired.digest,
    rollout: update.rollout,
    ...startOf(update, at),
    size: after.some(({ key }) => undeclared.has(key)) ? plan.sizeBefore : plan.desired.size,
    releases: releasesAfter(plan.desired, works, after),
    formerUsers: formerUsersAfter(works, plan.diff),
  };
}

/** Gives works the orphaning rules that they need. Returns whether any lacked them. */
export async function correctRules(cache: WorkCache, works: readonly Work[], orphaning: Orphaning): Promise<boolean> {
  const outdated = works.filter((work) => hasWrongRules(work, orphaning));
  for (const work of outdated) await cache.setRules(work, orphaning);
  return outdated.length > 0;
}

/** Deletes a cluster's works, and with them its objects that need no rule. Returns false if that must wait for the agent. */
export async function deleteWorks(
  cache: WorkCache,
  works: readonly Work[],
  orphaning: Orphaning,
  isReachable: boolean,
): Promise<boolean> {
  const remaining = works.filter(({ isDeleting }) => !isDeleting);
  if (await correctRules(cache, remaining, orphaning)) return false;
  // An agent goes by the rules that it has already applied. Waiting to delete something is not worth an absent one.
  const needsAgent = (manifest: WorkManifest): boolean =>
    !manifest.isImplied &&
    (needsRule(manifest, orphaning) || (isReachable && manifest.isGuardedUnder(orphaning.guardedKinds)));
  const isUnconfirmed = ({ hasAgent, unready, manifests }: Work): boolean =>
    hasAgent && !unready && [...manifests.values()].some(needsAgent);
  if (remaining.some(isUnconfirmed)) return false;
  for (const work of remaining) await cache.delete(work);
  return true;
}
