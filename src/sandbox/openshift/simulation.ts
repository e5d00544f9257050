import type { KubeObject } from "../../api/object.ts";
import { fateAnnotation } from "../outcome.ts";

export const simulatedLabel = { "sandbox.fleetsync.io/simulated": "true" };

/** How a ClusterVersion or an operator's Subscription is to go wrong. Removing the annotation lets the cluster recover. */
export function requestedFailureOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[fateAnnotation];
}

/** Lets each key take one step per `interval`, so that a user can watch. */
export class Pacer {
  readonly #interval: number;
  readonly #due = new Map<string, number>();

  constructor(interval: number) {
    this.#interval = interval;
  }

  /** The time to wait for, or undefined if the step may be taken now. */
  wait(key: string, now: number): number | undefined {
    const due = this.#due.get(key) ?? now;
    if (now < due) return due;
    this.#due.set(key, now + this.#interval);
    return undefined;
  }
}
