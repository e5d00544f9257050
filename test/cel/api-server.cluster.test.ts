import { expect, test } from "vitest";
import { brokenRules } from "../../src/controllers/topology/variables/rules.ts";
import { NamespaceClient } from "../support/black-box.ts";
import { crd } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";
import { failing, holding, notHolding, schema, self } from "./expressions.ts";

const world = useWorld();

const formatted = (format) => ({ type: "string", format, maxLength: 40 });
const typed = {
  whole: [{ type: "number" }, 2],
  since: [formatted("date-time"), "2024-01-01T00:00:00Z"],
  day: [formatted("date"), "2024-01-02"],
  grace: [formatted("duration"), "1h30m"],
  blob: [formatted("byte"), "YWJj"],
  "max-surge": [{ "x-kubernetes-int-or-string": true }, 1],
  namespace: [{ type: "string", maxLength: 40 }, "n"],
};
const bySchema = [
  "self.whole / 4.0 == 0.5",
  "self.since + self.grace < self.day",
  "self.blob == b'abc'",
  "type(self.max__dash__surge) == int && self.__namespace__ == 'n'",
];

test("the API server and a ClusterClass variable refuse a value for the same rules", async () => {
  const sources = [...holding, ...bySchema, ...notHolding, ...failing];
  const rules = sources.map((rule, index) => ({ rule, message: `rule ${index}.` }));
  const transitions = [
    { rule: "self != oldSelf", message: "transition." },
    { rule: "oldSelf.hasValue()", optionalOldSelf: true, messageExpression: "'new ' + self.name" },
  ];
  const part = (at) => Object.fromEntries(Object.entries(typed).map(([name, both]) => [name, both[at]]));
  const spec = {
    ...schema,
    properties: { ...schema.properties, ...part(0) },
    "x-kubernetes-validations": [...rules, ...transitions],
  };
  const value = { ...self, ...part(1) };

  const group = `${world.unique("cel")}.example.com`;
  const cluster = new NamespaceClient(world, "default");
  await cluster.create(crd(group, "Probe", { schema: { properties: { spec } } }));
  const refusal = await cluster
    .create({ apiVersion: `${group}/v1`, kind: "Probe", metadata: { name: "p" }, spec: value })
    .catch((error) => error.message);

  const ours = brokenRules(spec, value, "spec");
  const theirs = rules.filter(({ message }) => refusal.includes(message)).map(({ rule }) => rule);
  const isRefused = ({ rule, message }) =>
    ours.some((each) => each.includes(message) || each.includes(JSON.stringify(rule)));
  expect(theirs).toEqual([...notHolding, ...failing]);
  expect(rules.filter(isRefused).map(({ rule }) => rule)).toEqual(theirs);
  for (const text of [refusal, ours.join()]) {
    expect(text).toContain("new web-12");
    expect(text).not.toContain("transition.");
  }
});
