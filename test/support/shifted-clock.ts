import { systemClock } from "../../src/kube/clock.ts";

/** A clock that runs at the real pace, from whatever time it is set to. Setting it forward fires the timers passed. */
export class ShiftedClock {
  #shift = 0;
  #timers = new Set();

  now = () => Date.now() + this.#shift;

  after = (milliseconds, callback) => {
    const timer = { due: this.now() + milliseconds, callback };
    this.#timers.add(timer);
    this.#arm(timer);
    return () => {
      this.#timers.delete(timer);
      timer.cancel();
    };
  };

  set(time) {
    this.#shift = Date.parse(time) - Date.now();
    for (const timer of this.#timers) this.#arm(timer);
  }

  #arm(timer) {
    timer.cancel?.();
    timer.cancel = systemClock.after(timer.due - this.now(), () => {
      this.#timers.delete(timer);
      timer.callback();
    });
  }
}
