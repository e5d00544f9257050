import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../api/duration.ts";

/** Flags that several commands share. */

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export type OutputFormat = "json" | "yaml";

export function outputOption(): Option {
  return new Option("-o, --output <format>", "print objects").choices(["json", "yaml"]);
}

/** A flag that may be repeated, or given a comma-separated list. */
export function listOption(flags: string, description: string): Option {
  return new Option(flags, description).argParser((value: string, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    ...value
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean),
  ]);
}

/** An action that loads its module only when it runs, so that `--help` and `render` start quickly. */
export function lazily<Arguments extends unknown[]>(
  load: () => Promise<(...args: Arguments) => Promise<void>>,
): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const command = args.at(-1) as Command;
    const flags = command.optsWithGlobals();
    // As with kubectl, an empty namespace is none. To the client it would mean every namespace.
    if (flags.namespace === "") delete flags.namespace;
    await (await load())(...([...args.slice(0, -2), flags] as Arguments));
  };
}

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

export function wholeNumberUpTo(max: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) > max)
      throw new InvalidArgumentError(`Give a whole number from 0 to ${max}.`);
    return Number(text);
  };
}

/** For a flag that guards an action. An empty value is most likely an unset variable, and would match anything. */
export function notEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It is empty. Give a value, or leave the flag out.");
  return text;
}

export function httpsUrl(text: string): string {
  if (!URL.canParse(text) || !/^https:\/\/[^/\s]\S*$/.test(text))
    throw new InvalidArgumentError("Give an https:// URL.");
  return text;
}

/** Gives milliseconds. A bare number is seconds. */
export function timeoutOption(): Option {
  return new Option("--timeout <duration>", "how long to wait, such as 90s or 1m30s")
    .default(300_000, "5m")
    .argParser((text) => {
      const timeout = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
      if (!timeout) throw new InvalidArgumentError("Give a duration above zero, such as 90s or 5m.");
      return timeout;
    });
}

export function logLevelOption(): Option {
  return new Option("--log-level <level>", "how much to log")
    .choices(["debug", "info", "warn", "error"])
    .default("info");
}
