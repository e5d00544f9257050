import fc from "fast-check";
import { expect, test } from "vitest";
import { renderTemplate } from "../../../../src/controllers/topology/template/index.ts";
import { accepted, data, refused } from "./cases.ts";
import { renderWithGo } from "./oracle.ts";

function renderHere(source) {
  try {
    return renderTemplate(source, data);
  } catch (error) {
    return String(error);
  }
}

async function expectSameAsGo(sources) {
  const results = await renderWithGo(sources);
  expect(results).toHaveLength(sources.length);
  const pairs = sources.map((source, index) => ({ source, go: results[index], ours: renderHere(source) }));
  expect(pairs.filter(({ go, ours }) => go !== ours).slice(0, 10)).toEqual([]);
}

test("the action language and every family of functions give what Go gives", () => expectSameAsGo(accepted));

test("what Go refuses is refused, with a place", () => {
  for (const source of refused) expect(renderHere(source), source).toMatch(/^Problem: line 1, column \d+: /);
});

const seeds = (process.env.FLEETSYNC_SEEDS ?? "1").split(",").map(Number);
const oneOf = (text) => fc.constantFrom(...text.split(" "));

test.each(seeds)("random formats, numbers and version constraints give what Go gives (seed %i)", (seed) => {
  const float = fc
    .oneof(
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.integer({ min: -9999, max: 9999 }).map((n) => n / 8),
    )
    .map((value) => value.toExponential());
  const directive = (verbs) =>
    fc
      .tuple(
        fc.subarray([..."+- 0"]),
        fc.constantFrom("", "1", "9"),
        fc.constantFrom("", ".0", ".2", ".17"),
        oneOf(verbs),
      )
      .map(([flags, ...rest]) => `%${flags.join("")}${rest.join("")}`);
  const printf = fc
    .oneof(
      fc.tuple(directive("v e f g G"), float),
      fc.tuple(directive("v d x X o b"), fc.integer().filter(Boolean)),
      fc.tuple(
        directive("v s q"),
        fc.string({ unit: fc.constantFrom(...'aZ "\\\n\0é\u00a0☃😀') }).map((text) => JSON.stringify(text)),
      ),
    )
    .map(([format, value]) => `{{ printf "${format}" ${value} }}`);
  const term = fc
    .tuple(
      oneOf("= != > < >= <= ~ ^ "),
      oneOf("0 1 v1 1.x 0.0 0.1 1.1 1.1.x 0.0.0 0.0.1 0.1.1 1.1.1 *"),
      oneOf("-0 -rc.1  "),
    )
    .map((parts) => parts.join(""));
  const version = fc
    .tuple(fc.array(fc.nat(2), { minLength: 3, maxLength: 3 }), oneOf("-rc.1 -beta +b  "))
    .map(([numbers, suffix]) => numbers.join(".") + suffix);
  const comparison = fc
    .tuple(fc.array(term, { minLength: 1, maxLength: 2 }), fc.constantFrom(" ", ", ", " || "), version)
    .map(([terms, separator, given]) => `{{ semverCompare "${terms.join(separator)}" "${given}" }}`);
  const samples = fc.sample(fc.oneof(printf, comparison), { seed, numRuns: 600 });
  return expectSameAsGo(samples);
});
