import type { Cancel, Clock } from "../../kube/clock.ts";

/** Acts on a key's first request at once. Those that follow within the gap become one, at its end. */
export class Throttle {
  readonly #clock: Clock;
  readonly #gap: number;
  readonly #act: (key: string) => void;
  readonly #coolingDown = new Map<string, { cancel: Cancel; isPending: boolean }>();

  constructor(clock: Clock, gapMilliseconds: number, act: (key: string) => void) {
    this.#clock = clock;
    this.#gap = gapMilliseconds;
    this.#act = act;
  }

  request(key: string): void {
    const coolingDown = this.#coolingDown.get(key);
    if (coolingDown) {
      coolingDown.isPending = true;
      return;
    }
    const cancel = this.#clock.after(this.#gap, () => {
      const isPending = this.#coolingDown.get(key)?.isPending;
      this.#coolingDown.delete(key);
      if (isPending) this.request(key);
    });
    this.#coolingDown.set(key, { cancel, isPending: false });
    this.#act(key);
  }

  stop(): void {
    for (const { cancel } of this.#coolingDown.values()) cancel();
    this.#coolingDown.clear();
  }
}
