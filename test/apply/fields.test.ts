import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { withoutClashes } from "../../src/apply/fields/clashes.ts";
import { contestedFields } from "../../src/apply/fields/contested.ts";
import { leftoverLists, withEmptyListRecord } from "../../src/apply/fields/empty-lists.ts";
import { leaves } from "../../src/apply/fields/field-sets.ts";
import { formatListPath, indexedPathsAt, parseListPath } from "../../src/apply/fields/list-paths.ts";
import { absorbEntries, entriesInVersion } from "../../src/apply/fields/managed-fields.ts";
import { fieldsDeclaredIn, merge } from "../../src/apply/fields/merge.ts";
import { withHandOffs } from "../../src/apply/rules/hand-off.ts";

const item = (name, fields = {}) => ({ [`k:{"name":"${name}"}`]: { ".": {}, "f:name": {}, ...fields } });
const entry = (manager, fieldsV1, rest) => ({
  manager,
  operation: "Update",
  apiVersion: "example.com/v1",
  fieldsV1,
  ...rest,
});
const widget = (spec, metadata) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { name: "w", ...metadata },
  spec,
});

describe("the client-side merge", () => {
  const [a, b, theirs] = [{ name: "a", value: "1" }, { name: "b" }, { name: "theirs" }];
  const ours = { "f:gone": {}, "f:selector": {}, "f:env": { ...item("a"), ...item("b") } };
  const known = { ...ours, "f:env": { ...ours["f:env"], ...item("theirs") } };

  test.each([
    ["removes our fields and keeps others'", { gone: 1, other: 1 }, {}, { other: 1 }],
    ["removes anyone's field for a null", { other: 1 }, { other: null }, {}],
    ["replaces an atomic map", { selector: { x: 1 } }, { selector: { y: 1 } }, { selector: { y: 1 } }],
    ["replaces a list without keys", { args: ["x", "y"] }, { args: ["z"] }, { args: ["z"] }],
    ["removes our items and keeps others'", { env: [theirs, a, b] }, { env: [a] }, { env: [a, theirs] }],
    ["keeps what others added to an item", { env: [{ ...a, more: 1 }] }, { env: [a] }, { env: [{ ...a, more: 1 }] }],
    [
      "keeps repeated keys in Git's order",
      { env: [a] },
      { env: [a, b, { name: "a" }] },
      { env: [a, b, { name: "a" }] },
    ],
    ["ends a repeat", { env: [a, { name: "a", more: 1 }] }, { env: [a] }, { env: [a] }],
  ])("%s", (_name, live, declared, merged) => {
    expect(merge(live, declared, ours, known)).toEqual(merged);
  });

  test("a port without a protocol is the TCP one", () => {
    const fields = { 'k:{"port":53,"protocol":"UDP"}': { ".": {} } };
    const udp = { port: 53, protocol: "UDP" };
    expect(merge([udp], [{ port: 53 }], {}, fields)).toEqual([{ port: 53 }, udp]);
  });

  test("a field that was merged in is removed by the next merge that lacks it, and no other is", () => {
    const maps = (keys) =>
      fc.dictionary(
        fc.constantFrom(...keys),
        fc.oneof(fc.nat(), fc.dictionary(fc.constantFrom("x", "y"), fc.nat(), { minKeys: 1 })),
      );
    const property = fc.property(maps(["a", "b"]), maps(["a", "b"]), maps(["c", "d"]), (first, second, others) => {
      const live = merge(widget(others), widget(first));
      expect(merge(live, widget(second), fieldsDeclaredIn(widget(first)))).toEqual(widget({ ...others, ...second }));
    });
    fc.assert(property, { seed: 11 });
  });
});

test.each([
  [
    "a forbidden default",
    "s.rolling",
    "Forbidden",
    { s: { type: 1, rolling: 1, other: 1 } },
    { s: { type: 1 } },
    { s: { type: 1, other: 1 } },
  ],
  ["an item's other alternative", "v[0].a", "Forbidden", { v: [{ a: 1, b: 1 }] }, { v: [{ a: 1 }] }, { v: [{ a: 1 }] }],
  [
    "only the item with the same name",
    "p[1].name",
    "Duplicate",
    { p: [{ name: 1 }, { name: 1, port: 2 }, { name: 2 }] },
    { p: [{ name: 1 }] },
    { p: [{ name: 1 }, { name: 2 }] },
  ],
  ["nothing for Git's own forbidden field", "s.a", "Forbidden", { s: { a: 1, b: 1 } }, { s: { a: 1 } }, undefined],
  [
    "nothing for Git's own duplicate",
    "p[1].name",
    "Duplicate",
    { p: [{ name: 1 }, { name: 1 }] },
    { p: [{ name: 1 }, { name: 1 }] },
    undefined,
  ],
  [
    "nothing for another's invalid value",
    "s.replicas",
    "Invalid",
    { s: { min: 5, replicas: 1 } },
    { s: { min: 5 } },
    undefined,
  ],
])("a clash removes %s", (_name, field, reason, merged, declared, resolved) => {
  const result = withoutClashes(merged, declared, [{ field, reason: `FieldValue${reason}` }]);
  expect(result === merged ? undefined : result).toEqual(resolved);
});

