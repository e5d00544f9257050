import { channels } from "../../api/channel.ts";
import { toJson } from "../../api/json.ts";
import { fullName } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { References } from "../../channel/references.ts";
import type { Selector } from "../../channel/source.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { type TrustFlags, trustIn, trustOf } from "../ownership/trust.ts";
import { asIfPromoted, atRevision } from "../promotion/preview.ts";
import { clusterEnvironment } from "../render/environment.ts";
import { channelOf } from "../settings.ts";
import { sourceSpecOf } from "../source/source-spec.ts";
import { VerificationClient } from "../verification/verifier.ts";
import { withBehindNote } from "./behind.ts";
import { Clone } from "./clone.ts";
import { type CommitOptions, ProposedCommit } from "./commit.ts";
import { type FindFlags, readHubFlags } from "./hub-flags.ts";
import { withKnownFailures } from "./known-failures.ts";
import type { Plan } from "./plan.ts";
import { type CommitRequest, planCommit } from "./plan-commit.ts";
import { repositoryIn, workingFilesIn } from "./proposal.ts";
import { type OtherControllers, ProposedHub } from "./proposed-hub.ts";
import { ProposedSources } from "./proposed-sources.ts";
import { isOnBranch, noSuchSubscription, type Scope, subscriptionsIn } from "./scope.ts";
import { withSources } from "./temporary-sources.ts";

/** The trust flags are the hub's own unless they are given. */
export interface PlannerOptions extends Scope, TrustFlags, Pick<CommitRequest, "onLocalWrites"> {
  /** With `subscription`: a whole revision of any source, as if it were pinned there and nothing else changed. */
  readonly revision?: string;
  readonly allowRemoteBases?: boolean;
  /** The folders of this machine that Channels may name. */
  readonly localRoot?: readonly string[];
  /** Has one agent of each group of clusters run a server dry run. */
  readonly verify?: boolean;
  /** How long to wait for each, in milliseconds. */
  readonly verifyTimeout?: number;
  /** Without them, a change to a placement or to the clusters that it chooses from is not followed. */
  readonly controllers?: OtherControllers;
}

/** What syncing would do. It reads with the caller's own rights, and writes nothing but the requests of `verify`. */
export async function planSubscriptions(cluster: Cluster, options: PlannerOptions): Promise<Plan[]> {
  const { subscription: named, ref, dir, base, revision } = options;
  const hub = new ProposedHub(cluster, options.controllers);
  const { client } = hub.before;
  const [all, allChannels] = await Promise.all([client.list(subscriptions), client.list(channels)]);
  const byName = new Map(allChannels.map((channel) => [fullName(channel.metadata), channel]));
  const repositoryOf = (each: Subscription): string => repositoryIn(byName.get(channelOf(each))) ?? "";
  const stored = new Set(all.map(keyOf));
  const isProposal = Boolean(ref || dir);
  const prepare = (each: Subscription): Subscription => {
    if (revision && keyOf(each) === named) return atRevision(each, revision);
    // A proposal is shown for promoted Subscriptions too, as it would reach them in the end.
    return isProposal ? asIfPromoted(each) : each;
  };

  // One that is not there yet may come with the proposal.
  const isNew = isProposal && named !== undefined && !stored.has(named);
  const scope = isNew ? { ref, dir, base } : options;
  const planned = await subscriptionsIn(scope, all.map(prepare), (name) => byName.get(name)).catch((error: unknown) => {
    throw isNew ? noSuchSubscription(named) : error;
  });
  const related = new Set(planned.map(repositoryOf).filter(Boolean));
  const repositories = new Set(isProposal ? related : []);
  const followed = await selectorsOf(cluster, isProposal ? planned : []);
  const follows = (subscription: Subscription, selector: Selector): boolean =>
    followed.has(toJson(selector)) ||
    (isOnBranch(selector, base) && (base !== undefined || !stored.has(keyOf(subscription))));
  const proposal = { ref, files: dir ? workingFilesIn(dir) : undefined, clone: dir ? Clone.at(dir) : undefined };

  const work = async (commit: ProposedCommit): Promise<Plan[]> => {
    // An object may be moving to or from any Subscription of the same repository.
    const keys = new Set(planned.map(keyOf));
    await commit.read(all.filter((each) => keys.has(keyOf(each)) || related.has(repositoryOf(each))).map(keyOf));
    const hasRef = (each: Subscription): boolean =>
      commit.runtimes.get(keyOf(each))?.tracker.attempt?.problem?.reason !== "RevisionNotFound";
    const shown = ref && planned.some(hasRef) ? planned.filter(hasRef) : planned;
    for (const repository of repositories) {
      if (shown.some((each) => repositoryOf(each) === repository)) continue;
      repositories.delete(repository);
      for (const each of all) if (repositoryOf(each) === repository) commit.runtimes.delete(keyOf(each));
    }
    const asked = isNew ? [named] : shown.map(keyOf);
    const plans = await planCommit(commit, { ...options, asked, isAlone: revision !== undefined });
    if (isNew && plans.length === 0) throw noSuchSubscription(named);
    const { clone } = proposal;
    for (const [index, plan] of plans.entries())
      if (clone && commit.sources.followers.has(plan.subscription)) plans[index] = await withBehindNote(plan, clone);
    return withKnownFailures(plans, all, options);
  };
  return withSources(cluster, options, (real) => {
    const sources = new ProposedSources(hub, real, { ...proposal, repositories, follows });
    const verifier = options.verify ? new VerificationClient(cluster, options.verifyTimeout) : undefined;
    return ProposedCommit.on(
      cluster,
      { hub, sources, prepare, verifier, settingsFor: settingsOn(cluster, options) },
      work,
    );
  });
}

/** A Subscription that has synced has the hub's flags in its inventory. For any other, the hub's Lease has them. */
function settingsOn(cluster: Cluster, options: PlannerOptions): CommitOptions["settingsFor"] {
  let findFlags: Promise<FindFlags> | undefined;
  return async (subscription, checkpoint) => {
    if (!checkpoint.trust) findFlags ??= readHubFlags(cluster.client);
    const flags = checkpoint.trust ? undefined : (await findFlags)?.(subscription);
    const known = flags ? trustOf(flags) : trustIn(checkpoint, subscription.metadata.namespace ?? "");
    const releaseMirror = checkpoint.releaseMirror ?? flags?.releaseMirror;
    return { trust: trustOf(options, known), environment: clusterEnvironment(cluster, { ...options, releaseMirror }) };
  };
}

async function selectorsOf({ watches }: Cluster, planned: readonly Subscription[]): Promise<Set<string>> {
  const references = new References(watches, () => {});
  const specs = await Promise.allSettled(planned.map((each) => sourceSpecOf(each, "Git", references)));
  references.release();
  return new Set(specs.flatMap((spec) => (spec.status === "fulfilled" ? [toJson(spec.value.selector)] : [])));
}

function keyOf({ metadata }: Subscription): string {
  return fullName(metadata);
}
