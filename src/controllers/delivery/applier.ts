import type { DeliverySpec, DeliveryStatus } from "../../api/delivery.ts";
import { deliveries, deliveryNameOf } from "../../api/delivery.ts";
import type { InventoryOwner } from "../../api/inventory.ts";
import type { ObjectRef } from "../../api/object.ts";
import { fullName, parseFullName, refKey } from "../../api/object.ts";
import { firstFew, truncate } from "../../api/text.ts";
import type { VerificationGrant } from "../../api/verification.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import type { DryRunClient } from "../../apply/dry-run.ts";
import { isUpgraded } from "../../apply/hooks/release.ts";
import { Inventory } from "../../apply/inventory/inventory.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Policy, PruneOptions } from "../../apply/policy.ts";
import type { Outcome, SyncResult } from "../../apply/result.ts";
import { describeOutcome, isFailure } from "../../apply/result.ts";
import type { CurrentOwner } from "../../apply/rules/ownership.ts";
import { isSubscriptionMark } from "../../apply/rules/ownership.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import type { Preview } from "../../subscription/destination.ts";
import type { ObjectListEntry } from "../../subscription/fleet/bundle/object-list.ts";
import { packDeletions, packObjects, unpackObjects } from "../../subscription/fleet/bundle/object-list.ts";
import { exemptSetsInUse } from "../../subscription/image-sets/hiding.ts";
import { ClosedWindowObserver } from "../../subscription/local/closed-window.ts";
import type { PolicyInput } from "../../subscription/local/policy.ts";
import { subscriptionPolicy } from "../../subscription/local/policy.ts";
import { dryRun } from "../../subscription/local/preview/preview.ts";
import { healthOfOutcomes, resultOf } from "../../subscription/local/result.ts";
import { Rights } from "../../subscription/ownership/trust.ts";
import { logUnordered, logWrites } from "../../subscription/status/log-writes.ts";
import type { VerificationRequest } from "../../subscription/verification/messages.ts";
import { adoptFromWorks, releaseToWorks } from "./handover.ts";

/** What one Delivery needs to know of the others on this cluster. */
export interface OtherDeliveries {
  /** Undefined if the agent holds no Delivery for that Subscription. */
  get(
    subscription: string,
  ):
    | { readonly isPaused: boolean; readonly labels: DeliverySpec["labels"]; declares(ref: ObjectRef): boolean }
    | undefined;
}

export interface ApplierOptions {
  readonly spoke: Cluster;
  readonly pipeline: Pipeline;
  readonly clusterName: string;
  readonly subscription: string;
  readonly others: OtherDeliveries;
  wake(): void;
}

/** What the agent made of a Delivery. */
export interface Applied {
  /** Absent if there is nothing new to say. */
  readonly status?: Omit<DeliveryStatus, "sequence" | "digest">;
  readonly wakeAt?: number;
}

/** Runs the engine for one Delivery, with the policy that the hub uses on its own cluster. */
export class DeliveryApplier {
  readonly #options: ApplierOptions;
  #set: AppliedSet | undefined;
  /** The hub's permission to take an object holds once, or two Subscriptions could take turns for ever. */
  #grants = { sequence: 0, owners: new Map<string, string>() };

  constructor(options: ApplierOptions) {
    this.#options = options;
  }

