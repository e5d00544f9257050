/** What a parser made of one file. */
export interface Documents {
  /** Every document that is not empty. */
  readonly values: { value: unknown; line: number }[];
  readonly warnings: { line: number; message: string; repeatedKey?: string }[];
  readonly aliasBytes: number;
  lineOf(listItem: object): number | undefined;
}

/** A computation that can be paused after each document. */
export type Steps<T> = Generator<undefined, T>;

/** Where a node stands in a Kubernetes object, as far as that changes how its scalars are read. */
export type Place = "object" | "items" | "metadata" | "stringMap" | "text" | "elsewhere";

export function placeOf(key: string, parent: Place): Place {
  if (parent === "stringMap") return "text";
  if (parent === "metadata" && (key === "labels" || key === "annotations")) return "stringMap";
  if (parent === "object" && (key === "metadata" || key === "items")) return key;
  return "elsewhere";
}

/**
 * A copy in one piece. V8 keeps a string that a parser joined as a tree of its parts, at up to 30 bytes a character,
 * and one that it sliced keeps the whole file alive. It does neither to strings shorter than 13 characters.
 */
export function flattened(text: string): string {
  return text.length < 13 ? text : JSON.parse(JSON.stringify(text));
}

/** Gives the line of an offset. Offsets must be asked for in ascending order. */
export function lineCounter(text: string): (offset: number) => number {
  let line = 1;
  let nextBreak = text.indexOf("\n");
  return (offset) => {
    for (; nextBreak >= 0 && nextBreak < offset; nextBreak = text.indexOf("\n", nextBreak + 1)) line++;
    return line;
  };
}
