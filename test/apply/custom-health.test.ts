import { expect, test } from "vitest";
import { stringify } from "yaml";
import { HealthRules } from "../../src/apply/rules/custom-health.ts";
import { healthOf } from "../../src/apply/rules/health.ts";
import { healthByWork } from "./feedback.ts";

const key = "Widget.example.com";
const kind = { group: "example.com", kind: "Widget" };
const rulesOf = (rule) => new HealthRules({ [key]: typeof rule === "string" ? rule : stringify(rule) });
const widget = (status, metadata) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { name: "w", generation: 2, ...metadata },
  spec: { size: 3 },
  status,
});
const judge = (rule, object) => healthOf(object, true, rulesOf(rule).get(kind));
const having = (statuses) => ({
  conditions: Object.entries(statuses).map(([type, status]) => ({ type, status, observedGeneration: 2 })),
});

const flux = {
  inProgress: "status.conditions.exists(e, e.type == 'Issuing' && e.status == 'True')",
  failed: "status.conditions.filter(e, e.type == 'Ready').exists(e, e.status == 'False')",
  current: "status.conditions.exists(e, e.type == 'Ready' && e.observedGeneration == metadata.generation)",
};
const guarded = { current: "has(status.sync) && status.sync.state == 'Done' && status.ready >= spec.size" };

test.each([
  [flux, undefined, "Progressing"],
  [flux, having({ Other: "True" }), "Progressing"],
  [flux, having({ Ready: "True" }), "Healthy"],
  [flux, having({ Ready: "False" }), "Failed"],
  [flux, having({ Ready: "False", Issuing: "True" }), "Progressing"],
  [flux, { ...having({ Ready: "True" }), observedGeneration: 1 }, "Progressing"],
  [guarded, undefined, "Progressing"],
  [guarded, { sync: { state: "Done" }, ready: 2 }, "Progressing"],
  [guarded, { sync: { state: "Done" }, ready: 3, ...having({ Degraded: "True" }) }, "Healthy"],
  [{ current: "status.?phase.orValue('') in ['Up', 'Idle']" }, { phase: "Idle" }, "Healthy"],
  [
    { current: "status.conditions.all(c, c.type != 'Up' || c.status == 'True')" },
    having({ Other: "False" }),
    "Healthy",
  ],
  [
    { current: "has(status.conditions) && status.conditions.filter(c, c.type == 'Up')[0].status == 'True'" },
    having({ Up: "True" }),
    "Healthy",
  ],
  [{ current: true }, undefined, "Healthy"],
  [{ current: true, failed: "status.misspelt == 1" }, { phase: "Up" }, "Progressing"],
  [{ current: true, failed: "status.phase > 1" }, { phase: "Up" }, "Unknown"],
  [{ current: "status.phase" }, { phase: "Up" }, "Unknown"],
])("%j with %j is %s, by ManifestWork too", (rule, status, state) => {
  expect(judge(rule, widget(status)).state).toBe(state);
  expect(healthByWork(widget(status), rulesOf(rule)).state).toBe(state);
});

test.each([
  ["status.conditions.all(c, c.status == 'True')", "it reads a whole list or map"],
  ["status.conditions.exists(c, c.type == 'Up' || c.type == 'Down')", "it reads a whole list or map"],
  ["status.nodes[0] == 'a'", "it reads a whole list or map"],
  ["size(status) > 0", "it reads a whole list or map"],
  ["size(status.nodes) > 0", "status.nodes: the value is not an integer"],
  ["has(status.nodes)", "status.nodes: the value is not an integer"],
])("by ManifestWork, %s is named as impossible", (current, why) => {
  const object = widget({ ...having({ Up: "True" }), nodes: ["a"] });
  expect(judge({ current }, object).state).toBe("Healthy");
  expect(healthByWork(object, rulesOf({ current }))).toEqual({
    state: "Unknown",
    message: expect.stringContaining(`by ManifestWork, the health rule ${key} cannot be evaluated: ${why}`),
  });
});

test.each(
  [
    [{ current: "status.isUp()" }, "current: unknown function isUp"],
    [{ current: "true", failed: "1 +" }, "failed: unexpected token"],
    [{ current: "true", degraded: "false" }, "it takes current, inProgress and failed, not degraded"],
    [{ failed: "false" }, "current must be a CEL expression"],
    ["status.phase == 'Up'", "it must be a map with current"],
    ["current: a ? b : c", "line 1: "],
    ["", "it is empty"],
    [`current: "true"\n#${"x".repeat(40_000)}`, "it is empty, or the rules together have more than 32768 characters"],
  ].map(([rule, why]) => [why, rule]),
)("a broken rule is named, and never healthy: %s", (why, rule) => {
  const health = { state: "Unknown", message: expect.stringContaining(`the health rule ${key} is broken: ${why}`) };
  const object = widget(having({ Ready: "True" }));
  expect([judge(rule, object), healthByWork(object, rulesOf(rule))]).toEqual([health, health]);
  expect(rulesOf(rule).problems).toEqual([health.message]);
});

test("a misspelt variable, and a rule that costs too much, are broken too", () => {
  const object = widget({ list: Array(2000).fill(1) });
  expect(judge({ current: "stauts.up" }, object).message).toContain("is broken: current: unknown variable: stauts");
  const current = "status.list.all(a, status.list.all(b, true))";
  expect(judge({ current }, object)).toEqual({ state: "Unknown", message: expect.stringContaining("cost limit") });
});

test("a key that can match nothing, or that would read Secrets, is reported", () => {
  const text = "current: 'true'";
  expect(new HealthRules({ "widgets.example.com": text, Secret: text, [key]: text }).problems).toEqual([
    expect.stringContaining("Secret is broken: a Secret's content is never read"),
    expect.stringContaining("widgets.example.com is broken: its key must be a Kind or Kind.group"),
  ]);
});

test("an ignored object, one that is being deleted, and a hook are not a rule's to judge", () => {
  expect(judge({ current: false }, widget({}, { annotations: { "fleetsync.io/health": "ignore" } })).state).toBe(
    "Healthy",
  );
  expect(judge({ current: true }, widget({}, { deletionTimestamp: "now" })).state).toBe("Progressing");
  const hook = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "j", annotations: { "helm.sh/hook": "pre-install" } },
  };
  expect(judge({ current: true }, hook).state).toBe("Progressing");
});

test("while the rules cannot be read nothing is healthy, also for an agent that is sent them", () => {
  const onHub = HealthRules.unreadable("no right");
  const health = { state: "Unknown", message: "the health rules cannot be read: no right" };
  const object = widget(having({ Ready: "True" }));
  expect(healthOf(object, true, new HealthRules(onHub.texts).get(kind))).toEqual(health);
  expect(healthByWork(object, onHub)).toEqual(health);
});

test.each([
  ["apps/v1", "Deployment", { observedGeneration: 2, replicas: 1, updatedReplicas: 1 }, "Pods that crash"],
  ["apps/v1", "DaemonSet", { observedGeneration: 2, desiredNumberScheduled: 1 }, "Pods that crash"],
  ["v1", "PersistentVolumeClaim", { phase: "Pending" }, "its class is not seen"],
])("by ManifestWork, a waiting %s %s says what the hub cannot see", (apiVersion, kind, status, unseen) => {
  expect(healthByWork({ ...widget(status), apiVersion, kind })).toEqual({
    state: "Progressing",
    message: expect.stringContaining(`(by ManifestWork, ${unseen}`),
  });
});
