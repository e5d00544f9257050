import fc from "fast-check";
import { stringify } from "yaml";

const words = ["a", "b", "items", "metadata", "labels", "yes", "~", "1.10", "0644", "1e6", "-0", "__proto__", "<<"];
const marks = [..." \t\n\n#:-'\"\\|>&*!%@`{}[],?a1é\u00a0\u0085\u2028\ufeff", "  ", ": ", "- ", " #", "---", "..."];
const phrases = ["\n---\n", "\n  ", "\n    ", "|-", ">+", "|2", "\\n", "\\\n", "''", "a: ", '"a":', "9007199254740993"];

const string = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom(...words.slice(0, -2)) },
  { weight: 2, arbitrary: fc.string({ unit: fc.constantFrom("word", "word", " ", " ", "\n", "#", ":") }) },
  { weight: 1, arbitrary: fc.string({ unit: fc.constantFrom(...marks, ...words), maxLength: 4 }) },
);
const { map } = fc.letrec((tie) => ({
  map: fc.dictionary(string, tie("value"), { minKeys: 1, maxKeys: 3, noNullPrototype: true }),
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(string, string, fc.constantFrom(null, true, 1, -0.5, 1e21)),
    fc.array(tie("value"), { maxLength: 3 }),
    tie("map"),
  ),
}));
const object = fc.oneof(
  map,
  fc.record({ metadata: fc.record({ labels: map }) }),
  fc.record({ items: fc.array(map, { maxLength: 3 }) }),
);

const yamlStyle = fc.record({
  indent: fc.constantFrom(1, 2, 4),
  indentSeq: fc.boolean(),
  lineWidth: fc.constantFrom(0, 12, 80),
  minContentWidth: fc.constant(4),
  collectionStyle: fc.constantFrom("any", "any", "flow"),
  defaultKeyType: fc.constantFrom("PLAIN", "PLAIN", "QUOTE_DOUBLE"),
  defaultStringType: fc.constantFrom("PLAIN", "PLAIN", "QUOTE_DOUBLE", "QUOTE_SINGLE", "BLOCK_LITERAL", "BLOCK_FOLDED"),
  doubleQuotedMinMultiLineLength: fc.constantFrom(4, 40),
});
const objects = fc.array(object, { minLength: 1, maxLength: 2 });
const yaml = fc
  .tuple(objects, yamlStyle)
  .map(([all, style]) => all.map((each) => stringify(each, style)).join("---\n"));
const json = fc
  .tuple(objects, fc.constantFrom(0, 2, "\t"))
  .map(([all, indent]) => all.map((each) => JSON.stringify(each, undefined, indent)).join("\n"));

const edit = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom("", "", "", ...marks, ...phrases));

function edited(text, [position, removed, inserted]) {
  const at = position % (text.length + 1);
  return text.slice(0, at) + inserted + text.slice(at + removed);
}

/**
 * Where `yaml` departs from kubectl, so that it is no reference: a blank line after an escaped line break, a block of
 * spaces alone, and a comment in the first column before a value.
 */
export const misreadByYaml = /\\\n\s*\n|[|>][-+]?\d[-+]?.*\n+ +$|[:-] *\n\s*#/m;

/** YAML and JSON in many styles, most of it with a few typing mistakes, and some that is only punctuation. */
export const texts = fc.oneof(
  {
    weight: 4,
    arbitrary: fc
      .tuple(fc.oneof(yaml, yaml, json), fc.array(edit, { maxLength: 3 }))
      .map(([text, edits]) => edits.reduce(edited, text)),
  },
  { weight: 1, arbitrary: fc.string({ unit: fc.constantFrom(...marks, ...phrases) }).map((text) => `a: ${text}`) },
);
