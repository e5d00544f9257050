import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { boundSets, builtInSets } from "../../../src/api/placement/membership.ts";
import { parseQuantity } from "../../../src/api/quantity.ts";
import { compileRule, pick } from "../../../src/controllers/placement/scheduler/rule.ts";
import {
  compilePlacement,
  ignoredFields,
  schedule,
  schedulingInputsOf,
} from "../../../src/controllers/placement/scheduler/schedule.ts";
import { binding, clusterSet, managedCluster, setLabel, withLabels } from "../../support/placement.ts";

const now = Date.parse("2030-01-01T00:00:00Z");
const at = (seconds) => new Date(now + seconds * 1000).toISOString();
const global = new Map([["global", builtInSets.get("global")]]);
const seeded = { seed: 5, numRuns: 300 };

function run(spec, clusters, { bound = global, chosen = [], usage = {}, scores = {} } = {}) {
  const findScores = (cluster, resource) => (resource === "load" ? scores[cluster] : undefined);
  const result = schedule(compilePlacement(spec, bound, findScores), clusters, {
    now,
    chosen: new Set(chosen),
    usage: () => new Map(Object.entries(usage)),
    findScores,
  });
  return { ...result, selected: result.groups.flatMap(({ clusters }) => clusters) };
}

const sized = (name, labels, cpu, memory, extra = {}) =>
  managedCluster(name, labels, { status: { allocatable: { cpu, memory }, ...extra } });
const fleet = [
  sized("a", { env: "prod", [setLabel]: "east" }, "2", "64Gi", { clusterClaims: [{ name: "cloud", value: "aws" }] }),
  sized("b", { env: "prod", [setLabel]: "west" }, "7500m", "1Gi", { clusterClaims: [{ name: "cloud", value: "gcp" }] }),
  sized("c", { env: "dev" }, 4, "2000M"),
  managedCluster("leaving", { env: "prod" }, { metadata: { deletionTimestamp: at(0) } }),
];
const claim = (operator, ...values) => ({ matchExpressions: [{ key: "cloud", operator, values }] });
const anyOf = (...selectors) => ({
  predicates: selectors.map((requiredClusterSelector) => ({ requiredClusterSelector })),
});
const cel = (...celExpressions) => ({ celSelector: { celExpressions } });
const bind = (...names) =>
  boundSets(
    names.map((name) => binding("n", name)),
    (name) => (["east", "west", "north"].includes(name) ? clusterSet(name) : undefined),
  );

