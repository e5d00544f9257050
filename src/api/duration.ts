const millisecondsIn: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads `90s` or `1h30m` as milliseconds. Undefined if it is no duration. */
export function parseDuration(text: string): number | undefined {
  const parts = [...text.matchAll(/(\d{1,9}(?:\.\d+)?)(ms|[smhd])/g)];
  if (!text || parts.map(([part]) => part).join("") !== text) return undefined;
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (millisecondsIn[unit] ?? 0), 0);
}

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
