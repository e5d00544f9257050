import type { Matcher, RE2JS } from "re2js";
import { type Budget, checkLength } from "../limits.ts";
import { compilePattern } from "../regexp.ts";
import { define, type TemplateFunction, type TemplateFunctions } from "./define.ts";

/** Paid for whether or not it is cached, so that the outcome never depends on earlier templates. */
function compile(source: string, text: string, budget: Budget): RE2JS {
  // Ignoring case visits every character of a range, which beyond ASCII may be a hundred thousand.
  if (/\(\?[msU]*i/.test(source)) budget.spend(20_000 * (source.match(/-(\\x\{|[^\0-\x7f])/g)?.length ?? 0));
  const pattern = compilePattern(source);
  budget.spend(100 + 10 * source.length + pattern.programSize() * (4 + (text.length >> 3)));
  return pattern;
}

/** As in Go, an empty match that touches the match before it does not count. */
function* matches(source: string, text: string, budget: Budget): Iterable<Matcher> {
  const matcher = compile(source, text, budget).matcher(text);
  let previousEnd = -1;
  while (matcher.find()) {
    if (matcher.end() !== previousEnd) yield matcher;
    previousEnd = matcher.end();
    // Each search may read to the end of the text before it settles for a short match.
    budget.spend(10 + ((matcher.programSize() * (text.length - previousEnd)) >> 6));
  }
}

/** Fills in `$1`, `${1}`, `$name` and `$$`. */
function expand(replacement: string, matcher: Matcher): string {
  let length = 0;
  return replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return "$";
    const named = Object.hasOwn(matcher.namedGroups, name) ? matcher.namedGroups[name] : undefined;
    const group = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : named;
    const text = group !== undefined && group <= matcher.groupCount() ? (matcher.group(group) ?? "") : "";
    length += text.length;
    checkLength(length);
    return text;
  });
}

function replacer(fill: (replacement: string, matcher: Matcher) => string): TemplateFunction {
  return define(["string", "string", "string", "budget"], (source, text, replacement, budget) => {
    let result = "";
    let copied = 0;
    for (const matcher of matches(source, text, budget)) {
      budget.spend(replacement.length >> 2);
      result += text.slice(copied, matcher.start()) + fill(replacement, matcher);
      checkLength(result.length);
      copied = matcher.end();
    }
    return result + text.slice(copied);
  });
}

export const patternFunctions: TemplateFunctions = {
  regexMatch: define(["string", "string", "budget"], (source, text, budget) =>
    compile(source, text, budget).test(text),
  ),
  regexFind: define(["string", "string", "budget"], (source, text, budget) => {
    const matcher = compile(source, text, budget).matcher(text);
    return matcher.find() ? matcher.group() : "";
  }),
  regexFindAll: define(["string", "string", "int", "budget"], (source, text, most, budget) =>
    Array.from(matches(source, text, budget), (matcher) => matcher.group()).slice(0, most < 0 ? undefined : most),
  ),
  regexReplaceAll: replacer(expand),
  regexReplaceAllLiteral: replacer((replacement) => replacement),
  regexSplit: define(["string", "string", "int", "budget"], (source, text, most, budget) => {
    const parts: string[] = [];
    let start = 0;
    let end = 0;
    for (const matcher of matches(source, text, budget)) {
      if (parts.length === most - 1) break;
      end = matcher.start();
      if (matcher.end() > 0) parts.push(text.slice(start, end));
      start = matcher.end();
    }
    if (end < text.length || (text === "" && source !== "")) parts.push(text.slice(start));
    return most === 0 ? [] : parts;
  }),
  regexQuoteMeta: define(["string"], (text) => text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")),
};
