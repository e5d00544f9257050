import { findCondition } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import { describeRemark } from "../../manifest/manifest.ts";
import { orderIn } from "../approval.ts";
import type { Context } from "../context.ts";
import type { DeliveryRequest, Preview } from "../destination.ts";
import { Destinations } from "../destinations.ts";
import { reviewDestruction } from "../destruction-review.ts";
import { rolloutSettingsOf } from "../fleet/rollout/settings.ts";
import { isHookFolder } from "../render/walk.ts";
import { inventoryOwner, type SubscriptionRuntime } from "../runtime.ts";
import { gateOf, whyClosed } from "../schedule/gate.ts";
import { dependenciesOf, noPlacement, syncSettingsOf } from "../settings.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { advanceIfReported, appliedRevisionOf } from "../unchanged-revision.ts";
import type { ProposedCommit } from "./commit.ts";
import { withDestruction } from "./consequences.ts";
import { hasChanges, type LocalWrites, type Plan } from "./plan.ts";
import { type Supplier, suppliersIn } from "./suppliers.ts";

export interface Planned {
  readonly plan: Plan;
  readonly writes?: LocalWrites;
  /** The writes wait for something, so other Subscriptions go on without them. */
  readonly waits: boolean;
}

/** Asks one Subscription's destinations for a preview of what it has read. */
export async function planOne(
  commit: ProposedCommit,
  runtime: SubscriptionRuntime,
  suppliersOn?: DeliveryRequest["suppliersOn"],
): Promise<Planned> {
  const { key, subscription, tracker } = runtime;
  const { context } = commit;
  const inventory = await commit.inventoryOf(runtime);
  const { rendered, problem, revision } = tracker.attempt ?? {};
  const heading = { subscription: key, from: appliedRevisionOf(inventory, runtime).revision, to: revision };
  const gate = gateNotes(subscription, context.cluster.clock.now());
  if (problem?.reason === "AwaitingPromotion")
    return { plan: { ...heading, groups: [], notes: [problem.message] }, waits: true };
  try {
    if (problem || !rendered) throw problem;
    advanceIfReported(inventory, runtime, rendered);
    const isNews = rendered.source !== inventory.checkpoint.source;
    const dependency = isNews ? context.peers.dependencyProblem(runtime) : undefined;
    if (dependency?.reason === "DependencyCycle") throw dependency;
    const { previews, isHeld } = await preview(context, runtime, inventory, rendered, suppliersOn);
    const [{ error, stages, hooks }] = previews;
    const remarks = runtime.variants.merged(rendered).remarks.filter((remark) => !isHookFolder(remark));
    const plan = {
      ...heading,
      // This cluster comes first.
      groups: previews.toSorted((a, b) => Number(!a.writes) - Number(!b.writes)).flatMap(({ groups }) => groups),
      error,
      stages,
      hooks,
      notes: [...previews.flatMap(({ notes }) => notes), ...remarks.map(describeRemark)],
    };
    const order = isNews && hasChanges(plan) ? dependencyNotes(commit, subscription) : [];
    const lacksDependency = isNews && dependenciesOf(subscription).some((each) => !commit.subscriptions.has(each));
    return {
      plan: { ...plan, notes: [...gate, ...order, ...plan.notes] },
      writes: previews.find(({ writes }) => writes)?.writes,
      waits: gate.length > 0 || isHeld || lacksDependency,
    };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    // A Channel that resolves and is then found invalid lacks its SSH key.
    const isRefused = error.reason === "FetchFailed" || (error.reason === "InvalidChannel" && tracker.position);
    const isUnreadable = isRefused && commit.sources.lacksAccess(key);
    const unchecked = `${error.message} (read without the hub's credentials)`;
    const outcome = isUnreadable ? { unchecked } : { error: error.message };
    return { plan: { ...heading, ...outcome, groups: [], notes: gate }, waits: true };
  }
}

/** The chosen destination's preview, then that of each destination which the Subscription would withdraw from. */
async function preview(
  context: Context,
  runtime: SubscriptionRuntime,
  inventory: Inventory,
  rendered: RenderedRevision,
  suppliersOn: DeliveryRequest["suppliersOn"],
): Promise<{ previews: [Preview, ...Preview[]]; isHeld: boolean }> {
  const { subscription } = runtime;
  rolloutSettingsOf(subscription);
  const settings = syncSettingsOf(subscription);
  if (!settings.destination) throw noPlacement;
  const destinations = new Destinations(context, runtime);
  const chosen = await destinations.get(settings.destination);
  const problem = await chosen.check(rendered, inventory);
  if (problem) throw problem;

  const request = {
    set: context.pipeline.attach(inventoryOwner(subscription), inventory, () => {}),
    settings,
    mayPrune: true,
    suppliersOn,
    order: orderIn(subscription, rendered.revision),
    signal: new AbortController().signal,
  };
  const former = await destinations.inUse(inventory, settings.destination);
  const sources = { runtime, peers: context.peers, destination: chosen };
  // The hub has passed the commits that changed none of the objects, although the stored inventory has not.
  const checkpoint = { ...inventory.checkpoint, revision: appliedRevisionOf(inventory, runtime).revision };
  const { added, heldUnder } = await reviewDestruction(sources, rendered, checkpoint);
  const held = heldUnder(request.order);
  const applied = withDestruction(await chosen.preview(request, rendered), added, held);
  const withdrawn = await Promise.all(former.map((each) => each.preview(request, undefined)));
  return { previews: [applied, ...withdrawn], isHeld: held !== undefined };
}

function gateNotes(subscription: Subscription, now: number): string[] {
  const gate = gateOf(subscription, now);
  if (gate.state === "open") return [];
  return [`none of this happens yet: ${whyClosed(gate)}`];
}

function dependencyNotes(commit: ProposedCommit, subscription: Subscription): string[] {
  return dependenciesOf(subscription).map((key) => {
    const dependency = commit.subscriptions.get(key);
    const isFailing = findCondition(dependency?.status?.conditions, "Ready")?.status === "False";
    const state = !dependency ? "; it does not exist" : isFailing ? "; at present it is not" : "";
    return `this waits until Subscription ${key} is Ready (${annotations.dependsOn})${state}`;
  });
}

/** Plans a Subscription again if it fails on a cluster where others write what it may have been missing. */
export async function withOthersWrites(
  commit: ProposedCommit,
  runtime: SubscriptionRuntime,
  all: ReadonlyMap<SubscriptionRuntime, Planned>,
): Promise<Planned> {
  const planned = all.get(runtime) as Planned;
  const failing = planned.plan.groups.filter(({ changes }) => changes.some(({ action }) => action === "fail"));
  if (failing.length === 0) return planned;
  const dependencies = dependenciesOf(runtime.subscription);
  const others = [...all].filter(
    ([other, { waits }]) => other !== runtime && !waits && commit.runtimes.get(other.key) === other,
  );
  const suppliersOn = (cluster: string): Supplier[] =>
    others.flatMap(([{ key, tracker }, { plan }]) =>
      suppliersIn(plan, cluster, tracker.attempt?.rendered?.rendering.manifests ?? [], dependencies.includes(key)),
    );
  const isSupplied = failing.some(({ clusters }) => clusters.some((cluster) => suppliersOn(cluster).length > 0));
  return isSupplied ? planOne(commit, runtime, suppliersOn) : planned;
}
