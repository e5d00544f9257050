import fc from "fast-check";
import { expect, test } from "vitest";
import { brokenRules, uncheckedRules } from "../../../../src/controllers/topology/variables/rules.ts";
import { violations, withDefaults } from "../../../../src/controllers/topology/variables/schema.ts";

const proxy = {
  type: "object",
  properties: {
    port: { type: "integer", default: 3128 },
    tls: { type: "object", properties: { verify: { type: "boolean", default: true } } },
  },
};

test.each([
  ["an absent variable without a default stays absent", proxy, undefined, undefined],
  ["a top-level default is itself filled in", { ...proxy, default: {} }, undefined, { port: 3128 }],
  ["only objects that are present are filled", proxy, { tls: {} }, { tls: { verify: true }, port: 3128 }],
  ["zero is a value", proxy, { port: 0 }, { port: 0 }],
  ["null is not", proxy, { port: null }, { port: 3128 }],
  ["items", { items: proxy }, [{}, { port: 1 }], [{ port: 3128 }, { port: 1 }]],
  ["values of a map", { additionalProperties: proxy }, { a: {} }, { a: { port: 3128 } }],
  ["unknown fields stay, to be reported", proxy, { port: 1, constructor: 2 }, { port: 1, constructor: 2 }],
])("defaults: %s", (_, schema, value, expected) => {
  const before = structuredClone(value);
  expect(withDefaults(schema, value)).toEqual(expected);
  expect(value).toEqual(before);
});

test.each([
  [{ type: "string" }, "1", 1, "v: must be of type string, not integer; put it in quotes"],
  [{ type: "integer" }, 2n ** 60n, 1.5, "v: must be of type integer, not number"],
  [{ type: "number" }, 1, null, "v: must be of type number, not null"],
  [{ type: "object" }, {}, [], "v: must be of type object, not array"],
  [{ "x-kubernetes-int-or-string": true }, "5%", true, "v: must be an integer or a string, not boolean"],
  [{ enum: ["a", { b: 1 }], additionalProperties: true }, { b: 1 }, "b", 'v: must be one of "a", {"b":1}'],
  [{ minLength: 2 }, "ab", "😀", "v: must have at least 2 characters"],
  [{ maxLength: 1 }, "😀", "ab", "v: must have at most 1 character"],
  [{ pattern: "(?i)^[[:alpha:]]+$" }, "Ab", "a1", "v: must match (?i)^[[:alpha:]]+$"],
  [{ format: "cidr" }, "fd00::/64", "10.0.0.0/33", "v: must have the format cidr"],
  [{ format: "date-time" }, "2024-02-29T10:00:00Z", "2023-02-29T10:00:00Z", "v: must have the format date-time"],
  [{ format: "hostname" }, "a.example", "a..example", "v: must have the format hostname"],
  [{ minimum: 1 }, 1, 0, "v: must be at least 1"],
  [{ minimum: 1, exclusiveMinimum: true }, 2, 1, "v: must be more than 1"],
  [{ maximum: 1 }, 1, 2, "v: must be at most 1"],
  [{ maximum: 1, exclusiveMaximum: true }, 0, 1, "v: must be less than 1"],
  [{ minItems: 1 }, [1], [], "v: must have at least 1 item"],
  [{ maxItems: 1 }, [1], [1, 2], "v: must have at most 1 item"],
  [
    { uniqueItems: true },
    [1, "1"],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
    "v: must not repeat an item",
  ],
  [{ items: proxy }, [{}], [{}, { port: "x" }], "v[1].port: must be of type integer, not string"],
  [{ ...proxy, required: ["port"] }, { port: 1 }, {}, "v.port: is required"],
  [proxy, {}, { toString: 1 }, "v.toString: is not in the schema, which has port, tls"],
  [{ ...proxy, minProperties: 1 }, { port: 1 }, {}, "v: must have at least 1 field"],
  [
    { ...proxy, "x-kubernetes-preserve-unknown-fields": true },
    { a: { b: 1 } },
    { tls: { a: 1 } },
    "v.tls.a: is not in the schema, which has verify",
  ],
  [{ additionalProperties: { type: "boolean" } }, { a: true }, { a: 1 }, "v.a: must be of type boolean, not integer"],
  [{ ...proxy, allOf: [{ required: ["port"] }] }, { port: 1, tls: {} }, {}, "v.port: is required"],
  [
    { anyOf: [{ minimum: 5 }, { maximum: 1 }] },
    0,
    3,
    "v: fits no schema of anyOf (v: must be at least 5; v: must be at most 1)",
  ],
  [{ oneOf: [{ minimum: 1 }, { maximum: 5 }] }, 9, 3, "v: must fit exactly one schema of oneOf, but fits 2"],
  [{ not: { enum: ["root"] } }, "me", "root", "v: must not fit the schema under not"],
])("rule %#: %j", (schema, good, bad, message) => {
  expect(violations(schema, good, "v")).toEqual([]);
  expect(violations(schema, bad, "v")).toEqual([message]);
});

