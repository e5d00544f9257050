import { describe, expect, test } from "vitest";
import { describeHeld, heldStatusOf } from "../../src/subscription/held.ts";
import { nextChange } from "../../src/subscription/status/last-change.ts";
import { judgeCluster } from "../../src/verdict/cluster.ts";
import { eventFor } from "../../src/verdict/event.ts";
import { judgeHub, seeLeases, subscriptionScope, unlessSilent } from "../../src/verdict/hub.ts";
import { judgeCuration, judgeUpgrade, judgeUpgradedCluster } from "../../src/verdict/operations.ts";
import { judgeSubscription, judgeTarget } from "../../src/verdict/subscription.ts";

const now = Date.parse("2030-01-01T12:00:00Z");
const ago = (seconds) => new Date(now - seconds * 1000).toISOString();
const brief = ({ state, reason }) => `${state}/${reason}`;

/** From "Type=Status/Reason Type=Status/Reason". */
const conditions = (text) =>
  text.split(" ").map((each) => {
    const [type, status, reason] = each.split(/[=/]/);
    return { type, status, reason, message: "why", observedGeneration: 1, lastTransitionTime: ago(10) };
  });

describe("a Subscription", () => {
  const good = "Ready=True/Applied Healthy=True/Healthy";
  const pause = { labels: { "subscription-pause": "true" } };
  test.each([
    [good, {}, "healthy/Applied"],
    [good, { generation: 2 }, "unknown/NotObserved"],
    [good, pause, "suspended/Paused"],
    [good, { deletionTimestamp: ago(10) }, "progressing/Deleting"],
    [good, { deletionTimestamp: ago(300) }, "failed/DeletionStuck"],
    [`${good} Drifted=True/NotRepaired`, {}, "waiting/Drifted"],
    ["Ready=False/RolloutHalted Healthy=True/Healthy", {}, "failed/RolloutHalted"],
    ["Ready=False/InvalidManifest Healthy=True/Healthy", {}, "failed/InvalidManifest"],
    ["Ready=False/InvalidManifest Healthy=True/Healthy", { generation: 2 }, "failed/InvalidManifest"],
    ["Ready=False/InvalidManifest Healthy=True/Healthy", pause, "failed/InvalidManifest"],
    ["Ready=False/Paused Failing=True/InvalidManifest", pause, "failed/InvalidManifest"],
    ["Ready=False/Paused Healthy=Unknown/NotAssessed", {}, "unknown/NotObserved"],
    ["Ready=False/SomethingNew", {}, "failed/SomethingNew"],
    ["Ready=False/constructor", {}, "failed/constructor"],
    ["Ready=False/DeletionsHeld Healthy=True/Healthy", {}, "waiting/DeletionsHeld"],
    ["Ready=False/DeletionsHeld Healthy=False/Failed", {}, "failed/Unhealthy"],
    ["Ready=False/RollingOut Healthy=Unknown/NotApplied", {}, "progressing/RollingOut"],
    ["Ready=False/Blocked Healthy=True/Healthy", {}, "suspended/Blocked"],
    ["Ready=False/Blocked Healthy=False/Failed", {}, "failed/Unhealthy"],
    ["Ready=True/Applied Healthy=False/Progressing", {}, "progressing/Progressing"],
    ["Ready=True/Applied Healthy=Unknown/ClustersUnreachable", {}, "unknown/ClustersUnreachable"],
    ["Ready=True/Applied Healthy=Unknown/NoStatus", {}, "unknown/NoStatus"],
  ])("%s with %j is %s", (text, metadata, expected) => {
    const subscription = { metadata: { generation: 1, ...metadata }, status: { conditions: conditions(text) } };
    expect(brief(judgeSubscription(subscription, now))).toBe(expected);
  });

  test.each([
    [undefined, "unknown/NotObserved"],
    ["Subscribed", "unknown/NotAssessed"],
    ["PropagationFailed", "failed/SyncFailed"],
  ])("with only OCM's phase %s is %s", (phase, expected) => {
    expect(brief(judgeSubscription({ metadata: {}, status: { phase } }, now))).toBe(expected);
  });

  test.each([
    ["Synced", "Healthy", "healthy/Healthy"],
    ["Synced", "Unknown", "unknown/NoStatus"],
    ["Synced", "Failed", "failed/Unhealthy"],
    ["Waiting", "Failed", "failed/Unhealthy"],
    ["Waiting", "Healthy", "progressing/Waiting"],
    ["Unreachable", "Healthy", "unknown/Unreachable"],
    ["Failed", "Healthy", "failed/SyncFailed"],
  ])("on a cluster that is %s and %s is %s", (sync, health, expected) => {
    expect(brief(judgeTarget({ sync, health }))).toBe(expected);
  });
});

