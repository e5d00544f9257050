import fc from "fast-check";
import { expect, test } from "vitest";
import { Problem } from "../../../../src/api/problem.ts";
import { functions } from "../../../../src/controllers/topology/template/functions/index.ts";
import { checkTemplate, renderTemplate } from "../../../../src/controllers/topology/template/index.ts";
import { accepted, data } from "./cases.ts";

test("a missing key prints as in Go, or fails where that is asked for", () => {
  expect(renderTemplate("{{ .a }} {{ .a.b }} {{ .n }}", { n: null })).toBe("<no value> <no value> <no value>");
  expect(() => renderTemplate("{{ .a.b }}", { a: {} }, { missingKey: "error" })).toThrow(".b does not exist");
  expect(() => renderTemplate("{{ .n.b }}", { n: null })).toThrow("null has no field .b");
});

test.each([
  ["a\n  {{ toYaml . }}", 'line 2, column 6: the function "toYaml" is not defined'],
  ["{{ if false }}{{ now }}{{ end }}", 'line 1, column 18: the function "now" is not available'],
  ["\n\n{{ range .list }}", "line 3, column 1: this range has no {{end}}"],
  ["{{ .name |\r\n  upper | repeat .three }}", "line 2, column 11: repeat: argument 1 must be an int, but is of type"],
  ["{{ eq .three 3 }}", "write 1.0 for 1, or convert it with int"],
  ["{{ .map.k-1 }}", 'write index . "a-b"'],
  ['{{ b64dec "*" }}', "not base64"],
])("%j fails with its place and cause", (source, message) => {
  expect(() => renderTemplate(source, data)).toThrow(message);
});

test("a template can be checked without data", () => {
  expect(() => checkTemplate('{{ fail "only when rendered" }}')).not.toThrow();
  expect(() => checkTemplate("{{ lookup }}")).toThrow('"lookup"');
});

test("nothing of JavaScript can be reached, and the data stays as it was", () => {
  const given = structuredClone(data);
  const source = `{{ .constructor }} {{ .map.__proto__ }} {{ hasKey . "toString" }}
{{- $_ := set .map "__proto__" (dict "polluted" 1) }} {{ merge (dict) (fromJson "{\\"__proto__\\":{\\"polluted\\":1}}") }}`;
  expect(renderTemplate(source, given)).toBe("<no value> <no value> false map[__proto__:map[polluted:1]]");
  expect(() => renderTemplate('{{ (semver "1.0.0").constructor }}', {})).toThrow("has no field");
  expect({}.polluted).toBeUndefined();
  expect(given).toEqual(data);
});

test.each([
  ["a long source", "a".repeat(300_000), "longer than"],
  ["deep parentheses", `{{ ${"(".repeat(50_000)} }}`, "100 deep"],
  ["deep blocks", "{{ if 1 }}".repeat(20_000), "100 deep"],
  ["endless recursion", '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "100 deep"],
  ["an endless loop", "{{ range 9999999999 }}{{ end }}", "steps"],
  ["much output", "{{ range 999999 }}0123456789{{ end }}", "longer than"],
  ["a doubling string", '{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}', "longer than"],
  ["a doubling list", "{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ toJson $l }}", "steps"],
  ["a map that holds itself", '{{ $d := dict }}{{ set $d "d" $d }}', "holds itself"],
  ["a huge repeat", '{{ repeat 9999999999 "a" }}', "longer than"],
  ["a huge sequence", "{{ until 9999999999 }}", "steps"],
  ["a huge width", '{{ printf "%999999999d" 1 }}', "longer than"],
  ["a width for each item", '{{ printf "%999999d" (until 9999) }}', "steps"],
  ["a huge replacement", '{{ $s := repeat 99999 "a" }}{{ replace "a" $s $s }}', "longer than"],
  ["a quadratic search", "{{ uniq (until 99999) }}", "steps"],
  ["a long text sought in a longer", '{{ contains (repeat 99999 "a") (repeat 999999 "a") }}', "steps"],
  ["a huge pattern", `{{ regexMatch "${"a{1000}".repeat(30)}" "" }}`, "repeats too much"],
])("%s is refused", (_, source, message) => {
  expect(() => renderTemplate(source, {})).toThrow(message);
});

test("a pattern that would make a backtracking matcher hang just fails to match", () => {
  expect(renderTemplate('{{ regexMatch "^(a+)+$" (print (repeat 5000 "a") "b") }}', {})).toBe("false");
});

function outcomesOf(arbitrary, numRuns) {
  const outcomes = { rendered: 0, refused: 0 };
  const property = fc.property(arbitrary, (source) => {
    try {
      expect(typeof renderTemplate(source, data)).toBe("string");
      outcomes.rendered++;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      expect(error.message).toMatch(/^line \d+, column \d+: ./);
      outcomes.refused++;
    }
  });
  for (const seed of (process.env.FLEETSYNC_SEEDS ?? "1").split(","))
    fc.assert(property, { seed: Number(seed), numRuns });
  return outcomes;
}

test("a damaged template gives a result or a clean error", () => {
  const piece = fc.oneof(
    fc.constantFrom(..."{{ }} {{- -}} ( ) | := $ . \" ` ' \\ /* end else , % -".split(" ")),
    fc.string({ unit: "binary", maxLength: 2 }),
  );
  const edits = fc.array(fc.tuple(fc.nat(400), fc.nat(6), piece), { minLength: 1, maxLength: 3 });
  const damaged = fc.tuple(fc.constantFrom(...accepted), edits).map(([source, changes]) =>
    changes.reduce((text, [place, removed, added]) => {
      const at = place % (text.length + 1);
      return text.slice(0, at) + added + text.slice(at + removed);
    }, source),
  );
  const { rendered, refused } = outcomesOf(damaged, 800);
  expect(Math.min(rendered, refused)).toBeGreaterThan(25);
});

test("any function with any arguments gives a result or a clean error", () => {
  const byKind = {
    int: ["0", "1", "-1", "7", "400", "9223372036854775807", "-9223372036854775808"],
    string: ['""', ".text", ".version", '"%*.*[2]d%c%9.400f"', '"(a*)*|$1"', '"[[1]]"', '"__proto__"', '">1 ||"'],
    list: [".list", ".none", ".pools", ".numbers"],
    dict: [".map", "$", "(dict)"],
    other: ["nil", "true", ".missing", "1e308", "-1e-320", "(mulf 1e308 1e308)", "(round 1 400)", '(semver "1.2")'],
  };
  const anything = fc.constantFrom(...Object.values(byKind).flat());
  const argument = (kind) => {
    if (kind === "rest" || kind === "lazy") return fc.array(anything, { maxLength: 4 }).map((all) => all.join(" "));
    if (kind === "budget") return fc.constant("");
    return byKind[kind] ? fc.oneof({ arbitrary: fc.constantFrom(...byKind[kind]), weight: 9 }, anything) : anything;
  };
  const calls = [...functions].map(([name, { parameters }]) =>
    fc.tuple(...parameters.map(argument)).map((args) => `{{ ${name} ${args.join(" ")} }}`),
  );
  const { rendered, refused } = outcomesOf(fc.oneof(...calls), 2000);
  expect(Math.min(rendered, refused)).toBeGreaterThan(125);
});
