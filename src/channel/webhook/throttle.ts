import type { Cancel, Clock } from "../../kube/clock.ts";

/** Acts on a key's first request at once. Those that follow within the gap become one, at its end. */
export class Throttle {
  readonly #clock: Clock;
  readonly #gap: number;
  readonly #act: (key: string) => void;
  readonly #resting = new Map<string, { cancel: Cancel; isWanted: boolean }>();

  constructor(clock: Clock, gapMilliseconds: number, act: (key: string) => void) {
    this.#clock = clock;
    this.#gap = gapMilliseconds;
    this.#act = act;
  }

  request(key: string): void {
    const resting = this.#resting.get(key);
    if (resting) {
      resting.isWanted = true;
      return;
    }
    const cancel = this.#clock.after(this.#gap, () => {
      const isWanted = this.#resting.get(key)?.isWanted;
      this.#resting.delete(key);
      if (isWanted) this.request(key);
    });
    this.#resting.set(key, { cancel, isWanted: false });
    this.#act(key);
  }

  stop(): void {
    for (const { cancel } of this.#resting.values()) cancel();
    this.#resting.clear();
  }
}
