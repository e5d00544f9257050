import { RE2JS } from "re2js";
import { RecentlyUsed } from "../../../api/collections.ts";
import { messageOf } from "../../../api/problem.ts";
import { truncate } from "../../../api/text.ts";
import { Fault, templateLimits } from "./limits.ts";

const mostInstructions = 20_000;
const compiled = new RecentlyUsed<string, RE2JS>(5 * mostInstructions, (pattern) => 1000 + pattern.programSize());

/** A regular expression in Go's syntax, which matches in time linear in the text. Throws a Fault. */
export function compilePattern(source: string): RE2JS {
  const most = templateLimits.patternCharacters;
  if (source.length > most) throw new Fault(`the regular expression is longer than ${most} characters`);
  const known = compiled.get(source);
  if (known) return known;
  try {
    const pattern = RE2JS.compile(source);
    if (pattern.programSize() > mostInstructions) throw new Error("it repeats too much");
    compiled.set(source, pattern);
    return pattern;
  } catch (error) {
    const why = messageOf(error).replace("error parsing regexp: ", "");
    throw new Fault(`the regular expression is not valid: ${truncate(why, 120)}`);
  }
}