describe("candidates and predicates", () => {
  const prod = { matchLabels: { env: "prod" } };
  it.each([
    ["everything but a cluster being deleted", {}, "abc"],
    ["a label", withLabels({ env: "prod" }), "ab"],
    ["a claim", anyOf({ claimSelector: claim("In", "aws") }), "a"],
    ["a claim that is absent", anyOf({ claimSelector: claim("DoesNotExist") }), "c"],
    ["a label and a claim", anyOf({ labelSelector: prod, claimSelector: claim("NotIn", "aws") }), "b"],
    [
      "either predicate",
      anyOf({ labelSelector: { matchLabels: { env: "dev" } } }, { claimSelector: claim("In", "gcp") }),
      "bc",
    ],
    ["an empty predicate", { predicates: [{}] }, "abc"],
    ["an empty CEL selector", anyOf({ celSelector: { celExpressions: [] } }), "abc"],
    ["a label in CEL", anyOf(cel("managedCluster.metadata.labels.env == 'prod'")), "ab"],
    ["all of some expressions", anyOf(cel("true", "managedCluster.metadata.name != 'a'")), "bc"],
    ["a label and an expression", anyOf({ labelSelector: prod, ...cel("managedCluster.metadata.name != 'a'") }), "b"],
    [
      "a claim that one cluster lacks",
      anyOf(cel("managedCluster.status.clusterClaims.exists(c, c.name == 'cloud' && c.value.matches('^[a-z]+$'))")),
      "ab",
    ],
    ["a quantity", anyOf(cel("quantity(managedCluster.status.allocatable.memory).isLessThan(quantity('2G'))")), "b"],
    ["a number, ties by name", { numberOfClusters: 2 }, "ab"],
    ["none", { numberOfClusters: 0 }, ""],
  ])("selects %s", (_title, spec, expected) => {
    expect(run(spec, fleet).selected.join("")).toBe(expected);
  });

  it("gives CEL a cluster's scores, and leaves out one that has none", () => {
    const scored = (value) => ({ status: { scores: [{ name: "cpu", value }] } });
    const spec = anyOf(cel("managedCluster.scores('load').filter(s, s.name == 'cpu').all(s, s.value > 50)"));
    expect(run(spec, fleet, { scores: { a: scored(10), b: scored(90) } }).selected).toEqual(["b"]);
  });

  it("takes an expression over its cost limit for an error, and not for a cluster that does not match", () => {
    const list = `[${Array(50).fill(1)}]`;
    const spec = anyOf(cel(`${list}.all(a, ${list}.all(b, ${list}.all(c, true)))`));
    expect(() => run(spec, fleet)).toThrow("celExpressions[0]: it exceeds the cost limit of 50000 on cluster a");
  });

  it("refuses more CEL than it can parse quickly", () => {
    const spec = anyOf(...Array(5).fill(cel(`'${"a".repeat(8000)}' == ''`)));
    expect(() => run(spec, fleet)).toThrow("the expressions together have more than 32768 characters");
  });

  it.each([
    [[], {}, "", "NoManagedClusterSetBindings"],
    [["missing"], {}, "", "NoManagedClusterSetBindings"],
    [["east"], { clusterSets: ["west"] }, "", "NoIntersection"],
    [["north"], {}, "", "AllManagedClusterSetsEmpty"],
    [["east"], withLabels({ env: "dev" }), "", "NoManagedClusterMatched"],
    [["east", "west"], { numberOfClusters: 5 }, "ab", "NotAllDecisionsScheduled"],
    [["east", "west"], { clusterSets: ["west", "north"] }, "b", "AllDecisionsScheduled"],
    [["east", "global"], {}, "abc", "AllDecisionsScheduled"],
    [["default"], {}, "c", "AllDecisionsScheduled"],
  ])("with %j bound, %j selects '%s': %s", (sets, spec, expected, reason) => {
    const { selected, satisfied } = run(spec, fleet, { bound: bind(...sets) });
    expect([selected.join(""), satisfied.reason]).toEqual([expected, reason]);
    expect(satisfied.status).toBe(reason === "AllDecisionsScheduled" ? "True" : "False");
  });

  it("counts the clusters that are lacking", () => {
    expect(run({ numberOfClusters: 10 }, fleet).satisfied.message).toBe("7 cluster decisions unscheduled");
  });
});

describe("taints", () => {
  const gpu = { key: "gpu", value: "old", effect: "NoSelect", timeAdded: at(-60) };
  const exists = { key: "gpu", operator: "Exists" };
  it.each([
    ["no toleration", gpu, [], false],
    ["the same value", gpu, [{ key: "gpu", value: "old" }], true],
    ["another value", gpu, [{ key: "gpu", value: "new" }], false],
    ["no value on either", { ...gpu, value: undefined }, [{ key: "gpu", operator: "Equal" }], true],
    ["another key", gpu, [{ key: "cpu", operator: "Exists" }], false],
    ["every key", gpu, [{ operator: "Exists" }], true],
    ["another effect", gpu, [{ ...exists, effect: "NoSelectIfNew" }], false],
    ["a mere preference", { ...gpu, effect: "PreferNoSelect" }, [], true],
    ["NoSelectIfNew on a new cluster", { ...gpu, effect: "NoSelectIfNew" }, [], false],
    ["seconds that have just ended", gpu, [{ ...exists, tolerationSeconds: 60 }], false],
    ["seconds that still run", gpu, [{ ...exists, tolerationSeconds: 90 }], true, 30],
    ["the longest of two", gpu, [10, 100].map((tolerationSeconds) => ({ ...exists, tolerationSeconds })), true, 40],
    ["a taint not yet stamped", { ...gpu, timeAdded: null }, [{ ...exists, tolerationSeconds: 5 }], true, 5],
  ])("%s", (_title, taint, tolerations, isSelected, seconds = Infinity) => {
    const { selected, validUntil } = run({ tolerations }, [managedCluster("a", {}, { taints: [taint] })]);
    expect([selected.length === 1, validUntil]).toEqual([isSelected, now + seconds * 1000]);
  });

  it("keeps a chosen cluster under NoSelectIfNew, and not under NoSelect", () => {
    const clusters = ["NoSelectIfNew", "NoSelect"].map((effect) =>
      managedCluster(effect, {}, { taints: [{ ...gpu, effect }] }),
    );
    expect(run({}, clusters, { chosen: ["NoSelectIfNew", "NoSelect"] }).selected).toEqual(["NoSelectIfNew"]);
  });

  it("needs every taint tolerated", () => {
    const cluster = managedCluster("a", {}, { taints: [gpu, { key: "other", effect: "NoSelect" }] });
    expect(run({ tolerations: [exists] }, [cluster]).selected).toEqual([]);
  });
});

