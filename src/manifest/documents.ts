import { parseAnyYaml } from "./parse/any-yaml.ts";
import { parseJson } from "./parse/json.ts";
import type { Documents, Steps } from "./parse/parsed.ts";
import { parseSimpleYaml } from "./parse/simple-yaml.ts";

export type { Documents, Steps };

/** Parses YAML or JSON text to the values that kubectl would get. Throws a SyntaxProblem. */
export function parseDocuments(text: string): Documents {
  return finish(parseInSteps(text));
}

export function finish<T>(steps: Steps<T>): T {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** The first two parsers are only faster. They give what the last would, and leave it every error and warning. */
export function* parseInSteps(text: string): Steps<Documents> {
  return (yield* parseJson(text)) ?? (yield* parseSimpleYaml(text)) ?? (yield* parseAnyYaml(text));
}
