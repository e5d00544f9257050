export const hidden = "***";

/** Shorter text would be found all over a message, and its mask would show what it was. */
const shortestMasked = 4;

/** A key that could be a name. Anything else may be a value that a typo made a key, as in `{password:VALUE}`. */
export function isPlainKey(key: string): boolean {
  return /^[\w./-]*$/.test(key);
}

/** Text that came from a secret place, kept so that no message shows it in any of the forms that programs print. */
export class SecretText {
  readonly #texts = new Set<string>();
  readonly #words = new Set<string>();

  /**
   * Takes the text of a file, of which each word is secret, since a parser may split it anywhere. Or takes a parsed
   * value, of which the leaves are secret, and the keys that may have been meant as values.
   */
  add(secret: unknown): void {
    if (typeof secret === "string") {
      for (const word of secret.split(/[\s=:,"'{}[\]]+/)) this.#words.add(word);
      this.addValue(secret);
      return;
    }
    for (const leaf of leavesOf(secret)) this.addValue(leaf);
    this.addStrayKeys(secret);
  }

  /** Takes text that is secret as a whole and by the line, but whose words may be shown. */
  addValue(text: string): void {
    this.#texts.add(text);
    for (const line of text.split("\n")) this.#texts.add(line).add(line.slice(line.indexOf("=") + 1));
  }

  /** Takes the keys that are not plain or have no value, which is what a missing space or an unquoted comma leaves. */
  addStrayKeys(value: unknown, which: "all" | "notPlain" = "all"): void {
    if (typeof value !== "object") return;
    for (const [key, child] of Object.entries(value ?? {})) {
      if (!isPlainKey(key) || (child === null && which === "all")) this.addValue(key);
      this.addStrayKeys(child, which);
    }
  }

  mask(message: string): string {
    const foundIn = (text: string, spellings: string[]): string[] =>
      spellings
        .filter((each) => each.length >= shortestMasked && text.includes(each))
        .sort((a, b) => b.length - a.length);
    const spellings = [...this.#texts]
      .flatMap((text) => [text, Buffer.from(text).toString("base64")])
      .flatMap((text) => [text.trim(), JSON.stringify(text).slice(1, -1)]);
    const masked = foundIn(message, spellings).reduce((text, spelling) => text.replaceAll(spelling, hidden), message);
    const wholeWord = (word: string): RegExp => new RegExp(`(?<!\\w)${word.replace(/[^\w]/g, "\\$&")}(?!\\w)`, "g");
    return foundIn(masked, [...this.#words]).reduce((text, word) => text.replace(wholeWord(word), hidden), masked);
  }
}

/** Every text and number in a value, or with `under` only those below a key that matches it. */
export function leavesOf(value: unknown, under?: RegExp): string[] {
  if (typeof value !== "object")
    return under || typeof value === "boolean" || value === undefined ? [] : [String(value)];
  return Object.entries(value ?? {}).flatMap(([key, child]) => leavesOf(child, under?.test(key) ? undefined : under));
}
