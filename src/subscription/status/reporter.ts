import { isDeepStrictEqual } from "node:util";
import { type ConditionUpdate, findCondition, timestamp } from "../../api/conditions.ts";
import { asStored, digestOf } from "../../api/json.ts";
import { annotations, hostingLabelOf, labels } from "../../api/keys.ts";
import { describeRef, fullName, typeMeta } from "../../api/object.ts";
import { type Subscription, type SubscriptionState, subscriptions } from "../../api/subscription.ts";
import { type SubscriptionStatus, subscriptionStatuses } from "../../api/subscription-status.ts";
import { firstFew, truncate } from "../../api/text.ts";
import type { Outcome, SyncResult } from "../../apply/result.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { writeStatus } from "../../kube/status.ts";
import { eventFor } from "../../verdict/event.ts";
import { isExpected } from "../../verdict/readiness.ts";
import { isHealthyWhereReachable, judgeStatus } from "../../verdict/subscription.ts";
import { copyIn, copyManager, hasLostFields, heldDeletionsMark, statusCopy } from "../ocm/status-copy.ts";
import { conditionsOf, type Summary } from "./conditions.ts";
import { logWrites } from "./log-writes.ts";
import { packagesOf, statusOf } from "./status.ts";
import { ReportWriter } from "./subscription-report.ts";

/** Writes one Subscription's status, SubscriptionStatus and Events, each only when it has something new to say. */
export class Reporter {
  readonly #cluster: Cluster;
  readonly #assume: (stored: Subscription) => void;
  readonly #fleetReport: ReportWriter;
  /** What we sent and what the server kept. They differ on OCM's own CRD, which drops the fields that it lacks. */
  #last: { sent: SubscriptionState; stored: SubscriptionState | undefined } | undefined;
  #detailsDigest: string | undefined;
  #copyDigest: string | undefined;
  #wasOverwritten = false;
  #writing: Promise<unknown> = Promise.resolve();

  /** `assume` is given the answer to each status write. */
  constructor(cluster: Cluster, assume: (stored: Subscription) => void) {
    this.#assume = assume;
    this.#cluster = cluster;
    this.#fleetReport = new ReportWriter(cluster.client);
  }

  /** The last that was reported. */
  get status(): SubscriptionState | undefined {
    return this.#last?.sent;
  }

  /** Whether a status that arrived by watch is neither our last write nor on its way to being replaced by it. */
  async isOverwritten(current: () => Subscription): Promise<boolean> {
    await this.#writing;
    this.#wasOverwritten = this.#last !== undefined && !isDeepStrictEqual(current().status, this.#last.stored);
    return this.#wasOverwritten;
  }

  /** The SubscriptionStatus as it stands. Reading it first spares an identical write after a restart. */
  async readDetails({ metadata }: Subscription): Promise<SubscriptionStatus | undefined> {
    const details = await this.#cluster.client.get(subscriptionStatuses, metadata);
    this.#detailsDigest = details ? digestOfDetails(details) : "";
    return details;
  }

  /** The SubscriptionStatus has been deleted, so the next report makes it again. */
  forgetDetails(): void {
    this.#detailsDigest = undefined;
    this.#copyDigest = undefined;
  }

