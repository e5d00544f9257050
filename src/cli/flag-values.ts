import { InvalidArgumentError } from "commander";
import { parseDuration } from "../api/duration.ts";

/** Parsers for the values of flags. Commander names the flag in front of their messages. */

/** Gives milliseconds. */
export function durationOfAtLeast(least = "0s"): (text: string) => number {
  return (text) => {
    const duration = parseDuration(text);
    if (duration === undefined) throw new InvalidArgumentError("Give a duration such as 90s, 30m or 1h30m.");
    if (duration < (parseDuration(least) ?? 0)) throw new InvalidArgumentError(`Give at least ${least}.`);
    return duration;
  };
}

export function wholeNumberUpTo(most: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) > most)
      throw new InvalidArgumentError(`Give a whole number from 0 to ${most}.`);
    return Number(text);
  };
}

export function httpsUrl(text: string): string {
  if (!URL.canParse(text) || !/^https:\/\/[^/\s]\S*$/.test(text))
    throw new InvalidArgumentError("Give an https:// URL.");
  return text;
}
