import { expect, test } from "vitest";
import { diagnoseAgent } from "../../src/cli/doctor/agents.ts";
import { diagnoseHub } from "../../src/cli/doctor/hub.ts";
import { checkSets } from "../../src/cli/doctor/sets.ts";
import { describe, overview } from "../../src/cli/upgrade/status.ts";

const now = Date.parse("2030-01-01T12:00:00Z");
const ago = (seconds) => new Date(now - seconds * 1000).toISOString();
const conditions = (text) =>
  text.split(" ").map((each) => {
    const [type, status, reason] = each.split(/[=/]/);
    return { type, status, reason, message: `why ${type}`, lastTransitionTime: ago(10) };
  });
const brief = (found) => found && `${found.state}: ${found.message}`;

const accepted = "HubAcceptedManagedCluster=True/A";
const joined = (available) => `${accepted} ManagedClusterJoined=True/J ManagedClusterConditionAvailable=${available}/A`;

test.each([
  [joined("True"), {}, undefined],
  [accepted, {}, "warning: no agent has joined east"],
  [joined("Unknown"), {}, `problem: the agent of east has been silent since before ${ago(10)}`],
  [`${joined("True")} ManagedClusterConditionClockSynced=False/No`, {}, expect.stringMatching(/^warning: the clock/)],
  [`${joined("True")} ClusterCertificateRotated=False/No`, {}, expect.stringMatching(/^warning: east cannot renew/)],
  [joined("True"), { deletionTimestamp: ago(10) }, undefined],
  [joined("True"), { deletionTimestamp: ago(400) }, expect.stringMatching(/^problem: east: .* is still there/)],
  ["HubAcceptedManagedCluster=False/Error", {}, "problem: east: why HubAcceptedManagedCluster"],
])("doctor on a cluster with %s and %j", (text, metadata, expected) => {
  const cluster = {
    metadata: { name: "east", ...metadata },
    spec: { hubAcceptsClient: true },
    status: { conditions: conditions(text) },
  };
  expect(brief(diagnoseAgent(cluster, now))).toEqual(expected);
});

const lease = (age, { namespace = "system", holderIdentity = "pod" } = {}) => ({
  lease: {
    metadata: { namespace, name: "hub" },
    spec: { holderIdentity, renewTime: ago(age), leaseDurationSeconds: 15 },
  },
  seenAt: now - 6000,
  isRenewal: false,
});
const inShard = { metadata: { namespace: "shop", name: "web", labels: { "fleetsync.io/shard": "blue" } } };

test.each([
  ["that runs", [lease(7)], [], [/^ok: pod leads the hub$/]],
  ["that is frozen", [lease(45)], [], [/^problem: the hub has been silent since/]],
  ["that has stopped", [lease(7, { holderIdentity: "" })], [], [/^problem: the hub stopped at/]],
  ["without a Lease", [], [], [/^warning: no hub holds the Lease/]],
  ["with an old Lease too", [lease(7), lease(900, { namespace: "old" })], [], [/^ok: /]],
  ["with two leaders", [lease(7), lease(7, { namespace: "other" })], [], [/^problem: the hub has several leaders/]],
  ["without a shard", [lease(7)], [inShard], [/^ok: /, /^problem: nothing runs shard blue, .* shop\/web$/]],
])("doctor on a hub %s", (_title, seen, served, expected) => {
  expect(diagnoseHub(seen, served, now).map(brief)).toEqual(expected.map((each) => expect.stringMatching(each)));
});

const upgrade = (failing) => ({
  metadata: { namespace: "ops", name: "minor" },
  status: {
    conditions: conditions(`Selected=True/S InProgress=True/I${failing ? " Failing=True/F" : ""}`),
    canaryClusters: [{ name: "east", failing, clusterUpgradeStatus: { state: "Partial" } }],
  },
});

test("upgrade status shows a canary that fails while the run goes on", () => {
  const hub = { state: "healthy", reason: "Running", message: "" };
  expect(overview([upgrade(true)], hub)).toMatch(/InProgress +failed \(UpgradeFailing\) +why Failing/);
  expect(describe(upgrade(true), hub)).toMatch(
    /Verdict: +failed \(UpgradeFailing\): why Failing.*Partial \(failing\)/s,
  );
  expect(describe(upgrade(false), hub)).toMatch(/Verdict: +progressing \(Upgrading\)\n.*Partial +NotStart/s);
});

test("upgrade status shows a silent hub", () => {
  const hub = { state: "failed", reason: "HubSilent", message: "it is silent" };
  expect(overview([upgrade(false)], hub)).toMatch(/unknown \(HubSilent\) +it is silent/);
  expect(describe(upgrade(true), hub)).toMatch(/Verdict: +failed .*\nHub: +it is silent/);
});

test.each([
  ["Paused", "warning"],
  ["DeletionsHeld", "warning"],
  ["DependencyNotReady", "warning"],
  ["RenderFailed", "problem"],
])("doctor takes a SubscriptionSet that is not Ready for %s as a %s", async (reason, state) => {
  const status = { observedGeneration: 1, conditions: [{ type: "Ready", status: "False", reason, message: "" }] };
  const set = { metadata: { namespace: "team", name: "apps", generation: 1 }, status };
  expect(await checkSets({ client: { list: async () => [set] } })).toMatchObject([{ state }]);
});
