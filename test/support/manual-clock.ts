import { setImmediate } from "node:timers/promises";

/** A clock that moves only when a test advances it. */
export function manualClock(start = 0) {
  let now = start;
  const timers = new Set();
  return {
    now: () => now,
    after(milliseconds, callback) {
      const timer = { at: now + Math.max(milliseconds, 0), callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    /** How far off each waiting timer is. */
    pending: () => [...timers].map(({ at }) => at - now).sort((a, b) => a - b),
    async advance(milliseconds) {
      const end = now + milliseconds;
      for (;;) {
        await setImmediate();
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        if (!next) break;
        timers.delete(next);
        now = next.at;
        next.callback();
      }
      now = end;
    },
  };
}
