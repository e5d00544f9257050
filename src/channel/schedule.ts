import { CronTime } from "cron";
import { parseDuration } from "../api/duration.ts";
import { annotations } from "../api/keys.ts";
import { messageOf, Problem } from "../api/problem.ts";

export interface Schedule {
  /** Subscriptions with equal keys share their polls. */
  readonly key: string;
  /** True for an interval, which also takes the results of other subscribers' polls. A cron schedule waits for its time. */
  readonly eager: boolean;
  /** When to poll next; undefined for never. */
  next(now: number): number | undefined;
}

export const never: Schedule = { key: "never", eager: false, next: () => undefined };

const minute = 60_000;
const rates = new Map([
  ["high", 2 * minute],
  ["low", 60 * minute],
]);
/** An index or a listing is a larger download than a list of refs. */
const mediumRates = { Git: 3 * minute, OCI: 3 * minute, HelmRepo: 15 * minute, ObjectBucket: 15 * minute };

export function isOff(given: Record<string, string> | undefined): boolean {
  return given?.[annotations.reconcileRate]?.trim().toLowerCase() === "off";
}

/** Reads a Channel's annotations. `schedule` beats `reconcile-rate`, and an unknown rate is medium, as in OCM. */
export function scheduleOf(
  given: Record<string, string> | undefined,
  type: keyof typeof mediumRates = "Git",
): Schedule {
  const explicit = given?.[annotations.schedule]?.trim();
  if (explicit) return parseSchedule(explicit);
  if (isOff(given)) return never;
  return every(rates.get(given?.[annotations.reconcileRate]?.trim().toLowerCase() ?? "") ?? mediumRates[type]);
}

function every(milliseconds: number): Schedule {
  return { key: `every ${milliseconds}`, eager: true, next: (now) => now + milliseconds };
}

function parseSchedule(text: string): Schedule {
  const interval = parseDuration(text.replace(/^@every\s+/, ""));
  if (interval !== undefined) {
    if (interval < 1000) throw invalid(text, "the shortest interval is 1s");
    return every(interval);
  }

  const [, zone = "UTC", expression = ""] = /^(?:(?:CRON_)?TZ=(\S+)\s+)?(.*)$/s.exec(text) ?? [];
  try {
    const time = new CronTime(expression, zone);
    // The library ignores the constructor's zone here.
    const next = (now: number): number => time.getNextDateFrom(new Date(now), zone).toMillis();
    next(0);
    return { key: `cron ${text}`, eager: false, next };
  } catch (error) {
    throw invalid(text, messageOf(error).split("\n")[0]?.trim() ?? "");
  }
}

function invalid(text: string, why: string): Problem {
  const remedy = 'give an interval such as "30s" or a cron expression such as "0 2 * * *"';
  return new Problem("InvalidChannel", `${annotations.schedule} "${text}" is invalid (${why}); ${remedy}`);
}
