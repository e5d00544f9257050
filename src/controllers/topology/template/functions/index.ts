import { truncate } from "../../../../api/text.ts";
import { Fault } from "../limits.ts";
import { builtinFunctions } from "./builtin.ts";
import { collectionFunctions } from "./collections.ts";
import type { TemplateFunction } from "./define.ts";
import { encodingFunctions } from "./encodings.ts";
import { numberFunctions } from "./numbers.ts";
import { patternFunctions } from "./patterns.ts";
import { textFunctions } from "./text.ts";
import { versionFunctions } from "./versions.ts";

const plain = {
  ...builtinFunctions,
  ...textFunctions,
  ...numberFunctions,
  ...collectionFunctions,
  ...encodingFunctions,
  ...patternFunctions,
  ...versionFunctions,
};

/** Sprig's `mustFirst` returns the error that `first` panics with, and a template fails on either. */
const withMustForm = `append push prepend first last rest initial reverse compact has without uniq slice chunk merge
  mergeOverwrite deepCopy toJson toPrettyJson toRawJson regexMatch regexFind regexFindAll regexReplaceAll
  regexReplaceAllLiteral regexSplit`.split(/\s+/);

export const functions: ReadonlyMap<string, TemplateFunction> = new Map([
  ...Object.entries(plain),
  ...withMustForm.map(
    (name) => [`must${name[0]?.toUpperCase()}${name.slice(1)}`, plain[name] as TemplateFunction] as const,
  ),
]);

const unrepeatable = /^(now|ago|date.*|htmlDate.*|rand.+|shuffle|uuidv4|env|expandenv|getHostByName|gen[A-Z].*)$/;

export function findFunction(name: string, offset: number): TemplateFunction {
  const found = functions.get(name);
  if (found) return found;
  const why = unrepeatable.test(name) ? "is not available, because its result would vary" : "is not defined";
  throw new Fault(`the function "${truncate(name, 40)}" ${why}`, offset);
}
