import fc from "fast-check";
import { expect, test } from "vitest";
import {
  cascadeMarkOf,
  covers,
  guardsItself,
  hasGuardMark,
  isGuardedKind,
  nameOf,
  nameOfCluster,
} from "../../src/apply/rules/deletion-order.ts";
import { planPrune } from "../../src/apply/rules/removal.ts";
import { packDeletions, unpackDeletions } from "../../src/subscription/fleet/bundle/object-list.ts";
import { describeHeld, heldStatusOf } from "../../src/subscription/held.ts";

const of = (kind, name, more, group = "") => ({ ref: { group, kind, namespace: "n", name }, ...more });
const claim = of("PersistentVolumeClaim", "data");
const settings = of("ConfigMap", "settings");
const namespace = (...cascade) => of("Namespace", "team", { cascade });
const child = (...cascade) => of("Subscription", "child", { cascade }, "apps.open-cluster-management.io");
const listing = (...deletions) => ({ source: "test", names: describeHeld("why", deletions).names });
const byRevision = { source: "test", names: [], scope: "Revision" };
const byDeletion = { source: "test", names: [], scope: "Subscription" };

test.each([
  ["an unguarded object", settings, [true, true, true, true]],
  ["a claim", claim, [false, true, true, true]],
  ["an annotated object", { ...settings, isGuarded: true }, [false, true, true, true]],
  ["an empty Namespace", namespace(), [false, true, true, true]],
  ["a Namespace with a ConfigMap", namespace(settings), [false, true, false, true]],
  ["a Namespace with a claim", namespace(claim), [false, true, false, false]],
  ["a Subscription with a claim", child(claim), [false, true, false, true]],
])("%s, under no order, its listing, a bare revision and its Subscription's deletion", (_title, deletion, expected) => {
  const orders = [undefined, listing(deletion), byRevision, byDeletion];
  expect(orders.map((order) => covers(order, deletion))).toEqual(expected);
});

test("a listing does not cover a cascade that has grown or moved", () => {
  const east = { ...claim, cluster: "east" };
  const order = listing(child(east));
  const later = [child(east), child(east, settings), child({ ...east, cluster: "west" }), child(child(east))];
  expect(later.map((each) => covers(order, each))).toEqual([true, false, false, false]);
});

test("a child is told of its guarded objects only if they were listed", () => {
  const deletion = child({ ...claim, cluster: "east" }, settings);
  const marks = [listing(deletion), byDeletion, undefined].map((order) =>
    Object.values(cascadeMarkOf(order, deletion)),
  );
  expect(marks).toEqual([[`${nameOf(claim)} ${nameOfCluster("east")}`], [""], [""]]);
});

test("whoever calls, a guarded object is deleted only if the order lists it", () => {
  const claims = [..."abcd"].map((name) => of("PersistentVolumeClaim", name));
  const guards = fc.constantFrom(undefined, { sizeBefore: 9, declared: 4, limit: { percent: 100 } });
  fc.assert(
    fc.property(fc.subarray(claims), fc.option(fc.subarray(claims)), guards, (undeclared, listed, guard) => {
      const facts = () => ({ isOurs: true, isProtected: false });
      const plan = planPrune([...undeclared, settings], facts, guard, listed ? listing(...listed) : undefined);
      const named = undeclared.filter((each) => listed?.includes(each));
      const isHeld = guard && named.length < undeclared.length;
      expect(plan.hold ? [] : plan.deletions).toEqual(isHeld ? [] : [...named, settings]);
    }),
    { seed: 1 },
  );
});

test.each([
  ["true", true],
  ["yes", true],
  ["False", false],
  [undefined, false],
])("fleetsync.io/guard: %s", (value, expected) => {
  expect(hasGuardMark({ metadata: { annotations: { "fleetsync.io/guard": value } } })).toBe(expected);
});

test.each([
  ["Delete", {}, true],
  ["Retain", {}, false],
  ["Delete", { "fleetsync.io/guard": "false" }, false],
  ["Retain", { "fleetsync.io/guard": "true" }, true],
])("a StatefulSet with whenDeleted: %s and the annotations %j", (whenDeleted, annotations, expected) => {
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted } };
  expect(guardsItself({ kind: "StatefulSet", metadata: { annotations }, spec })).toBe(expected);
});

test("--guarded-kind takes a kind in one group, or in all", () => {
  const flags = [["Cluster"], ["Cluster.postgresql.cnpg.io"], ["Cluster.other.io"], undefined];
  const kind = { group: "postgresql.cnpg.io", kind: "Cluster" };
  expect(flags.map((each) => isGuardedKind(kind, each))).toEqual([true, true, false, false]);
});

test("the hub gives an object in an agent's report the name that the agent does", () => {
  const deletions = [{ ...settings, isGuarded: true }, namespace(claim, { ...settings, isGuarded: true }), claim];
  expect(listing(...unpackDeletions(packDeletions(deletions))).names.toSorted()).toEqual(
    listing(...deletions).names.toSorted(),
  );
});

test("a held list has a line for each object, and a long one keeps the guarded objects", () => {
  const everywhere = [..."abcd"].flatMap((cluster) => [settings, claim].map((each) => ({ ...each, cluster })));
  expect(heldStatusOf(describeHeld("why", everywhere), "v2")).toMatchObject({
    count: 8,
    objects: ["PersistentVolumeClaim n/data on a, b, c, d", "ConfigMap n/settings on a, b, c, d"],
    omitted: undefined,
  });
  const many = Array.from({ length: 1200 }, (_, index) => of("ConfigMap", `c${index}`));
  const { objects, omitted } = heldStatusOf(describeHeld("why", [...many, claim]), "v2");
  expect([objects[0], omitted]).toEqual(["PersistentVolumeClaim n/data", 201]);
});