describe("prioritizers", () => {
  const builtIn = (name, weight) => ({ scoreCoordinate: { type: "BuiltIn", builtIn: name }, weight });
  const addOn = { scoreCoordinate: { type: "AddOn", addOn: { resourceName: "load", scoreName: "idle" } } };
  const score = (value, validUntil) => ({ status: { scores: [{ name: "idle", value }], validUntil } });
  const one = (mode, ...configurations) => ({ numberOfClusters: 1, prioritizerPolicy: { mode, configurations } });

  it.each([
    ["Steady keeps the last choice", one("Additive"), { chosen: ["c"] }, "c"],
    ["Balance avoids others' choices", one("Additive"), { usage: { a: 2, b: 1 } }, "c"],
    ["Balance prefers the less used", one("Additive"), { usage: { a: 4, b: 1, c: 2 } }, "b"],
    ["Balance outweighs Steady on the most used", one("Additive"), { chosen: ["c"], usage: { c: 1 } }, "a"],
    ["a heavier Steady holds", one("Additive", builtIn("Steady", 3)), { chosen: ["c"], usage: { c: 1 } }, "c"],
    ["weight 0 switches one off", one("Additive", builtIn("Steady", 0)), { chosen: ["c"] }, "a"],
    ["Exact starts from nothing", one("Exact"), { chosen: ["c"], usage: { a: 1 } }, "a"],
    ["most CPU", one("Exact", builtIn("ResourceAllocatableCPU")), {}, "b"],
    ["most memory", one("Exact", builtIn("ResourceAllocatableMemory")), {}, "a"],
    ["least memory", one("Exact", builtIn("ResourceAllocatableMemory", -1)), {}, "b"],
    [
      "weights add up",
      one("Exact", builtIn("ResourceAllocatableMemory"), builtIn("ResourceAllocatableCPU", 2)),
      {},
      "b",
    ],
    ["an add-on's score", one("Exact", addOn), { scores: { b: score(10), c: score(20) } }, "c"],
    ["a missing score is 0", one("Exact", addOn), { scores: { a: score(-1), c: score(-1) } }, "b"],
    ["an expired score is 0", one("Exact", addOn), { scores: { b: score(10), c: score(20, at(0)) } }, "b"],
  ])("%s", (_title, spec, context, expected) => {
    expect(run(spec, fleet, context).selected).toEqual([expected]);
  });

  it("holds until the first score expires", () => {
    const scores = { b: score(10, at(50)), c: score(20, at(70)) };
    expect(run(one("Exact", addOn), fleet, { scores }).validUntil).toBe(now + 50_000);
  });

  it.each([
    ["250m", 0.25],
    ["1.5Ki", 1536],
    ["2G", 2e9],
    ["1E", 1e18],
    ["1E3", 1000],
    ["16Gi", 2 ** 34],
    [3, 3],
    ["1e999", undefined],
    ["lots", undefined],
  ])("reads the quantity %s", (text, value) => expect(parseQuantity(text)).toBe(value));
});

