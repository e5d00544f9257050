import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decideConvergence } from "../../src/apply/rules/convergence.ts";
import { refuseClaim } from "../../src/apply/rules/ownership.ts";
import { parsePruneLimit, reasonToHold } from "../../src/apply/rules/prune-guard.ts";
import { decideRemoval, inDeletionOrder, planPrune, soleOwnerFacts } from "../../src/apply/rules/removal.ts";
import { findWaveBlocker } from "../../src/apply/rules/waves.ts";

const owner = "ns/app";
const declared = { digest: "d", ref: { group: "", kind: "ConfigMap" }, body: {} };
const entry = { uid: "u", digest: "d", fields: "f" };
const live = { uid: "u", owner, fields: "f", appliedByUs: true, deleting: false, doNotDelete: false };
const cluster = { ...declared, ref: { group: "hive.openshift.io", kind: "ClusterDeployment" } };
const upgrade = {
  ...declared,
  ref: { group: "cluster.open-cluster-management-extension.io", kind: "ManagedClustersUpgrade" },
};

describe("what to do about a declared object", () => {
  test.each([
    ["as applied", {}, "keep"],
    ["new", { entry: {}, live: undefined }, "create"],
    ["changed in Git", { entry: { ...entry, digest: "old" } }, "update"],
    ["applied, but not recorded before a crash", { entry: {} }, "update"],
    ["edited", { live: { ...live, fields: "other" } }, "repair"],
    ["edited, under report", { live: { ...live, fields: "other" }, drift: "report" }, "reportChanged"],
    [
      "edited, under report, with a sync asked for",
      { live: { ...live, fields: "other" }, drift: "report", requested: true },
      "repair",
    ],
    ["deleted", { live: undefined }, "repair"],
    ["deleted, under report", { live: undefined, drift: "report" }, "reportMissing"],
    ["a deleted cluster", { declared: cluster, live: undefined }, "reportMissing"],
    [
      "a deleted cluster whose manifest changed",
      { declared: { ...cluster, digest: "new" }, live: undefined },
      "reportMissing",
    ],
    [
      "a deleted upgrade whose manifest changed",
      { declared: { ...upgrade, digest: "new" }, live: undefined },
      "create",
    ],
    ["a deleted upgrade", { declared: upgrade, live: undefined }, "reportMissing"],
    ["stripped of its mark", { live: { ...live, owner: undefined } }, "repair"],
    ["replaced by someone's own", { live: { ...live, uid: "other", owner: undefined } }, "takeOver"],
    ["marked by another", { live: { ...live, owner: "ns/other" } }, "takeOver"],
    ["being deleted", { live: { ...live, deleting: true } }, "awaitDeletion"],
  ])("%s", (_name, change, step) => {
    expect(decideConvergence({ declared, entry, live, owner, drift: "repair", requested: false, ...change })).toBe(
      step,
    );
  });
});

test("only an object that bears our mark, that we made and that is not protected is ever deleted", () => {
  const anyLive = fc.record({
    uid: fc.constantFrom("u", "other"),
    owner: fc.constantFrom(owner, "ns/other", undefined),
    appliedByUs: fc.boolean(),
    deleting: fc.boolean(),
    doNotDelete: fc.boolean(),
  });
  fc.assert(
    fc.property(anyLive, fc.constantFrom("u", undefined), (object, uid) => {
      const isOurs = object.owner === owner && (object.uid === uid || object.appliedByUs);
      expect(decideRemoval(soleOwnerFacts({ uid }, object, owner)) === "delete").toBe(
        isOurs && !object.doNotDelete && !object.deleting,
      );
    }),
    { seed: 1, numRuns: 500 },
  );
});

describe("which deletions are held", () => {
  const deletions = (amount, kind = "ConfigMap", group = "") =>
    Array.from({ length: amount }, (_, index) => ({ ref: { group, kind, namespace: "n", name: `o${index}` } }));
  test.each([
    [0, 0, 0, undefined, false],
    [1, 1, 0, undefined, true],
    [3, 3, 50, undefined, true],
    [10, 11, 1, undefined, false],
    [11, 21, 10, undefined, true],
    [11, 22, 11, undefined, false],
    [20, 30, 500, undefined, true],
    [3, 100, 97, "2", true],
    [2, 100, 98, "2", false],
    [1, 100, 99, "0", true],
    [26, 100, 74, "25%", true],
    [25, 100, 75, "25%", false],
    [100, 100, 0, "100%", false],
  ])("%i of %i, leaving %i declared, with the limit %s: %s", (amount, sizeBefore, left, limit, isHeld) => {
    expect(
      reasonToHold(deletions(amount), { sizeBefore, declared: left, limit: limit && parsePruneLimit(limit) }) !==
        undefined,
    ).toBe(isHeld);
  });

  test.each([
    ["Namespace", "", true],
    ["Project", "project.openshift.io", true],
    ["PersistentVolume", "", true],
    ["CustomResourceDefinition", "apiextensions.k8s.io", true],
    ["Subscription", "apps.open-cluster-management.io", true],
    ["Subscription", "operators.coreos.com", false],
    ["Cluster", "cluster.x-k8s.io", true],
    ["ManagedCluster", "cluster.open-cluster-management.io", true],
  ])("one %s of %s, under any limit: %s", (kind, group, isHeld) => {
    expect(
      reasonToHold(deletions(1, kind, group), { sizeBefore: 99, declared: 98, limit: { percent: 100 } }) !== undefined,
    ).toBe(isHeld);
  });

  test.each(["", "-1", "1.5", "101%", "ten", "5 objects"])("%j is no limit", (text) => {
    expect(parsePruneLimit(text)).toBeUndefined();
  });
});

