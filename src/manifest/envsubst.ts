import { trimByGlob } from "./envsubst-glob.ts";
import { type Expansion, type Piece, parseExpansions } from "./envsubst-syntax.ts";
import { inMebibytes, limits } from "./limits.ts";
import { SyntaxProblem } from "./manifest.ts";

/** A variable's value. Empty counts as set. */
export type Lookup = (name: string) => string | undefined;

const maxGlobLength = 256;
/** Characters read, and read again for each character of a glob. */
const maxWork = 4 * limits.fileBytes;

/** Text with `${NAME}` in it, substituted as clusterctl does. Its methods throw a SyntaxProblem, which quotes no value. */
export class VariableText {
  readonly #pieces: readonly Piece[];
  /** Whether each variable is required. Its first use decides, and a use inside another's operand does not count. */
  readonly #required = new Map<string, boolean>();
  #work = 0;

  constructor(text: string) {
    this.#pieces = parseExpansions(text);
    for (const piece of this.#pieces) {
      if (typeof piece === "string" || this.#required.has(piece.name)) continue;
      this.#required.set(piece.name, piece.operands.flat().length === 0);
    }
  }

  get variables(): string[] {
    return [...this.#required.keys()].sort();
  }

  missing(lookup: Lookup): string[] {
    return this.variables.filter((name) => this.#required.get(name) && lookup(name) === undefined);
  }

  /** A variable that is not set is taken as empty, so ask for `missing` first. */
  substitute(lookup: Lookup): string {
    this.#work = 0;
    return this.#join(this.#pieces, lookup);
  }

  #join(pieces: readonly Piece[], lookup: Lookup): string {
    let text = "";
    for (const piece of pieces) {
      if (typeof piece === "string") text += piece;
      else {
        text += this.#expand(piece, lookup);
        checkSize(text.length, piece);
      }
    }
    return text;
  }

  #expand(expansion: Expansion, lookup: Lookup): string {
    const { name, operator, operands, line } = expansion;
    const value = lookup(name) ?? "";
    const [first = "", second] = operands.map((pieces) => this.#join(pieces, lookup));
    const isTrim = /^[#%]/.test(operator);
    if (isTrim && first.length > maxGlobLength) {
      throw new SyntaxProblem(`the pattern for ${name} is longer than ${maxGlobLength} characters`, line);
    }
    this.#work += value.length * (isTrim ? 4 + first.length : 1) + first.length + (second?.length ?? 0);
    if (this.#work > maxWork) throw new SyntaxProblem("substituting takes too much work; split the template", line);
    if (isTrim) return trimByGlob(value, operator, first);
    if (operator.startsWith("/")) return replace(value, first, second ?? "", expansion);
    if (operator === ":") return substring(value, first, second, expansion);
    if (operator === "default") return value || first;
    return operator === "length" ? String(Buffer.byteLength(value)) : changeCase(value, operator);
  }
}

function checkSize(characters: number, { line }: Expansion): void {
  if (characters <= limits.fileBytes) return;
  throw new SyntaxProblem(`the result would be larger than ${inMebibytes(limits.fileBytes)}`, line);
}

function changeCase(value: string, operator: string): string {
  if (operator === "") return value;
  const change = (text: string): string => (operator.startsWith("^") ? text.toUpperCase() : text.toLowerCase());
  return operator.length === 2 ? change(value) : value.replace(/^./su, change);
}

function substring(value: string, offset: string, length: string | undefined, { name, line }: Expansion): string {
  if (!/^ *-?\d+$/.test(offset) || !/^\d+$/.test(length ?? "0")) {
    throw new SyntaxProblem(
      `\${${name}:offset:length} needs whole numbers; write \${${name}:-default} for a default`,
      line,
    );
  }
  const rest = Buffer.from(value).subarray(Number(offset));
  return rest.subarray(0, length === undefined ? undefined : Number(length)).toString();
}

function replace(value: string, old: string, replacement: string, expansion: Expansion): string {
  switch (expansion.operator) {
    case "/#":
      return value.startsWith(old) ? replacement + value.slice(old.length) : value;
    case "/%":
      return value.endsWith(old) ? value.slice(0, value.length - old.length) + replacement : value;
    case "//": {
      const parts = old === "" ? [value] : value.split(old);
      checkSize((parts.length - 1) * replacement.length, expansion);
      return parts.join(replacement);
    }
    default:
      return old === "" ? value : value.replace(old, () => replacement);
  }
}
