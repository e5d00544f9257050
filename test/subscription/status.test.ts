import { describe, expect, test } from "vitest";
import { Problem } from "../../src/api/problem.ts";
import { mergeResults } from "../../src/subscription/destination.ts";
import { summarizeFleet } from "../../src/subscription/fleet/result.ts";
import { resultOf } from "../../src/subscription/local/result.ts";
import { conditionsOf } from "../../src/subscription/status/conditions.ts";
import { statusCaps, statusOf } from "../../src/subscription/status/status.ts";
import { subscription } from "../support/manifests.ts";

const ref = (name) => ({ group: "", kind: "ConfigMap", namespace: "team", name });
const outcome = (name, verdict) => ({ ref: ref(name), apiVersion: "v1", origin: { file: `${name}.yaml` }, verdict });
const applied = (name, state = "Healthy") => outcome(name, { state: "unchanged", health: { state, message: "why" } });
const unapplied = (name, state, reason) => outcome(name, { state, reason, message: "why" });
const pruned = (changes) => ({ deleted: [], kept: [], failed: [], ...changes });
const held = pruned({ held: { deletions: [{ ref: ref("old") }], why: "that is everything" } });
const local = (outcomes, prune) => resultOf({ outcomes, pruned: prune }, "v2");
const cluster = (name, sync, health = "Healthy", reason = undefined) => ({ name, sync, health, reason });
const fleet = (...clusters) => summarizeFleet({ clusters, declared: [{}] }, "v2", undefined);
const problem = (reason) => new Problem(reason, "why");

/** Each condition as `Type=Status/Reason`. */
const brief = (summary) =>
  conditionsOf(summary, { namespace: "team", name: "app" }).map(
    ({ type, status, reason }) => `${type}=${status}/${reason}`,
  );

describe("conditions", () => {
  test.each([
    ["all applied", { result: local([applied("a")]) }, "Ready=True/Applied"],
    ["applied, and unhealthy", { result: local([applied("a", "Failed")]) }, "Ready=True/Applied"],
    ["paused", { problem: problem("Paused") }, "Ready=False/Paused"],
    ["unfetchable", { problem: problem("FetchFailed"), result: local([]) }, "Ready=False/FetchFailed", "Reconciling"],
    ["unrenderable", { problem: problem("RenderFailed"), result: local([]) }, "Ready=False/RenderFailed", "Stalled"],
    [
      "a failure before a wait",
      { result: local([unapplied("a", "waiting", "WaitingForWave"), unapplied("b", "failed", "Conflict")]) },
      "Ready=False/Conflict",
      "Stalled",
    ],
    [
      "a deletion that fails",
      { result: local([], pruned({ failed: [{ ref: ref("old"), message: "no" }] })) },
      "Ready=False/PruneFailed",
      "Reconciling",
    ],
    ["held deletions", { result: local([], held) }, "Ready=False/DeletionsHeld", "Stalled"],
    ["every cluster synced", { result: fleet(cluster("a", "Synced")) }, "Ready=True/Applied"],
    ["one unreachable", { result: fleet(cluster("a", "Synced"), cluster("b", "Unreachable")) }, "Ready=True/Applied"],
    [
      "all unreachable",
      { result: fleet(cluster("a", "Unreachable")) },
      "Ready=False/ClustersUnreachable",
      "Reconciling",
    ],
    ["one updating", { result: fleet(cluster("a", "Updating")) }, "Ready=False/RollingOut", "Reconciling"],
    [
      "one in conflict",
      { result: fleet(cluster("a", "Failed", "Unknown", "Conflict")) },
      "Ready=False/Conflict",
      "Stalled",
    ],
    [
      "one denied",
      { result: fleet(cluster("a", "Synced"), cluster("b", "Unreachable", "Unknown", "ClusterDenied")) },
      "Ready=False/ClusterDenied",
      "Stalled",
    ],
    ["no cluster", { result: fleet() }, "Ready=False/NoClusters", "Stalled"],
    [
      "no cluster, and the old destination's objects held",
      { result: mergeResults(fleet(), resultOf({ outcomes: [], pruned: held })) },
      "Ready=False/DeletionsHeld",
      "Stalled",
    ],
    [
      "a posthook",
      { result: { ...fleet(cluster("a", "Synced")), pending: problem("PosthookRunning") } },
      "Ready=False/PosthookRunning",
      "Reconciling",
    ],
  ])("%s", (_title, summary, ready, third = undefined) => {
    const [first, , ...rest] = brief(summary);
    expect(first).toBe(ready);
    expect(rest).toEqual(third ? [`${third}=True/${ready.split("/")[1]}`] : []);
  });

  test.each([
    ["nothing looked at", undefined, "Unknown/NotAssessed"],
    ["healthy objects", local([applied("a")]), "True/Healthy"],
    ["one without a status", local([applied("a"), applied("b", "Unknown")]), "Unknown/NoStatus"],
    ["one not applied", local([applied("a", "Unknown"), unapplied("b", "failed", "Conflict")]), "Unknown/NotApplied"],
    ["progressing and failed", local([applied("a", "Progressing"), applied("b", "Failed")]), "False/Failed"],
    [
      "healthy clusters, and one leaving",
      fleet(cluster("a", "Synced"), cluster("b", "Leaving", "Failed")),
      "True/Healthy",
    ],
    [
      "an unreachable one",
      fleet(cluster("a", "Synced"), cluster("b", "Unreachable", "Unknown")),
      "Unknown/ClustersUnreachable",
    ],
    [
      "a progressing one",
      fleet(cluster("a", "Synced", "Progressing"), cluster("b", "Waiting", "Unknown")),
      "False/Progressing",
    ],
    ["a fleet's, not a withdrawal's", mergeResults(fleet(cluster("a", "Synced", "Failed")), local([])), "False/Failed"],
  ])("health: %s", (_title, result, expected) => {
    expect(brief({ result })[1]).toBe(`Healthy=${expected}`);
  });

  test("a failure also says that deletions are held, and when the window opens", () => {
    const summary = { problem: problem("FetchFailed"), result: local([], held), blocked: { message: "opens at nine" } };
    expect(conditionsOf(summary, { namespace: "team", name: "app" })[0].message).toBe(
      "why. 1 deletion held (that is everything); to review and release: fleetsync approve -n team app; opens at nine",
    );
  });
});