describe("a cluster", () => {
  const accepted = "HubAcceptedManagedCluster=True/Accepted";
  const joined = (available) =>
    `${accepted} ManagedClusterJoined=True/J ManagedClusterConditionAvailable=${available}/A`;
  const remains = "Deleting=False/ResourceRemaining";
  const judge = (text, metadata, at = now, hubAcceptsClient = true) =>
    brief(judgeCluster({ metadata, spec: { hubAcceptsClient }, status: { conditions: conditions(text) } }, at));

  test.each([
    [joined("True"), {}, "healthy/Available"],
    [joined("Unknown"), {}, "failed/Unreachable"],
    [joined("False"), {}, "failed/Unavailable"],
    [`${joined("True")} ClusterCertificateRotated=False/No`, {}, "waiting/Degraded"],
    [`${joined("True")} ${remains}`, { deletionTimestamp: ago(10) }, "progressing/Deleting"],
    [`${joined("True")} ${remains}`, { deletionTimestamp: ago(300) }, "failed/DeletionStuck"],
    [`${joined("Unknown")} ${remains}`, { deletionTimestamp: ago(10) }, "failed/DeletionStuck"],
  ])("%s with %j is %s", (text, metadata, expected) => expect(judge(text, metadata)).toBe(expected));

  test("that is denied is not healthy, whatever its agent last said", () => {
    expect(judge(joined("True"), {}, now, false)).toBe("suspended/ClusterDenied");
  });

  test("that no agent joins needs a person in the end", () => {
    expect([now, now + 300_000].map((at) => judge(accepted, {}, at))).toEqual([
      "progressing/Joining",
      "waiting/NoAgent",
    ]);
  });
});

describe("an operation", () => {
  test.each([
    ["InProgress=True/R", 1, "progressing/Upgrading"],
    ["InProgress=True/R Failing=True/R", 1, "failed/UpgradeFailing"],
    ["InProgress=True/R Paused=True/R Failed=True/R", 1, "failed/UpgradeFailing"],
    ["InProgress=True/R Paused=True/R", 1, "suspended/Paused"],
    ["InProgress=False/R Failed=True/R", 1, "failed/UpgradeFailed"],
    ["Complete=True/R", 1, "healthy/UpgradeComplete"],
    ["Complete=True/R", 2, "unknown/NotObserved"],
  ])("an upgrade with %s at generation %i is %s", (text, generation, expected) => {
    const upgrade = { metadata: { generation }, status: { conditions: conditions(`Selected=True/R ${text}`) } };
    expect(brief(judgeUpgrade(upgrade))).toBe(expected);
  });

  test("only the part of a cluster's upgrade that is under way is failing", () => {
    const cluster = { failing: true, clusterUpgradeStatus: { state: "Partial" } };
    const parts = ["platform", "operators"].map((part) => brief(judgeUpgradedCluster(cluster, part)));
    expect(parts).toEqual(["failed/UpgradeFailing", "suspended/NotStarted"]);
  });

  test.each([
    ["True/Job_failed", "failed/CurationFailed"],
    ["False/Job_has_finished", "progressing/Running"],
    ["True/Job_has_finished", "healthy/Succeeded"],
  ])("a curation that is %s is %s", (text, expected) => {
    const curator = { metadata: {}, status: { conditions: conditions(`clustercurator-job=${text}`) } };
    expect(brief(judgeCuration(curator))).toBe(expected);
  });
});

