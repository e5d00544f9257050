import { pemBlock, type Span } from "../../../apply/rules/generated-values.ts";
import { timePattern } from "../../../apply/rules/time-pattern.ts";

/** Two certificates or two times begin alike by chance, so each counts as one token. */
const token = new RegExp(`${pemBlock.source}|${timePattern.source}|[A-Za-z0-9]+=*|[^]`, "g");

/** The spans of the first text in which the others differ from it. */
export function differingSpans(texts: readonly string[]): Span[] {
  const samples = texts.map((text) => {
    const tokens: string[] = text.match(token) ?? [];
    return { tokens, lastPlace: new Map(tokens.map((each, index) => [each, index])), at: 0, end: 0 };
  });
  const [first] = samples;
  if (!first) return [];
  const offsets = [0];
  for (const each of first.tokens) offsets.push((offsets.at(-1) as number) + each.length);
  // Short tokens and punctuation recur in random text, so they are no sign that the texts agree again.
  const isAnchor = (each: string): boolean =>
    (each === "\n" || each.length > 3) && samples.every(({ lastPlace, at }) => (lastPlace.get(each) ?? -1) >= at);

  const spans: Span[] = [];
  while (samples.some(({ tokens, at }) => at < tokens.length)) {
    if (samples.every(({ tokens, at }) => tokens[at] === first.tokens[first.at])) {
      for (const sample of samples) sample.at++;
      continue;
    }
    let ahead = first.at;
    while (ahead < first.tokens.length && !isAnchor(first.tokens[ahead] as string)) ahead++;
    const anchor = first.tokens[ahead];
    for (const sample of samples) sample.end = anchor ? sample.tokens.indexOf(anchor, sample.at) : sample.tokens.length;
    while (samples.every(({ tokens, at, end }) => end > at && tokens[end - 1] === first.tokens[first.end - 1]))
      for (const sample of samples) sample.end--;
    spans.push([offsets[first.at] as number, offsets[first.end] as number]);
    for (const sample of samples) sample.at = sample.end;
  }
  return spans;
}