describe("decision groups", () => {
  const group = (groupName, matchLabels) => ({ groupName, groupClusterSelector: { labelSelector: { matchLabels } } });
  const [canary, prod, unused] = [
    group("canary", { [setLabel]: "west" }),
    group("prod", { env: "prod" }),
    group("x", { x: "x" }),
  ];
  it.each([
    [{}, ":abc"],
    [{ clustersPerDecisionGroup: 2 }, ":ab :c"],
    [{ clustersPerDecisionGroup: "2" }, ":ab :c"],
    [{ clustersPerDecisionGroup: "34%" }, ":ab :c"],
    [{ decisionGroups: [unused, canary, prod] }, "canary:b prod:a :c"],
    [{ decisionGroups: [prod, canary] }, "prod:ab :c"],
    [{ decisionGroups: [prod], clustersPerDecisionGroup: "1%" }, "prod:a prod:b :c"],
  ])("%j gives %s", (groupStrategy, expected) => {
    const { groups } = run({ decisionStrategy: { groupStrategy } }, fleet);
    expect(groups.map(({ name, clusters }) => `${name}:${clusters.join("")}`).join(" ")).toBe(expected);
  });
});

it.each([
  [
    anyOf({}, { celSelector: { celExpressions: ["isBig(managedCluster)"] } }),
    "spec.predicates[1].requiredClusterSelector.celSelector.celExpressions[0]",
  ],
  [anyOf({ claimSelector: claim("In") }), "spec.predicates[0].requiredClusterSelector.claimSelector"],
  [{ numberOfClusters: -1 }, "spec.numberOfClusters"],
  [{ tolerations: [{ operator: "Equal" }] }, "spec.tolerations[0]"],
  [{ tolerations: [{ key: "k", operator: "Exists", value: "v" }] }, "spec.tolerations[0]"],
  [{ tolerations: [{ key: "k", operator: "Like" }] }, "spec.tolerations[0]"],
  [{ prioritizerPolicy: { mode: "Some" } }, "spec.prioritizerPolicy.mode"],
  [
    { prioritizerPolicy: { configurations: [{ scoreCoordinate: { builtIn: "constructor" } }] } },
    "scoreCoordinate.builtIn",
  ],
  [{ prioritizerPolicy: { configurations: [{ scoreCoordinate: { type: "AddOn" } }] } }, "scoreCoordinate.addOn"],
  [{ decisionStrategy: { groupStrategy: { clustersPerDecisionGroup: 0 } } }, "clustersPerDecisionGroup"],
])("refuses %j by name", (spec, field) => {
  expect(() => compilePlacement(spec, global)).toThrow(`${field}: `);
});

it.each([
  [{ spreadPolicy: { spreadConstraints: [{ topologyKey: "zone" }] } }, ["spec.spreadPolicy"]],
  [{ sortBy: "Score", scoreRateLimit: "5m" }, ["spec.sortBy", "spec.scoreRateLimit"]],
  [{ spreadPolicy: {}, sortBy: "ClusterName", scoreRateLimit: "1m" }, []],
])("accepts %j, and names what has no effect", (spec, fields) => {
  expect(() => compilePlacement(spec, global)).not.toThrow();
  expect(ignoredFields(spec)).toEqual(fields);
});

