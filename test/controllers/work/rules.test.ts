import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { matchesGlob } from "../../../src/api/glob.ts";
import { Problem } from "../../../src/api/problem.ts";
import { feedbackOf } from "../../../src/controllers/work/feedback.ts";
import { compileIgnoreFields } from "../../../src/controllers/work/ignore-fields.ts";
import { compileJsonPath } from "../../../src/controllers/work/json-path.ts";

describe("JSONPath", () => {
  const root = {
    a: { "b.c/d": 1, n: null },
    list: [
      { k: "x", n: 1, on: true },
      { k: "y]", n: 2 },
      { k: "z", n: 3, deep: { n: 4 } },
    ],
  };
  test.each([
    [".a.b\\.c/d", [1]],
    ["{.a['b.c/d']}", [1]],
    ["$.list[0].k", ["x"]],
    ["list[-1].k", ["z"]],
    [".list[*].n", [1, 2, 3]],
    [".list[1:].n", [2, 3]],
    [".list[::2].n", [1, 3]],
    [".list[0,2].k", ["x", "z"]],
    ['.list[?(@.k=="y]")].n', [2]],
    [".list[?(@.n >= 2)].k", ["y]", "z"]],
    [".list[?(@.on==true)].k", ["x"]],
    [".list[?(@.deep)].k", ["z"]],
    [".list..n", [1, 2, 3, 4]],
    [".absent.deeper[3]", []],
    [".a.constructor", []],
  ])("%s", (path, values) => {
    expect(compileJsonPath(path)(root).map(({ value }) => value)).toEqual(values);
  });

  test.each([".a[", ".a[x]", ".a b", ".a[?(k)]", ".a[?(@.k==)]", ".a[::0]"])("%s is refused", (path) => {
    expect(() => compileJsonPath(path)).toThrow(Problem);
  });

  test("any text gives matches or a Problem", () => {
    const text = fc
      .array(fc.constantFrom(...".[]?()@*'\"\\:,=<-1 ", "list", "n", "..", "[?(@"), { maxLength: 40 })
      .map((parts) => parts.join(""));
    fc.assert(
      fc.property(text, (path) => {
        try {
          return Array.isArray(compileJsonPath(path)(root));
        } catch (error) {
          return error instanceof Problem;
        }
      }),
      { seed: 1, numRuns: 3000 },
    );
  });
});

test("a star matches as a regular expression's would", () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  fc.assert(
    fc.property(
      text("a", "b", "*"),
      text("a", "b"),
      (pattern, name) => matchesGlob(pattern, name) === new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name),
    ),
    { seed: 1, numRuns: 2000 },
  );
});

describe("ignoreFields", () => {
  const body = {
    spec: {
      replicas: 1,
      containers: [
        { name: "a", image: "git-a" },
        { name: "b", image: "git-b" },
      ],
    },
  };
  const live = {
    spec: {
      containers: [
        { name: "sidecar", image: "s" },
        { name: "a", image: "live-a" },
        { name: "b", image: "live-b" },
      ],
    },
  };
  test.each([
    [{ jsonPaths: ['.spec.containers[?(@.name=="b")].image'] }, [1, "git-a", "live-b"]],
    [{ jsonPaths: [".spec.containers[*].image"] }, [1, "live-a", "live-b"]],
    [{ jqPathExpressions: ['.spec.containers[] | select(.name == "a") | .image'] }, [1, "live-a", "git-b"]],
    [{ jsonPointers: ["/spec/replicas"] }, [undefined, "git-a", "git-b"]],
    [{ jsonPointers: ["/spec/containers/0/image"] }, [1, "live-a", "git-b"]],
  ])("%j", (rule, expected) => {
    const { spec } = compileIgnoreFields([{ condition: "OnSpokePresent", ...rule }]).adjust(body, live);
    expect([spec.replicas, ...spec.containers.map(({ image }) => image)]).toEqual(expected);
  });
});

describe("feedback", () => {
  const ask = (object, path, version) =>
    feedbackOf(object, [{ type: "JSONPaths", jsonPaths: [{ name: "v", path, version }] }]);
  const thing = {
    apiVersion: "example.com/v1",
    kind: "Thing",
    metadata: { name: "t" },
    status: { on: false, half: 0.5, nothing: null },
  };
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, data: { password: "aHVudGVyMg==" } };
  test.each([
    [thing, ".status.on", undefined, { type: "Boolean", boolean: false }, undefined],
    [thing, ".status.nothing", undefined, undefined, undefined],
    [thing, ".status.half", undefined, undefined, "not an integer"],
    [thing, ".status.on", "v2", undefined, "version is not v2"],
    [secret, ".metadata.name", undefined, { type: "String", string: "s" }, undefined],
    [secret, "..password", undefined, undefined, "never reported"],
  ])("%#: %j", (object, path, version, value, error) => {
    const { values, errors } = ask(object, path, version);
    expect([values[0]?.fieldValue, errors]).toEqual([value, error ? [expect.stringContaining(error)] : []]);
  });
});
