// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are references for fleetsync to fill in.

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Problem } from "../../../src/api/problem.ts";
import { compileSelector, parseSelector } from "../../../src/api/selector.ts";
import { clustersInReport } from "../../../src/api/subscription-report.ts";
import { DepartureTimer, decideDepartures, departureDelay } from "../../../src/subscription/fleet/departures.ts";
import { placementChoice } from "../../../src/subscription/fleet/placement/choices.ts";
import { select } from "../../../src/subscription/fleet/placement/selection.ts";
import { progressOf } from "../../../src/subscription/fleet/rollout/progress.ts";
import { continueOrStart } from "../../../src/subscription/fleet/rollout/record.ts";
import { rolloutSettingsOf } from "../../../src/subscription/fleet/rollout/settings.ts";
import { stagesOf } from "../../../src/subscription/fleet/rollout/stages.ts";
import { substitute } from "../../../src/subscription/fleet/targets/substitute.ts";
import { fieldDiffs } from "../../../src/subscription/plan/field-diffs.ts";
import { previousGood } from "../../../src/subscription/status/history.ts";
import { reportOf } from "../../../src/subscription/status/subscription-report.ts";
import { configMap, deployment, subscription } from "../../support/manifests.ts";

const ocm = "cluster.open-cluster-management.io";
const minute = 60_000;
const now = Date.parse("2026-01-01T12:00:00Z");

const cluster = (name, { labels = {}, available = "True", since = now - 60 * minute, taint } = {}) => ({
  metadata: { name, labels },
  spec: { taints: taint ? [{ key: taint, effect: "NoSelect" }] : [] },
  status: {
    conditions: [
      {
        type: "ManagedClusterConditionAvailable",
        status: available,
        lastTransitionTime: new Date(since).toISOString(),
      },
    ],
  },
});

const settings = (stated, spec) =>
  rolloutSettingsOf(
    subscription("app", "source", {
      spec,
      annotations: Object.fromEntries(
        Object.entries(stated).map(([key, value]) => [`fleetsync.io/rollout-${key}`, value]),
      ),
    }),
  );

describe("a cluster that has works and is not in the decisions", () => {
  const unreachable = { available: "Unknown", taint: `${ocm}/unreachable` };
  const justBack = { since: now - minute };
  test.each([
    ["is unreachable", unreachable, {}, "kept"],
    ["is back, and the scheduler has not run", {}, {}, "kept"],
    ["is just back, and there is a count", justBack, { takesAll: false }, "kept"],
    ["is long back, and there is a count", {}, { takesAll: false }, "leaving"],
    ["was chosen since it came back", justBack, { takesAll: false, wasSeen: true }, "leaving"],
    ["is unreachable and no longer fits", unreachable, { fits: false }, "leaving"],
    ["has been tainted by a person", { taint: "drain" }, {}, "leaving"],
    ["is in no set that the tenant may use", unreachable, { isAllowed: false }, "leaving"],
    ["no longer fits, by decisions that are unfinished", {}, { fits: false, isComplete: false }, "kept"],
  ])(
    "%s",
    (_title, state, { fits = true, takesAll = true, isComplete = true, isAllowed = true, wasSeen }, expected) => {
      const subject = cluster("a", state);
      const { kept, leaving } = select({
        clusters: new Map([["a", subject]]),
        choice: { chosen: new Set(), isComplete, scheduling: { fits: () => fits, takesAll } },
        isAllowed: () => isAllowed,
        served: ["a"],
        seenChosen: new Map(wasSeen ? [["a", subject.status.conditions[0].lastTransitionTime]] : []),
        now,
      });
      expect({ kept: kept.length, leaving: leaving.length }).toEqual({ kept: 0, leaving: 0, [expected]: 1 });
    },
  );
});

describe("departures", () => {
  const input = { handovers: new Map(), leavingDeletions: new Map(), mayPrune: true, leavingSince: 0 };

  test("each change among the leaving starts the wait afresh", () => {
    const timer = new DepartureTimer();
    const times = [
      [["a"], 0],
      [["a"], 1000],
      [["a", "b"], 2000],
    ].map(([leaving, later]) => {
      const leavingSince = timer.since(leaving, now + later);
      return decideDepartures({ ...input, record: { served: 9 }, leaving, leavingSince, now: now + later }).wakeAt;
    });
    expect(times).toEqual([now + departureDelay, now + departureDelay, now + 2000 + departureDelay]);
  });

  test("when clusters leave less than a minute apart, no more than half go unasked, however long the rest are held", () => {
    fc.assert(
      fc.property(fc.array(fc.nat(59_000), { minLength: 1, maxLength: 10 }), (pauses) => {
        const staying = new Set(pauses.map((_, index) => `c${index}`));
        let [time, gone, leaving, record] = [now, 0, [], {}];
        const reconcile = () => {
          const decision = decideDepartures({ ...input, record, leaving, staying, now: time });
          record = decision.record;
          gone += decision.due.length;
          leaving = leaving.filter((name) => !decision.due.includes(name));
        };
        reconcile();
        for (const [index, pause] of [...pauses, 3_600_000].entries()) {
          time += pause;
          reconcile();
          if (staying.delete(`c${index}`)) leaving.push(`c${index}`);
          reconcile();
        }
        expect(gone).toBe(Math.floor(pauses.length / 2));
      }),
      { seed: 6 },
    );
  });
});

