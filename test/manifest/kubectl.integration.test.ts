import { execFile } from "node:child_process";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { toJson } from "../../src/api/json.ts";
import { loadManifests } from "../../src/manifest/load.ts";
import { toYaml } from "../../src/manifest/print.ts";
import { folderOf } from "../subscription/render/support.ts";
import { findTools } from "../support/plane.ts";

let kubectl: string;
beforeAll(async () => {
  ({ kubectl } = await findTools());
}, 1_200_000);

/** JSON.parse would round these, and hide a difference. */
const parseExactly = (json) => JSON.parse(json.replace(/^(\s*(?:".*": )?)(-?\d{16,19})(,?)$/gm, '$1"integer $2"$3'));

/** The objects in a folder, as kubectl reads them without a server. */
function run(files) {
  const args = ["annotate", "--local", "--kubeconfig=/dev/null", "-o", "json", "-f", ".", "absent-"];
  const options = { cwd: folderOf(files).path, maxBuffer: 1 << 28 };
  return new Promise((resolve) =>
    execFile(kubectl, args, options, (_error, stdout, stderr) => {
      const objects = (stdout.match(/\{\n.*?\n\}\n/gs) ?? []).map(parseExactly);
      // Removing an annotation leaves an empty map behind.
      for (const { metadata } of objects) delete metadata.annotations;
      resolve({ objects, stderr });
    }),
  );
}

function ours(content) {
  const { manifests, errors } = loadManifests(Buffer.from(content), "a.yaml");
  expect(errors).toEqual([]);
  return manifests.map(({ object }) => parseExactly(toJson(object, 2)));
}

async function expectSame(contents) {
  const marker = `apiVersion: v1\nkind: Marker\nmetadata: {name: end}\n`;
  const numbered = (index, part) => `${String(index).padStart(4, "0")}${part}.yaml`;
  const files = Object.values(contents).flatMap((content, index) => [
    [numbered(index, "a"), content],
    [numbered(index, "b"), marker],
  ]);
  const { objects, stderr } = await run(Object.fromEntries(files));
  expect(stderr).toBe("");
  for (const [title, content] of Object.entries(contents)) {
    const theirs = objects.splice(0, objects.findIndex(({ kind }) => kind === "Marker") + 1).slice(0, -1);
    expect.soft(ours(content), title).toEqual(theirs);
  }
}

const head = (name = "a") => `apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: ${name}\n`;
const withSpec = (text) => `${head()}spec:\n${text.replace(/^(?=.)/gm, "  ")}\n`;
const json = (name, more) => JSON.stringify({ apiVersion: "v1", kind: "Widget", metadata: { name }, ...more });
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const text = `${withSpec("a: héllo 🙂\nb: |\n  one\n  two\nc: >\n  one\n  two")}---\n${head("b")}`;

const scalars =
  `yes no on off y n Y N Yes NO oN tRUE True ~ null Null nULL = 0644 0o644 0O644 089 0_8 1_000 _1 1__ 0x1F 0X1f 0x_1 -0x1f
  0b101 -0b11 0b2 0b-1 0o-7 +1 -0 -0.0 00 1. .5 -.5 +.5 ._5 .5_0 1_0.5 1e3 1E+3 1e-3 e3 1e . .e3 123e4567 1e400 1e-400 1.10 1.2.3 12:30 12:30:45
  190:20:30.15 2001-01-01 2001-01-01T10:00:00Z 2001-1-1 9007199254740993 -9223372036854775808 9223372036854775807 0x7fffffffffffffff
  99999999999999999999999 .Nan inf NaN 100m 1Gi 50%`.split(/\s+/);

