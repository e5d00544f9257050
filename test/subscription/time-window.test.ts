import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { gateOf } from "../../src/subscription/schedule/gate.ts";
import { WeeklyWindow } from "../../src/subscription/schedule/time-window.ts";

const days = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const hours = (...ranges) => ranges.map((range) => ({ start: range.split("-")[0], end: range.split("-")[1] }));
const active = (range, more) => ({ hours: hours(range), ...more });
const blocked = (more) => ({ windowtype: "blocked", ...more });
const toronto = { location: "America/Toronto" };
const utc = (text) => text && Date.parse(`2025-${text}Z`);

// 2 June 2025 is a Monday. Toronto's clocks skip 2:00AM to 3:00AM on 9 March, and repeat 1:00AM to 2:00AM on 2 November.
test.each([
  ["nothing listed is always open", {}, "06-02T12:00", true, undefined],
  ["even when blocked", blocked(), "06-02T12:00", true, undefined],
  ["before a range", active("9:30AM-5:00PM"), "06-02T09:29:59", false, "06-02T09:30"],
  ["its first minute", active("9:30AM-5:00PM"), "06-02T09:30", true, "06-02T17:01"],
  ["its last minute", active("9:30AM-5:00PM"), "06-02T17:00:59", true, "06-02T17:01"],
  ["noon is 12PM", active("12:00PM-12:30PM"), "06-02T00:10", false, "06-02T12:00"],
  ["loose spelling", active("02:00 am-2:30am", { daysofweek: ["tUESDAY"] }), "06-02T12:00", false, "06-03T02:00"],
  ["an end of 12:00AM is the day's", active("10:00PM-12:00AM"), "06-02T23:59", true, "06-03T00:00"],
  ["overnight, not swapped", active("10:00PM-2:00AM"), "06-02T12:00", false, "06-02T22:00"],
  [
    "a night is its first day's",
    active("10:00PM-2:00AM", { daysofweek: ["Saturday"] }),
    "06-08T01:00",
    true,
    "06-08T02:01",
  ],
  ["and not its second's", active("10:00PM-2:00AM", { daysofweek: ["Saturday"] }), "06-07T01:00", false, "06-07T22:00"],
  ["days alone", { daysofweek: ["Monday", "Tuesday"] }, "06-02T00:00", true, "06-04T00:00"],
  ["overlaps merge", { hours: hours("1:00AM-3:00AM", "2:00AM-4:00AM") }, "06-02T01:30", true, "06-02T04:01"],
  ["a block's first minute is open", blocked(active("9:00AM-5:00PM")), "06-02T09:00", true, "06-02T09:01"],
  ["so is its last", blocked(active("9:00AM-5:00PM")), "06-02T09:01", false, "06-02T17:00"],
  [
    "blocks that touch leave no gap",
    blocked({ hours: hours("9:00AM-1:00PM", "1:00PM-5:00PM") }),
    "06-02T12:00",
    false,
    "06-02T17:00",
  ],
  ["a blocked weekend", blocked({ daysofweek: ["Saturday", "Sunday"] }), "06-07T00:00", false, "06-09T00:00"],
  ["a blocked week", blocked({ daysofweek: days }), "06-02T12:00", false, undefined],
  [
    "the zone's day, not UTC's",
    { daysofweek: ["Monday"], location: "Asia/Kathmandu" },
    "06-01T12:00",
    false,
    "06-01T18:15",
  ],
  ["a range in the gap is skipped", active("02:00AM-02:30AM", toronto), "03-08T12:00", false, "03-10T06:00"],
  ["one that starts in it opens after it", active("2:30AM-4:00AM", toronto), "03-09T05:00", false, "03-09T07:00"],
  ["one that ends in it closes at it", active("1:00AM-2:30AM", toronto), "03-09T06:30", true, "03-09T07:00"],
  ["a repeated range comes twice", active("1:15AM-1:30AM", toronto), "11-02T05:40", false, "11-02T06:15"],
  ["a range around the repeat is longer", active("12:00AM-3:00AM", toronto), "11-02T04:00", true, "11-02T08:01"],
])("%s", (_name, spec, now, isOpen, until) => {
  expect(new WeeklyWindow(spec).at(utc(now))).toEqual({ isOpen, until: utc(until) });
});

