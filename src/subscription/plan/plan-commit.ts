import { parseFullName, refOf } from "../../api/object.ts";
import { subscriptions } from "../../api/subscription.ts";
import { firstFew } from "../../api/text.ts";
import { FleetObserver } from "../fleet/observe.ts";
import { promotionNotes } from "../promotion/preview.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import { destinationOf } from "../settings.ts";
import type { ProposedCommit } from "./commit.ts";
import { subscriptionsDeletedBy, withCreationConflicts, withoutDeleted } from "./consequences.ts";
import { isInputOf } from "./influence.ts";
import type { LocalWrites, Plan } from "./plan.ts";
import { type Planned, planOne, withOthersWrites } from "./plan-one.ts";
import { configuresHub, holdsValues } from "./proposed-hub.ts";

export interface CommitRequest {
  /** The Subscriptions that were asked about, or other writers. Those that their writes change are planned too. */
  readonly asked: readonly string[];
  /** Each is planned with the hub as it is, and at a revision that has already reached it. */
  readonly isAlone?: boolean;
  /** Plans of those other writers, asked for when every Subscription has been read. They come first. */
  others?(): Plan[];
  /** Told what each Subscription would write to this cluster. */
  onLocalWrites?(subscription: string, writes: LocalWrites): void;
}

const unsettled = "it and the Subscriptions that it declares would change each other's settings without end";

/** Plans Subscriptions that have been read, each with the settings and the clusters that the whole commit leaves it. */
export async function planCommit(commit: ProposedCommit, request: CommitRequest): Promise<Plan[]> {
  const { asked, isAlone } = request;
  const planned = new Map<SubscriptionRuntime, Planned>();
  const step = async (runtime: SubscriptionRuntime): Promise<LocalWrites | undefined> => {
    const isConcerned = asked.includes(runtime.key) || commit.writersOf(runtime.key).length > 0;
    if (!isConcerned && !mayChangeOthers(commit, runtime)) return undefined;
    const result = await planOne(commit, runtime);
    planned.set(runtime, result);
    return result.waits ? undefined : onceApproved(result);
  };
  const endless = isAlone ? [] : await commit.follow(step);
  await renderForClusters(commit);

  const shown = withChangedOnes(commit, asked);
  for (const key of shown) {
    const runtime = commit.runtimes.get(key);
    if (runtime && !planned.has(runtime) && !commit.isDeleted(key))
      planned.set(runtime, await planOne(commit, runtime));
  }

  const plans: Plan[] = [];
  const waiting = new Set<string>();
  for (const key of shown) {
    const runtime = commit.runtimes.get(key);
    if (!runtime) continue;
    if (commit.isDeleted(key)) {
      plans.push({
        subscription: key,
        from: runtime.subscription.status?.revision,
        to: undefined,
        groups: [],
        notes: [],
      });
      continue;
    }
    const { plan, writes, waits } = await withOthersWrites(commit, runtime, planned);
    if (waits) waiting.add(key);
    if (writes) request.onLocalWrites?.(key, writes);
    const error = endless.includes(key) ? unsettled : plan.error;
    const stated = commit.subscriptions.get(key);
    const promotion = stated && !isAlone ? promotionNotes(stated) : [];
    plans.push({ ...plan, error, notes: [...promotion, ...writerNotes(key, commit.writersOf(key)), ...plan.notes] });
  }
  return withCreationConflicts(withoutDeleted([...(request.others?.() ?? []), ...plans]), waiting);
}

/**
 * While its deletion is held, a Subscription keeps its objects from others, and one whose folder is gone holds up their
 * deletions. That ends with the approval, and must not hide what then follows.
 */
function onceApproved({ plan, writes }: Planned): LocalWrites | undefined {
  const { group, kind } = subscriptions;
  const held = subscriptionsDeletedBy(plan).map((key) => ({ group, kind, ...parseFullName(key) }));
  return writes && { ...writes, removed: [...writes.removed, ...held] };
}

/** Whether one that was not asked about reads the proposal, and declares something that others go by. */
function mayChangeOthers(commit: ProposedCommit, { key, tracker, subscription }: SubscriptionRuntime): boolean {
  if (!commit.sources.followers.has(key)) return false;
  const all = [...commit.subscriptions.values()];
  return (tracker.attempt?.rendered?.rendering.manifests ?? []).some(({ object }) => {
    const stated = refOf(object);
    const places = [stated, { ...stated, namespace: subscription.metadata.namespace ?? "" }];
    const isRead = (): boolean => all.some((each) => places.some((ref) => isInputOf(each, ref)));
    return configuresHub(stated) || (holdsValues(stated) && isRead());
  });
}

/** Until a Subscription has been rendered for a cluster, the others must take it to declare everything there. */
async function renderForClusters({ runtimes, context }: ProposedCommit): Promise<void> {
  for (const runtime of runtimes.size > 1 ? runtimes.values() : []) {
    const { rendered } = runtime.tracker.attempt ?? {};
    if (destinationOf(runtime.subscription) !== "fleet" || !rendered?.rendering.variesByCluster) continue;
    const observer = new FleetObserver(context.cluster, await context.fleet.get(), context.peers, runtime);
    // Its own plan says what is wrong.
    for (const target of await observer.renderTargets().catch(() => []))
      await runtime.variants.for(rendered, target).catch(() => undefined);
  }
}

/** Those that were asked about, then those that they change, and so on. */
function withChangedOnes(commit: ProposedCommit, asked: readonly string[]): Set<string> {
  const writers = Array.from(commit.runtimes.keys(), (key) => [key, commit.writersOf(key)] as const);
  const found = new Set(asked);
  for (const writer of found) for (const [key, own] of writers) if (own.includes(writer)) found.add(key);
  return found;
}

function writerNotes(key: string, writers: readonly string[]): string[] {
  const names = writers.map((writer) => (writer === key ? "it" : writer));
  return names.length > 0 ? [`planned with the changes that ${firstFew(names, 3, " and ")} would make on the hub`] : [];
}