  async report(subscription: Subscription, summary: Summary): Promise<{ isReady: boolean; isHealthy: boolean }> {
    const conditions = conditionsOf(summary, subscription.metadata);
    const ready = conditions[0] as ConditionUpdate;
    const previous = this.#last?.sent ?? (await this.#storedStatus(subscription));
    const status = asStored(statusOf(subscription, summary, conditions, previous, this.#cluster.clock.now()));
    if (summary.result?.objects) this.#recordWrites(subscription, summary.result.objects);
    // Before the status, so that whoever waits for Ready finds the details in place. A failure here must not hide it.
    const detailsError = await this.#writeReports(subscription, summary, status).catch((error: unknown) => error);

    if (this.#wasOverwritten || !isDeepStrictEqual({ ...status, lastUpdateTime: previous?.lastUpdateTime }, previous)) {
      this.#recordReadiness(subscription, ready, previous);
      this.#recordVerdict(subscription, ready, status, previous);
      // A rollout or a failure may take the Ready condition's place, and must not hide that someone has to decide.
      const held = summary.result?.held;
      if (held && !previous?.heldDeletions && ready.reason !== "DeletionsHeld")
        this.#cluster.events.record(subscription, "Warning", "DeletionsHeld", held.why);
      const written = this.#writeStatus(subscription, status);
      this.#writing = written.catch(() => {});
      await written;
    } else {
      this.#last ??= { sent: previous as SubscriptionState, stored: subscription.status };
    }
    if (hasLostFields(this.#last?.stored)) await this.#writeCopy(subscription, status);
    if (detailsError) throw detailsError;
    return { isReady: ready.status === "True", isHealthy: isHealthyWhereReachable(conditions) };
  }

  /** On OCM's own CRD the history is in the copy alone, and must outlast a restart. */
  async #storedStatus({ status, metadata }: Subscription): Promise<SubscriptionState | undefined> {
    if (!hasLostFields(status)) return status;
    const copy = copyIn(await this.#cluster.client.get(subscriptionStatuses, metadata), metadata.uid);
    return {
      ...status,
      history: copy?.history,
      healthyRevisions: copy?.healthyRevisions,
      conditions: copy?.conditions,
    };
  }

  async #writeReports(subscription: Subscription, { result }: Summary, status: SubscriptionState): Promise<void> {
    if (subscription.metadata.deletionTimestamp) return;
    const { objects, fleet } = result ?? {};
    if (objects || fleet) await this.#writeDetails(subscription, objects?.outcomes ?? [], status);
    if (fleet) await this.#fleetReport.write(subscription, fleet);
  }

  async #writeStatus(subscription: Subscription, status: SubscriptionState): Promise<void> {
    const sent = { ...status, lastUpdateTime: timestamp(this.#cluster.clock.now()) };
    const target = { resource: subscriptions, anyVersion: true, replace: true };
    const stored = await writeStatus(this.#cluster.client, target, subscription, sent).catch(ignoreNotFound);
    this.#last = { sent, stored: stored?.status };
    this.#wasOverwritten = false;
    if (stored) this.#assume(stored);
  }

  async #writeCopy(subscription: Subscription, status: SubscriptionState): Promise<void> {
    const copy = statusCopy(subscription, status);
    if (subscription.metadata.deletionTimestamp || digestOf(copy) === this.#copyDigest) return;
    await this.#cluster.client.apply(subscriptionStatuses, copy, { manager: copyManager, metadataOnly: true });
    this.#copyDigest = digestOf(copy);
  }

  async #writeDetails(
    subscription: Subscription,
    outcomes: readonly Outcome[],
    status: SubscriptionState,
  ): Promise<void> {
    const { name, namespace, uid = "" } = subscription.metadata;
    const details: SubscriptionStatus = {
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
          lastUpdateTime: timestamp(this.#cluster.clock.now()),
        },
      },
    };
    if (this.#detailsDigest === undefined) await this.readDetails(subscription);
    const digest = digestOfDetails(details);
    if (digest === this.#detailsDigest) return;
    // The server reads an apply as YAML, which for a long list takes several times as long as a create or a patch.
    const { client } = this.#cluster;
    const marks = { [annotations.heldDeletions]: null, ...details.metadata.annotations };
    const statuses = {
      ...details.statuses,
      subscription: { ...details.statuses?.subscription, message: status.reason ?? null },
    };
    const patch = { metadata: { ...details.metadata, annotations: marks }, statuses };
    const options = { metadataOnly: true };
    const exists = this.#detailsDigest !== "";
    this.#detailsDigest = undefined;
    const patched =
      exists && (await client.patch(subscriptionStatuses, details.metadata, patch, options).catch(ignoreNotFound));
    if (!patched) await client.create(subscriptionStatuses, details, options);
    this.#detailsDigest = digest;
  }

  #recordWrites(subscription: Subscription, synced: SyncResult): void {
    const { events, log } = this.#cluster;
    const { outcomes, pruned } = synced;
    logWrites(log, fullName(subscription.metadata), synced);
    const repaired = outcomes.filter(({ verdict }) => verdict.state === "repaired").map(({ ref }) => describeRef(ref));
    const deleted = (pruned?.deleted ?? []).map(describeRef);
    for (const { ref, why } of (pruned?.kept ?? []).filter(({ isReleased }) => isReleased)) {
      events.record(subscription, "Normal", "LeftInPlace", `${describeRef(ref)}: ${why}`);
    }
    if (repaired.length > 0) events.record(subscription, "Normal", "DriftRepaired", firstFew(repaired, 10, ", "));
    const recreated = outcomes
      .filter(({ verdict }) => verdict.state === "recreated")
      .map(({ ref }) => describeRef(ref));
    if (recreated.length > 0) events.record(subscription, "Normal", "Recreated", firstFew(recreated, 10, ", "));
    if (deleted.length > 0) events.record(subscription, "Normal", "Pruned", firstFew(deleted, 10, ", "));
  }

  /** Records what the Events of the Ready condition and of held deletions leave unsaid, such as a workload's failure. */
  #recordVerdict(
    subscription: Subscription,
    ready: ConditionUpdate,
    status: SubscriptionState,
    previous: SubscriptionState = {},
  ): void {
    const [before, after] = [judgeStatus(previous), judgeStatus(status)];
    const event = eventFor(before, after);
    const readyBefore = findCondition(previous.conditions, "Ready")?.reason;
    const [{ reason }, said] = event?.type === "Warning" ? [after, ready.reason] : [before, readyBefore];
    if (!event || reason === said || reason === "DeletionsHeld" || [readyBefore, ready.reason].includes("Paused"))
      return;
    this.#cluster.events.record(subscription, event.type, event.reason, event.message);
    const fields = { subscription: fullName(subscription.metadata), reason: event.reason };
    this.#cluster.log[event.type === "Warning" ? "warn" : "info"](fields, truncate(event.message, 1000));
  }

  #recordReadiness(
    subscription: Subscription,
    { status, reason, message }: ConditionUpdate,
    previous: SubscriptionState | undefined,
  ): void {
    const before = previous?.conditions?.[0];
    if (before?.reason === reason && before.message === message) return;
    const isWarning = status !== "True" && !isExpected(reason);
    this.#cluster.events.record(subscription, isWarning ? "Warning" : "Normal", reason, message);
    this.#cluster.log[isWarning ? "warn" : "info"](
      { subscription: fullName(subscription.metadata), reason },
      truncate(message, 1000),
    );
  }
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
