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
    const values = results.map((result) => result[key] as number);
    return worst.includes(key) ? Math.max(...values) : medianOf(values);
  };
  return Object.fromEntries(Object.keys(results[0] ?? {}).map((key) => [key, pick(key)])) as T;
}

export const duration = (seconds: number): string =>
  seconds < 1 ? `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms` : `${seconds.toFixed(2)} s`;
export const times = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;

export function markdown(rows: readonly Row[]): string {
  const lines = rows.map(
    ({ measure, result, target, met }) =>
      `| ${measure} | ${result} | ${target ? `${target}: ${met ? "met" : "MISSED"}` : ""} |`,
  );
  return ["| Measure | Result | Target |", "|---|---|---|", ...lines].join("\n");
}

export function medianOf(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}

/** A time that should be within a multiple of its peer's. */
export function atMost(measure: string, ours: number, theirs: number, peer: string, most: number): Row {
  const result = `${duration(ours)}: ${times(ours / theirs)} ${peer}`;
  return { measure, result, target: `within ${most}×`, met: ours / theirs <= most };
}

/** A time that should be a multiple faster than its peer's. */
export function atLeast(measure: string, ours: number, theirs: number, peer: string, least: number): Row {
  const result = `${duration(ours)}: ${times(theirs / ours)} faster than ${peer}`;
  return { measure, result, target: `${least}× faster`, met: theirs / ours >= least };
}

export function mebibytes(measure: string, peak: number, most: number): Row {
  return { measure, result: `${Math.round(peak)} MiB`, target: `${most} MiB`, met: peak <= most };
}
