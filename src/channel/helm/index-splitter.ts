import { mebibyte } from "../../api/quantity.ts";
import { flattened } from "../../manifest/parse/parsed.ts";

/** Of a version's fields, only these are read. They are about a fifth of a public index. */
const usedFields = new Set(["version", "digest", "keywords", "urls"]);

/** On the first line, it may follow a byte order mark. */
const heading = /^(\xef\xbb\xbf)?entries:\s*$/;

interface Chart {
  readonly name: string;
  readonly lines: string[];
  /** The columns of the dash of each version, and of the keys of the current one. */
  versionIndent?: number;
  fieldIndent?: number;
  isInUnusedField?: boolean;
}

/**
 * Cuts an index.yaml, as it arrives, into one YAML map for each chart, without the fields that are not used. It goes
 * by indentation, so it gives up on any layout but the block style that Helm writes.
 */
export class IndexSplitter {
  readonly #parts = new Map<string, Buffer>();
  #state: "before" | "entries" | "after" | "gaveUp" = "before";
  #unfinishedLine = "";
  #chartIndent: number | undefined;
  #chart: Chart | undefined;

  /** So far, the index has Helm's layout. */
  get isSplitting(): boolean {
    return this.#state === "entries" || this.#state === "after";
  }

  write(chunk: Buffer): void {
    // JSON may be one line.
    if (this.#unfinishedLine.length > mebibyte) this.#state = "gaveUp";
    if (this.#state === "gaveUp" || this.#state === "after") return;
    // Latin-1 keeps every byte, in half the memory. The parts are decoded when they are parsed.
    const lines = chunk.toString("latin1").split("\n");
    lines[0] = this.#unfinishedLine + lines[0];
    this.#unfinishedLine = lines.pop() ?? "";
    for (const line of lines) this.#take(line);
  }

  /** The parts by their charts' names. Undefined if it gave up. */
  end(): Map<string, Buffer> | undefined {
    this.#take(this.#unfinishedLine);
    this.#endChart();
    return this.isSplitting && this.#parts.size > 0 ? this.#parts : undefined;
  }

  #take(line: string): void {
    if (this.#state === "before" && heading.test(line)) this.#state = "entries";
    else if (this.#state === "entries") this.#takeEntryLine(line);
  }

  #takeEntryLine(line: string): void {
    const indent = line.search(/\S/);
    if (indent >= 0 && line[indent] !== "#") {
      this.#chartIndent ??= indent;
      // Anything but the next key, such as a merge conflict's marker, must not pass for the end of the charts.
      if (indent === 0) this.#state = /^(\w+:|\.\.\.\s*$)/.test(line) ? "after" : "gaveUp";
      else if (indent <= this.#chartIndent && !(this.#chart && line[indent] === "-")) this.#startChart(line, indent);
      else if (this.#chart) followFields(this.#chart, line, indent);
    }
    if (this.#state !== "entries" || !this.#chart) return;
    const { lines, versionIndent, isInUnusedField } = this.#chart;
    // An alias may refer to what is in another part, or in none.
    if (!isInUnusedField && /([:[,]|^ *-) *\*[^\s*]/.test(line)) this.#state = "gaveUp";
    if (!isInUnusedField) lines.push(line);
    else if (indent === versionIndent && line[indent] === "-") lines.push(line.slice(0, indent + 1));
  }

  #startChart(line: string, indent: number): void {
    this.#endChart();
    const name = /^ +([\w.+-]+):/.exec(line)?.[1];
    if (name && indent === this.#chartIndent) this.#chart = { name, lines: [] };
    else this.#state = "gaveUp";
  }

  #endChart(): void {
    if (this.#chart)
      this.#parts.set(flattened(this.#chart.name), Buffer.from(`${this.#chart.lines.join("\n")}\n`, "latin1"));
    this.#chart = undefined;
  }
}

/** Notes where a line starts a version, or another of its fields. */
function followFields(chart: Chart, line: string, indent: number): void {
  if (line[indent] === "-" && indent <= (chart.versionIndent ?? indent)) {
    chart.versionIndent = indent;
    chart.fieldIndent = /^ *- +(?=\w+:)/.exec(line)?.[0].length;
  } else if (indent !== chart.fieldIndent || "-]}".includes(line.charAt(indent))) {
    return;
  }
  const key = chart.fieldIndent === undefined ? undefined : /^\w+(?=:)/.exec(line.slice(chart.fieldIndent))?.[0];
  chart.isInUnusedField = key !== undefined && !usedFields.has(key);
}
