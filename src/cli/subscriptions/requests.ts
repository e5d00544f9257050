import { randomBytes } from "node:crypto";
import { findCondition } from "../../api/conditions.ts";
import { annotations, isPaused, labels } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { subscriptionStatuses } from "../../api/subscription-status.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ConnectionError } from "../../kube/errors.ts";
import { hasLostFields, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { expectedToPass } from "../../subscription/status/conditions.ts";

/** What commands ask of a Subscription, and how they wait for the controller's answer. */

/** `waiting` says what for. A failure is thrown as a Problem. */
type Progress = { readonly done: string } | { readonly waiting: string };
export type Judge = (current: Subscription) => Progress;

export interface Steer {
  readonly paused?: boolean;
  readonly sync?: boolean;
}

/** Returns the Subscription as stored. */
export function steer(cluster: Cluster, { metadata }: Subscription, order: Steer): Promise<Subscription> {
  return cluster.client.patch(subscriptions, metadata, { metadata: marksFor(cluster, order) });
}

export function marksFor(
  { clock }: Cluster,
  { paused, sync }: Steer,
): { labels?: Record<string, string>; annotations?: Record<string, string> } {
  const request = `${new Date(clock.now()).toISOString()}-${randomBytes(3).toString("hex")}`;
  return {
    labels: paused === undefined ? undefined : { [labels.pause]: String(paused) },
    annotations: sync ? { [annotations.manualRefreshTime]: request } : undefined,
  };
}

const unanswered = { waiting: "no answer has come; check that fleetsync is running" };

export const untilPaused: Judge = (current) => {
  if (!isPaused(current)) throw new Problem("Resumed", "someone has resumed it");
  return current.status?.message === "Paused" ? { done: "paused" } : unanswered;
};

/** Goes by the newest request, so that two people who ask at once both get an answer. */
export const untilSynced: Judge = (current) => {
  const progress = untilResumed(current);
  if ("done" in progress && current.status?.message === "Blocked")
    throw new Problem("Blocked", `the sync is put off: ${current.status.reason}`);
  return progress;
};

export const untilResumed: Judge = (current) => {
  const { metadata, status } = current;
  if (isPaused(current)) throw new Problem("Paused", "someone has paused it");
  const ready = findCondition(status?.conditions, "Ready");
  const isAnswer =
    status?.observedGeneration === metadata.generation &&
    status?.observedRefresh === metadata.annotations?.[annotations.manualRefreshTime];
  if (!ready || !isAnswer || ready.reason === "Paused") return unanswered;
  if (ready.status === "True") return { done: ready.message };
  if (expectedToPass.has(ready.reason) && status?.message !== "Blocked") return { waiting: ready.message };
  throw new Problem("NotReady", `${ready.reason}: ${ready.message}`);
};

/** Polls, which needs no right beyond `get`. Returns what the judge says when it is done. */
export async function waitFor(cluster: Cluster, target: Subscription, judge: Judge, deadline: number): Promise<string> {
  const { clock } = cluster;
  for (let pause = 50; ; pause = Math.min(pause * 1.5, 1000)) {
    const progress = await readWhole(cluster, target).then(judge, (error: unknown): Progress => {
      if (error instanceof ConnectionError) return { waiting: error.message };
      throw error;
    });
    if ("done" in progress) return progress.done;
    if (clock.now() >= deadline) throw new Problem("Timeout", `timed out: ${progress.waiting}`);
    await sleep(clock, Math.min(pause, deadline - clock.now()));
  }
}

async function readWhole({ client }: Cluster, { metadata }: Subscription): Promise<Subscription> {
  const current = await client.get(subscriptions, metadata);
  if (!current || current.metadata.uid !== metadata.uid || current.metadata.deletionTimestamp)
    throw new Problem("NotFound", "it has been deleted");
  if (!hasLostFields(current.status)) return current;
  return withWholeStatus(current, await client.get(subscriptionStatuses, metadata));
}