describe("ignore-fields in lists", () => {
  const declared = [
    { name: "a.example", value: "git" },
    { name: "b", value: "git" },
    { name: "new", value: "git" },
  ];
  const live = [
    { name: "theirs", value: "live" },
    { name: "b", value: "live" },
    { name: "a.example", value: "live" },
  ];

  test.each([
    ["spec.items[*].value", ["live", "live", "git"], ["0", "1", "2"]],
    ["spec.items[name=a.example].value", ["live", "git", "git"], ["0"]],
    ["spec.items[b].value", ["git", "live", "git"], ["1"]],
    ["spec.items[name=theirs]", ["git", "git", "git", "live"], []],
    ["spec.absent[*].value", ["git", "git", "git"], []],
  ])("%s", (path, values, indexes) => {
    const body = widget({ items: declared }, { annotations: { "fleetsync.io/ignore-fields": path } });
    const { spec } = withHandOffs(body, widget({ items: live }), false);
    expect(spec).toEqual({ items: values.map((value) => expect.objectContaining({ value })) });
    expect(withHandOffs(body, undefined, false)).toEqual(body);
    expect(indexedPathsAt(body, parseListPath(path)).map((steps) => steps[2])).toEqual(indexes);
    expect(formatListPath(parseListPath(path))).toBe(path);
  });

  test("an ignored field is no part of the fingerprint", () => {
    const fields = (a) => ({ "f:items": { ...item("a", a), ...item("b", { "f:value": {} }) } });
    const without = (path) =>
      [fields({}), fields({ "f:value": {} })].map((each) => leaves(each, [parseListPath(path)]).join());
    expect(new Set(without("items[a].value")).size).toBe(1);
    expect(new Set(without("items[b].value")).size).toBe(2);
  });
});

test("a contested field is one that differs and is no longer ours", () => {
  const managedFields = [
    entry("fleetsync", { "f:spec": { "f:cpu": {}, "f:items": item("a") } }, { operation: "Apply" }),
    entry("operator", { "f:spec": { "f:items": item("a", { "f:value": {} }) } }, { subresource: "status" }),
  ];
  const live = widget({ cpu: "1", items: [{ name: "a", value: 2 }] }, { managedFields });
  expect(
    contestedFields(widget({ cpu: "1000m", removed: 1, items: [{ name: "a", value: 1 }] }), live, "fleetsync"),
  ).toEqual([
    { path: "spec.removed", manager: undefined },
    { path: "spec.items[name=a].value", manager: "operator" },
  ]);
});

test.each([
  ["Flux's, although we adopted the object earlier", "kustomize-controller", { "f:spec": { "f:a": {} } }, true],
  ["those of a merge that was cut short", "fleetsync-merge", { "f:spec": { "f:a": {} } }, true],
  ["not kubectl's later edits", "kubectl-edit", { "f:spec": { "f:a": {} } }, false],
  ["not Argo CD's status on its own kinds", "argocd-application-controller", { "f:status": { "f:a": {} } }, false],
  ["not Flux's finalizers", "helm-controller", { "f:metadata": { "f:finalizers": { 'v:"x"': {} } } }, false],
])("a write absorbs %s", (_name, manager, fields, isAbsorbed) => {
  const managedFields = [entry("fleetsync", {}, { operation: "Apply" }), entry(manager, fields)];
  const entries = absorbEntries(widget({}, { managedFields }), { manager: "fleetsync", except: [] });
  expect(entries).toEqual(
    isAbsorbed ? [expect.objectContaining({ manager: "fleetsync", fieldsV1: fields })] : undefined,
  );
});

test("one manager's entries in two versions become one", () => {
  const managedFields = [
    entry("operator", { "f:a": {} }, { apiVersion: "example.com/v1beta1" }),
    entry("operator", { "f:b": {} }),
  ];
  expect(entriesInVersion(widget({}, { managedFields }), "example.com/v1")).toEqual([
    entry("operator", { "f:a": {}, "f:b": {} }),
  ]);
});

describe("empty lists", () => {
  const annotations = { "apps.open-cluster-management.io/hosting-subscription": "shop/app" };
  const recordOf = (object) => withEmptyListRecord(object).metadata.annotations["fleetsync.io/empty-lists"];
  const managedFields = [entry("fleetsync", { "f:spec": { "f:parts": { ...item("a"), ...item("b") } } })];
  const [a, b] = [{ name: "a" }, { name: "b", tags: [] }];

  test.each([
    ["one that is dropped", { x: [] }, {}, { x: [] }, ["spec.x"]],
    ["one that becomes null", { x: [] }, { x: null }, { x: [] }, ["spec.x"]],
    ["the map that held only them", { m: { x: [], y: [] } }, {}, { m: { x: [], y: [] } }, ["spec.m"]],
    [
      "one in an item",
      { parts: [b] },
      { parts: [{ name: "b" }] },
      { parts: [{ ...a, tags: [] }, b] },
      ["spec.parts.1.tags"],
    ],
    ["not one that is still declared", { x: [] }, { x: [] }, { x: [] }, []],
    ["not one that someone has filled", { x: [] }, {}, { x: [a] }, []],
    ["not one that Git never had", { x: [] }, {}, { theirs: [] }, []],
  ])("left over: %s", (_name, before, after, stored, paths) => {
    const record = recordOf(widget(before, { annotations }));
    const found = leftoverLists(record, widget(after), widget(stored, { managedFields }));
    expect(found.map(({ path }) => path.join("."))).toEqual(paths);
  });

  test("a built-in kind, and an object without any, get no record", () => {
    expect(recordOf({ ...widget({ x: [] }, { annotations }), apiVersion: "apps/v1" })).toBeUndefined();
    expect(recordOf(widget({ x: [a] }, { annotations }))).toBeUndefined();
  });
});
