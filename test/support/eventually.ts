import { vi } from "vitest";

/** Retries until the assertions in `check` hold, and returns what it returns. */
export const eventually = (check, timeout = 45_000, interval = 40) => vi.waitFor(check, { timeout, interval });