test.each([
  ["bad", "c"],
  ["c", "b"],
  ["b", "a"],
  ["a", undefined],
])("with the history c, b, a, a rollback from %s goes to %s", (attemptedRevision, expected) => {
  expect(previousGood({ history: [..."cba"].map((revision) => ({ revision })), attemptedRevision })?.revision).toBe(
    expected,
  );
});

describe("stages", () => {
  const fleet = [cluster("a", { labels: { tier: "canary" } }), cluster("b"), cluster("c")];

  test("canaries tolerate no failure, and a selector that matches none is refused", () => {
    const selection = { selected: fleet, kept: [], groups: [] };
    expect(stagesOf(selection, settings({ canary: "tier=canary", "max-failures": "50%" }))).toEqual([
      { name: "canary", clusters: ["a"], toleratedFailures: 0 },
      { name: "rest", clusters: ["b", "c"], toleratedFailures: 1 },
    ]);
    expect(stagesOf(selection, settings({ canary: "tier=canery" }))).toMatchObject({ reason: "NoCanary" });
  });

  test("a group whose clusters have all dropped out keeps its place", () => {
    const decisionGroups = [
      { groupName: "first", groupClusterSelector: { labelSelector: { matchLabels: { tier: "canary" } } } },
    ];
    const placement = { metadata: {}, spec: { decisionStrategy: { groupStrategy: { decisionGroups } } } };
    const decisions = [{ metadata: { labels: {} }, status: { decisions: [{ clusterName: "b" }] } }];
    expect(placementChoice({ key: "k", placement, decisions }, () => true).groupsWith([fleet[0], fleet[2]])).toEqual([
      { name: "first", clusters: ["a"] },
      { name: "group-1", clusters: ["b", "c"] },
    ]);
  });

  test.each([
    [{ canery: "a=b" }, "rollout-canery is not one of"],
    [{ canary: "a b" }, "a label selector"],
    [{ canary: "" }, "a label selector"],
    [{ concurrency: "0" }, "above zero"],
    [{ soak: "10" }, "a duration"],
    [{ deadline: "0s" }, "a duration"],
    [{ "on-failure": "retry" }, "halt or rollback"],
    [{ stages: "groups" }, "names a Placement"],
  ])("%j is refused", (stated, message) => {
    expect(() => settings(stated)).toThrow(message);
  });

  test.each([
    ["tier=canary", true],
    ["tier in (test, canary),!edge", true],
    ["tier notin (canary)", false],
    ["tier!=canary", false],
    ["tier,edge", false],
  ])("the selector %s", (text, matches) => {
    expect(compileSelector(parseSelector(text), "")({ tier: "canary" })).toBe(matches);
  });
});

describe("a cluster's progress", () => {
  const record = { id: "r2", healthySince: {} };
  const progress = { rollout: "r2", digest: "new", startedAt: now - minute, wasFailing: false };
  const diff = (changes = {}) => ({
    digest: "new",
    isApplied: true,
    health: "Healthy",
    prune: { deletions: [], released: [] },
    ...changes,
  });
  const failing = diff({ health: "Failed" });
  test.each([
    [
      "healthy on the revision before",
      { diff: diff({ hasChanges: true }), progress: { ...progress, rollout: "r1" } },
      "waiting",
    ],
    ["written, and not answered", { diff: diff({ isApplied: false, health: "Progressing" }), progress }, "running"],
    ["healthy on this one", { diff: diff(), progress }, "succeeded"],
    ["broken by it", { diff: failing, progress }, "failed"],
    ["broken before it", { diff: failing, progress: { ...progress, wasFailing: true } }, "running"],
    ["silent before its turn", { diff: diff({ hasChanges: true }), isUnreachable: true }, "away"],
    ["silent since it was last healthy on this one", { diff: diff(), progress, isUnreachable: true }, "running"],
    ["with an override that cannot be rendered", { problem: new Problem("RenderFailed", "") }, "failed"],
    ["lacking a value", { problem: new Problem("SubstitutionFailed", "") }, "away"],
  ])("%s", (_title, subject, state) => {
    expect(progressOf(subject, "all", { record, settings: settings({ soak: "0s" }), activeSince: 0, now }).state).toBe(
      state,
    );
  });

  test("a halt lasts through a commit that changes no object, and ends with one that does or with a sync", () => {
    const halted = { ...continueOrStart(undefined, { origin: "1", content: "a" }, now), phase: "Halted" };
    const intents = [
      { origin: "2", content: "a" },
      { origin: "1", content: "b" },
      { origin: "2", content: "b" },
      { origin: "1", content: "a", refresh: "x" },
    ];
    expect(intents.map((intent) => continueOrStart(halted, intent, now).phase)).toEqual([
      "Halted",
      "Halted",
      "Progressing",
      "Progressing",
    ]);
  });
});

