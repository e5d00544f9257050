import { isAlias, isMap, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from "yaml";
import { isRecord } from "../../api/object.ts";
import { inMebibytes, limits } from "../limits.ts";
import { SyntaxProblem } from "../manifest.ts";
import { keyText, resolvePlain, type ScalarValue } from "../scalars.ts";
import { isPlainKey } from "../secret-text.ts";
import { type Documents, flattened, type Place, placeOf } from "./parsed.ts";

const bytesPerNode = 8;

/** Turns the YAML documents of one file into JSON values. It merges, repeats keys and types scalars as kubectl does. */
export class ValueReader {
  readonly warnings: Documents["warnings"] = [];
  /** The line of each list item that may be an object of its own. */
  readonly itemLines = new WeakMap<object, number>();
  aliasBytes = 0;
  readonly #lineAt: (offset: number) => number;
  readonly #anchors = new Map<string, Node>();
  readonly #targets = new Map<Node, Node | undefined>();
  #aliasDepth = 0;

  constructor(lineAt: (offset: number) => number) {
    this.#lineAt = lineAt;
  }

  document(root: Node): unknown {
    this.#anchors.clear();
    this.#targets.clear();
    return this.#read(root, "object", 0);
  }

  #read(node: Node | null, place: Place, depth: number): unknown {
    if (!node) return place === "text" ? "" : null;
    if (depth > limits.nesting) {
      throw this.#problem(node, `values nest more than ${limits.nesting} deep, or an alias refers to itself`);
    }
    if (this.#aliasDepth > 0) this.#charge(node);
    else if (node.anchor) this.#anchors.set(node.anchor, node);

    if (isScalar(node)) return this.#scalar(node, place);
    if (isMap(node)) return this.#map(node, place, depth);
    if (isSeq(node)) return (node.items as Node[]).map((item) => this.#item(item, place, depth));
    const target = this.#target(node);
    this.#aliasDepth++;
    const value = this.#read(target, place, depth + 1);
    this.#aliasDepth--;
    return value;
  }

  #item(node: Node, parent: Place, depth: number): unknown {
    const value = this.#read(node, parent === "items" ? "object" : "elsewhere", depth + 1);
    if (parent === "items" && isRecord(value)) this.itemLines.set(value, this.#line(node));
    return value;
  }

  #map(node: YAMLMap, place: Place, depth: number): Record<string, unknown> {
    const fields = new Map<string, unknown>();
    const written = new Set<string>();
    for (const pair of node.items as { key: Node | null; value: Node | null }[]) {
      if (isScalar(pair.key) && pair.key.type === "PLAIN" && pair.key.source === "<<") {
        // A merge overwrites what came before it, and within a list of merges the first wins.
        for (const source of [this.#read(pair.value, place, depth + 1)].flat().reverse()) {
          if (!isRecord(source)) throw this.#problem(pair.key, "<< must merge a map or a list of maps");
          for (const [key, value] of Object.entries(source)) fields.set(key, value);
        }
        continue;
      }
      const key = this.#key(pair.key ?? node, depth);
      if (written.has(key) && this.#aliasDepth === 0) {
        const repeatedKey = isPlainKey(key) && pair.value ? `the key "${key}"` : "a key";
        this.warnings.push({
          line: this.#line(pair.key ?? node),
          message: `${repeatedKey} is repeated; the last one wins`,
          repeatedKey,
        });
      }
      written.add(key);
      fields.set(key, this.#read(pair.value, placeOf(key, place), depth + 1));
    }
    return Object.fromEntries(fields);
  }

  #key(node: Node, depth: number): string {
    const scalar = isAlias(node) ? this.#target(node) : node;
    const value = isScalar(scalar) ? (this.#read(node, "elsewhere", depth + 1) as ScalarValue) : null;
    if (value === null) {
      throw this.#problem(node, "a key must be text; if this is a {{ template }}, quote it or render it first");
    }
    return keyText((scalar as Scalar).source ?? "", value);
  }

  #scalar(node: Scalar, place: Place): ScalarValue {
    const text = flattened(node.source ?? "");
    const tag = node.tag?.replace("tag:yaml.org,2002:", "");
    if (tag === "binary") return Buffer.from(text, "base64").toString();
    const isTyped = tag ? ["int", "float", "bool", "null"].includes(tag) : node.type === "PLAIN";
    if (!isTyped) return text;

    const value = resolvePlain(text);
    if (place === "text") return value === null ? "" : text;
    if (tag && typeof value === "string") throw this.#problem(node, `this is no ${tag}; remove its tag`);
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw this.#problem(node, "JSON has no infinity or NaN; quote the value");
    }
    return value;
  }

  /** An anchor's name can be reused, so an alias keeps the target it had where it was written. */
  #target(alias: Node & { source: string }): Node {
    if (!this.#targets.has(alias)) this.#targets.set(alias, this.#anchors.get(alias.source));
    const target = this.#targets.get(alias);
    if (!target) throw this.#problem(alias, "this alias has no anchor before it; quote a value that starts with *");
    return target;
  }

  #charge(node: Node): void {
    this.aliasBytes += bytesPerNode + (isScalar(node) ? (node.source?.length ?? 0) : 0);
    if (this.aliasBytes > limits.aliasBytes) {
      throw this.#problem(node, `aliases expand to more than ${inMebibytes(limits.aliasBytes)}; split the file`);
    }
  }

  #line(node: Node): number {
    return this.#lineAt(node.range?.[0] ?? 0);
  }

  #problem(node: Node, message: string): SyntaxProblem {
    return new SyntaxProblem(message, this.#line(node));
  }
}