  /** With `isCurrent` false, the hub has a newer spec or has lost this one, and so nothing is deleted or taken. */
  async apply(
    spec: DeliverySpec,
    manifests: readonly Manifest[],
    isCurrent: boolean,
    signal: AbortSignal,
  ): Promise<Applied> {
    const { spoke } = this.#options;
    const set = await this.#open();
    if (spec.sequence !== this.#grants.sequence) {
      const granted = isCurrent ? unpackObjects(spec.takeOver) : [];
      this.#grants = { sequence: spec.sequence, owners: new Map(granted.map((each) => [refKey(each), each.note])) };
    }
    const conflicts: ObjectListEntry[] = [];
    const policy = this.#policy(spec, conflicts);
    const permitted = new Set(isCurrent ? unpackObjects(spec.prune).map(refKey) : []);
    const prune = { ...this.#pruneOptions(policy, spec, []), isPermitted: (key: string) => permitted.has(key) };
    const synced = await set.sync({ manifests, policy, prune, refresh: spec.settings.refresh }, signal);
    for (const { ref, verdict } of synced.outcomes) if (!isFailure(verdict)) this.#grants.owners.delete(refKey(ref));
    logWrites(spoke.log, spec.subscription, synced);
    // A deletion that failed is still undeclared, and keeps its permission.
    const { candidates = [], unpermitted = [], failed = [] } = synced.pruned ?? {};
    const undeleted = failed
      .filter(({ ref }) => permitted.has(refKey(ref)))
      .map(({ ref }) => candidates.find((each) => refKey(each.ref) === refKey(ref)) ?? { ref });
    const lists = packDeletions([...unpermitted, ...undeleted]);
    const undeclared = lists && { ...lists, sizeBefore: set.inventory.checkpoint.size ?? set.inventory.size };
    return {
      status: { ...statusOf(synced), charts: chartsIn(set), undeclared, conflicts: packObjects(conflicts) },
      wakeAt: synced.retryAt,
    };
  }

  /** While the time window is closed: health and drift, if everything has been applied. */
  async observe(
    spec: DeliverySpec,
    manifests: readonly Manifest[],
    signal: AbortSignal,
  ): Promise<Pick<DeliveryStatus, "health" | "drift"> | undefined> {
    const policy = { ...this.#policy(spec, []), drift: "report" } as const;
    const synced = await new ClosedWindowObserver(await this.#open(), policy, signal).observeManifests(manifests);
    if (!synced) return undefined;
    const { health, drift } = statusOf(synced);
    return { health, drift };
  }

  /** What `apply` would do, and the prune that the hub would then allow. Use an applier of its own for this. */
  async preview(
    grant: VerificationGrant,
    { manifests, limit, order, keep, unclaimed, suppliers }: VerificationRequest,
    client: DryRunClient,
    signal: AbortSignal,
  ): Promise<Preview> {
    const conflicts: ObjectListEntry[] = [];
    const policy = { ...this.#policy({ ...grant, revision: "" }, conflicts, client), hidesSecrets: true };
    const prune = {
      ...this.#pruneOptions(policy, { order }, []),
      guard: { limit },
      findNextOwners: async () => new Map(keep.map(({ ref, why }) => [refKey(ref), why])),
    };
    // Not taken, and so not shown: only the hub can say that another Subscription has let go of an object.
    const moving = new Set(unclaimed.map(refKey));
    const excuse = ({ ref }: Outcome): string | undefined => {
      const owner = moving.has(refKey(ref)) && conflicts.find((each) => refKey(each) === refKey(ref))?.note;
      return owner ? `it is Subscription ${owner}'s until the hub hands it over` : undefined;
    };
    const set = await this.#open(client);
    return dryRun(set, { manifests, policy, prune, excuse, suppliers, signal }, client.record, this.#options.spoke);
  }

  async adopt(spec: DeliverySpec, manifests: readonly Manifest[]): Promise<void> {
    await adoptFromWorks(this.#options.spoke, await this.#open(), this.#policy(spec, []), spec, manifests);
  }

  /** Deletes every object but those that the hub leaves to other Subscriptions, and guarded ones that no order covers. */
  async withdraw(spec: DeliverySpec, signal: AbortSignal): Promise<Applied> {
    const set = await this.#open();
    const policy = this.#policy(spec, []);
    const synced = await set.sync(
      { manifests: [], policy, prune: this.#pruneOptions(policy, spec, unpackObjects(spec.keep)) },
      signal,
    );
    logWrites(this.#options.spoke.log, spec.subscription, synced);
    if (synced.pruned?.failed.length) return { status: statusOf(synced), wakeAt: synced.retryAt };
    logUnordered(this.#options.spoke.log, spec.subscription, synced);
    return this.#finish(set);
  }

  async release(): Promise<Applied> {
    const set = await this.#open();
    await releaseToWorks(this.#options.spoke, set.inventory, this.#options.subscription);
    return this.#finish(set);
  }

  /** Stops watching the objects. They stay, and so does the inventory. */
  close(): void {
    this.#options.pipeline.close(this.#owner);
    this.#set = undefined;
  }

  async #finish(set: AppliedSet): Promise<Applied> {
    await set.inventory.discard();
    this.close();
    return { status: { isDone: true, charts: chartsIn(set) } };
  }

  get #owner(): InventoryOwner {
    return { kind: "Subscription", ...parseFullName(this.#options.subscription) };
  }

  async #open(client = this.#options.spoke.client): Promise<AppliedSet> {
    const { pipeline, clusterName, subscription, wake } = this.#options;
    if (this.#set && !this.#set.inventory.outdated) return this.#set;
    // Not under the Subscription's own name: the hub may manage itself, and its inventory has that name.
    const record = { kind: deliveries.kind, namespace: clusterName, name: deliveryNameOf(subscription) };
    this.#set = pipeline.attach(this.#owner, await Inventory.load(client, record), wake);
    return this.#set;
  }

  /** `conflicts` collects the objects that other Subscriptions have, so that the hub can say whether they still want them. */
  #policy(
    {
      subscription: key,
      settings,
      labels,
      revision,
    }: Pick<DeliverySpec, "subscription" | "settings" | "labels" | "revision">,
    conflicts: ObjectListEntry[],
    client = this.#options.spoke.client,
  ): Policy {
    const input: PolicyInput = {
      key,
      rights: new Rights(parseFullName(key).namespace, settings),
      kindRules: settings,
      drift: settings.drift,
      currentOwner: async (mark, ref) => this.#currentOwner(mark, ref),
      labelsOf: (mark) => (mark === key ? labels : this.#options.others.get(mark)?.labels),
      onRefused(ref, owner) {
        if ("name" in owner) conflicts.push({ ...ref, note: fullName(owner) });
      },
    };
    const context = { subscription: key, cluster: this.#options.clusterName, revision };
    return { ...subscriptionPolicy(input, client), context, isDelivered: true };
  }

  /** Only the hub knows whether a Subscription that has no Delivery here still exists, so it counts as active. */
  #currentOwner(mark: string | undefined, ref: ObjectRef): CurrentOwner {
    if (!mark) return { state: "none" };
    if (!isSubscriptionMark(mark)) return { state: "controller", mark };
    const { namespace, name } = parseFullName(mark);
    const other = this.#options.others.get(mark);
    const isGranted = this.#grants.owners.get(refKey(ref)) === mark;
    if (isGranted && !other) return { state: "gone", namespace };
    return {
      state: other?.isPaused ? "paused" : "active",
      namespace,
      name,
      declares: !isGranted && (other?.declares(ref) ?? true),
    };
  }

  /** The hub applies the guard and looks for next owners, as it alone knows the approvals and the other Subscriptions. */
  #pruneOptions(policy: Policy, { order }: Pick<DeliverySpec, "order">, keep: readonly ObjectRef[]): PruneOptions {
    return {
      order,
      context: policy.context,
      findNextOwners: async () => new Map(keep.map((ref) => [refKey(ref), "left for another Subscription"])),
      findExemptions: (refs) => exemptSetsInUse(this.#options.spoke, policy, refs),
    };
  }
}

function chartsIn({ inventory }: AppliedSet): DeliveryStatus["charts"] {
  const charts = Object.entries(inventory.checkpoint.releases ?? {})
    .filter(([, { event, stage }]) => event !== "install" || stage !== "started")
    .map(([release, record]) => ({ release, isUpgrade: isUpgraded(record) }));
  return charts.length > 0 ? charts.slice(0, 500) : undefined;
}

/** The engine's result, cut to the size that a Delivery's status allows. */
function statusOf(synced: SyncResult): Omit<DeliveryStatus, "sequence"> {
  const { failure, drifted = [], notices } = resultOf(synced);
  const shorten = ({ reason, message }: { reason: string; message: string }): { reason: string; message: string } => ({
    reason,
    message: truncate(message, 1500),
  });
  return {
    objects: synced.outcomes.length,
    failure: failure && shorten(failure),
    health: shorten(healthOfOutcomes(synced.outcomes, describeOutcome)),
    drift: truncate(firstFew(drifted), 1500) || undefined,
    notices: notices.length > 0 ? notices.slice(0, 10).map((notice) => truncate(notice, 400)) : undefined,
  };
}
