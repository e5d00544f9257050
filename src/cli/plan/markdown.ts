import type { PlanLine } from "./text.ts";

/** GitHub refuses a comment of more than 65,536 characters. */
const maxLength = 60_000;

export interface Section {
  readonly heading: string;
  readonly lines: readonly PlanLine[];
}

/** Whatever came from a repository or a cluster stands in a fenced block, which it cannot close. */
export function markdownOf(summary: string, sections: readonly Section[]): string {
  const blocks = [`### ${summary}`];
  let remaining = maxLength;
  for (const { heading, lines } of sections) {
    if (remaining <= 0) break;
    const whole = [`@@ ${heading} @@`, ...lines.map(({ text }) => text)].join("\n");
    const text = whole.slice(0, remaining).replace(/`{20,}/g, "`".repeat(20));
    const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), 3));
    blocks.push(`${fence}diff\n${text}\n${fence}`);
    remaining -= whole.length + 2 * fence.length + 8;
  }
  if (remaining < 0) blocks.push("The rest is left out. Run `fleetsync plan` to see it.");
  return blocks.join("\n\n");
}
