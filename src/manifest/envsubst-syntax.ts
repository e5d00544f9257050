import { SyntaxProblem } from "./manifest.ts";

/** The `${NAME}` language of clusterctl's templates. */

export type Piece = string | Expansion;

export interface Expansion {
  readonly name: string;
  /** Empty for the plain form, `length` for `${#NAME}`, `default` for all that give one, and otherwise as written. */
  readonly operator: string;
  readonly operands: readonly (readonly Piece[])[];
  readonly line: number;
}

const maxDepth = 20;
const opening = /\$\{(?:[ \t]*([\p{L}\p{N}_]+)[ \t]*(?=\})|(#?)([\p{L}\p{N}_]+))/uy;
const operatorPattern = /:[-=+?]|=|:|\^\^?|,,?|##?|%%?|\/[/#%]?/y;
const literalHint = "write $${ for a literal ${";

/** Throws a SyntaxProblem. */
export function parseExpansions(text: string): Piece[] {
  return new Scanner(text).pieces("", 0);
}

class Scanner {
  readonly #text: string;
  #at = 0;
  #line = 1;

  constructor(text: string) {
    this.#text = text;
  }

  /** Reads up to one of the characters in `stops`. With `escapes`, a backslash protects a slash or a backslash. */
  pieces(stops: string, depth: number, escapes = false): Piece[] {
    const text = this.#text;
    const pieces: Piece[] = [];
    let start = this.#at;
    const flush = (): void => {
      if (this.#at > start) pieces.push(text.slice(start, this.#at));
    };
    while (this.#at < text.length && !stops.includes(text[this.#at] as string)) {
      const [character, next] = [text[this.#at], text[this.#at + 1]];
      if (character === "$" && next === "{") {
        flush();
        pieces.push(this.#expansion(depth + 1));
        start = this.#at;
      } else if (
        (character === "$" && next === "$") ||
        (escapes && character === "\\" && (next === "/" || next === "\\"))
      ) {
        flush();
        start = this.#at + 1;
        this.#at += 2;
      } else {
        if (character === "\n") this.#line++;
        this.#at++;
      }
    }
    flush();
    return pieces;
  }

  #match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text) ?? undefined;
    if (match) this.#at = pattern.lastIndex;
    return match;
  }

  #take(character: string): boolean {
    const found = this.#text[this.#at] === character;
    if (found) this.#at++;
    return found;
  }

  #expansion(depth: number): Expansion {
    const line = this.#line;
    if (depth > maxDepth) throw new SyntaxProblem(`variables are nested more than ${maxDepth} deep`, line);
    const [, plain, hash, named] = this.#match(opening) ?? [];
    const name = plain ?? named;
    if (!name) throw new SyntaxProblem(`\${ must be followed by a variable's name; ${literalHint}`, line);

    const written = hash ? "length" : (this.#match(operatorPattern)?.[0] ?? "");
    const operator = /^(:.|=)$/.test(written) ? "default" : written;
    const operands = this.#operands(operator, depth);
    if (this.#take("}")) return { name, operator, operands, line };
    const start = `\${${name.slice(0, 100)}`;
    const isShellDefault = operator === "" && this.#text[this.#at] === "-";
    const remedy = isShellDefault ? `write ${start}:-default} for a default` : literalHint;
    throw new SyntaxProblem(`${start} is not closed, or goes on in an unknown way; ${remedy}`, line);
  }

  #operands(operator: string, depth: number): Piece[][] {
    if (operator === "default" || /^[#%]/.test(operator)) return [this.pieces("}", depth)];
    const separator = operator[0];
    if (separator !== ":" && separator !== "/") return [];
    const first = this.pieces(`${separator}}`, depth, separator === "/");
    return this.#take(separator) ? [first, this.pieces("}", depth, separator === "/")] : [first];
  }
}
