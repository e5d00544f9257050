import type { PlanLine, Section } from "./text.ts";

/** GitHub refuses a comment of more than 65,536 characters. */
const maxLength = 60_000;
/** A section is folded if it is longer than the first, and all are if together they are longer than the second. */
const maxOpenLines = { each: 25, together: 80 };
/** With less room than this a section would say nothing, so later ones are left out. */
const minSectionLength = 1000;

const cutNotice = "The rest is left out. Run `fleetsync plan` to see it.";

/** Whatever came from a repository or a cluster is escaped, or stands in a fenced block which it cannot close. */
export function markdownOf(headline: string, summary: readonly PlanLine[], sections: readonly Section[]): string {
  const overview = textOf(summary);
  const blocks = [`### ${headline}`, ...(overview ? [fenced(overview.slice(0, maxLength / 2))] : [])];
  const foldsAll = sections.reduce((sum, { lines }) => sum + lines.length, 0) > maxOpenLines.together;
  const texts = sections.map(({ heading, lines }) => `@@ ${heading} @@\n${textOf(lines)}`);
  const block = (index: number, text: string): string => {
    const section = sections[index] as Section;
    return foldsAll || section.lines.length > maxOpenLines.each ? folded(section, fenced(text)) : fenced(text);
  };

  let room = maxLength - blocks.join("\n\n").length;
  const frames = sections.reduce((sum, _, index) => sum + block(index, cutNotice).length + 3, 0);
  const lengths = texts.map(({ length }) => length);
  const share = Math.max(minSectionLength, equalShare(lengths, room - frames));
  for (const [index, text] of texts.entries()) {
    const next = block(index, text.length > share ? `${text.slice(0, share).toWellFormed()}\n${cutNotice}` : text);
    room -= next.length + 2;
    if (room < -minSectionLength) return [...blocks, cutNotice].join("\n\n");
    blocks.push(next);
  }
  return blocks.join("\n\n");
}

/** The length to cut the longest texts to, so that all fit and one long diff does not push out the others. */
function equalShare(lengths: readonly number[], room: number): number {
  let left = room;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return Number.POSITIVE_INFINITY;
}

function textOf(lines: readonly PlanLine[]): string {
  return lines.map(({ text }) => text).join("\n");
}

function fenced(whole: string): string {
  const text = whole.replace(/`{20,}/g, "`".repeat(20));
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), 3));
  return `${fence}diff\n${text}\n${fence}`;
}

function folded({ heading, totals }: Section, body: string): string {
  // A blank line would end the HTML block, and what follows it would be read as Markdown.
  const name = heading.replace(/[&<>\r\n]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<details><summary><code>${name}</code>${totals ? ` (${totals})` : ""}</summary>\n\n${body}\n\n</details>`;
}
