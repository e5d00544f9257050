import { parse } from "yaml";
import { isRecord } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { tooLarge } from "../network/limits.ts";
import { helmLimits } from "./limits.ts";

/** One version of a chart, as an index lists it. */
export interface ChartVersion {
  readonly name: string;
  readonly version: string;
  /** The archive's SHA-256 in hex. Some indexes give none. */
  readonly digest?: string;
  readonly keywords: readonly string[];
  readonly urls: readonly string[];
}

/** A name becomes a folder and part of a revision. */
const usableName = /^\w[\w.+-]*$/;

/** A repository's index.yaml. Public ones run to tens of megabytes, so only the charts that are asked for are parsed. */
export class ChartIndex {
  readonly #entries: ReadonlyMap<string, () => unknown>;
  readonly #versions = new Map<string, ChartVersion[]>();

  constructor(text: string) {
    this.#entries = splitByChart(text) ?? entriesOf(text);
  }

  get names(): string[] {
    return [...this.#entries.keys()].filter((name) => usableName.test(name)).sort();
  }

  versions(name: string): ChartVersion[] {
    const read = usableName.test(name) ? this.#entries.get(name) : undefined;
    if (!read) return [];
    const versions = this.#versions.get(name) ?? versionsIn(name, read());
    this.#versions.set(name, versions);
    return versions;
  }
}

/** Cuts block-style YAML at the keys of `entries`. Undefined for any layout but that which Helm writes. */
function splitByChart(text: string): Map<string, () => unknown> | undefined {
  const heading = /^entries:\r?\n(?=( +)\w)/m.exec(text);
  if (!heading || /(:|^ *-) \*\w+\r?$/m.test(text)) return undefined;
  const rest = text.slice(heading.index + heading[0].length);
  const block = rest.slice(0, /^[^\s#]/m.exec(rest)?.index);
  const entries = new Map<string, () => unknown>();
  for (const part of block.split(new RegExp(`^(?=${heading[1]}[^\\s#-])`, "m"))) {
    const name = /^ +([\w.+-]+):/.exec(part)?.[1];
    if (!name) return undefined;
    entries.set(name, () => (parseText(part) as Record<string, unknown>)[name]);
  }
  return entries;
}

function entriesOf(text: string): Map<string, () => unknown> {
  const index = parseText(text);
  if (!isRecord(index) || !("entries" in index)) throw damaged("it has no entries; check the Channel's URL");
  return new Map(
    Object.entries(isRecord(index.entries) ? index.entries : {}).map(([name, list]) => [name, () => list]),
  );
}

function parseText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    if (text.length > helmLimits.parsedBytes) throw tooLarge("one part of index.yaml", helmLimits.parsedBytes);
  }
  try {
    // Every scalar stays text, or version 1.10 would become 1.1.
    return parse(text, { schema: "failsafe", uniqueKeys: false, logLevel: "error", prettyErrors: false });
  } catch {
    throw damaged("it is not valid YAML");
  }
}

function versionsIn(name: string, listed: unknown): ChartVersion[] {
  if (!Array.isArray(listed)) throw damaged(`the entry of ${name} is not a list`);
  const texts = (value: unknown): string[] => [value].flat().filter((item) => typeof item === "string");
  return listed.filter(isRecord).map(({ version, digest, keywords, urls }) => ({
    name,
    version: texts(version)[0]?.trim() ?? "",
    digest: plainDigest(texts(digest)[0] ?? "").match(/^[0-9a-f]{64}$/)?.[0],
    keywords: texts(keywords),
    urls: texts(urls),
  }));
}

export function plainDigest(text: string): string {
  return text.toLowerCase().replace(/^sha256:/, "");
}

function damaged(why: string): Problem {
  return new Problem("FetchFailed", `index.yaml cannot be used: ${why}`);
}