describe("for any fleet", () => {
  const taint = fc.record({
    key: fc.constantFrom("x", "y"),
    effect: fc.constantFrom("NoSelect", "NoSelectIfNew", "PreferNoSelect"),
  });
  const traits = fc.record({
    env: fc.constantFrom("prod", "dev"),
    noise: fc.constantFrom("1", "2"),
    cpu: fc.integer({ min: 1, max: 2 }),
    taints: fc.array(taint, { maxLength: 1 }),
  });
  const build = ({ env, noise, cpu, taints }, index) =>
    managedCluster(`c${index}`, { env, noise }, { taints, status: { allocatable: { cpu } } });
  const fleets = fc.array(traits, { minLength: 1, maxLength: 25 }).map((all) => all.map(build));
  const dev = { groupName: "dev", groupClusterSelector: { labelSelector: { matchLabels: { env: "dev" } } } };
  const specs = fc.record(
    {
      numberOfClusters: fc.nat(12),
      predicates: fc.constant(withLabels({ env: "prod" }).predicates),
      tolerations: fc.constant([{ key: "x", operator: "Exists" }]),
      prioritizerPolicy: fc.constant({ configurations: [{ scoreCoordinate: { builtIn: "ResourceAllocatableCPU" } }] }),
      decisionStrategy: fc.record({
        groupStrategy: fc.record({
          decisionGroups: fc.constantFrom([], [dev]),
          clustersPerDecisionGroup: fc.constantFrom(3, "30%", "100%"),
        }),
      }),
    },
    { requiredKeys: [] },
  );

  it("selects as many fitting clusters as asked for, each once, whatever their order", () => {
    const property = fc.property(specs, fleets, (spec, clusters) => {
      const isTolerated = ({ key, effect }) => effect === "PreferNoSelect" || (spec.tolerations && key === "x");
      const fitting = clusters
        .filter(
          (cluster) =>
            (!spec.predicates || cluster.metadata.labels.env === "prod") && cluster.spec.taints.every(isTolerated),
        )
        .map(({ metadata }) => metadata.name);
      const { selected, groups } = run(spec, clusters);
      expect(new Set(selected).size).toBe(selected.length);
      expect(selected).toHaveLength(Math.min(spec.numberOfClusters ?? Infinity, fitting.length));
      expect(fitting).toEqual(expect.arrayContaining(selected));
      expect(run(spec, clusters.toReversed()).groups).toEqual(groups);
    });
    fc.assert(property, seeded);
  });

  it("decides the same again, given its own decision", () => {
    const property = fc.property(specs, fleets, (spec, clusters) => {
      const { selected, groups } = run(spec, clusters);
      expect(run(spec, clusters, { chosen: selected }).groups).toEqual(groups);
    });
    fc.assert(property, seeded);
  });

  it("is not changed by a change that leaves a cluster's scheduling inputs alone", () => {
    const property = fc.property(specs, fleets, traits, (spec, [first, ...rest], changes) => {
      const [plan, changed] = [compilePlacement(spec, global), build(changes, 0)];
      fc.pre(schedulingInputsOf(plan, first) === schedulingInputsOf(plan, changed));
      expect(run(spec, [changed, ...rest])).toEqual(run(spec, [first, ...rest]));
    });
    fc.assert(property, seeded);
  });
});

describe("placement rules", () => {
  const down = managedCluster("d", { name: "alias" }, { status: { conditions: [{ type: "Up", status: "False" }] } });
  it.each([
    [{}, [], "abcd"],
    [{ clusters: [{ name: "c" }, { name: "alias" }], clusterSelector: { matchLabels: { env: "prod" } } }, [], "cd"],
    [{ clusterSelector: { matchLabels: { env: "prod" } } }, [], "ab"],
    [{ clusterConditions: [{ type: "Up", status: "True" }] }, [], "abc"],
    [{ clusterReplicas: 0 }, ["a"], ""],
    [{ clusterReplicas: 2 }, ["d", "gone"], "ad"],
    [{ clusterReplicas: 2, resourceHint: { type: "cpu" } }, ["a"], "bc"],
    [{ resourceHint: { type: "memory", order: "asc" } }, [], "dbca"],
  ])("%j, having picked %j, picks '%s'", (spec, chosen, expected) => {
    expect(pick(compileRule(spec), [down, ...fleet], new Set(chosen)).join("")).toBe(expected);
  });

  it.each([
    [{ clusterReplicas: -1 }, "spec.clusterReplicas"],
    [{ resourceHint: { type: "disk" } }, "spec.resourceHint.type"],
    [{ resourceHint: { type: "cpu", order: "up" } }, "spec.resourceHint.order"],
    [{ clusterSelector: claim("Near") }, "spec.clusterSelector"],
  ])("refuses %j by name", (spec, field) => expect(() => compileRule(spec)).toThrow(`${field}: `));
});
