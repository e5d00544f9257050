import { isDeepStrictEqual } from "node:util";
import { timestamp } from "../../api/conditions.ts";
import { asStored } from "../../api/json.ts";
import { type Subscription, type SubscriptionState, subscriptions } from "../../api/subscription.ts";
import { subscriptionStatuses } from "../../api/subscription-status.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { writeStatus } from "../../kube/status.ts";
import { copyIn, hasLostFields } from "../ocm/status-copy.ts";
import { conditionsOf, type Summary } from "./conditions.ts";
import { type DetailsContext, DetailsWriter } from "./details-writer.ts";
import { recordStatusChange } from "./events.ts";
import { statusOf } from "./status.ts";
import { ReportWriter } from "./subscription-report.ts";

export interface ReportContext extends DetailsContext {
  /** Is given the answer to each status write. */
  assume(stored: Subscription): void;
}

/** Writes one Subscription's status, SubscriptionStatus and Events, each only when it has something new to say. */
export class Reporter {
  readonly details: DetailsWriter;
  readonly #cluster: Cluster;
  readonly #assume: (stored: Subscription) => void;
  readonly #fleetReport: ReportWriter;
  /** What we sent and what the server kept. They differ on OCM's own CRD, which drops the fields that it lacks. */
  #last: { sent: SubscriptionState; stored: SubscriptionState | undefined } | undefined;
  #wasOverwritten = false;
  /** The answer to a status write can show this before the watch does. */
  #isDeleting = false;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(context: ReportContext) {
    this.details = new DetailsWriter(context);
    this.#assume = context.assume;
    this.#cluster = context.cluster;
    this.#fleetReport = new ReportWriter(context.cluster.client);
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

  async report(subscription: Subscription, summary: Summary): Promise<void> {
    const conditions = conditionsOf(summary, subscription.metadata);
    const previous = this.#last?.sent ?? (await this.#storedStatus(subscription));
    const status = asStored(statusOf(subscription, summary, conditions, previous, this.#cluster.clock.now()));
    // Before the status, so that whoever waits for Ready finds the details in place. A failure here must not hide it.
    const detailsError = await this.#writeReports(subscription, summary, status).catch((error: unknown) => error);

    if (this.#wasOverwritten || !isDeepStrictEqual({ ...status, lastUpdateTime: previous?.lastUpdateTime }, previous)) {
      recordStatusChange(this.#cluster, subscription, {
        before: previous ?? {},
        after: status,
        held: summary.result?.held,
      });
      const written = this.#writeStatus(subscription, status);
      this.#writing = written.catch(() => {});
      await written;
    } else {
      this.#last ??= { sent: previous as SubscriptionState, stored: subscription.status };
    }
    if (hasLostFields(this.#last?.stored) && !this.#isDeleting) await this.details.writeCopy(subscription, status);
    if (detailsError) throw detailsError;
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
    if (objects || fleet) await this.details.write(subscription, objects?.outcomes ?? [], status);
    if (fleet) await this.#fleetReport.write(subscription, fleet);
  }

  async #writeStatus(subscription: Subscription, status: SubscriptionState): Promise<void> {
    const sent = { ...status, lastUpdateTime: timestamp(this.#cluster.clock.now()) };
    const target = { resource: subscriptions, anyVersion: true, replace: true };
    const stored = await writeStatus(this.#cluster.client, target, subscription, sent).catch(ignoreNotFound);
    // One copy serves as both, which counts with thousands of Subscriptions.
    this.#last = { sent, stored: isDeepStrictEqual(stored?.status, sent) ? sent : stored?.status };
    this.#wasOverwritten = false;
    this.#isDeleting = stored?.metadata.deletionTimestamp !== undefined;
    if (stored) this.#assume(stored);
  }
}