describe("the gate", () => {
  const gate = (timewindow, labels) => gateOf({ metadata: { labels }, spec: { timewindow } }, utc("06-02T12:00"));

  test.each([
    [{ location: "Mars/Olympus" }, 'location is "Mars/Olympus"'],
    [{ windowtype: "sometimes" }, "windowtype"],
    [blocked({ daysofweek: ["Monday", "Fri"] }), 'daysofweek[1] is "Fri"'],
    [{ hours: hours("9:00AM-5:00PM", "22:00-2:00AM") }, 'hours[1].start is "22:00"'],
    [active("9:00AM-13:00PM"), "hours[0].end"],
    [active("9:60AM-1:00PM"), "hours[0].start"],
    [{ hours: [{ start: "9:00AM" }] }, "hours[0].end is missing"],
  ])("fails closed on %j", (spec, text) => {
    expect(gate(spec).state).toBe("invalid");
    expect(gate(spec).problem.message).toContain(`spec.timewindow.${text}`);
  });

  test("says when it opens, in UTC and on the window's clock", () => {
    expect(gate(active("2:00AM-2:30AM", toronto)).message).toContain(
      "2025-06-03T06:00:00Z (Tuesday 2:00AM America/Toronto)",
    );
  });

  test("a pause beats any window", () => {
    expect(gate({ location: "nowhere" }, { "subscription-pause": "True" }).state).toBe("paused");
  });
});

describe("against a walk through every minute", () => {
  const shifts = [
    ["UTC", "2025-06-01"],
    ["America/Toronto", "2025-03-09"],
    ["America/Toronto", "2025-11-02"],
    ["Australia/Lord_Howe", "2025-04-06"],
    ["Australia/Lord_Howe", "2025-10-05"],
    ["America/Santiago", "2025-04-06"],
    ["America/Santiago", "2025-09-07"],
    ["Pacific/Apia", "2011-12-30"],
  ];
  const minutesEachSide = 2 * 1440;

  /** The weekday and the minute of the day that a wall clock shows, for each minute from two days before a shift. */
  const walls = shifts.map(([timeZone, date]) => {
    const first = Date.parse(date) - minutesEachSide * 60_000;
    const options = { timeZone, weekday: "long", hour: "numeric", minute: "numeric", hourCycle: "h23" };
    const format = new Intl.DateTimeFormat("en-US", options);
    const seen = [];
    const read = (index) => {
      const [, day, hour, minute] = /(\w+)\D+(\d+):(\d+)/.exec(format.format(first + index * 60_000));
      return [days.indexOf(day), hour * 60 + Number(minute)];
    };
    return { timeZone, first, at: (index) => (seen[index] ??= read(index)) };
  });

  function isOpen({ isBlocked, listed, ranges }, [day, minute]) {
    if (listed.length + ranges.length === 0) return true;
    const isListed = (each) => listed.length === 0 || listed.includes((each + 7) % 7);
    if (ranges.length === 0) return isListed(day) !== isBlocked;
    const covers = (point) =>
      ranges.some(([start, end]) =>
        [-1, 0].some((back) => {
          const stop = end === 0 ? 1440 : end < start ? end + 1440 : end;
          const here = point - back * 1440;
          return isListed(day + back) && here >= start && here <= stop && !(end === 0 && here === 1440);
        }),
      );
    if (!isBlocked) return covers(minute);
    const hasWholeDays = ranges.some(([start, end]) => start === 0 && end === 0);
    return !(covers(minute + 0.5) && (hasWholeDays || covers(minute - 0.5)));
  }

  const kitchen = (minute) =>
    `${Math.floor(minute / 60) % 12 || 12}:${String(minute % 60).padStart(2, "0")}${minute < 720 ? "AM" : "PM"}`;
  const time = fc.oneof(fc.nat(1439), fc.constantFrom(0, 30, 60, 90, 119, 120, 150, 180, 1380, 1410, 1439));
  const windows = fc.record({
    isBlocked: fc.boolean(),
    listed: fc.subarray([0, 1, 2, 3, 4, 5, 6]),
    ranges: fc.array(fc.tuple(time, time), { maxLength: 3 }),
  });

  test("the state and its next change agree, across gaps and repeats", () => {
    const property = fc.property(
      windows,
      fc.constantFrom(...walls),
      fc.nat(3 * 1440),
      fc.nat(59_999),
      (window, wall, start, within) => {
        const expected = isOpen(window, wall.at(start));
        const horizon = start + 16 * 1440;
        let change = start;
        while (change < horizon && isOpen(window, wall.at(change)) === expected) change++;
        const spec = {
          windowtype: window.isBlocked ? "Blocked" : "Active",
          location: wall.timeZone,
          daysofweek: window.listed.map((day) => days[day]),
          hours: window.ranges.map(([from, to]) => ({ start: kitchen(from), end: kitchen(to) })),
        };
        expect(new WeeklyWindow(spec).at(wall.first + start * 60_000 + within)).toEqual({
          isOpen: expected,
          until: change < horizon ? wall.first + change * 60_000 : undefined,
        });
      },
    );
    fc.assert(property, { seed: 20250309, numRuns: 1000 });
  });
});