test("a broken pattern is reported, and does not pass", () => {
  expect(violations({ pattern: "(" }, "a", "v")).toEqual([expect.stringContaining("not valid")]);
});

const ruled = (...rules) => ({ properties: { a: { "x-kubernetes-validations": rules } } });

test.each([
  [{ rule: "self > 1" }, 2, []],
  [{ rule: "self > 1" }, undefined, []],
  [{ rule: "self > 1" }, 0, ["v.a: failed rule: self > 1"]],
  [{ rule: "self.b > 1", message: "too few", fieldPath: ".b" }, { b: 0 }, ["v.a.b: too few"]],
  [{ rule: "self > 1", message: "too few", messageExpression: "'not ' + string(self)" }, 0, ["v.a: not 0"]],
  [{ rule: "self > 1", message: "too few", messageExpression: "self.absent" }, 0, ["v.a: too few"]],
  [{ rule: "self.isOdd()" }, 1, ['v.a: the CEL rule "self.isOdd()" cannot be evaluated: unknown function isOdd']],
  [{ rule: "self.b == 1" }, {}, ['v.a: the CEL rule "self.b == 1" cannot be evaluated: no such key: b']],
  [{ rule: "self != oldSelf" }, 1, []],
  [{ rule: "oldSelf.hasValue()", optionalOldSelf: true }, 1, ["v.a: failed rule: oldSelf.hasValue()"]],
])("the CEL rule %j on %j", (rule, a, errors) => {
  expect(brokenRules(ruled(rule), { a }, "v")).toEqual(errors);
});

test("only transition rules are listed as unchecked, and only where they apply", () => {
  const schema = ruled({ rule: "self > 1" }, { rule: "self == oldSelf" });
  expect(uncheckedRules(schema, { a: 0 }, "v")).toEqual([
    'v.a: the CEL rule "self == oldSelf" reads oldSelf, and was not checked',
  ]);
  expect(uncheckedRules(schema, {}, "v")).toEqual([]);
});

test("whatever a schema holds, nothing throws and defaulting twice changes nothing", () => {
  const keyword = fc.constantFrom(
    ..."type default enum properties additionalProperties required items pattern format minimum allOf oneOf not uniqueItems toString a x-kubernetes-validations".split(
      " ",
    ),
  );
  const { record, value } = fc.letrec((tie) => ({
    record: fc.dictionary(keyword, tie("value"), { maxKeys: 4, noNullPrototype: true }),
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, 1, "a", "(", "object"),
      tie("record"),
      fc.array(tie("value"), { maxLength: 2 }),
    ),
  }));
  const property = fc.property(record, value, (schema, given) => {
    const filled = withDefaults(schema, given);
    expect(withDefaults(schema, filled)).toEqual(filled);
    for (const line of [...violations(schema, filled, "v"), ...brokenRules(schema, filled, "v")])
      expect(line).toMatch(/^v.*: /);
  });
  for (const seed of (process.env.FLEETSYNC_SEEDS ?? "1").split(","))
    fc.assert(property, { seed: Number(seed), numRuns: 600 });
});
