import { describe, expect, test } from "vitest";
import { Peers, reasonsToLeave } from "../../src/subscription/ownership/peers.ts";
import { defaultTrust, Rights } from "../../src/subscription/ownership/trust.ts";
import { configMap, subscription } from "../support/manifests.ts";

const ref = { group: "", kind: "ConfigMap", namespace: "team", name: "settings" };
const paused = { labels: { "subscription-pause": "true" } };

/** The Claims of a Subscription that declares every object, or none. */
function claims(
  key,
  { declares = false, declaredBefore, isUnreadable, isReady, isHealthy, previous, isDeleted, ...options } = {},
) {
  const [namespace, name] = key.split("/");
  const own = subscription(name, "source", { namespace, ...options });
  if (isDeleted) own.metadata.deletionTimestamp = "2026-01-01T00:00:00Z";
  return {
    key,
    subscription: own,
    rights: Rights.of(own, defaultTrust),
    isReady,
    isHealthy,
    previous,
    mayDeclare: () => declares,
    isKnownToLack: () => false,
    declaredAt: async () => ({ declares: () => declares, isUnreadable }),
    declaredBefore: async () => () => declaredBefore,
  };
}

function peersOf(...all) {
  const byKey = new Map(all.map((each) => [each.key, each]));
  return new Peers(byKey, (key) => byKey.get(key)?.subscription);
}

describe("an object that its owner no longer declares", () => {
  const hadIt = { previous: { revision: "v1", declares: () => true } };
  const elsewhere = { spec: { placement: { clusterSelector: {} } } };
  test.each([
    ["no peer declares", {}, "team/other", {}, undefined],
    ["a peer declares", {}, "team/other", { declares: true }, "which declares it"],
    ["a peer declares for other clusters", {}, "team/other", { declares: true, ...elsewhere }, undefined],
    ["a deleted peer declares", {}, "team/other", { declares: true, isDeleted: true }, undefined],
    ["moved to a paused peer", hadIt, "team/other", { declares: true, ...paused }, "which declares it"],
    [
      "a paused standby always declared",
      hadIt,
      "team/other",
      { declares: true, declaredBefore: true, ...paused },
      undefined,
    ],
    ["may be in a peer's unreadable files", {}, "team/other", { isUnreadable: true }, "can be rendered"],
    ["may be in a trusted peer's", {}, "fleetsync-system/other", { isUnreadable: true }, "can be rendered"],
    ["may be in another tenant's", {}, "guest/other", { isUnreadable: true }, undefined],
    [
      "is a deleted owner's, and a peer declares",
      { isDeleted: true },
      "team/other",
      { declares: true },
      "which declares it",
    ],
    [
      "is a deleted owner's, and a paused peer declares",
      { isDeleted: true },
      "team/other",
      { declares: true, ...paused },
      undefined,
    ],
    [
      "is a deleted owner's, and a peer is unreadable",
      { isDeleted: true },
      "team/other",
      { isUnreadable: true },
      undefined,
    ],
  ])("and that %s", async (_title, own, key, other, why) => {
    const owner = claims("team/app", { declares: true, ...own });
    const nextOwners = await peersOf(owner, claims(key, other)).findNextOwners(owner, "local", [ref]);
    expect([...reasonsToLeave(nextOwners).values()]).toEqual(why ? [expect.stringContaining(why)] : []);
  });
});

test.each([
  [undefined, { state: "none" }],
  ["ManagedCluster:east", { state: "controller" }],
  ["team/deleted", { state: "gone", namespace: "team" }],
  ["team/keeps", { state: "active", declares: true }],
  ["team/dropped", { state: "active", declares: false }],
  ["team/paused", { state: "paused", declares: true }],
])("the current owner of an object marked %s", (mark, expected) => {
  const peers = peersOf(
    claims("team/keeps", { declares: true }),
    claims("team/dropped"),
    claims("team/paused", { declares: true, ...paused }),
  );
  expect(peers.currentOwner(mark, ref)).toMatchObject(expected);
});

test("a Subscription of another process, whose source is not read here, still declares its objects", () => {
  const peers = new Peers(new Map(), () => claims("team/other").subscription);
  expect(peers.currentOwner("team/other", ref)).toMatchObject({ state: "active", declares: true });
});

test.each([
  ["ready", undefined],
  ["ready,busy", "team/busy, which is not Ready"],
  ["sick", "team/sick, which is not Healthy"],
  ["parent", undefined],
  ["absent", "team/absent, which does not exist"],
  ["loop", "team/app -> team/loop -> team/app"],
])("a Subscription that depends on %s", (dependencies, message) => {
  const dependsOn = (names) => ({ annotations: { "fleetsync.io/depends-on": names } });
  const declared = { "apps.open-cluster-management.io/hosting-subscription": "team/parent" };
  const app = claims("team/app", { annotations: { ...dependsOn(dependencies).annotations, ...declared } });
  const others = [
    claims("team/ready", { isReady: true, isHealthy: true }),
    claims("team/sick", { isReady: true }),
    claims("team/parent", { isReady: true }),
    claims("team/busy"),
    claims("team/loop", dependsOn("app")),
  ];
  expect(peersOf(app, ...others).dependencyProblem(app)?.message).toEqual(message && expect.stringContaining(message));
});

describe("where an object may go", () => {
  const account = { annotations: { "fleetsync.io/service-account": "deployer" } };
  const namespaced = { group: "", kind: "ConfigMap", namespaced: true };
  const role = { group: "rbac.authorization.k8s.io", kind: "Role", namespaced: true };
  const clusterScoped = { group: "", kind: "Namespace", namespaced: false };
  const refusal = (text) => ({ refusal: expect.stringContaining(text) });
  test.each([
    ["team/app", {}, namespaced, { namespace: "team" }],
    ["team/app", account, namespaced, { namespace: "stated" }],
    ["fleetsync-system/app", {}, namespaced, { namespace: "stated" }],
    ["team/app", {}, role, refusal("could grant rights")],
    ["team/app", {}, clusterScoped, refusal("is cluster-scoped")],
    ["team/app", {}, { group: "hive.openshift.io", kind: "ClusterImageSet", namespaced: false }, { namespace: "" }],
    ["fleetsync-system/app", {}, { group: "fleetsync.io", kind: "Inventory" }, refusal("only fleetsync itself")],
  ])("from %s with %j, as %j", (key, options, kind, expected) => {
    expect(claims(key, options).rights.place(configMap("c", {}, { namespace: "stated" }), kind)).toEqual(expected);
  });
});
