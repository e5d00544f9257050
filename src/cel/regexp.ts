import { createRequire } from "node:module";
import type { RE2JS } from "re2js";
import { RecentlyUsed } from "../api/collections.ts";
import { messageOf } from "../api/problem.ts";
import { truncate } from "../api/text.ts";
import { defaultCostLimit } from "./cost.ts";
import { longestRegexp, regexpCost } from "./regexp-cost.ts";

const mostInstructions = 20_000;
const compiled = new RecentlyUsed<string, RE2JS>(5 * mostInstructions, (pattern) => 1000 + pattern.programSize());

/** A regular expression in Go's syntax, which matches in time linear in the text. Throws if it is invalid or too large. */
export function compileRegexp(source: string): RE2JS {
  if (source.length > longestRegexp)
    throw new Error(`the regular expression is longer than ${longestRegexp} characters`);
  const known = compiled.get(source);
  if (known) return known;
  const library: typeof import("re2js") = createRequire(import.meta.url)("re2js");
  try {
    if (regexpCost(source) > defaultCostLimit) throw new Error("it repeats too much, or has too many large classes");
    const pattern = library.RE2JS.compile(source);
    if (pattern.programSize() > mostInstructions) throw new Error("it repeats too much");
    compiled.set(source, pattern);
    return pattern;
  } catch (error) {
    const why = messageOf(error).replace("error parsing regexp: ", "");
    throw new Error(`the regular expression is not valid: ${truncate(why, 120)}`);
  }
}
