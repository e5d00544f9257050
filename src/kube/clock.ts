export type Cancel = () => void;

export interface Clock {
  now(): number;
  after(milliseconds: number, callback: () => void): Cancel;
}

const longestTimer = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(milliseconds, callback) {
    let timer: NodeJS.Timeout;
    // Node fires a timer of more than 24 days at once, so longer waits go in steps.
    const wait = (left: number): void => {
      timer = setTimeout(
        left > longestTimer ? () => wait(left - longestTimer) : callback,
        Math.min(left, longestTimer),
      );
    };
    wait(Math.max(milliseconds, 0));
    return () => clearTimeout(timer);
  },
};

/** For measuring durations: it never goes back, and its zero is arbitrary. */
export const monotonicClock: Clock = { ...systemClock, now: () => performance.now() };

/** Resolves after the delay, or as soon as the signal aborts. */
export function sleep(clock: Clock, milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = (): void => {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(milliseconds, wake);
    signal?.addEventListener("abort", wake);
  });
}

export interface Backoff {
  readonly first: number;
  readonly longest: number;
}

/** The wait after the given number of consecutive failures, doubling each time. */
export function backoffDelay({ first, longest }: Backoff, failures: number): number {
  return Math.min(first * 2 ** (failures - 1), longest);
}
