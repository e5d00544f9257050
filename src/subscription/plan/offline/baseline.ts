import { groupBy } from "../../../api/collections.ts";
import { annotations } from "../../../api/keys.ts";
import { refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { Inventory } from "../../../apply/inventory/inventory.ts";
import { pruneFreely } from "../../../apply/policy.ts";
import type { Context } from "../../context.ts";
import type { ObserveRequest } from "../../destination.ts";
import { Destinations } from "../../destinations.ts";
import { destructionRecordOf } from "../../destruction.ts";
import { FleetObserver } from "../../fleet/observe.ts";
import { continueOrStart } from "../../fleet/rollout/record.ts";
import { namespaceOf } from "../../ownership/claims.ts";
import { trustRecordOf } from "../../ownership/trust.ts";
import { inventoryOwner, type SubscriptionRuntime } from "../../runtime.ts";
import { syncSettingsOf } from "../../settings.ts";
import type { RenderedRevision } from "../../source/tracker.ts";
import type { LocalWrites } from "../plan.ts";
import { configuresHub, holdsValues } from "../proposed-hub.ts";
import type { MemoryApi } from "./memory-api.ts";

/**
 * Brings a hub in memory to where one Subscription's sync ends, with every wave, hook and stage behind it. Returns what
 * it has put on the hub that other Subscriptions go by. One that cannot be rendered has delivered nothing.
 */
export async function assumeSynced(
  context: Context,
  runtime: SubscriptionRuntime,
  api: MemoryApi,
): Promise<LocalWrites | undefined> {
  const { subscription, tracker } = runtime;
  const { rendered, problem } = tracker.attempt ?? {};
  if (!rendered || problem) return undefined;
  const owner = inventoryOwner(subscription);
  const inventory = await Inventory.load(context.cluster.client, owner);
  const set = context.pipeline.attach(owner, inventory, () => {});
  const destinations = new Destinations(context, runtime);
  try {
    const settings = syncSettingsOf(subscription);
    if (!settings.destination) return undefined;
    const request = { set, settings, signal: new AbortController().signal };
    const destroyers = await (await destinations.get(settings.destination)).destroyers(rendered);
    if (settings.destination === "fleet") await sendToAll(context, runtime, request, rendered);
    else {
      const { manifests } = rendered.rendering;
      const policy = destinations.local.policy(settings.drift);
      // As in a preview, no wave waits. The policy's client does store what it writes.
      const preview = { viewInstead: (_resource: unknown, error: unknown) => Promise.reject(error) };
      await set.sync({ manifests, policy, prune: pruneFreely, preview }, request.signal);
    }
    const { revision, source } = rendered;
    const trust = trustRecordOf(runtime.trust, namespaceOf(runtime));
    inventory.record({ revision, source, trust, ...destructionRecordOf(destroyers, rendered) });
    await inventory.save();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
  }
  const written = Array.from(inventory.entries(), ([, entry]) => (entry.uid && api.get(entry)) || []).flat();
  return { changed: written.filter((each) => configuresHub(refOf(each)) || holdsValues(refOf(each))), removed: [] };
}

async function sendToAll(
  { cluster: hub, fleet: lazyFleet, peers }: Context,
  runtime: SubscriptionRuntime,
  request: ObserveRequest,
  rendered: RenderedRevision,
): Promise<void> {
  const { inventory } = request.set;
  const fleet = await lazyFleet.get();
  const observer = new FleetObserver(hub, fleet, peers, runtime);
  const observed = await observer.clusters();
  const record = observer.withSalt({}, observed);
  const { origin, content, values, clusters } = await observer.diff(rendered, observed, request);
  const refresh = runtime.subscription.metadata.annotations?.[annotations.manualRefreshTime];
  const rollout = continueOrStart(undefined, { origin, content, values, refresh }, hub.clock.now());
  const served = clusters.filter(({ diff }) => diff).length;
  inventory.record({ fleet: { ...record, served, good: rendered.source, rollout: { ...rollout, phase: "Complete" } } });
  await inventory.save();
  const turn = { rollout: rollout.id, revision: rendered.revision, hasStarted: false, isStarting: true };
  // All clusters have one public key here, so those that get the same can share what is costly to encrypt.
  for (const [first, ...alike] of groupBy(clusters, ({ diff }) => diff?.digest).values()) {
    if (!first?.diff) continue;
    const { diff } = first;
    await diff.write({ cluster: first, diff, ...turn, mayPrune: false, removeWhen: "applied" }, request.signal);
    const sent = (await fleet.deliveries.of(runtime.key)).get(first.name);
    for (const { name } of alike) if (sent) await fleet.deliveries.write(name, undefined, sent.spec);
  }
}
