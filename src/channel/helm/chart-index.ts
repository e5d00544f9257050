import { FAILSAFE_SCHEMA, load } from "js-yaml";
import { parse } from "yaml";
import { isRecord } from "../../api/object.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import { pacer } from "../../kube/concurrency.ts";
import { tooLarge } from "../network/limits.ts";
import { IndexSplitter } from "./index-splitter.ts";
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
  readonly names: readonly string[];
  /** What the index lists under each name, for the charts that have not been asked for yet. */
  readonly #unread: Map<string, () => unknown>;
  readonly #read = new Map<string, ChartVersion[] | Problem>();

  private constructor(entries: [string, () => unknown][]) {
    this.#unread = new Map(entries.filter(([name]) => usableName.test(name)));
    this.names = [...this.#unread.keys()].sort();
  }

  static async of(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<ChartIndex> {
    const splitter = new IndexSplitter();
    /** For as long as it may have to be parsed whole, and can be. */
    let whole: Buffer[] | undefined = [];
    let size = 0;
    for await (const chunk of chunks) {
      splitter.write(chunk);
      size += chunk.length;
      if (splitter.isSplitting && size > helmLimits.parsedBytes) whole = undefined;
      whole?.push(chunk);
    }
    const parts = splitter.end();
    if (parts) return new ChartIndex([...parts].map(([name, part]) => [name, listIn(part, name)]));
    if (!whole) throw tooLarge("one part of index.yaml", helmLimits.parsedBytes);
    const entries = Object.entries(entriesIn(Buffer.concat(whole.splice(0))));
    const index = new ChartIndex(entries.map(([name, list]) => [name, () => list]));
    // Most of what was parsed is of no use, and need not be kept.
    await index.readAll();
    return index;
  }

  get isAllRead(): boolean {
    return this.#unread.size === 0;
  }

  /** Parses every chart's entries now, a chart at a time, so that a search of them all holds up nothing else. */
  async readAll(): Promise<void> {
    const pace = pacer();
    for (const name of this.#unread.keys()) {
      this.#readChart(name);
      await pace();
    }
  }

  versions(name: string): ChartVersion[] {
    this.#readChart(name);
    const versions = this.#read.get(name) ?? [];
    if (versions instanceof Problem) throw versions;
    return versions;
  }

  #readChart(name: string): void {
    const list = this.#unread.get(name);
    if (!list) return;
    this.#unread.delete(name);
    try {
      // A parser's strings are slices, which would keep the whole text in memory.
      this.#read.set(name, structuredClone(versionsIn(name, list())));
    } catch (error) {
      this.#read.set(name, asProblem(error, "FetchFailed"));
    }
  }
}

function listIn(part: Buffer, name: string): () => unknown {
  return () => (parseText(part) as Record<string, unknown>)[name];
}

function entriesIn(bytes: Buffer): Record<string, unknown> {
  const index = parseText(bytes);
  if (!isRecord(index) || !("entries" in index)) throw damaged("it has no entries; check the Channel's URL");
  return isRecord(index.entries) ? index.entries : {};
}

/** Every scalar of YAML stays text, or version 1.10 would become 1.1. */
function parseText(bytes: Buffer): unknown {
  const text = new TextDecoder().decode(bytes);
  try {
    return JSON.parse(text);
  } catch {
    if (bytes.length > helmLimits.parsedBytes) throw tooLarge("one part of index.yaml", helmLimits.parsedBytes);
  }
  try {
    return load(text, { schema: FAILSAFE_SCHEMA, json: true, maxAliases: 0 });
  } catch {
    // The slower parser reads tags, and bounds what aliases expand to.
  }
  try {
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
