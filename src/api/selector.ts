import { Problem } from "./problem.ts";
import type { LabelSelector } from "./schema.ts";

export type Matcher = (labels: Readonly<Record<string, string>> | undefined) => boolean;

/** An empty selector matches everything. A malformed one throws a Problem that names `field`, and never matches nothing. */
export function compileSelector(selector: LabelSelector, field: string): Matcher {
  const equalities = Object.entries(selector.matchLabels ?? {}).map(([key, value]) => ({
    key,
    operator: "In",
    values: [value],
  }));
  const tests = [...equalities, ...(selector.matchExpressions ?? [])].map(({ key, operator, values = [] }): Matcher => {
    const takesValues = operator === "In" || operator === "NotIn";
    if (!takesValues && operator !== "Exists" && operator !== "DoesNotExist") {
      throw new Problem(
        "InvalidSelector",
        `${field}: the operator "${operator}" must be In, NotIn, Exists or DoesNotExist`,
      );
    }
    if (takesValues !== values.length > 0) {
      throw new Problem(
        "InvalidSelector",
        `${field}: the operator ${operator} takes ${takesValues ? "at least one value" : "no values"}`,
      );
    }
    const isPositive = operator === "In" || operator === "Exists";
    return (labels = {}) =>
      (Object.hasOwn(labels, key) && (!takesValues || values.includes(labels[key] as string))) === isPositive;
  });
  return (labels) => tests.every((matches) => matches(labels));
}

const requirement = /^(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([\w\s.,-]*)\))?$/;

/** Reads kubectl's spelling, such as `env=test,region in (eu,us),!edge`. Undefined if the text is not that. */
export function parseSelector(text: string): LabelSelector | undefined {
  if (text.length > 4096) return undefined;
  const matchExpressions: NonNullable<LabelSelector["matchExpressions"]> = [];
  for (const term of text.replace(/\s+/g, " ").split(/,(?![^(]*\))/)) {
    const [, not, key, equality, value = "", membership, list = ""] = requirement.exec(term.trim()) ?? [];
    if (!key || (not && (equality || membership))) return undefined;
    const values = equality ? [value] : list.split(",").map((item) => item.trim());
    const isNegated = equality === "!=" || membership === "notin";
    if (equality || membership) matchExpressions.push({ key, operator: isNegated ? "NotIn" : "In", values });
    else matchExpressions.push({ key, operator: not ? "DoesNotExist" : "Exists" });
  }
  return { matchExpressions };
}
