import { describe, expect, test } from "vitest";
import { limits } from "../../src/manifest/limits.ts";
import { loadManifests, loadPaced } from "../../src/manifest/load.ts";
import { describeRemark } from "../../src/manifest/manifest.ts";
import { toYaml } from "../../src/manifest/print.ts";

const load = (content) => loadManifests(Buffer.from(content), "a.yaml");
const errorOf = (content) => load(content).errors.map(describeRemark).join("\n");
const head = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n";

test("unquoted labels and annotations become the text that was written", () => {
  const [{ object }] = load(
    `${head}  labels: {a: 1.10, b: yes, c: 0644, d: }\n  annotations: {e: true}\ndata: {f: 1.10}`,
  ).manifests;
  expect(object.metadata).toEqual({
    name: "a",
    labels: { a: "1.10", b: "yes", c: "0644", d: "" },
    annotations: { e: "true" },
  });
  expect(object.data.f).toBe(1.1);
});

test("objects, list items, repeated keys and skipped documents carry their lines", () => {
  const { manifests, warnings, skipped } = load(
    `# note\n${head}  name: b\n---\nreplicas: 1\n---\napiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: c}\n- metadata: {name: d}`,
  );
  expect(manifests.map(({ object, origin }) => `${object.metadata.name}:${origin.line}`)).toEqual([
    "b:2",
    "c:13",
    "d:14",
  ]);
  expect([...warnings, ...skipped].map(describeRemark)).toEqual([
    'a.yaml:6: the key "name" is repeated; the last one wins',
    "a.yaml:8: skipped: not a Kubernetes object",
  ]);
});

test("integers beyond a double keep every digit through printing", () => {
  expect(toYaml(load(`${head}n1: 9223372036854775807`).manifests[0].object)).toContain("n1: 9223372036854775807\n");
});

test.each([
  ["a directive", `%YAML 1.1\n---\n${head}`],
  ["content after the dashes", "--- {apiVersion: v1, kind: Secret, metadata: {name: a}}"],
  ["an escaped slash", `${head}a: "\\/"`],
  ["a tab after a dash, and a line of tabs", `${head}a:\n-\tb\n\t\n`],
  [
    "a List in a List",
    "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}}]}]}",
  ],
  ["UTF-16 without a mark", Buffer.from(head, "utf16le")],
  ["carriage returns alone", head.replaceAll("\n", "\r")],
])("%s is read, though kubectl refuses it", (_title, content) => {
  expect(load(content)).toMatchObject({
    errors: [],
    manifests: [{ object: { kind: "Secret", metadata: { name: "a" } } }],
  });
});

test.each([
  ["kind: Secret", "a.yaml:1: apiVersion is missing"],
  ["apiVersion: v1", "a.yaml:1: kind is missing"],
  ["apiVersion: v1\nkind: List\nitems: {}", "a List needs items"],
  ["apiVersion: v1\nkind: List\nitems: [private]", "every item of a list must be an object"],
  ["apiVersion: v1\nkind: Job\nmetadata: {generateName: a-}", "set metadata.name"],
  [head.replace("name: a", "name: 1"), "metadata.name must be text"],
  [`${head}  labels: {a: [private]}`, "metadata.labels.a must be text"],
  [`${head}a: private: private`, "a.yaml:5: invalid YAML"],
  [`${head}a: "\\private"`, "a.yaml:5: invalid YAML"],
  [`${head}a: *private`, "a.yaml:5: this alias has no anchor"],
  [`${head}a: |private`, "a.yaml:5: invalid YAML"],
  [`${head}a: !private! x`, "a.yaml:5: invalid YAML"],
  [`${head}a: "x" private`, "a.yaml:5: invalid YAML"],
  [`${head}a: {{ private }}`, "a.yaml:5: a key must be text"],
  [`${head}<<<<<<< private\na: 1\n=======\na: 2\n>>>>>>> main`, "a.yaml:5: invalid YAML: this marks a merge conflict"],
  [`\`\`\`yaml\n${head}\`\`\``, "a.yaml:1: invalid YAML: this is a Markdown code fence"],
  [head.replace("kind: ", "kind:\u00a0"), "a.yaml:2: invalid YAML: this line has a non-breaking space"],
  [
    '// private\n{"apiVersion": "v1", "kind": "Secret"}',
    "a.yaml:1: invalid YAML: neither YAML nor JSON has // comments",
  ],
  ['{\n  "apiVersion": "v1",\n  "kind": "Secret"\n  "data": "private"\n}', "a.yaml:4: invalid JSON: check the commas"],
  ['[{"kind": "Secret" "data": "private"}]', "a.yaml:1: invalid JSON: check the commas"],
  ['{"kind": "C:\\private"}', "a.yaml:1: invalid JSON: unknown escape sequence"],
  ['{"kind": "Secret"}\n---\nkind:\n\tprivate: 1', "a.yaml:4: invalid YAML"],
  [Buffer.from(`${head}a: private\xe9`, "latin1"), "a.yaml:5: this is not UTF-8"],
])("%j is an error that quotes no value", (content, message) => {
  expect(errorOf(content)).toContain(message);
  expect(errorOf(content)).not.toContain("private");
});

describe("limits", () => {
  const bomb = Array.from(
    { length: 30 },
    (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}, *a${level}]`,
  );
  test.each([
    ["size", () => Buffer.alloc(limits.fileBytes + 1, head), "larger than 16 MiB"],
    ["brackets", () => `${head}a: ${"[".repeat(1_000_000)}`, "nest more than 200 deep"],
    ["dashes", () => `${head}a:\n${"- ".repeat(1_000_000)}`, "nest more than 200 deep"],
    ["aliases", () => `${head}a0: &a0 x\n${bomb.join("\n")}`, "aliases expand to more than 8 MiB"],
    ["long aliases", () => `${head}a: &a ${"x".repeat(100_000)}\nb: [${Array(100).fill("*a")}]`, "aliases expand"],
    ["tokens", () => `${head}a: [${"1,".repeat(2_000_000)}]`, "more than 1500000 tokens"],
  ])("on %s refuse the file", (_title, content, message) => {
    expect(errorOf(content())).toContain(message);
  });

  test("leave room for a large real file", () => {
    const properties = Array.from({ length: 10_000 }, (_, index) => `  key${index}: ${"words ".repeat(20)}`);
    expect(Object.keys(load(`${head}data:\n${properties.join("\n")}`).manifests[0].object.data)).toHaveLength(10_000);
  });
});

test("a paced load yields after each document, and reads the same", async () => {
  const bytes = Buffer.from("---\napiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n".repeat(50));
  let pauses = 0;
  expect(await loadPaced(bytes, "many.yaml", () => void pauses++)).toEqual(loadManifests(bytes, "many.yaml"));
  expect(pauses).toBe(50);
});
