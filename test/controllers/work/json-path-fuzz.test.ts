import fc from "fast-check";
import { expect, test } from "vitest";
import { Problem } from "../../../src/api/problem.ts";
import { compileJsonPath, compileJsonPointer } from "../../../src/controllers/work/json-path.ts";

const seeds = (process.env.FLEETSYNC_SEEDS ?? "1").split(",").map(Number);
const check = (property, numRuns) => {
  for (const seed of seeds) fc.assert(property, { seed, numRuns });
};

const key = fc.oneof(
  fc.constantFrom("a", "b", "0", "*", "__proto__", "length"),
  fc.string({ unit: fc.constantFrom(..."ab./~[]'\"\\ ,:@$*{}"), minLength: 1, maxLength: 4 }),
);
const { document } = fc.letrec((tie) => ({
  document: fc.dictionary(key, tie("value"), { minKeys: 1, maxKeys: 3 }),
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(1, "a", true, null),
    tie("document"),
    fc.array(tie("value"), { maxLength: 3 }),
  ),
}));

function* places(value, location = []) {
  if (location.length > 0) yield { location, value };
  if (typeof value !== "object" || value === null) return;
  for (const [name, child] of Array.isArray(value) ? value.entries() : Object.entries(value))
    yield* places(child, [...location, name]);
}

const spelled = (location, spell) =>
  location.map((step) => (typeof step === "number" ? `[${step}]` : spell(step))).join("");

test.each([
  ["dots", (location) => compileJsonPath(`{${spelled(location, (name) => `.${name.replace(/\W/g, "\\$&")}`)}}`)],
  ["brackets", (location) => compileJsonPath(spelled(location, (name) => `['${name.replace(/['\\]/g, "\\$&")}']`))],
  [
    "a pointer",
    (location) =>
      compileJsonPointer(
        location.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join(""),
      ),
  ],
])("every value of any document can be named with %s", (_, compile) => {
  check(
    fc.property(document, (root) => {
      for (const place of places(root)) expect(compile(place.location)(root)).toEqual([place]);
    }),
    300,
  );
});

test("whatever a path matches is where the match says", () => {
  const steps = [
    ".a",
    ".b",
    ".*",
    "..",
    "..a",
    "[*]",
    "[-1]",
    "[0,0]",
    "[1:]",
    "[::2]",
    "[?(@.a)]",
    '[?(@..b=="a")]',
    "[?(@>0)]",
    "[?(@[?(@)])]",
  ];
  const step = fc.oneof({ arbitrary: fc.constantFrom(...steps), weight: 9 }, key);
  let matched = 0;
  const property = fc.property(document, fc.array(step, { maxLength: 4 }), (root, path) => {
    try {
      for (const { location, value } of compileJsonPath(path.join(""))(root)) {
        expect(location.reduce((holder, name) => Object.getOwnPropertyDescriptor(holder, name).value, root)).toBe(
          value,
        );
        matched++;
      }
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
    }
  });
  check(property, 2000);
  expect(matched).toBeGreaterThan(500);
});

const nested = (depth) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);

test.each([
  ["the deepest object that an API server stores", "..", nested(9999)],
  ["filters that search within a search", "..[?(@..[?(@..a)])]", nested(150)],
  ["a long union on a long list", `[${":,".repeat(500)}:]`, Array(50_000).fill(0)],
])("%s is refused, in place of exhausting the stack, time or memory", (_, path, root) => {
  expect(() => compileJsonPath(path)(root)).toThrow(Problem);
});
