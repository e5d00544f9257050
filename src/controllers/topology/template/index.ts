import { Problem } from "../../../api/problem.ts";
import { execute } from "./execute.ts";
import { Fault, templateLimits } from "./limits.ts";
import { parse } from "./parser.ts";
import { fromJson } from "./values.ts";

export interface TemplateOptions {
  /** Go's `missingkey=error`, which naming templates use. Otherwise a missing key prints as `<no value>`. */
  readonly missingKey?: "error";
}

/** Go's text/template with Sprig's functions. Throws a Problem that starts with the line and column. */
export function renderTemplate(source: string, data: unknown, { missingKey }: TemplateOptions = {}): string {
  return explained(source, () => execute(parse(source), fromJson(data), missingKey === "error"));
}

/** Throws what `renderTemplate` would throw whatever the data: bad syntax, or an unknown function or variable. */
export function checkTemplate(source: string): void {
  explained(source, () => parse(source));
}

function explained<T>(source: string, run: () => T): T {
  try {
    const most = templateLimits.sourceCharacters;
    if (source.length > most) throw new Fault(`the template is longer than ${most} characters`);
    return run();
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const lines = source.slice(0, error.offset ?? 0).split("\n");
    const column = [...(lines.at(-1) as string)].length + 1;
    throw new Problem("InvalidTemplate", `line ${lines.length}, column ${column}: ${error.message}`, { cause: error });
  }
}
