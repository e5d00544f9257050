import { expect, test } from "vitest";
import { scheduleOf } from "../../src/channel/schedule.ts";
import { ocm } from "../support/manifests.ts";

const rate = (value) => ({ [`${ocm}/reconcile-rate`]: value });
const schedule = (value) => ({ "fleetsync.io/schedule": value });

test.each([
  [undefined, "Git", 180],
  [rate("medium"), "HelmRepo", 900],
  [rate(" HIGH "), "Git", 120],
  [rate("low"), "HelmRepo", 3600],
  [rate("constructor"), "Git", 180],
  [rate("Off"), "Git", undefined],
  [{ ...rate("off"), ...schedule("15s") }, "Git", 15],
  [schedule("1h30m"), "Git", 5400],
  [schedule("1d"), "Git", 86_400],
  [schedule("@every 1.5h"), "Git", 5400],
  [schedule("@every 2m"), "HelmRepo", 120],
])("%j on a %s Channel waits %s seconds", (stated, type, seconds) => {
  expect(scheduleOf(stated, type).next(7000)).toBe(seconds && 7000 + seconds * 1000);
});

test.each([
  ["0 2 * * *", "2025-01-01T02:00:00Z", "2025-01-02T02:00:00Z"],
  ["*/10 * * * * *", "2025-01-01T00:00:01Z", "2025-01-01T00:00:10Z"],
  ["@daily", "2025-01-01T12:00:00Z", "2025-01-02T00:00:00Z"],
  ["TZ=Asia/Tokyo 0 9 * * mon", "2025-01-01T00:00:00Z", "2025-01-06T00:00:00Z"],
  ["CRON_TZ=Europe/Berlin 30 2 * * *", "2025-03-29T12:00:00Z", "2025-03-30T01:00:00Z"],
])("%s after %s is next due at %s", (text, now, next) => {
  expect(scheduleOf(schedule(text)).next(Date.parse(now))).toBe(Date.parse(next));
});

test.each(["0s", "15", "500ms", "soon", "61 * * * *", "0 0 30 2 *", "TZ=Mars/Base 0 2 * * *"])(
  "%s is refused",
  (text) => {
    expect(() => scheduleOf(schedule(text))).toThrow(/fleetsync.io\/schedule .* is invalid .*give an interval/);
  },
);
