import { cached } from "../../api/collections.ts";
import type { Delivery } from "../../api/delivery.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import type { Cancel, Clock } from "../../kube/clock.ts";
import { type Choice, isUnreachable } from "./placement/selection.ts";

/** Something that Subscriptions choose their clusters by has changed. */
export type FleetChange =
  | {
      readonly type: "cluster";
      readonly name: string;
      readonly before?: ManagedCluster;
      readonly after?: ManagedCluster;
    }
  /** A Placement or PlacementRule, or its decisions. */
  | { readonly type: "placement"; readonly key: string }
  /** A binding of this namespace or, without one, a cluster set. */
  | { readonly type: "sets"; readonly namespace: string | undefined };

interface Subscriber {
  /** The clusters for which it has works or a Delivery. */
  served: ReadonlySet<string>;
  /** Absent while any change may concern it. */
  choice?: Choice;
  /** The sequence that each cluster was sent, and has yet to finish with. */
  readonly awaited: Map<string, number>;
  timer?: { readonly at: number; readonly cancel: Cancel };
}

/**
 * Decides which Subscriptions a change on the hub wakes, and how soon. A reconcile looks at each of a Subscription's
 * clusters and rewrites its report, so the more clusters it has, the longer it collects changes.
 */
export class WakeScheduler {
  readonly #clock: Clock;
  readonly #wake: (key: string) => void;
  readonly #subscribers = new Map<string, Subscriber>();

  constructor(clock: Clock, wake: (key: string) => void) {
    this.#clock = clock;
    this.#wake = wake;
  }

  /** A Subscription is woken from its first call of this, until it is forgotten. */
  follow(key: string, served?: ReadonlySet<string>): void {
    const subscriber = cached(this.#subscribers, key, () => ({ served: new Set<string>(), awaited: new Map() }));
    if (served) subscriber.served = served;
  }

  /** Only what could change this choice, or one of its clusters, wakes the Subscription. Without a choice, all does. */
  narrowTo(key: string, choice: Choice | undefined): void {
    const subscriber = this.#subscribers.get(key);
    if (subscriber) subscriber.choice = choice;
  }

  /** Call before a Delivery is written for an agent that is there to answer. */
  awaitReport(key: string, cluster: string, sequence: number): void {
    this.#subscribers.get(key)?.awaited.set(cluster, sequence);
  }

  forget(key: string): void {
    this.#subscribers.get(key)?.timer?.cancel();
    this.#subscribers.delete(key);
  }

  stop(): void {
    for (const key of this.#subscribers.keys()) this.forget(key);
  }

  fleetChanged(change: FleetChange): void {
    const isAway = change.type === "cluster" && (!change.after || isUnreachable(change.after));
    for (const [key, subscriber] of this.#subscribers) {
      if (isAway) subscriber.awaited.delete(change.name);
      if (concerns(change, key, subscriber)) this.wakeSoon(key);
    }
  }

  infoChanged(cluster: string): void {
    for (const [key, subscriber] of this.#subscribers)
      if (concerns({ type: "cluster", name: cluster }, key, subscriber)) this.wakeSoon(key);
  }

  /** While more reports are to come they are collected for longer, and the last one is acted on at once. */
  deliveryChanged({ metadata: { namespace: cluster = "" }, spec, status }: Delivery, exists: boolean): void {
    const key = spec.subscription;
    const { awaited, served } = this.#subscribers.get(key) ?? {};
    if (!awaited?.size || !served) {
      this.wakeSoon(key);
      return;
    }
    const isAnswered = status !== undefined && status.sequence >= (awaited.get(cluster) ?? 0);
    if (!exists || (isAnswered && status.health?.reason !== "Progressing")) awaited.delete(cluster);
    const size = Math.max(served.size, awaited.size);
    this.#wakeWithin(key, awaited.size === 0 ? 0 : Math.min(20 * size, 1000 + size, 5000));
  }

  wakeSoon(key: string): void {
    this.#wakeWithin(key, Math.min(10 + (this.#subscribers.get(key)?.served.size ?? 0) / 2, 2000));
  }

  #wakeWithin(key: string, milliseconds: number): void {
    const subscriber = this.#subscribers.get(key);
    const at = this.#clock.now() + milliseconds;
    if (!subscriber || (subscriber.timer && subscriber.timer.at <= at)) return;
    subscriber.timer?.cancel();
    const wake = (): void => {
      subscriber.timer = undefined;
      this.#wake(key);
    };
    subscriber.timer = { at, cancel: this.#clock.after(milliseconds, wake) };
  }
}

function concerns(change: FleetChange, key: string, { served, choice }: Subscriber): boolean {
  if (!choice) return true;
  if (change.type === "sets") return !change.namespace || key.startsWith(`${change.namespace}/`);
  if (change.type === "placement") return choice.placement === change.key;
  const { name, before, after } = change;
  const fits = choice.scheduling?.fits ?? choice.matches;
  return served.has(name) || choice.chosen.has(name) || [before, after].some((each) => each && fits?.(each));
}
