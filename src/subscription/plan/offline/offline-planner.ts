import type { Channel } from "../../../api/channel.ts";
import { withValueAt } from "../../../api/field-path.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName, type KubeObject, type ObjectRef, parseFullName, refKey, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { type Subscription, subscriptions } from "../../../api/subscription.ts";
import { markOn } from "../../../apply/rules/ownership.ts";
import type { Sources } from "../../../channel/sources.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { trustOf } from "../../ownership/trust.ts";
import { asIfPromoted } from "../../promotion/preview.ts";
import type { RenderEnvironment } from "../../render/environment.ts";
import type { SubscriptionRuntime } from "../../runtime.ts";
import { destinationOf, statedDelivery } from "../../settings.ts";
import type { Clone } from "../clone.ts";
import { type CommitOptions, ProposedCommit } from "../commit.ts";
import { type LocalWrites, type Plan, type PlannedChange, thisCluster } from "../plan.ts";
import { planCommit } from "../plan-commit.ts";
import type { PlannerOptions } from "../planner.ts";
import { type LocalRevision, repositoryIn } from "../proposal.ts";
import { type OtherControllers, ProposedHub } from "../proposed-hub.ts";
import { ProposedSources } from "../proposed-sources.ts";
import { isOnBranch } from "../scope.ts";
import { assumeSynced } from "./baseline.ts";
import { deletionByHand, type HubFiles, writesByHand } from "./hub-files.ts";
import type { OfflineHub } from "./offline-hub.ts";
import type { FleetSnapshot } from "./snapshot.ts";
import { branchNotes, unknownsOf, withoutCheckMarks, withoutOldFailures } from "./unknowns.ts";

export interface OfflineOptions extends Omit<PlannerOptions, "onLocalWrites"> {
  readonly dir: string;
  /** The branch, tag or commit that the clusters are taken to have. */
  readonly against: string;
  /** The folders of the repository that hold the hub's own objects. */
  readonly hubPath: readonly string[];
  /** A file from `fleetsync clusters export`. */
  readonly clusters?: string;
  readonly controllers: OtherControllers;
}

export interface OfflinePlan {
  readonly plans: Plan[];
  /** What it could not know. */
  readonly notes: string[];
}

/** Stands for whoever applies the hub's files that no Subscription declares. */
export const byHand = "the hub's files";

interface Input {
  readonly options: OfflineOptions;
  readonly snapshot: FleetSnapshot | undefined;
  readonly hub: OfflineHub;
  readonly environment: RenderEnvironment;
  readonly sources: Sources;
  readonly clone: Clone;
  /** The Channels' name for the working copy's repository, if any reads it. */
  readonly repository: string | undefined;
  readonly base: string | undefined;
  readonly earlier: LocalRevision;
  readonly proposed: LocalRevision;
  readonly before: HubFiles;
  readonly after: HubFiles;
}

/** Syncs the earlier revision to the hub in memory, and plans the change on it. */
export class OfflinePlanner {
  readonly #input: Input;
  /** The Subscriptions whose earlier revision the hub has been brought to, or cannot be. */
  readonly #synced = new Set<string>();
  /** By Subscription of this repository: the branch that it names, unless it is pinned. */
  readonly #branches = new Map<string, string | undefined>();

  constructor(input: Input) {
    this.#input = input;
  }

