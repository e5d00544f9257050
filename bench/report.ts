export interface Row {
  readonly measure: string;
  readonly result: string;
  readonly target?: string;
  readonly met?: boolean;
}

export const rounds = 3;

/** Runs a round several times, and gives each figure's median, or its worst value where `worst` names it. */
export async function summarize<T extends Record<string, number>>(
  round: () => Promise<T>,
  worst: (keyof T)[] = [],
): Promise<T> {
  const results: T[] = [];
  for (let index = 1; index <= rounds; index++) {
    results.push(await round());
    console.error(
      `  round ${index} of ${rounds}: ${JSON.stringify(results.at(-1), (_, value) => (typeof value === "number" ? Number(value.toFixed(3)) : value))}`,
    );
  }
  const pick = (key: string): number => {
    const sorted = results.map((result) => result[key] as number).sort((a, b) => a - b);
    return sorted[worst.includes(key) ? rounds - 1 : Math.floor(rounds / 2)] as number;
  };
  return Object.fromEntries(Object.keys(results[0] ?? {}).map((key) => [key, pick(key)])) as T;
}

export const duration = (seconds: number): string =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;
export const times = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;

export function markdown(rows: readonly Row[]): string {
  const lines = rows.map(
    ({ measure, result, target, met }) =>
      `| ${measure} | ${result} | ${target ? `${target}: ${met ? "met" : "MISSED"}` : ""} |`,
  );
  return ["| Measure | Result | Target |", "|---|---|---|", ...lines].join("\n");
}
