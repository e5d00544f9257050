import { toJson } from "../../src/api/json.ts";
import { finish } from "../../src/manifest/documents.ts";
import { parseAnyYaml } from "../../src/manifest/parse/any-yaml.ts";
import { parseJson } from "../../src/manifest/parse/json.ts";
import { parseSimpleYaml } from "../../src/manifest/parse/simple-yaml.ts";

/** Everything that a caller can see, as text, since the order of keys goes into digests. */
function describe({ values, warnings, aliasBytes, lineOf }) {
  const itemLines = (value) =>
    Array.isArray(value?.items) ? value.items.map((item) => [lineOf(Object(item)), itemLines(item)]) : [];
  const all = { values, warnings, aliasBytes, itemLines: values.map(({ value }) => itemLines(value)) };
  return toJson(all);
}

/** What a fast parser and the full one make of a text. Undefined if no fast parser takes it. */
export function parseBothWays(text) {
  const fast = finish(parseJson(text)) ?? finish(parseSimpleYaml(text));
  if (!fast) return undefined;
  try {
    return { fast: describe(fast), full: describe(finish(parseAnyYaml(text))) };
  } catch (error) {
    return { fast: describe(fast), full: String(error) };
  }
}