describe("who may take an object", () => {
  const tenant = { namespace: "a", trusted: false, clusterScoped: false, overrules: false };
  const active = { state: "active", namespace: "a", name: "first", declares: true };
  test.each([
    ["unowned", {}, { state: "none" }, true],
    ["unowned and cluster-scoped", { clusterScoped: true }, { state: "none" }, false],
    ["the same, when trusted", { clusterScoped: true, trusted: true }, { state: "none" }, true],
    [
      "left by a deleted Subscription of the same namespace",
      { clusterScoped: true },
      { state: "gone", namespace: "a" },
      true,
    ],
    [
      "left by a deleted Subscription of another namespace",
      { clusterScoped: true },
      { state: "gone", namespace: "b" },
      false,
    ],
    ["held", {}, active, false],
    ["held, but no longer declared", {}, { ...active, declares: false }, true],
    ["held by a paused Subscription of the same namespace", {}, { ...active, state: "paused" }, true],
    [
      "held by a paused Subscription of another namespace",
      { trusted: true },
      { ...active, state: "paused", namespace: "b" },
      false,
    ],
    ["held, and a tenant overrules", { overrules: true }, active, false],
    ["held, and a trusted one overrules", { overrules: true, trusted: true }, active, true],
    [
      "held by a controller",
      { overrules: true, trusted: true },
      { state: "controller", mark: "ManagedCluster:c" },
      false,
    ],
  ])("%s", (_name, claim, current, isAllowed) => {
    expect(refuseClaim({ ...tenant, ...claim }, current) === undefined).toBe(isAllowed);
  });
});

test("only what is ours, unprotected and wanted by no one else counts towards the guard", () => {
  const facts = fc.record({
    isOurs: fc.boolean(),
    isProtected: fc.boolean(),
    hasOtherOwner: fc.boolean(),
    nextOwner: fc.constantFrom(undefined, "why"),
  });
  const claim = { group: "", kind: "PersistentVolumeClaim", namespace: "n", name: "data" };
  fc.assert(
    fc.property(facts, (known) => {
      const plan = planPrune([{ ref: claim }], () => known, { sizeBefore: 9, declared: 8 });
      const isDeleted = known.isOurs && !known.isProtected && !known.hasOtherOwner && !known.nextOwner;
      expect([plan.deletions.length === 1, plan.hold !== undefined]).toEqual([isDeleted, isDeleted]);
    }),
    { seed: 1 },
  );
});

test("objects are deleted in the reverse of the order of applying, with Namespaces last whatever their wave", () => {
  const entries = [
    { kind: "Namespace", wave: 5 },
    { kind: "Secret" },
    { kind: "Service" },
    { kind: "ConfigMap", wave: 1 },
  ].map((each) => ({ group: "", ...each }));
  const order = inDeletionOrder(entries, (each) => each).flat();
  expect(order.map(({ kind }) => kind)).toEqual(["ConfigMap", "Service", "Secret", "Namespace"]);
});

describe("which wave is due", () => {
  const member = (wave, state, ref = { group: "apps", kind: "Deployment" }) => ({
    ref,
    wave,
    isApplied: state !== "unapplied",
    isHealthy: state === "healthy",
  });
  const curator = { group: "cluster.open-cluster-management.io", kind: "ClusterCurator" };
  test.each([
    ["none, when all are healthy", [member(0, "healthy"), member(1, "healthy")], undefined],
    ["the earliest that is unfinished", [member(2, "unapplied"), member(-1, "applied"), member(0, "unapplied")], -1],
    ["the one after a running curator", [member(0, "applied", curator), member(1, "unapplied")], 1],
    ["that of a curator which is not applied", [member(0, "unapplied", curator), member(1, "unapplied")], 0],
  ])("%s", (_title, members, wave) => {
    expect(findWaveBlocker(members)?.wave).toBe(wave);
  });
});
