import { Problem } from "../../api/problem.ts";
import type { TimeWindow } from "../../api/subscription.ts";
import { minute, Zone } from "./zone.ts";

export interface WindowState {
  readonly isOpen: boolean;
  /** When that changes. Absent if it never does. */
  readonly until?: number;
}

/** Keeps its parts, for callers whose window is not in `spec.timewindow`. */
export class InvalidWindowField extends Problem {
  readonly fault: string;

  constructor(field: string, found: string, expected: string) {
    super("InvalidTimeWindow", `spec.timewindow.${field} ${found}; nothing is written until it is ${expected}`);
    this.fault = `${field} ${found}, and must be ${expected}`;
  }
}

/** In minutes from the midnight before its start. An overnight range ends past 1440. */
type Range = readonly [start: number, end: number];

const days = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const dayLength = 24 * 60;
const weekLength = 7 * dayLength;
/** Time starts on a Thursday. */
const epochInWeek = 4 * dayLength;

/**
 * A time window as the minutes of a week in which it is open. It follows the zone's wall clock, so a time that
 * daylight saving skips never comes, and one that it repeats comes twice.
 */
export class WeeklyWindow {
  readonly #zone: Zone;
  readonly #open: Uint8Array;

  /** Throws a Problem that names the first bad field. */
  constructor({ windowtype, location, daysofweek = [], hours = [] }: TimeWindow) {
    const type = windowtype?.toLowerCase() || "active";
    if (type !== "active" && type !== "blocked") throw invalid("windowtype", windowtype, "active or blocked");
    const zone = Zone.named(location?.trim() || "UTC");
    if (!zone) throw invalid("location", location, "an IANA time zone, such as America/Toronto");
    this.#zone = zone;

    const listedDays = daysofweek.length > 0 ? daysofweek.map(parseDay) : [...days.keys()];
    const ranges: Range[] = hours.length > 0 ? hours.map(parseRange) : [[0, dayLength]];
    const isBlocked = type === "blocked" && daysofweek.length + hours.length > 0;
    this.#open = (isBlocked ? minutesOutside : minutesInside)(listedDays, ranges);
  }

  at(time: number): WindowState {
    const isOpen = this.#isOpen(time);
    if (!this.#open.includes(isOpen ? 0 : 1)) return { isOpen };
    let next = Math.floor(time / minute) * minute;
    do {
      const start = this.#minuteOfWeek(next);
      let run = 1;
      while (this.#open[(start + run) % weekLength] === this.#open[start]) run++;
      next = this.#zone.nextShift(next, next + run * minute) ?? next + run * minute;
    } while (this.#isOpen(next) === isOpen);
    return { isOpen, until: next };
  }

  /** As the window's own clock shows it: `Monday 2:00AM America/Toronto`. */
  describe(time: number): string {
    const local = this.#minuteOfWeek(time);
    const hour = Math.floor(local / 60) % 24;
    const clock = `${hour % 12 || 12}:${String(local % 60).padStart(2, "0")}${hour < 12 ? "AM" : "PM"}`;
    return `${days[Math.floor(local / dayLength)]} ${clock} ${this.#zone.name}`;
  }

  #isOpen(time: number): boolean {
    return this.#open[this.#minuteOfWeek(time)] === 1;
  }

  #minuteOfWeek(time: number): number {
    return (Math.floor(time / minute) + this.#zone.offsetAt(time) + epochInWeek) % weekLength;
  }
}

/** A range's last minute is open too, unless it ends with the day. */
function minutesInside(listedDays: readonly number[], ranges: readonly Range[]): Uint8Array {
  return cover(
    listedDays,
    ranges.map(([start, end]) => [start, end === dayLength ? end : end + 1]),
  );
}

/** Ranges that touch are one block, whose first minute is still open. A whole day has no such minute. */
function minutesOutside(listedDays: readonly number[], ranges: readonly Range[]): Uint8Array {
  const blocked = cover(listedDays, ranges);
  const hasWholeDays = ranges.some(([start, end]) => end - start === dayLength);
  return blocked.map((isBlocked, index) => {
    const isFirst = !blocked.at(index - 1) && !hasWholeDays;
    return !isBlocked || isFirst ? 1 : 0;
  });
}

function cover(listedDays: readonly number[], ranges: readonly Range[]): Uint8Array {
  const week = new Uint8Array(weekLength);
  for (const day of new Set(listedDays)) {
    for (const [start, end] of ranges) {
      week.fill(1, day * dayLength + start, day * dayLength + end);
      week.fill(1, 0, Math.max(day * dayLength + end - weekLength, 0));
    }
  }
  return week;
}

function parseDay(text: string, index: number): number {
  const day = days.findIndex((name) => name.toLowerCase() === text.trim().toLowerCase());
  if (day < 0) throw invalid(`daysofweek[${index}]`, text, "a day's full English name, such as Monday");
  return day;
}

function parseRange(range: { start?: string; end?: string }, index: number): Range {
  const start = parseTime(range.start, `hours[${index}].start`);
  const end = parseTime(range.end, `hours[${index}].end`);
  return [start, end < start || end === 0 ? end + dayLength : end];
}

function parseTime(text: string | undefined, field: string): number {
  const [, hour, minutes, half] = /^(0?\d|1[0-2]):([0-5]\d) ?([AP])M$/.exec(text?.trim().toUpperCase() ?? "") ?? [];
  if (!half) throw invalid(field, text, "a time such as 9:30PM or 02:00AM");
  return ((Number(hour) % 12) + (half === "P" ? 12 : 0)) * 60 + Number(minutes);
}

function invalid(field: string, value: string | undefined, expected: string): Problem {
  const found = value === undefined ? "is missing" : `is ${JSON.stringify(value.slice(0, 80))}`;
  return new InvalidWindowField(field, found, expected);
}