describe("substitution", () => {
  const fill = (text, labels = {}) =>
    substitute(
      { object: configMap("c", { text }), origin: { file: "c.yaml", line: 3 } },
      { name: "east", labels, claims: {} },
    ).object.data.text;

  test.each([
    ["$[cluster.name]-$[cluster.labels.example.com/zone]", "east-1"],
    ["$[cluster.labels.absent:-none]$[cluster.labels.absent:-]", "none"],
    ["$$[cluster.name] $[HOME] $$", "$[cluster.name] $[HOME] $$"],
  ])("%s", (text, expected) => {
    const braced = (each) => each.replaceAll("[", "{").replaceAll("]", "}");
    expect(fill(braced(text), { "example.com/zone": "1" })).toBe(braced(expected));
  });

  test.each(["labels.constructor}", "nam}", "name"])("refuses the reference %s, by file and line", (rest) => {
    expect(() => fill(`\${cluster.${rest}`)).toThrow(/^c.yaml:3: /);
  });

  test("gives text or a clean error for anything, and never reads a value as a reference", () => {
    const text = fc
      .array(fc.constantFrom("$", "{", "}", "cluster.", "${cluster.", "name", "labels.a", ":-", "\n", "$&"), {
        maxLength: 30,
      })
      .map((parts) => parts.join(""));
    fc.assert(
      fc.property(text, (value) => {
        expect(fill(`<\${cluster.labels.a}>`, { a: value })).toBe(`<${value}>`);
        try {
          expect(typeof fill(value, { a: "1" })).toBe("string");
        } catch (error) {
          expect(error).toBeInstanceOf(Problem);
        }
      }),
      { seed: 6, numRuns: 2000 },
    );
  });
});

test("a report on 5,000 clusters that each say something else fits in an annotation, failures first", () => {
  const clusters = Array.from({ length: 5000 }, (_, index) => ({
    name: `cluster-${index}`,
    sync: index === 4999 ? "Failed" : "Updating",
    health: "Progressing",
    message: `${index} ${"x".repeat(900)}`,
  }));
  const report = reportOf(subscription("app", "source"), { clusters });
  expect(JSON.stringify(report.metadata.annotations).length).toBeLessThan(256 * 1024);
  expect(clustersInReport(report)).toHaveLength(5000);
  expect(clustersInReport(report).at(-1).message).toMatch(/^4999 /);
});

test("a plan shows neither a new Secret's keys' values nor a generated password", () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
  expect(fieldDiffs(secret, { ...secret, data: { key: "c2VjcmV0" } })).toEqual([{ path: "data.key", after: "***" }]);

  const path = ["spec", "template", "spec", "containers", 0, "args", 0];
  const withUrl = (url) =>
    deployment("web", {
      container: { args: [url] },
      metadata: { annotations: { "fleetsync.io/generated": JSON.stringify([{ path, spans: [[5, 12]] }]) } },
    });
  expect(fieldDiffs(withUrl("user:hunter2@old"), withUrl("user:hunter2@new"))).toEqual([
    { path: "spec.template.spec.containers[main].args[0]", before: "user:***@old", after: "user:***@new" },
  ]);
});

test.each([
  [{ "ConfigMap/dev": "2" }, "b", "Progressing"],
  [{ "ConfigMap/dev": "2" }, "a", "Halted"],
  [{ "ConfigMap/dev": "1", "ConfigMap/of-a-new-cluster": "1" }, "b", "Halted"],
])("after a halt, the values %j with the content %s leave the rollout %s", (values, content, phase) => {
  const started = continueOrStart(undefined, { origin: "1", content: "a", values: { "ConfigMap/dev": "1" } }, 0);
  expect(continueOrStart({ ...started, phase: "Halted" }, { origin: "1", content, values }, 0).phase).toBe(phase);
});

test.each([undefined, { "Secret/dev": "1" }])("values that change while only %j are read start a rollout", (values) => {
  const target = { origin: "1", content: "a", values: { "Secret/dev": "1", "Secret/live": "1" } };
  const complete = { ...continueOrStart(undefined, target, 0), phase: "Complete" };
  const meanwhile = continueOrStart(complete, { ...target, content: "b", values }, 0);
  const changed = { ...target, content: "c", values: { ...target.values, "Secret/live": "2" } };
  expect([meanwhile.phase, continueOrStart(meanwhile, changed, 0).phase]).toEqual(["Complete", "Progressing"]);
});
