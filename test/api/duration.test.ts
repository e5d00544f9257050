import { expect, test } from "vitest";
import {
  formatDuration,
  formatGoDuration,
  goDurationPattern,
  goDurationSeconds,
  parseDuration,
} from "../../src/api/duration.ts";
import { scheduleOf } from "../../src/channel/schedule.ts";
import { durationOfAtLeast, timeoutOption } from "../../src/cli/options.ts";

const readers = {
  parseDuration,
  "a Channel's schedule": (text) => scheduleOf({ "fleetsync.io/schedule": text }).next(0),
  "--timeout": (text) => timeoutOption().parseArg(text),
  "other flags": durationOfAtLeast(),
};

test.each([
  ["90s", 90_000],
  ["1h30m", 5_400_000],
  ["30s1m", 90_000],
  ["007m", 420_000],
  ["999999h", 999_999 * 3_600_000],
  ["1.5h", 5_400_000],
  ["1500ms", 1500],
  ["1d", 86_400_000],
  ["1d12h", 129_600_000],
])("%s is %d ms wherever a duration is given", (text, milliseconds) => {
  for (const [name, read] of Object.entries(readers)) expect(read(text), name).toBe(milliseconds);
});

test.each(["", "5", "s", "-1s", "1 h", "1h ", "1w", "1.s", ".5s", "1h30", "1234567890s"])(
  "%j is no duration",
  (text) => {
    expect(parseDuration(text)).toBeUndefined();
  },
);

test("--timeout takes a bare number as seconds, and refuses zero", () => {
  expect(readers["--timeout"]("45")).toBe(45_000);
  for (const text of ["0", "0s"]) expect(() => readers["--timeout"](text)).toThrow("above zero");
});

test.each([
  ["0", "", "0s"],
  ["300s", "5m", "5m0s"],
  ["1h", "1h", "1h0m0s"],
  ["1m1.5s", "1m1.5s", "1m1.5s"],
  ["500ms", "0.5s", "0.5s"],
])("Go's duration %s is written %j in a message and %s in a field", (text, inMessage, inField) => {
  expect(text).toMatch(goDurationPattern);
  expect(formatDuration(goDurationSeconds(text) * 1000)).toBe(inMessage);
  expect(formatGoDuration(goDurationSeconds(text))).toBe(inField);
});

test("a field that Go also reads takes no days", () => {
  expect("1d").not.toMatch(goDurationPattern);
});
