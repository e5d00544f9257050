import { timestamp } from "../../api/conditions.ts";
import { digestOf } from "../../api/json.ts";
import { annotations, hostingLabelOf, labels } from "../../api/keys.ts";
import { fullName, typeMeta } from "../../api/object.ts";
import { type Subscription, type SubscriptionState, subscriptions } from "../../api/subscription.ts";
import { type SubscriptionStatus, subscriptionStatuses } from "../../api/subscription-status.ts";
import type { Outcome } from "../../apply/result.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { copyManager, heldDeletionsMark, statusCopy } from "../ocm/status-copy.ts";
import { packagesOf } from "./status.ts";

export interface DetailsContext {
  readonly cluster: Cluster;
  /** Whether the watch shows that a Subscription has no SubscriptionStatus. */
  lacksDetails(key: string): boolean;
}

/** Keeps one Subscription's SubscriptionStatus, and writes it only when it has something new to say. */
export class DetailsWriter {
  readonly #context: DetailsContext;
  /** Empty when there is known to be none. */
  #digest: string | undefined;
  #copyDigest: string | undefined;
  /** It has had this Subscription as its owner. If it has none by now, that is the record of `--cascade=orphan`. */
  #wasOwned = false;

  constructor(context: DetailsContext) {
    this.#context = context;
  }

  /** Reading it first spares an identical write after a restart. */
  async read({ metadata }: Subscription): Promise<SubscriptionStatus | undefined> {
    const { cluster, lacksDetails } = this.#context;
    const details = lacksDetails(fullName(metadata))
      ? undefined
      : await cluster.client.get(subscriptionStatuses, metadata);
    this.#digest = details ? digestOfDetails(details) : "";
    this.#wasOwned ||= details !== undefined && details.metadata.ownerReferences?.[0]?.uid === metadata.uid;
    return details;
  }

  /** It has been deleted, so the next report makes it again. */
  forget(): void {
    this.#digest = undefined;
    this.#copyDigest = undefined;
    this.#wasOwned = false;
  }

  async write(subscription: Subscription, outcomes: readonly Outcome[], status: SubscriptionState): Promise<void> {
    const details = detailsOf(subscription, outcomes, status, this.#context.cluster.clock.now());
    if (this.#digest === undefined) await this.read(subscription);
    const digest = digestOfDetails(details);
    if (digest === this.#digest) return;
    const exists = this.#digest !== "";
    this.#digest = undefined;
    await this.#store(details, exists).catch((error: unknown) => {
      if (!hasStatus(error, exists ? 404 : 409)) throw error;
      return this.#store(details, !exists);
    });
    this.#digest = digest;
    this.#wasOwned = true;
  }

  /** For OCM's own CRD, which drops the status fields that are ours. */
  async writeCopy(subscription: Subscription, status: SubscriptionState): Promise<void> {
    const copy = statusCopy(subscription, status);
    if (subscription.metadata.deletionTimestamp || digestOf(copy) === this.#copyDigest) return;
    await this.#context.cluster.client.apply(subscriptionStatuses, copy, { manager: copyManager, metadataOnly: true });
    this.#copyDigest = digestOf(copy);
  }

  /** The server reads an apply as YAML, which for a long list takes several times as long as a create or a patch. */
  #store(details: SubscriptionStatus, exists: boolean): Promise<unknown> {
    const { client } = this.#context.cluster;
    const { metadata, statuses } = details;
    const options = { metadataOnly: true };
    if (!exists) return client.create(subscriptionStatuses, details, options);
    const ownerReferences = this.#wasOwned ? undefined : metadata.ownerReferences;
    const patch = {
      metadata: {
        ...metadata,
        ownerReferences,
        annotations: { [annotations.heldDeletions]: null, ...metadata.annotations },
      },
      statuses: {
        ...statuses,
        subscription: { ...statuses?.subscription, message: statuses?.subscription?.message ?? null },
      },
    };
    return client.patch(subscriptionStatuses, metadata, patch, options);
  }
}

function detailsOf(
  subscription: Subscription,
  outcomes: readonly Outcome[],
  status: SubscriptionState,
  now: number,
): SubscriptionStatus {
  const { name, namespace, uid = "" } = subscription.metadata;
  return {
    ...typeMeta(subscriptionStatuses),
    metadata: {
      name,
      namespace,
      labels: {
        [labels.cluster]: "local-cluster",
        [labels.hostingSubscription]: hostingLabelOf(subscription.metadata),
      },
      annotations: heldDeletionsMark(status.heldDeletions),
      ownerReferences: [{ ...typeMeta(subscriptions), name, uid }],
    },
    statuses: {
      packages: packagesOf(subscription, outcomes),
      subscription: {
        phase: status.phase === "Failed" || status.phase === "PropagationFailed" ? "Failed" : "Deployed",
        message: status.reason,
        lastUpdateTime: timestamp(now),
      },
    },
  };
}

/** By position, because the server returns each map with its keys sorted. */
function digestOfDetails({ metadata, statuses }: SubscriptionStatus): string {
  const packages = (statuses?.packages ?? []).map((item) => [
    item.apiVersion,
    item.kind,
    item.namespace,
    item.name,
    item.phase,
    item.message,
    item.lastUpdateTime,
  ]);
  return digestOf([
    metadata.ownerReferences?.[0]?.uid,
    metadata.annotations?.[annotations.heldDeletions],
    statuses?.subscription?.phase,
    statuses?.subscription?.message,
    packages,
  ]);
}
