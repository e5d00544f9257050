import { parseDuration } from "../../api/duration.ts";
import { Problem } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";

const longestDuration = 365 * 24 * 3_600_000;

export function durationOf(text: string, field: string): number {
  const duration = parseDuration(text);
  if (!duration || duration > longestDuration)
    throw invalid(field, text, "a duration above zero and up to a year, such as 90s, 20m or 1h30m");
  return Math.ceil(duration);
}

export function invalid(field: string, value: string | number, expected: string): Problem {
  return new Problem("InvalidSpec", `${field} is ${truncate(JSON.stringify(value), 100)}, and must be ${expected}`);
}
