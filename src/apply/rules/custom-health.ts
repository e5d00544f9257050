import { z } from "zod";
import { groupKind, isKindName, type KubeObject, type ObjectRef } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";
import { CelBudget } from "../../cel/cost.ts";
import { CelCompiler, CelError, type CelExpression } from "../../cel/expression.ts";
import { toCel } from "../../cel/values.ts";
import { parseDocuments } from "../../manifest/documents.ts";
import { SyntaxProblem } from "../../manifest/manifest.ts";
import { withoutConfidential } from "./confidential.ts";
import { fieldsReadBy } from "./custom-health-fields.ts";
import { failed, type Health, healthy, progressing, type StatusField, unknown } from "./health-checks.ts";

/** Users' health rules: by `Kind.group`, YAML with Flux's `current`, `inProgress` and `failed`, in CEL. */

export type RuleTexts = Readonly<Record<string, string>>;

export interface CustomRule {
  readonly key: string;
  readonly text: string;
  /** Why it cannot be used. Its objects are then Unknown. */
  readonly problem?: string;
  /** What an agent that only sends feedback is asked for. Absent if the rule reads more than feedback can carry. */
  readonly reads: readonly StatusField[] | undefined;
  assess(object: KubeObject): Health;
}

/** Every Delivery carries them all. */
const mostCharacters = 32_768;

/** In place of the rules, when the hub cannot read them. Its text says why. No ConfigMap can have this key. */
const unreadableKey = "*";

const compiler = new CelCompiler({ variables: "any" });

const expression = z.union([z.string(), z.boolean()], "must be a CEL expression").transform(String);
const ruleSchema = z.strictObject(
  {
    current: expression,
    inProgress: expression.optional(),
    failed: expression.optional(),
    // These come along with an entry of Flux's healthCheckExprs.
    apiVersion: z.string().optional(),
    kind: z.string().optional(),
  },
  "must be a map with current, and optionally inProgress and failed",
);

/** In the order in which they are evaluated. The first that is true decides. */
const outcomes = {
  inProgress: progressing,
  failed,
  current: (): Health => healthy,
} as const;

type Step = { readonly name: keyof typeof outcomes; readonly expression: CelExpression<boolean> };

export class HealthRules {
  static readonly none = new HealthRules(undefined);

  /** Any kind may have a rule, so every object is Unknown. */
  static unreadable(why: string): HealthRules {
    return new HealthRules({ [unreadableKey]: why });
  }

  /** Absent if there are none. */
  readonly texts: RuleTexts | undefined;
  readonly #rules: ReadonlyMap<string, CustomRule>;

  constructor(texts: RuleTexts | undefined) {
    let room = mostCharacters;
    const entries = Object.entries(texts ?? {})
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([key, text]) => {
        const fits = text.length <= room;
        if (fits) room -= text.length;
        // An empty text is a broken rule wherever it is read.
        return [key, fits ? text : ""] as const;
      });
    this.texts = entries.length > 0 ? Object.fromEntries(entries) : undefined;
    this.#rules = new Map(entries.map(([key, text]) => [key, compileRule(key, text)]));
  }

  get(kind: Pick<ObjectRef, "group" | "kind">): CustomRule | undefined {
    return this.#rules.get(groupKind(kind)) ?? this.#rules.get(unreadableKey);
  }

  get problems(): string[] {
    return [...this.#rules.values()].flatMap(({ problem }) => problem ?? []);
  }
}

function compileRule(key: string, text: string): CustomRule {
  const broken = (problem: string): CustomRule => ({ key, text, problem, reads: [], assess: () => unknown(problem) });
  if (key === unreadableKey) return broken(`the health rules cannot be read: ${text}`);
  try {
    const steps = stepsOf(key, text);
    const reads = fieldsReadBy(steps.map(({ expression }) => expression.ast));
    return { key, text, reads, assess: (object) => assess(key, steps, object) };
  } catch (error) {
    return broken(`the health rule ${key} is broken: ${truncate(messageOf(error), 400)}`);
  }
}

function stepsOf(key: string, text: string): Step[] {
  if (!isKindName(key)) throw new Error("its key must be a Kind or Kind.group, as in Certificate.cert-manager.io");
  if (key === "Secret") throw new Error("a Secret's content is never read");
  if (!text.trim()) throw new Error(`it is empty, or the rules together have more than ${mostCharacters} characters`);
  const parsed = ruleSchema.safeParse(readYaml(text));
  const [issue] = parsed.error?.issues ?? [];
  if (issue?.code === "unrecognized_keys")
    throw new Error(`it takes current, inProgress and failed, not ${issue.keys[0]}`);
  if (!parsed.data) throw new Error(`${issue?.path[0]?.toString() ?? "it"} ${issue?.message}`);
  return (Object.keys(outcomes) as Step["name"][]).flatMap((name) => {
    const source = parsed.data[name];
    try {
      return source === undefined ? [] : [{ name, expression: compiler.compile(source, "bool") }];
    } catch (error) {
      throw new Error(`${name}: ${messageOf(error)}`, { cause: error });
    }
  });
}

function readYaml(text: string): unknown {
  try {
    return parseDocuments(text).values[0]?.value;
  } catch (error) {
    const place = error instanceof SyntaxProblem ? `line ${error.line}: ` : "";
    throw new Error(`${place}${messageOf(error)}; an expression with ": " or a leading "!" needs quotes`, {
      cause: error,
    });
  }
}

function assess(key: string, steps: readonly Step[], object: KubeObject): Health {
  const { managedFields: _, ...metadata } = object.metadata;
  // So that `has(status.phase)` is false, and no error, before there is a status.
  const variables = toCel({ ...object, metadata, status: object.status ?? {} }) as Map<string, unknown>;
  const budget = new CelBudget();
  for (const { name, expression } of steps) {
    try {
      if (expression.evaluate(variables, { budget })) return outcomes[name](`the health rule ${key} says ${name}`);
    } catch (error) {
      const why = `${name}: ${withoutConfidential(messageOf(error), object)}`;
      // A controller fills a status in step by step.
      const isEarly = error instanceof CelError && error.isMissingField;
      return isEarly
        ? progressing(`the health rule ${key} cannot tell yet: ${why}`)
        : unknown(`the health rule ${key} is broken: ${why}`);
    }
  }
  return progressing(`the health rule ${key} does not yet say current`);
}
