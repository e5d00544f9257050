import { InvalidArgumentError } from "commander";

/** Parsers for the values of flags. Commander names the flag in front of their messages. */

const millisecondsIn: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads `90s` or `1h30m` as milliseconds. */
export function durationOfAtLeast(least = "0s"): (text: string) => number {
  const parse = (text: string): number => {
    const parts = [...text.matchAll(/(\d{1,9}(?:\.\d+)?)(ms|[smhd])/g)];
    if (!text || parts.map(([part]) => part).join("") !== text)
      throw new InvalidArgumentError("Give a duration such as 90s, 30m or 1h30m.");
    return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (millisecondsIn[unit] ?? 0), 0);
  };
  return (text) => {
    if (parse(text) < parse(least)) throw new InvalidArgumentError(`Give at least ${least}.`);
    return parse(text);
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
