const millisecondsIn: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Adds up the parts of `1h30m`, in units of `unitLength` milliseconds. */
function sumOfParts(text: string, unitLength: number): number {
  return [...text.matchAll(/([\d.]+)(ms|[smhd])/g)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * ((millisecondsIn[unit] ?? 0) / unitLength),
    0,
  );
}

/** Reads `90s`, `1h30m` or `1d` as milliseconds, for every flag and annotation. Undefined if it is no duration. */
export function parseDuration(text: string): number | undefined {
  return /^(\d{1,9}(\.\d+)?(ms|[smhd]))+$/.test(text) ? sumOfParts(text, 1) : undefined;
}

/** For messages: `1h30m`, without the parts that are zero. */
export function formatDuration(milliseconds: number): string {
  const parts = {
    h: Math.floor(milliseconds / 36e5),
    m: Math.floor(milliseconds / 6e4) % 60,
    s: (milliseconds % 6e4) / 1e3,
  };
  return Object.entries(parts)
    .map(([unit, amount]) => (amount ? `${amount}${unit}` : ""))
    .join("");
}

/** Durations in fields that a Go controller also reads. Go has no days, and allows a bare `0`. */
export const goDurationPattern = /^(0|(\d+(\.\d+)?(ms|[smh]))+)$/;

/** The seconds in a text that matches `goDurationPattern`. */
export function goDurationSeconds(text: string): number {
  return sumOfParts(text, 1000);
}

/** Writes `1h0m0s` as Go does, so that what we declare equals what Cluster API stores. */
export function formatGoDuration(seconds: number | undefined): string | undefined {
  if (seconds === undefined) return undefined;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${seconds % 60}s`;
}
