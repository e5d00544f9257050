import { createInterface } from "node:readline/promises";

/** Text from a cluster or a repository must not be able to send escape sequences to the terminal. */
export function printable(text: string): string {
  return text.replace(/(?!\n)\p{Cc}/gu, "\ufffd");
}

export function print(text = ""): void {
  process.stdout.write(`${printable(text)}\n`);
}

const colourCodes = { red: 31, green: 32, yellow: 33, cyan: 36, gray: 90 } as const;

export type Colour = keyof typeof colourCodes;

/** Plain unless standard output is a terminal that has colours, and `NO_COLOR` is unset or empty. */
export function printInColour(colour: Colour, text: string): void {
  const { stdout, env } = process;
  if (env.NO_COLOR || !stdout.isTTY || env.TERM === "dumb") print(text);
  else stdout.write(`\x1b[${colourCodes[colour]}m${printable(text)}\x1b[39m\n`);
}

export function warn(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Aligns rows in columns, as kubectl does. */
export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map((cell) => cell.replace(/\s+/g, " ")));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("   ")
        .trimEnd(),
    )
    .join("\n");
}

/** Names a slow step on standard error. On a terminal the seconds count up until it ends. */
export async function withProgress<T>(title: string, work: () => Promise<T>): Promise<T> {
  const { stderr } = process;
  const startedAt = performance.now();
  const elapsed = (): string => `${((performance.now() - startedAt) / 1000).toFixed(1)} s`;
  stderr.write(`${title}... `);
  const ticker = stderr.isTTY ? setInterval(() => stderr.write(`\r${title}... ${elapsed()}`), 100) : undefined;
  let ending = "failed";
  try {
    const result = await work();
    ending = "done";
    return result;
  } finally {
    clearInterval(ticker);
    stderr.write(`${ticker ? `\r${title}... ` : ""}${ending} in ${elapsed()}\n`);
  }
}

/** Resolves on Ctrl-C or a termination signal. A second one ends the process at once. */
export function interrupted(): Promise<void> {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  return new Promise((resolve) => {
    const stop = (): void => {
      for (const signal of signals) process.off(signal, stop);
      resolve();
    };
    for (const signal of signals) process.on(signal, stop);
  });
}

/** Asks a yes-or-no question. Without a terminal there is no one to ask, so the answer is yes. */
export async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return true;
  const terminal = createInterface(process.stdin, process.stderr);
  try {
    return /^y(es)?$/i.test((await terminal.question(`${question} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}