describe("the hub", () => {
  const lease = (age, { name = "a", shard = "", holderIdentity = "one", namespaces = ["*"] } = {}) => ({
    metadata: {
      name,
      labels: { "fleetsync.io/shard": shard },
      annotations: { "fleetsync.io/scope": JSON.stringify({ controllers: ["subscription"], namespaces }) },
    },
    spec: { holderIdentity, leaseDurationSeconds: 15, renewTime: ago(age) },
  });
  const watched = (leases, seconds, work = []) => judgeHub(seeLeases([], leases, now), now + seconds * 1000, work);
  const serving = (namespace, shard = "") =>
    subscriptionScope({ metadata: { namespace, labels: { "fleetsync.io/shard": shard } } });

  test.each([
    ["just renewed", [lease(1)], 0, "healthy/Running"],
    ["frozen, at first sight", [lease(45)], 0, "unknown/HubSilent"],
    ["frozen, once watched", [lease(45)], 5, "failed/HubSilent"],
    ["frozen while watched", [lease(1)], 19, "failed/HubSilent"],
    ["frozen, with its clock ahead", [lease(-3600)], 5, "failed/HubSilent"],
    ["stopped", [lease(1, { holderIdentity: "" })], 5, "failed/HubStopped"],
    ["restarted with other flags", [lease(900), lease(1, { name: "b" })], 5, "healthy/Running"],
    ["without a Lease", [], 60, "unknown/NoLease"],
  ])("%s", (_title, leases, seconds, expected) => expect(brief(watched(leases, seconds))).toBe(expected));

  test.each([3600, -3600])("with its clock %i s off is judged by its renewals", (skew) => {
    const seen = seeLeases(seeLeases([], [lease(skew)], now - 2000), [lease(skew - 2)], now);
    expect(judgeHub(seen, now)).toMatchObject({ state: "healthy", changesAt: now + 20_000 });
    expect(brief(judgeHub(seen, now + 20_000))).toBe("failed/HubSilent");
  });

  test("a shard or a namespace is not served by another's Lease", () => {
    const leases = [lease(1, { namespaces: ["team-*"] }), lease(45, { name: "b", namespaces: ["ops"] })];
    const judge = (...work) => brief(watched(leases, 5, work));
    expect(judge(serving("team-a"))).toBe("healthy/Running");
    expect(judge(serving("team-a"), serving("ops"))).toBe("failed/HubSilent");
    expect(judge(serving("team-a", "east"))).toBe("failed/HubStopped");
  });

  test("silence takes away good news only, and Leases that cannot be read take away nothing", () => {
    const [good, bad] = ["healthy", "failed"].map((state) => ({ state, reason: "R" }));
    const silent = watched([lease(45)], 5);
    expect([good, bad].map((each) => brief(unlessSilent(each, silent)))).toEqual(["unknown/HubSilent", "failed/R"]);
    expect(unlessSilent(good, judgeHub(undefined, now))).toBe(good);
  });
});

test.each([
  ["healthy/Applied", "failed/Unhealthy", "Warning"],
  ["healthy/Applied", "unknown/ClustersUnreachable", "Warning"],
  ["healthy/Applied", "unknown/NoStatus", undefined],
  ["failed/Unhealthy", "failed/Unhealthy", undefined],
  ["failed/Unhealthy", "healthy/Applied", "Normal"],
  ["progressing/Progressing", "healthy/Applied", undefined],
])("from %s to %s the Event is %s", (before, after, type) => {
  const verdict = (text) => ({ state: text.split("/")[0], reason: text.split("/")[1] });
  expect(eventFor(verdict(before), verdict(after))?.type).toBe(type);
});

describe("the last change", () => {
  test.each([
    ["a:1 b:2", "b"],
    ["a:1 b:2 c:2", "b"],
    ["a:1 b:1 b:2 c:2", "a"],
    ["a:1 b:2 c:1", "c"],
  ])("of the revisions and contents %s is %s", (steps, expected) => {
    const change = steps
      .split(" ")
      .map((step) => step.split(":"))
      .reduce((before, [revision, content]) => nextChange(before, { revision }, content), undefined);
    expect(change.commit.revision).toBe(expected);
  });

  test.each([
    ["its parent", ["a"], undefined],
    ["the branch that it merges into", ["a", "x"], undefined],
    ["an earlier commit", ["x"], "a"],
    ["a version that is no commit", undefined, undefined],
  ])("when compared with %s", (_title, parents, expected) => {
    const before = nextChange(undefined, { revision: "a", commit: { parents: ["0"] } }, "1");
    expect(before.commit).toEqual({ revision: "a" });
    const change = nextChange(before, { revision: "b", commit: parents && { parents } }, "2");
    expect(change.commit).toEqual({ revision: "b", comparedWith: expected });
  });
});

test("two objects that are held on four clusters are two lines, with none left out", () => {
  const deletions = ["a", "b"].flatMap((name) =>
    ["c1", "c2", "c3", "c4"].map((cluster) => ({
      ref: { group: "", kind: "ConfigMap", namespace: "", name },
      cluster,
    })),
  );
  const objects = ["a", "b"].map((name) => `ConfigMap ${name} on c1, c2, c3, c4`);
  expect(heldStatusOf(describeHeld("why", deletions), "v2")).toMatchObject({ count: 8, objects, omitted: undefined });
});
