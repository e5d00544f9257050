/** The Subscriptions whose last result depends on another: a conflict, a handover or a dependency. */
export class Waiters {
  readonly #keys = new Set<string>();
  readonly #wake: (key: string) => void;
  #changes = 0;

  constructor(wake: (key: string) => void) {
    this.#wake = wake;
  }

  get isEmpty(): boolean {
    return this.#keys.size === 0;
  }

  /** Call as a reconcile begins, and give its result to the returned function. A change between the two is not missed. */
  begin(key: string): (waits: boolean) => void {
    const changes = this.#changes;
    return (waits) => {
      if (!waits) return this.remove(key);
      this.#keys.add(key);
      if (changes !== this.#changes) this.#wake(key);
    };
  }

  remove(key: string): void {
    this.#keys.delete(key);
  }

  /** A Subscription has taken a step that could end the others' wait. */
  changed(cause: string): void {
    this.#changes++;
    for (const key of this.#keys) if (key !== cause) this.#wake(key);
  }
}
