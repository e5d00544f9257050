import { truncate } from "../../../api/text.ts";
import { findFunction } from "./functions/index.ts";
import { type Token, tokenize } from "./lexer.ts";
import { checkDepth, Fault } from "./limits.ts";
import { parseNumber, unquote } from "./literals.ts";
import type { Block, Branch, Command, Operand, PipelineNode, Statement, Template, Term } from "./syntax.ts";

const constants = new Map([
  ["true", true],
  ["false", false],
  ["nil", null],
]);

export function parse(source: string): Template {
  return new Parser(tokenize(source)).template();
}

function unexpected({ type, text, offset }: Token, wanted: string): Fault {
  return new Fault(`expected ${wanted}, found ${type === "end" ? "the end" : truncate(text, 40)}`, offset);
}

function isBlank(block: Block): boolean {
  return block.every((statement) => statement.type === "text" && statement.text.trim() === "");
}

class Parser {
  readonly #tokens: readonly Token[];
  readonly #defined = new Map<string, Block>();
  #at = 0;
  #depth = 0;
  #loops = 0;
  #variables = ["$"];

  constructor(tokens: readonly Token[]) {
    this.#tokens = tokens;
  }

  template(): Template {
    const body = this.#block();
    const stray = this.#peek();
    if (stray.type !== "end") throw new Fault(`this {{${stray.text}}} closes nothing`, stray.offset);
    return { body, defined: this.#defined };
  }

  #peek(ahead = 0): Token {
    return this.#tokens[Math.min(this.#at + ahead, this.#tokens.length - 1)] as Token;
  }

