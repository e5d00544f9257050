import type { Channel } from "../../api/channel.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { typeOf } from "../../channel/route.ts";
import type { Selector } from "../../channel/source.ts";
import { channelOf, selectorOf } from "../settings.ts";
import { isRolledBack } from "../source/pin.ts";
import { type Proposal, repositoryIn, repositoryOfFolder } from "./proposal.ts";

export interface Scope extends Proposal {
  /** One Subscription, as `namespace/name`. Without it, all that the proposal could concern. */
  readonly subscription?: string;
  readonly namespace?: string;
  /** Only those that follow this branch, or name none. */
  readonly base?: string;
}

/** Throws a Problem if there is nothing to plan, since silence would read as "no changes". */
export async function subscriptionsIn(
  { subscription: key, namespace, base, ref, dir }: Scope,
  all: readonly Subscription[],
  findChannel: (name: string) => Channel | undefined,
): Promise<Subscription[]> {
  const channelFor = (each: Subscription): Channel | undefined => findChannel(channelOf(each));
  const isGit = (each: Subscription): boolean => {
    const channel = channelFor(each);
    return !channel || typeOf(channel) === "Git";
  };
  if (key) {
    const named = all.find(({ metadata }) => fullName(metadata) === key);
    if (!named) throw noSuchSubscription(key);
    const channel = channelFor(named);
    const isArtifact = channel && typeOf(channel) === "OCI";
    if ((dir || (ref && !isArtifact)) && !isGit(named))
      throw new Problem("InvalidFlag", `--ref and --dir need a Git Channel, which ${key} lacks`);
    return [named];
  }

  const present = all.filter(
    ({ metadata }) => !metadata.deletionTimestamp && (!namespace || metadata.namespace === namespace),
  );
  let found = ref || dir ? present.filter((each) => isGit(each) && followsBranch(each, base)) : present;
  if (dir && found.length > 0) {
    const repository = await repositoryOfFolder(
      dir,
      new Set(found.flatMap((each) => repositoryIn(channelFor(each)) ?? [])),
    );
    if (!repository)
      throw new Problem("NotFound", `no Channel is known to read the repository in ${dir}; name a Subscription`);
    found = found.filter((each) => repositoryIn(channelFor(each)) === repository);
  }
  if (found.length > 0) return found;
  const which = ref || dir ? ` that follows ${base ? `the branch ${base}` : "a branch"}` : "";
  throw new Problem(
    "NotFound",
    `there is no Subscription${which}${namespace ? ` in the namespace "${namespace}"` : ""}`,
  );
}

export function noSuchSubscription(key: string): Problem {
  return new Problem("NotFound", `there is no Subscription ${key}; see: fleetsync status`);
}

/** A merge does not move one that is pinned. One whose settings are invalid is planned, to say so. */
function followsBranch(subscription: Subscription, base: string | undefined): boolean {
  try {
    return !isRolledBack(subscription) && isOnBranch(selectorOf(subscription), base);
  } catch {
    return true;
  }
}

export function isOnBranch({ commit, tag, semver, branch }: Selector, base: string | undefined): boolean {
  return !commit && !tag && !semver && (!base || !branch || branch === base);
}