test("files that kubectl reads give the same objects", () =>
  expectSame({
    ...Object.fromEntries(scalars.map((scalar) => [`the value ${scalar}`, withSpec(`a: ${scalar}`)])),
    keys: withSpec("yes: a\noff: b\n0644: c\n1e6: d\n1.50: e\n0x10: f\n1e-7: g\n2001-01-01: h\n3.14159265358979: i"),
    tags: withSpec(
      'a: !!str 1\nb: !!int "2"\nc: !!float 3\nd: !!binary aGk=\ne: !own 5\nf: !!bool "yes"\ng: !!null ""\nh: !!timestamp 2001-01-01',
    ),
    "a merge": withSpec("a: &a {x: 1, z: 1}\nb:\n  <<: *a\n  z: 2"),
    "a merge after a key": withSpec("a: &a {x: 1}\nb:\n  x: 2\n  <<: *a"),
    "two merges, and a list of them": withSpec(
      "a: &a {x: 1}\nb: &b {x: 2}\nc:\n  <<: *a\n  <<: *b\nd:\n  <<: [*a, *b]",
    ),
    "a quoted merge key": withSpec('"<<": {x: 1}\na: <<'),
    "an anchor used again": withSpec("a: &x 1\nb: *x\nc: &x 2\nd: *x\n*x : e"),
    "150 aliases": withSpec(`a: &a [1]\nb: [${Array(150).fill("*a")}]`),
    "repeated keys": `${withSpec("a: {x: 1}\na: {z: 2}")}kind: Gadget\n`,
    "keys that JavaScript treats specially": withSpec("__proto__: {a: 1}\nconstructor: 2"),
    "separators with comments": `--- # first\n${head()}---   \n${head("b")}--- #third\n${head("c")}`,
    "dashes in a block scalar": withSpec("a: |\n  one\n  ---\n  two\nb: '---'"),
    "empty documents": `---\n---\n# nothing\n---\n${head()}---\nnull\n---\n`,
    "a document after three dots": `${head()}...\n${head("dropped")}---\n${head("b")}...\n`,
    "block scalars": withSpec("a: |+\n  x\n\nb: |-\n  x\nc: >-\n  x\n\n   y\n  z\nd: |2\n    x\ne: |\nf: x\n  y"),
    "a block scalar with no final newline": withSpec("a: |\n  x").trimEnd(),
    "a kept block scalar before a separator": `${withSpec("a: |+\n  x\n")}---\n${head("b")}`,
    escapes: withSpec(`a: "\\x41\\u00e9\\U0001F642\\t\\e\\0\\N\\_\\ "\nb: 'it''s'\nc: "it\\'s"\nd: "x\\\n  y"`),
    "a blank line after an escaped line break": withSpec('a: "x\\\n\n  y"'),
    "a block of spaces alone": withSpec("a: |2\n   \nb: 1"),
    "a comment in the first column before a value": `${head()}a:\n#c\n  x\nb: 1\n`,
    "quoted text continued without indent": withSpec("a: \"one\ntwo\"\nb: 'one\n\nthree'"),
    "a list continued without indent": `${head()}spec:\n  a: [\n1,\n  2\n]\n  b: {\n  c: 1\n  }\n`,
    "a comment that touches a quote or a bracket": withSpec('a: "x"#c\nb: x#c\nc: [1]#c'),
    "tabs that are no indent": withSpec("a:\t1\t# c\nb: x\ty"),
    "flow collections": withSpec('a: {b, c: , "d":1, e: [f: 1, 2,], g: http://x/y}'),
    "explicit keys and empty values": withSpec("? a\n: 1\nb:\nc:\n-\n- - 1"),
    "a List": `apiVersion: v1\nkind: List\nitems:\n- ${json("a")}\n- ${json("b")}\n`,
    "an empty List": "apiVersion: v1\nkind: List\nitems: []\n",
    "a typed list": "apiVersion: v1\nkind: WidgetList\nitems:\n- metadata: {name: a}\n",
    "any kind with items": `${head()}items:\n- ${json("b")}\n`,
    JSON: json("a", { spec: { a: "é\u2028/", b: 1e21, c: null, d: "yes" } }),
    "JSON with tabs and escapes": json("a").replace(
      /\}$/,
      ',\n\t"spec":\t{"a":"\\/\\ud83d\\ude42","b":9007199254740993,"c":1.0}\n}',
    ),
    "JSON objects in a row": `${json("a")}\n${json("b")}${json("c")}`,
    "JSON documents": `${json("a")}\n---\n${json("b")}\n`,
    "a byte order mark": `\ufeff${text}`,
    "JSON with a byte order mark": `\ufeff${json("a")}`,
    CRLF: text.replaceAll("\n", "\r\n"),
    "UTF-16": utf16(text.replaceAll("\n", "\r\n")),
    "big-endian UTF-16": utf16(text).swap16(),
    "an indented file": withSpec("a: 1").replace(/^/gm, "  "),
  }));

test("files that kubectl refuses for good reason are refused, with a line", async () => {
  const specs = [
    "a: {{ x }}",
    "~: 1",
    "[a]: 1",
    "a: .inf",
    "a: .nan",
    "a: *b",
    "a: &a [*a]",
    "<<: 1",
    "a: b: c",
    'a:\n- "x" b: c',
    'a: "x',
    "a: [1",
    'a: "\\q"',
    "a: @x",
    "a: !!int x",
  ];
  const contents = [...specs.map(withSpec), `${head()}spec:\n\ta: 1\n`, "apiVersion: v1\n"];
  const { stderr } = await run(Object.fromEntries(contents.map((content, index) => [`case${index}.yaml`, content])));
  for (const [index, content] of contents.entries()) {
    expect.soft(stderr, content).toContain(`case${index}.yaml`);
    expect.soft(loadManifests(Buffer.from(content), "a.yaml").errors[0]?.origin.line, content).toBeGreaterThan(0);
  }
});

describe("at random", () => {
  const pieces = [..."0011789abefxoXBE_.+-:", "0x", "0o", "0b", "e+", "yes", "No", "null", "922337203685477580"];
  const scalar = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 7 })
    .map((parts) => parts.join(""))
    .filter((each) => each !== "-" && !each.endsWith(":"));

  test("unquoted values have kubectl's types", async () => {
    const samples = [...new Set(fc.sample(scalar, { seed: 11, numRuns: 8000 }))];
    const content = withSpec(samples.map((each) => `"is ${each}": ${each}`).join("\n"));
    const { objects, stderr } = await run({ "a.yaml": content });
    expect(stderr).toBe("");
    expect(ours(content)[0].spec).toEqual(objects[0].spec);
  });

  test("what we print, kubectl and we read back as it was", async () => {
    const odd = fc.constantFrom(
      ..." \t\n\r#:-'\"\\|>&*!%@`{}[],?~a\u0085\u2028\u00a0\ufeff\u007f\u0000",
      "---",
      "...",
      "<<",
    );
    const string = fc.oneof(
      scalar,
      fc.constantFrom(...scalars),
      fc.string({ unit: odd }),
      fc.string({ unit: "grapheme" }),
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(string, string, fc.integer(), fc.boolean(), fc.constantFrom(null, 0.5, 1e21, 1e-7)),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(string, tie("value"), { maxKeys: 3, noNullPrototype: true }),
      ),
    }));
    const objects = fc.sample(value, { seed: 12, numRuns: 1500 }).map((spec) => JSON.parse(json("a", { spec })));
    const printed = objects.map(toYaml);
    for (const [index, content] of printed.entries()) expect(ours(content), content).toEqual([objects[index]]);
    const theirs = await run({ "a.yaml": printed.join("---\n") });
    for (const [index, content] of printed.entries())
      expect(theirs.objects[index], theirs.stderr + content).toEqual(objects[index]);
  });
});