describe("the status", () => {
  const here = subscription("app", "source", { namespace: "team" });
  const remote = subscription("app", "source", { namespace: "team", spec: { placement: { clusterSelector: {} } } });
  const status = (subject, summary, previous) =>
    statusOf(subject, summary, conditionsOf(summary, subject.metadata), previous, 0);

  test.each([
    [here, { result: local([]) }, "Subscribed"],
    [here, { result: local([], held) }, "Subscribed"],
    [here, { problem: problem("DependencyNotReady") }, "Subscribed"],
    [here, { problem: problem("RenderFailed") }, "Failed"],
    [here, { problem: problem("NoPlacement") }, "PropagationFailed"],
    [here, { problem: problem("Paused") }, "Earlier"],
    [remote, { result: fleet(cluster("a", "Unreachable")) }, "Propagated"],
    [remote, { problem: problem("RenderFailed") }, "PropagationFailed"],
  ])("has OCM's phase (%#)", (subject, summary, phase) => {
    expect(status(subject, summary, { phase: "Earlier" }).phase).toBe(phase);
  });

  test("keeps a failure through a pause, and only until the next sync", () => {
    const failing = ({ conditions }) => conditions.find(({ type }) => type === "Failing")?.reason;
    const paused = { problem: problem("Paused") };
    const failed = status(here, { result: local([applied("a", "Failed")]) });
    const later = status(here, paused, status(here, paused, failed));
    const fixed = status(here, { result: local([applied("a")]) }, later);
    const all = [failed, later, fixed, status(here, paused, fixed)];
    expect(all.map(failing)).toEqual(["Unhealthy", "Unhealthy", undefined, undefined]);
  });

  test("keeps what was last known of objects and clusters that were not looked at", () => {
    const paused = { problem: problem("Paused") };
    const before = status(here, { result: local([applied("a")]) });
    expect(status(here, paused, before)).toMatchObject({ objects: 1, statuses: before.statuses });
    const earlier = status(remote, { result: fleet(cluster("a", "Synced")) });
    expect(status(remote, paused, earlier).clusters).toMatchObject({ total: 1, healthy: 1 });
  });

  test.each([
    ["Ready and Healthy", local([applied("a")]), false, ["v2"]],
    ["unhealthy", local([applied("a", "Progressing")]), false, undefined],
    ["held", local([applied("a")], held), false, undefined],
    ["rolled out, with a cluster unreachable", fleet(cluster("a", "Unreachable", "Unknown")), true, ["v2"]],
  ])("records in its history a revision that is %s, or does not", (_title, result, isProven, revisions) => {
    const summary = { result: { ...result, content: { digest: () => "content", isProven } } };
    expect(status(here, summary).history?.map(({ revision }) => revision)).toEqual(revisions);
  });

  test("stays small however many objects there are, and lists the failed ones first", () => {
    const outcomes = Array.from({ length: 5000 }, (_, index) => applied(`c${index}`));
    const result = local([...outcomes, unapplied("broken", "failed", "ApplyFailed")]);
    const { objects, statuses } = status(here, { result });
    const names = Object.keys(statuses["/"].packages);
    expect([objects, names.length, names[0]]).toEqual([5001, statusCaps.inSubscription, "source-ConfigMap-broken"]);
  });
});
