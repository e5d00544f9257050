import { type Command, Option } from "commander";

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
    await (await load())(...([...args.slice(0, -2), command.optsWithGlobals()] as Arguments));
  };
}