  async plan(): Promise<OfflinePlan> {
    const { hub, before } = this.#input;
    for (const { object } of before.values()) hub.api.put(object);
    await this.#syncEarlier(undefined);
    // Another source is fetched only if the change turns out to concern one of its Subscriptions.
    for (;;) {
      const { plans, notes, unsynced } = await this.#planChange();
      if (unsynced.length === 0) return { plans: (await this.#compared(plans)).map(withoutCheckMarks), notes };
      await this.#syncEarlier(unsynced);
    }
  }

  /** Without `keys`, those that read this repository. */
  #syncEarlier(keys: readonly string[] | undefined): Promise<void> {
    const { hub, earlier, before } = this.#input;
    const options = this.#commitOptions(earlier, true);
    const isWanted: CommitOptions["isWanted"] = (_subscription, channel) => !keys && this.#isOurs(channel);
    return ProposedCommit.on(hub.cluster, { ...options, isWanted }, async (commit) => {
      if (keys) await commit.read(keys);
      else {
        const changed = Array.from(before.values(), ({ object }) => hub.api.get(refOf(object)) as KubeObject);
        await commit.assume(byHand, { changed, removed: [] });
      }
      const done = new WeakSet<SubscriptionRuntime>();
      const sync = async (runtime: SubscriptionRuntime): Promise<LocalWrites | undefined> => {
        if (done.has(runtime)) return undefined;
        done.add(runtime);
        this.#synced.add(runtime.key);
        return assumeSynced(commit.context, runtime, hub.api);
      };
      await commit.follow(sync);
      for (const runtime of commit.runtimes.values()) await sync(runtime);
      // What controllers derive, such as a set's parent and a placement's decisions.
      for (const { ref, object } of options.hub.changes) {
        if (!object) hub.api.remove(ref);
        else if (object !== hub.api.get(ref)) hub.api.put(object);
      }
    });
  }

  #planChange(): Promise<OfflinePlan & { unsynced: string[] }> {
    const { hub, proposed, earlier, options, snapshot, repository, base } = this.#input;
    this.#branches.clear();
    const commitOptions = this.#commitOptions(proposed, false);
    return ProposedCommit.on(hub.cluster, commitOptions, async (commit) => {
      const stored = new Set(commit.subscriptions.keys());
      const ours = [...commit.subscriptions].filter(([, each]) => this.#isOurs(commit.channelOf(each)));
      await commit.read(ours.map(([key]) => key));
      const changes = await this.#assumeByHand(commit);
      const { subscription: named } = options;
      const heading = { subscription: byHand, from: earlier.revision, to: proposed.revision };
      const note = "no Subscription declares these; the plan takes it that someone applies them, and deletes what left";
      const others = (): Plan[] => {
        // A Subscription that the change itself brings may declare some of them, and shows those in its own plan.
        const left = changes.filter(({ action, object }) => action === "delete" || !isDeclaredOnHub(commit, object));
        const groups = [{ clusters: [thisCluster], changes: left }];
        return !named && left.length > 0 ? [{ ...heading, groups, notes: [note] }] : [];
      };
      const asked = named ? [named] : [byHand, ...[...commit.sources.followers].sort()];
      const plans = await planCommit(commit, { asked, others });
      if (named && plans.length === 0) {
        if (!commit.subscriptions.has(named))
          throw new Problem("NotFound", `there is no Subscription ${named} in the hub's files; give NAMESPACE/NAME`);
        plans.push({ subscription: named, from: undefined, to: undefined, groups: [], notes: [] });
      }
      const unsynced = [...commit.runtimes.keys()].filter((key) => stored.has(key) && !this.#synced.has(key));
      const notes = await unknownsOf({ commit, hub: commitOptions.hub, plans, snapshot, options, repository });
      return { plans, notes: [...branchNotes(this.#branches, base, named), ...notes], unsynced };
    });
  }

  /** Takes in the changes to those of the hub's files that no Subscription applies, and returns them. */
  async #assumeByHand(commit: ProposedCommit): Promise<PlannedChange[]> {
    const { hub } = this.#input;
    const isByHand = ([, { object }]: [string, Manifest]): boolean => {
      const ref = refOf(object);
      const stored = hub.api.get(ref);
      return !(stored && markOn(stored)) && !isDeclaredOnHub(commit, ref);
    };
    const before = new Map([...this.#input.before].filter(isByHand));
    const after = new Map([...this.#input.after].filter(isByHand));
    const changes = writesByHand(before, after);
    const changed = changes.flatMap(({ object }) => after.get(refKey(object))?.object ?? []);
    const removed = [...before].flatMap(([key, { object }]) => (this.#input.after.has(key) ? [] : [refOf(object)]));
    await commit.assume(byHand, { changed, removed });
    for (const ref of removed) changes.push(await deletionByHand(commit.context, ref));
    // Those that go with a deleted parent must be read too, or what they have delivered would not be listed.
    const { group, kind } = subscriptions;
    const children = changes.flatMap(({ cascade }) => cascade?.subscriptions ?? []);
    const withChildren = [...removed, ...children.map((key) => ({ group, kind, ...parseFullName(key) }))];
    await commit.assume(byHand, { changed, removed: withChildren });
    return changes;
  }

  /** Tells the failures that the change brings from those that were there. */
  async #compared(plans: Plan[]): Promise<Plan[]> {
    const { hub, earlier, options } = this.#input;
    return withoutOldFailures(plans, options, (keys) =>
      ProposedCommit.on(hub.cluster, this.#commitOptions(earlier, false), async (commit) => {
        const known = keys.filter((key) => commit.subscriptions.has(key));
        const peers = [...this.#synced].filter((key) => commit.subscriptions.has(key));
        await commit.read(new Set([...known, ...peers]));
        return planCommit(commit, { asked: known, isAlone: true });
      }),
    );
  }

  #isOurs(channel: Channel | undefined): boolean {
    return !channel || repositoryIn(channel) === this.#input.repository;
  }

  #commitOptions(files: LocalRevision, isApplied: boolean): CommitOptions {
    const { hub: offline, options, snapshot, environment, sources, clone, repository, base } = this.#input;
    const withDefaults: OtherControllers["withDefaults"] = (cluster) =>
      cluster.metadata.uid ? cluster : offline.completeCluster(cluster);
    const hub = new ProposedHub(offline.cluster, { ...options.controllers, withDefaults });
    const trust = trustOf(options, trustOf(snapshot?.hub?.flags ?? {}));
    return {
      hub,
      sources: new ProposedSources(hub, sources, {
        repositories: new Set(repository ? [repository] : []),
        follows: ({ metadata }, selector) => {
          this.#branches.set(fullName(metadata), isOnBranch(selector, undefined) ? selector.branch : undefined);
          return isOnBranch(selector, base);
        },
        files,
        clone,
        lacksHub: true,
      }),
      settingsFor: async () => ({ trust, environment }),
      prepare: (subscription) => asIfByAgent(asIfPromoted(subscription)),
      onRead(runtimes) {
        const local = runtimes.filter(({ subscription }) => destinationOf(subscription) === "local");
        const manifests = local.flatMap(({ tracker }) => tracker.attempt?.rendered?.rendering.manifests ?? []);
        offline.learnKinds(
          manifests.map(({ object }) => object),
          isApplied,
        );
      },
    };
  }
}

function isDeclaredOnHub({ runtimes }: ProposedCommit, ref: ObjectRef): boolean {
  return [...runtimes.values()].some(
    ({ subscription, tracker, rights }) =>
      destinationOf(subscription) === "local" &&
      rights.placesAt(tracker.attempt?.rendered?.rendering.named(ref) ?? [], ref),
  );
}

/** What works carry depends on their agents' reports, of which there are none. */
function asIfByAgent(subscription: Subscription): Subscription {
  const path = ["metadata", "annotations", annotations.delivery];
  return statedDelivery(subscription) === "works" ? withValueAt(subscription, path, undefined) : subscription;
}
