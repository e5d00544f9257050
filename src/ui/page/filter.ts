/** An item's name, then the other texts that a filter searches. */
export type SearchTexts = readonly [name: string, ...others: (string | undefined)[]];

export function wordsOf(filter: string): string[] {
  return filter.toLowerCase().split(/\s+/).filter(Boolean);
}

/**
 * The test for one word of a filter. A word that is the whole name of one of `items`, or its namespace, matches only
 * that, so `cluster1` leaves out `cluster10`. Any other word, or one that ends in `*`, matches anywhere.
 */
export function matcherFor<T>(
  word: string,
  items: readonly T[],
  textsOf: (item: T) => SearchTexts,
): (item: T) => boolean {
  const isNamed = (item: T): boolean => `/${textsOf(item)[0].toLowerCase()}/`.includes(`/${word}/`);
  const part = word.replace(/\*$/, "");
  return items.some(isNamed) ? isNamed : (item) => textsOf(item).some((text) => text?.toLowerCase().includes(part));
}

/** The items that match every word. */
export function filtered<T>(items: readonly T[], filter: string, textsOf: (item: T) => SearchTexts): T[] {
  const matchers = wordsOf(filter).map((word) => matcherFor(word, items, textsOf));
  return items.filter((item) => matchers.every((matches) => matches(item)));
}
