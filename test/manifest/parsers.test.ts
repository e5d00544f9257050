import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseDocuments } from "../../src/manifest/documents.ts";
import { parseBothWays } from "./parsers.ts";
import { misreadByYaml, texts } from "./texts.ts";

const seeds = (process.env.FLEETSYNC_SEEDS ?? "1").split(",").map(Number);

test.each(seeds)(
  "whatever a fast parser takes, it reads as the full one does (seed %i)",
  (seed) => {
    const samples = fc.sample(texts, { seed, numRuns: 2000 }).filter((text) => !misreadByYaml.test(text));
    const taken = samples.map((text) => ({ text, ...parseBothWays(text) })).filter(({ fast }) => fast);
    expect(taken.filter(({ fast, full }) => fast !== full)).toEqual([]);
    expect(taken.length).toBeGreaterThan(samples.length / 8);
  },
  180_000,
);

test.each([
  ["maps, lists and comments", "# c\na:\n  b: [1, yes]\n  c:\n  - 'd' # e\n"],
  ["block scalars", "a: |\n  b\n    c\nd: >-\n  e\n  f\n"],
  ["lines of text that look like syntax", "a: |\n  \tb\n  ? c\nd: 'e\n  : f'\n"],
  ["documents, some empty", "---\n---\na: 1\n--- # c\n\nb: 2\n---"],
  ["a List", "items:\n- a: 1\n\n- {b: 2}\n- items:\n  - c: 3\n"],
  ["unquoted labels", "metadata:\n  labels: {a: 1.10, b: }\n"],
  ["a List in JSON", '\n{"rules": [{}],\n"items": [\n{"a": "\\\\", "b": "\\"{:"},\n\t{"b": {}}]}\n'],
  ["JSON objects in a row", '{"a": 1}{"a": 2}\n{"a": 3}'],
  [
    "JSON with a long integer and a label that is a number",
    '{"a": 9007199254740993, "metadata": {"labels": {"a": 1.10}}}',
  ],
])("a fast parser takes %s", (_title, text) => {
  const { fast, full } = parseBothWays(text);
  expect(fast).toBe(full);
});

test.each([
  ["a repeated key", "a: 1\na: 2"],
  ["a repeated key in JSON", '{"a": {"b": 1, "b": 2}}'],
  ["an anchor", "a: &a 1"],
  ["a tag", "a: !!str 1"],
  ["a merge", "<<: {a: 1}"],
  ["a key that follows a list's item on its line", 'a:\n- "x" b: c'],
  ["an explicit key that follows a list's item on its line", 'a:\n- "x"?\n  b\n'],
  ["spaces that end a kept block", "a: |+\n\n "],
  ["an indented start marker", "# c\n ---\na: 1\n"],
  ["deep JSON", `${'{"a":'.repeat(300)}1${"}".repeat(300)}`],
])("the full parser is left %s", (_title, text) => {
  expect(parseBothWays(text)).toBeUndefined();
});

test.each([
  ["JSON", (quoted) => `{"a": ${quoted}}`],
  ["simple YAML", (quoted) => `a: ${quoted}`],
  ["other YAML", (quoted) => `a: &a ${quoted}`],
])("a quoted string in %s takes about a byte a character", (_title, wrap) => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const heap = () => {
    collect();
    return process.memoryUsage().heapUsed;
  };
  const text = Buffer.from(wrap(JSON.stringify("ab\n".repeat(200_000)))).toString();
  const before = heap();
  const { values } = parseDocuments(text);
  expect(heap() - before).toBeLessThan(4 * text.length);
  expect(values[0].value.a).toHaveLength(600_000);
});
