import type { Cancel } from "./clock.ts";

/** The times that a cluster has been seen to go back to an earlier state, as when its etcd is restored from a snapshot. */
export class Restores {
  readonly #listeners = new Set<() => void>();
  #count = 0;

  /** Whatever was read from the cluster at a lower count may describe a past that no longer is. */
  get count(): number {
    return this.#count;
  }

  listen(listener: () => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  announce(): void {
    this.#count++;
    for (const listener of [...this.#listeners]) listener();
  }
}
