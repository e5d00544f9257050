// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the templates under test
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { VariableText } from "../../src/manifest/envsubst.ts";
import { SyntaxProblem } from "../../src/manifest/manifest.ts";

const values = new Map(Object.entries({ V: "a/b.c.d", U: "ÉA", EMPTY: "", AGAIN: "${V}$&", BIG: "a".repeat(100_000) }));
const lookup = (name) => values.get(name);
const substitute = (text) => new VariableText(text).substitute(lookup);

test.each([
  ["${V} ${ V }", "a/b.c.d a/b.c.d"],
  ["$V $$ $${V} $$${U} $ } \\/ {{ x }}", "$V $ ${V} $ÉA $ } \\/ {{ x }}"],
  ["${AGAIN}", "${V}$&"],
  ["${N=d} ${N:=d} ${N:-d} ${N:+d} ${N:?d} ${EMPTY:-d} ${U:+d} [${N}]", "d d d d d d ÉA []"],
  ['${N:="x"} ${N:=["1/2"]} ${N:-<${M:-${U}}>}', '"x" ["1/2"] <ÉA>'],
  ["${#U} ${V^} ${V^^} ${U,} ${U,,}", "3 A/b.c.d A/B.C.D éA éa"],
  ["${V:2} ${V:2:3} [${V:99}] ${V: -3}", "b.c.d b.c [] c.d"],
  ["${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V#x} ${V#[a-c]?}", "c.d d a/b.c a/b a/b.c.d b.c.d"],
  [
    "${V/./-} ${V//./-} ${V/#a/x} ${V/%d/x} ${V/#b/x} ${V//./} ${V/\\//:}",
    "a/b-c.d a/b-c-d x/b.c.d a/b.c.x a/b.c.d a/bcd a:b.c.d",
  ],
  ["${V/a/${AGAIN}}", "${V}$&/b.c.d"],
])("%s", (text, expected) => expect(substitute(text)).toBe(expected));

test("a variable's first use decides whether it is required", () => {
  const text = new VariableText("${Z} ${A:=} ${B:=x} ${B} ${C} ${C:=x} ${D/a/b} ${E:-${NESTED}} ${EMPTY} ${F^^} $${G}");
  expect(text.variables).toEqual(["A", "B", "C", "D", "E", "EMPTY", "F", "Z"]);
  expect(text.missing(lookup)).toEqual(["A", "C", "F", "Z"]);
});

test.each([
  ["a\n${V-d}", 2, "write ${V:-default}"],
  ["${V+d}", 1, "unknown way"],
  ["${N:-a\nb}\n${V:-x\n", 3, "not closed"],
  ["${}", 1, "variable's name"],
  ["${V:x}", 1, "whole numbers"],
  ["${N:-".repeat(10_000), 1, "20 deep"],
  ["${BIG}".repeat(200), 1, "larger than 16 MiB"],
  ["${BIG//a/${BIG}}", 1, "larger than 16 MiB"],
  ["${#BIG}".repeat(1000), 1, "too much work"],
  ["${BIG#${BIG}}", 1, "longer than 256"],
])("fault %# is refused with its line", (text, line, message) => {
  expect(() => substitute(text)).toThrow(expect.objectContaining({ line, message: expect.stringContaining(message) }));
});

const joined = (parts, maxLength) => fc.array(fc.constantFrom(...parts), { maxLength }).map((all) => all.join(""));

test("globs trim as they do in the shell", () => {
  const glob = joined(["a", "b", ".", "*", "*", "?", "[ab]", "[!a]", "[a-c]", "\\*"], 4);
  const cases = fc.sample(fc.tuple(joined([..."abc./*"], 7), fc.constantFrom("#", "##", "%", "%%"), glob), {
    seed: 1,
    numRuns: 1000,
  });
  const script = cases.map(([value, operator, pattern]) => `V='${value}'; echo "\${V${operator}${pattern}}"`);
  const ours = cases.map(([value, operator, pattern]) =>
    new VariableText(`\${V${operator}${pattern}}`).substitute(() => value),
  );
  expect(ours).toEqual(
    execFileSync("sh", { input: script.join("\n"), encoding: "utf8" })
      .split("\n")
      .slice(0, -1),
  );
});

test("any text gives a result or a clean error", () => {
  const seen = { substituted: 0, refused: 0 };
  const parts = ["${V", "${N", "${U", "${", "}", "}", "}", "$$", ":-", ...":=#%/^,\\[]*?- 1a\n$😀\ud800"];
  const property = fc.property(joined(parts, 12), (text) => {
    try {
      if (substitute(text) !== text) seen.substituted++;
    } catch (error) {
      if (!(error instanceof SyntaxProblem)) throw error;
      expect(error.line).toBeLessThanOrEqual(text.split("\n").length);
      seen.refused++;
    }
  });
  for (const seed of (process.env.FLEETSYNC_SEEDS ?? "1").split(","))
    fc.assert(property, { seed: Number(seed), numRuns: 2500 });
  expect(Math.min(seen.substituted, seen.refused)).toBeGreaterThan(75);
});

test("doubling every dollar sign protects any text", () => {
  const property = fc.property(
    joined([..."${}V:\\/\n"], 20),
    (text) => substitute(text.split("$").join("$$")) === text,
  );
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
