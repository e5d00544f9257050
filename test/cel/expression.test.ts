import { expect, test } from "vitest";
import { CelBudget } from "../../src/cel/cost.ts";
import { CelCompiler, CelError } from "../../src/cel/expression.ts";
import { toCel } from "../../src/cel/values.ts";
import { failing, holding, notHolding, self } from "./expressions.ts";

const compiler = new CelCompiler({ variables: ["self"] });
const evaluate = (source, value = self, budget = new CelBudget()) =>
  compiler.compile(source, "bool").evaluate(new Map([["self", toCel(value)]]), { budget });

test.each([
  ...holding,
  `'{"a": [1, {"constructor": true}]}'.parseJSON().a[1].constructor && '{"n": 2}'.parseJSON().n == 2`,
  "hasConditions({'conditions': [1]}) && !hasConditions(self) && !hasConditions(1)",
  "has(self.?labels.constructor) && !has(self.?absent.key)",
])("%s holds", (source) => expect(evaluate(source)).toBe(true));

test.each(notHolding)("%s does not hold", (source) => expect(evaluate(source)).toBe(false));

test.each(failing)("%s is an error", (source) => {
  compiler.compile(source, "bool");
  expect(() => evaluate(source)).toThrow(CelError);
});

test.each([
  ["frobnicate(self)", "unknown function frobnicate"],
  ["true || self.name.shout()", "unknown function shout"],
  ["format.dns1123Label().validate(self.name).hasValue()", "unknown function validate"],
  ["self.tags.all(at, tag, true)", "unknown function all with 3 arguments"],
  ["startMetering(true)", "unknown function startMetering"],
  ["other == 1", "unknown variable: other"],
  ["self.name ==", "at character 13"],
  ["1 + 1", "it must give a bool, not int"],
  ["'a'.matches(1)", "'string.matches(int)'"],
  ["self.name.matches('(?=a)')", "the regular expression is not valid"],
  [`${"(".repeat(200)}true${")".repeat(200)}`, "maxDepth"],
  [`'${"a".repeat(9000)}' == ''`, "longer than 8192 characters"],
])("%s is refused before it runs", (source, message) => {
  expect(() => compiler.compile(source, "bool")).toThrow(message);
});

test("a result of another type is an error", () => {
  expect(() => evaluate("self.name")).toThrow("it must give a bool");
});

const large = { list: Array.from({ length: 5000 }, (_, index) => index), text: "a".repeat(200_000) };
const doubling = (start, double) =>
  `cel.bind(x, ${start}, ${`cel.bind(x, ${double}, `.repeat(40)}x == x${")".repeat(41)}`;

test.each([
  ["nested loops", "self.list.all(a, self.list.all(b, self.list.all(c, true)))"],
  ["loops whose errors are absorbed", "self.list.exists(a, self.list.exists(b, self.absent)) || true"],
  ["a search in each turn", "self.list.all(a, a in self.list)"],
  ["a string that doubles", doubling("'ab'", "x + x")],
  ["a list that doubles by sharing", doubling("dyn([1])", "dyn([x, x])")],
  ["a long separator", "self.list.map(a, 'a').join(self.text) == ''"],
  ["a replacement that multiplies", "self.text.replace('a', self.text) == ''"],
  ["a search for a long text", "self.text.lastIndexOf(self.text.substring(100000) + 'b') == 0"],
  ["many matches in a long text", "self.text.findAll('a(.*b)?').size() == 0"],
  ["the outermost call", "self.text.contains(self.text)"],
  ["a new pattern in each turn", "self.list.all(a, !'a'.matches('b{100}' + string(a)))"],
  ["a pattern of wide ranges that ignore case", `'a'.matches(r'(?i)${"[B-\\x{1E942}]".repeat(200)}')`],
  ["a pattern that repeats a long group", `'a'.matches('(${"ab".repeat(1000)})(?i){1000}')`],
  ["sets", "sets.contains(self.list, self.list)"],
])("the cost limit ends %s", (_name, source) => {
  expect(() => evaluate(source, large)).toThrow("it exceeds the cost limit of 1000000");
  expect(evaluate("true")).toBe(true);
});

test("one pass over a large value is within the limit, and no pattern backtracks", () => {
  expect(evaluate("self.list.all(a, a < size(self.list) && self.list[0] == 0)", large)).toBe(true);
  expect(evaluate("(self.text.substring(0, 5000) + '!').matches('^(a+)+$')", large)).toBe(false);
  expect(() => evaluate("duration(self.text) > duration('1s')", large)).toThrow("the duration is too long");
});

test("a pattern is paid for once, and ordinary ones fit a Placement's limit", () => {
  expect(evaluate("self.list.all(a, string(a).matches('^[0-9]{1,4}$'))", large)).toBe(true);
  const host = String.raw`'Eu-1.example'.matches(r'(?i)^[\pLа-я0-9-]{1,63}(\.[a-z0-9-]{1,63}){0,8}$')`;
  expect(evaluate(host, self, new CelBudget(50_000))).toBe(true);
});

test("expressions can share a budget", () => {
  const budget = new CelBudget(30_000);
  expect(evaluate("self.list.all(a, true)", large, budget)).toBe(true);
  expect(() => evaluate("self.list.all(a, self.list.size() > 0)", large, budget)).toThrow("cost limit of 30000");
});
