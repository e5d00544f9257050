import { randomBytes } from "node:crypto";
import { type Condition, findCondition } from "../../api/conditions.ts";
import { annotations, isPaused, labels } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { subscriptionStatuses } from "../../api/subscription-status.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ConnectionError } from "../../kube/errors.ts";
import { hasLostFields, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { stateOfReason } from "../../verdict/readiness.ts";

/** What commands ask of a Subscription, and how they wait for the controller's answer. */

/** Either a message for the user, or what is still awaited. A failure is thrown as a Problem. */
type WaitResult = { readonly done: string } | { readonly waiting: string };
export type WaitCondition = (current: Subscription) => WaitResult;

export interface SubscriptionRequest {
  readonly paused?: boolean;
  readonly sync?: boolean;
}

/** Pauses, resumes or asks for a sync, and returns the Subscription as stored. */
export function sendRequest(
  cluster: Cluster,
  { metadata }: Subscription,
  request: SubscriptionRequest,
): Promise<Subscription> {
  return cluster.client.patch(subscriptions, metadata, { metadata: metadataFor(cluster, request) });
}

/** The label and the annotation that carry a request to the controller. */
export function metadataFor(
  { clock }: Cluster,
  { paused, sync }: SubscriptionRequest,
): { labels?: Record<string, string>; annotations?: Record<string, string> } {
  const refreshToken = `${new Date(clock.now()).toISOString()}-${randomBytes(3).toString("hex")}`;
  return {
    labels: paused === undefined ? undefined : { [labels.pause]: String(paused) },
    annotations: sync ? { [annotations.manualRefreshTime]: refreshToken } : undefined,
  };
}

/** The controller has answered, and the Ready condition is false. */
export class NotReadyError extends Problem {
  readonly conditionReason: string;

  constructor({ reason, message }: Condition) {
    super("NotReady", `${reason}: ${message}`);
    this.conditionReason = reason;
  }
}

/** In OCM's schema `status.message` is not prose but a state, and the only field that always shows a closed time window. */
function hasState({ status }: Subscription, state: "Active" | "Blocked" | "Paused"): boolean {
  return status?.message === state;
}

export const unanswered = { waiting: "no answer has come; check that fleetsync is running" };

export const untilPaused: WaitCondition = (current) => {
  if (!isPaused(current)) throw new Problem("Resumed", "someone has resumed it");
  return hasState(current, "Paused") ? { done: "paused" } : unanswered;
};

/** Waits for the newest request to be observed, so that two people who ask at once both get an answer. */
export const untilSynced: WaitCondition = (current) => {
  const progress = untilResumed(current);
  if ("done" in progress && hasState(current, "Blocked"))
    throw new Problem("Blocked", `the sync is put off: ${current.status?.reason}`);
  return progress;
};

export const untilResumed: WaitCondition = (current) => {
  const { metadata, status } = current;
  if (isPaused(current)) throw new Problem("Paused", "someone has paused it");
  const ready = findCondition(status?.conditions, "Ready");
  const isObserved =
    status?.observedGeneration === metadata.generation &&
    status?.observedRefresh === metadata.annotations?.[annotations.manualRefreshTime];
  if (!ready || !isObserved || ready.reason === "Paused") return unanswered;
  if (ready.status === "True") return { done: ready.message };
  if (stateOfReason(ready.reason) === "progressing" && !hasState(current, "Blocked")) return { waiting: ready.message };
  throw new NotReadyError(ready);
};

/** Polls, which needs no right beyond `get`. Returns the message that `check` gives when it is done. */
export async function waitFor(
  cluster: Cluster,
  target: Subscription,
  check: WaitCondition,
  deadline: number,
): Promise<string> {
  const { clock } = cluster;
  for (let pause = 50; ; pause = Math.min(pause * 1.5, 1000)) {
    const progress = await readWhole(cluster, target).then(check, (error: unknown): WaitResult => {
      if (error instanceof ConnectionError) return { waiting: error.message };
      throw error;
    });
    if ("done" in progress) return progress.done;
    if (clock.now() >= deadline) throw new Problem("Timeout", `timed out: ${progress.waiting}`);
    await sleep(clock, Math.min(pause, deadline - clock.now()));
  }
}

export async function readWhole({ client }: Cluster, { metadata }: Subscription): Promise<Subscription> {
  const current = await client.get(subscriptions, metadata);
  if (!current || current.metadata.uid !== metadata.uid || current.metadata.deletionTimestamp)
    throw new Problem("NotFound", "it has been deleted");
  if (!hasLostFields(current.status)) return current;
  return withWholeStatus(current, await client.get(subscriptionStatuses, metadata));
}