  #next(): Token {
    const token = this.#peek();
    this.#at++;
    return token;
  }

  #take(text: string): boolean {
    const found = this.#peek().text === text;
    if (found) this.#at++;
    return found;
  }

  #expect(text: string): void {
    if (!this.#take(text)) throw unexpected(this.#peek(), text);
  }

  #nested<T>(read: () => T): T {
    checkDepth(++this.#depth, "the template is nested", this.#peek().offset);
    const result = read();
    this.#depth--;
    return result;
  }

  /** Stops at the end of the source, or before the word of an `{{end}}` or `{{else}}`. */
  #block(): Block {
    const statements: Statement[] = [];
    while (this.#peek().type !== "end") {
      const { type, text, offset } = this.#next();
      if (type === "text") statements.push({ type, text, offset });
      else if (["end", "else"].includes(this.#peek().text)) break;
      else if (this.#depth === 0 && this.#take("define")) {
        const name = this.#name();
        this.#expect("}}");
        this.#define(name, "define", offset);
      } else statements.push(this.#action(offset));
    }
    return statements;
  }

  #action(offset: number): Statement {
    const word = this.#peek().text;
    if (word === "if" || word === "with" || word === "range") return this.#nested(() => this.#branch(word, offset));
    if (word === "define") throw new Fault("define cannot stand inside another action", offset);
    if (word === "break" || word === "continue") {
      if (this.#loops === 0) throw new Fault(`${word} stands outside a range`, offset);
      this.#next();
      this.#expect("}}");
      return { type: word, offset };
    }
    if (word !== "template" && word !== "block") return { type: "action", pipeline: this.#pipeline("}}"), offset };
    this.#next();
    const name = this.#name();
    const pipeline = word === "template" && this.#take("}}") ? undefined : this.#pipeline("}}");
    if (word === "block") this.#define(name, word, offset);
    return { type: "template", name, pipeline, offset };
  }

  #name(): string {
    const token = this.#next();
    if (token.type !== "string") throw unexpected(token, "a template's name in quotes");
    return unquote(token.text, token.offset);
  }

  #define(name: string, word: string, offset: number): void {
    const outer = { variables: this.#variables, loops: this.#loops };
    this.#variables = ["$"];
    this.#loops = 0;
    const body = this.#nested(() => this.#block());
    this.#end(word, offset);
    this.#variables = outer.variables;
    this.#loops = outer.loops;
    const earlier = this.#defined.get(name);
    if (!earlier || isBlank(earlier)) this.#defined.set(name, body);
    else if (!isBlank(body)) throw new Fault(`the template "${truncate(name, 40)}" is defined twice`, offset);
  }

  #end(word: string, offset: number): void {
    if (this.#peek().type === "end") throw new Fault(`this ${word} has no {{end}}`, offset);
    this.#expect("end");
    this.#expect("}}");
  }

  #branch(type: Branch["type"], offset: number): Statement {
    this.#next();
    const known = this.#variables.length;
    const pipeline = this.#pipeline("}}", type === "range" ? 2 : 1);
    if (type === "range") this.#loops++;
    const body = this.#block();
    if (type === "range") this.#loops--;
    let otherwise: Block = [];
    if (!this.#take("else")) this.#end(type, offset);
    else if (type !== "range" && this.#peek().text === type) otherwise = [this.#action(this.#peek().offset)];
    else {
      this.#expect("}}");
      otherwise = this.#block();
      this.#end(type, offset);
    }
    this.#variables.length = known;
    return { type, pipeline, body, otherwise, offset };
  }

  #pipeline(closer: string, mostVariables = 1): PipelineNode {
    const pair = mostVariables === 2 && this.#peek(1).text === "," && this.#peek(2).type === "variable";
    const operator = this.#peek(pair ? 3 : 1).text;
    const declares = operator === ":=";
    const variables: string[] = [];
    if (this.#peek().type === "variable" && (declares || operator === "=")) {
      do {
        const token = this.#next();
        variables.push(declares ? token.text : this.#known(token));
      } while (this.#next().text === ",");
    }
    const commands: Command[] = [];
    do {
      if (commands.length > 0 && this.#peek().text === closer) break;
      commands.push(this.#command(commands.length > 0));
    } while (this.#take("|"));
    this.#expect(closer);
    if (declares) this.#variables.push(...variables);
    return { variables, declares, commands };
  }

  #command(piped: boolean): Command {
    const head = this.#operand();
    if (head.term.type === "constant" && head.term.value === null) throw new Fault("nil is not a command", head.offset);
    if (piped && head.fields.length === 0 && ["constant", "dot"].includes(head.term.type)) {
      throw new Fault("only a function can follow |", head.offset);
    }
    const rest: Operand[] = [];
    while (!["|", ")", "}}"].includes(this.#peek().text)) {
      if (!this.#peek().spaced) throw unexpected(this.#peek(), "a space");
      rest.push(this.#operand());
    }
    return [head, ...rest];
  }

  #operand(): Operand {
    const token = this.#next();
    const term = this.#term(token);
    const fields = token.type === "field" && token.text !== "." ? [token.text.slice(1)] : [];
    const chains = term.type !== "constant" && token.text !== ".";
    while (chains && this.#peek().type === "field" && this.#peek().text !== "." && !this.#peek().spaced) {
      fields.push(this.#next().text.slice(1));
    }
    return { term, fields, offset: token.offset };
  }

  #term(token: Token): Term {
    const { type, text, offset } = token;
    if (type === "field") return { type: "dot" };
    if (type === "variable") return { type, name: this.#known(token) };
    if (type === "number") return { type: "constant", value: parseNumber(text, offset) };
    if (type === "string") return { type: "constant", value: unquote(text, offset) };
    if (type === "character") {
      const [character, extra] = unquote(text, offset);
      if (!character || extra) throw new Fault("single quotes hold one character; use double quotes", offset);
      return { type: "constant", value: BigInt(character.codePointAt(0) as number) };
    }
    if (text === "(") return { type: "pipeline", pipeline: this.#nested(() => this.#pipeline(")")) };
    if (type !== "word") throw unexpected(token, "a value");
    if (constants.has(text)) return { type: "constant", value: constants.get(text) };
    return { type: "function", name: text, definition: findFunction(text, offset) };
  }

  #known({ text, offset }: Token): string {
    if (!this.#variables.includes(text)) throw new Fault(`the variable ${truncate(text, 40)} is not declared`, offset);
    return text;
  }
}
