import { truncate } from "../../../api/text.ts";
import { Version } from "../../../manifest/helm-version.ts";
import { show } from "./format.ts";
import { invoke } from "./functions/define.ts";
import { versionMethod } from "./functions/versions.ts";
import { Budget, checkDepth, checkLength, Fault } from "./limits.ts";
import type { Block, Branch, Operand, PipelineNode, Statement, Template } from "./syntax.ts";
import { isNil, isTrue, sortedEntries, typeName, type Value, weigh } from "./values.ts";

type Jump = "break" | "continue" | undefined;
/** An argument is evaluated on demand, because `and` and `or` stop early. */
type Argument = () => Value;

export function execute(template: Template, data: Value, missingKeyFails: boolean): string {
  return new Execution(template, missingKeyFails).render(data);
}

function located(error: unknown, offset: number): unknown {
  if (error instanceof Fault) error.offset ??= offset;
  return error;
}

class Execution {
  readonly #template: Template;
  readonly #missingKeyFails: boolean;
  readonly #budget = new Budget();
  #variables: { readonly name: string; value: Value }[] = [];
  #output = "";
  #depth = 0;

  constructor(template: Template, missingKeyFails: boolean) {
    this.#template = template;
    this.#missingKeyFails = missingKeyFails;
  }

  render(data: Value): string {
    this.#call(this.#template.body, data);
    return this.#output;
  }

  #call(body: Block, dot: Value): void {
    const outer = this.#variables;
    this.#variables = [{ name: "$", value: dot }];
    this.#block(body, dot);
    this.#variables = outer;
  }

  #block(block: Block, dot: Value): Jump {
    checkDepth(this.#depth++, "blocks and calls of templates are nested");
    const known = this.#variables.length;
    let jump: Jump;
    for (const statement of block) {
      try {
        this.#budget.spend(1);
        jump = this.#statement(statement, dot);
      } catch (error) {
        throw located(error, statement.offset);
      }
      if (jump) break;
    }
    this.#variables.length = known;
    this.#depth--;
    return jump;
  }

  #statement(statement: Statement, dot: Value): Jump {
    switch (statement.type) {
      case "text":
        return this.#write(statement.text);
      case "action": {
        const value = this.#pipeline(statement.pipeline, dot);
        if (statement.pipeline.variables.length > 0) return undefined;
        weigh(value, this.#budget);
        return this.#write(isNil(value) ? "<no value>" : show(value));
      }
      case "template": {
        const body = this.#template.defined.get(statement.name);
        if (!body) throw new Fault(`the template "${truncate(statement.name, 40)}" is not defined`);
        this.#call(body, statement.pipeline && this.#pipeline(statement.pipeline, dot));
        return undefined;
      }
      case "break":
      case "continue":
        return statement.type;
      default: {
        const known = this.#variables.length;
        const jump = this.#branch(statement, dot);
        this.#variables.length = known;
        return jump;
      }
    }
  }

  #write(text: string): undefined {
    checkLength(this.#output.length + text.length);
    this.#output += text;
  }

  #branch({ type, pipeline, body, otherwise }: Branch, dot: Value): Jump {
    const value = this.#pipeline(pipeline, dot);
    if (type !== "range") {
      return isTrue(value) ? this.#block(body, type === "with" ? value : dot) : this.#block(otherwise, dot);
    }
    const [item, key] = pipeline.variables.map((name) => this.#variable(name)).reverse();
    if (key && typeof value === "bigint") throw new Fault("a range over a number has one variable");
    let empty = true;
    for (const [position, element] of this.#iterations(value)) {
      this.#budget.spend(1);
      empty = false;
      if (key) key.value = position;
      if (item) item.value = element;
      if (this.#block(body, element) === "break") break;
    }
    return empty ? this.#block(otherwise, dot) : undefined;
  }

  *#iterations(value: Value): Iterable<[Value, Value]> {
    if (Array.isArray(value)) for (const [index, item] of value.entries()) yield [BigInt(index), item];
    else if (typeof value === "bigint") for (let index = 0n; index < value; index++) yield [index, index];
    else if (value instanceof Map) {
      weigh([...value.keys()], this.#budget);
      yield* sortedEntries(value);
    } else if (!isNil(value)) throw new Fault(`range needs a list, a map or an int, not a ${typeName(value)}`);
  }

  #variable(name: string): { value: Value } {
    this.#budget.spend(this.#variables.length >> 3);
    const variable = this.#variables.findLast((each) => each.name === name);
    if (!variable) throw new Fault(`the variable ${truncate(name, 40)} is not declared`);
    return variable;
  }

  #pipeline({ commands, variables, declares }: PipelineNode, dot: Value): Value {
    let value: Value;
    for (const [index, [head, ...rest]] of commands.entries()) {
      const piped = value;
      this.#budget.spend(rest.length);
      const args = rest.map((operand) => (): Value => this.#operand(operand, dot, []));
      value = this.#operand(head, dot, index > 0 ? [...args, () => piped] : args) ?? undefined;
    }
    for (const name of variables) {
      if (declares) this.#variables.push({ name, value });
      else this.#variable(name).value = value;
    }
    return value;
  }

  #operand(operand: Operand, dot: Value, args: readonly Argument[]): Value {
    const { fields, offset } = operand;
    try {
      this.#budget.spend(1 + fields.length);
      let value = this.#term(operand, dot, fields.length === 0 ? args : []);
      for (const [index, name] of fields.entries()) {
        value = this.#field(value, name, index === fields.length - 1 ? args : []);
      }
      return value;
    } catch (error) {
      throw located(error, offset);
    }
  }

  #term({ term }: Operand, dot: Value, args: readonly Argument[]): Value {
    if (term.type === "function") return invoke(term.name, term.definition, args, this.#budget);
    if (args.length > 0) throw new Fault("only a function takes arguments");
    if (term.type === "constant") return term.value;
    if (term.type === "variable") return this.#variable(term.name).value;
    return term.type === "dot" ? dot : this.#pipeline(term.pipeline, dot);
  }

  #field(holder: Value, name: string, args: readonly Argument[]): Value {
    const method = holder instanceof Version && versionMethod(holder, name);
    if (method) return invoke(name, method, args, this.#budget);
    const field = `.${truncate(name, 40)}`;
    if (holder !== undefined && !(holder instanceof Map)) {
      throw new Fault(`${holder === null ? "null" : `a ${typeName(holder)}`} has no field ${field}`);
    }
    if (holder && args.length > 0) throw new Fault(`${field} is not a function, so it takes no arguments`);
    if (this.#missingKeyFails && !holder?.has(name)) throw new Fault(`${field} does not exist`);
    return holder?.get(name);
  }
}
