import { type Condition, type ConditionUpdate, findCondition } from "../../api/conditions.ts";
import { valueAt } from "../../api/field-path.ts";
import { groupKind, type KubeObject, refOf } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";
import { withoutConfidential } from "../../apply/rules/confidential.ts";
import type { CelBudget } from "../../cel/cost.ts";
import { CelCompiler } from "../../cel/expression.ts";
import { toCel } from "../../cel/values.ts";
import type { ManifestSettings } from "./configs.ts";
import { withoutSecretContent } from "./feedback.ts";

export type ConditionRule = NonNullable<ManifestSettings["conditionRules"]>[number];

export const complete = "Complete";

/** What one manifest's rules are evaluated on. */
export interface RuleSubject {
  readonly manifest: KubeObject;
  /** Absent if it does not exist, or has not been seen. */
  readonly object: KubeObject | undefined;
  /** It has run to its end, and may have been cleaned away since. */
  readonly wasComplete: boolean;
}

const rules = new CelCompiler({ variables: ["object"] });
const messages = new CelCompiler({ variables: ["object", "result"] });

/** The conditions of one manifest's `conditionRules`. They share the budget with the rest of their work's. */
export function ruleConditions(
  all: readonly ConditionRule[],
  subject: RuleSubject,
  budget: CelBudget,
): ConditionUpdate[] {
  const { manifest, object } = subject;
  const usesCel = all.some(({ type, messageExpression }) => type === "CEL" || messageExpression);
  const value = usesCel && object ? toCel(withoutSecretContent(object)) : undefined;
  const shown = (text: string): string => truncate(withoutConfidential(text, manifest), 1000);

  return all.map((rule): ConditionUpdate => {
    const { condition: type, celExpressions = [], messageExpression } = rule;
    const invalid = whyInvalid(rule, manifest);
    if (invalid) return { type, status: "False", reason: "ConditionRuleInvalid", message: invalid };
    let holds = type === complete && subject.wasComplete;
    try {
      if (rule.type !== "CEL") holds ||= hasEnded(object);
      else {
        const expressions = celExpressions.map((source) => rules.compile(source, "bool"));
        const variables = new Map([["object", value]]);
        holds ||= value !== undefined && expressions.every((each) => each.evaluate(variables, { budget }));
      }
    } catch (error) {
      const message = shown(`celExpressions: ${messageOf(error)}`);
      return { type, status: "False", reason: "ConditionRuleExpressionError", message };
    }
    let message = "";
    try {
      const variables = new Map([
        ["object", value],
        ["result", holds],
      ]);
      if (messageExpression && value)
        message = messages.compile(messageExpression, "string").evaluate(variables, { budget });
    } catch (error) {
      message = `messageExpression: ${messageOf(error)}`;
    }
    message = shown(message) || rule.message || `Manifest is ${holds ? "" : "not "}${type}`;
    return { type, status: holds ? "True" : "False", reason: "ConditionRuleEvaluated", message };
  });
}

function whyInvalid({ type, condition, celExpressions }: ConditionRule, manifest: KubeObject): string | undefined {
  if (type === "CEL") return celExpressions?.length ? undefined : "a rule of type CEL needs celExpressions";
  const isKnown = condition === complete && ["Job.batch", "Pod"].includes(groupKind(refOf(manifest)));
  return isKnown ? undefined : "the only well-known condition is Complete, for a Job or a Pod";
}

function hasEnded(object: KubeObject | undefined): boolean {
  if (object?.kind === "Pod") return ["Succeeded", "Failed"].includes(valueAt(object, ["status", "phase"]) as string);
  const conditions = valueAt(object, ["status", "conditions"]) as Condition[] | undefined;
  return ["Complete", "Failed"].some((ending) => findCondition(conditions, ending)?.status === "True");
}
