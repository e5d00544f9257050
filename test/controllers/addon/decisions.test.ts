import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { sourceVersionOf } from "../../../src/controllers/addon/conversion/field-owners.ts";
import { inBothVersions } from "../../../src/controllers/addon/conversion/registrations.ts";
import { featureLabelChanges } from "../../../src/controllers/addon/feature-labels.ts";
import { targetsOf } from "../../../src/controllers/addon/install.ts";
import { availability } from "../../../src/controllers/addon/lease-health.ts";
import { withOwner } from "../../../src/controllers/addon/ownership.ts";

it.each([
  [undefined, "Unknown", "ManagedClusterAddOnLeaseNotFound", "The status of logs add-on is unknown."],
  [
    { spec: { renewTime: "1970-01-01T00:05:01.000000Z" } },
    "True",
    "ManagedClusterAddOnLeaseUpdated",
    "logs add-on is available.",
  ],
  [
    { spec: { renewTime: "1970-01-01T00:05:00.000000Z" } },
    "False",
    "ManagedClusterAddOnLeaseUpdateStopped",
    "logs add-on is not available.",
  ],
  [{ spec: {} }, "False", "ManagedClusterAddOnLeaseUpdateStopped", "logs add-on is not available."],
])("ten minutes in, the lease %j makes an add-on's availability %s", (lease, status, reason, message) => {
  expect(availability("logs", lease, 600_000)).toEqual({ type: "Available", status, reason, message });
});

it("changes only the feature labels that are wrong", () => {
  const label = (name) => `feature.open-cluster-management.io/addon-${name}`;
  const addOn = (name, status, metadata = {}) => ({
    metadata: { name, ...metadata },
    status: status && { conditions: [{ type: "Available", status }] },
  });
  const labels = {
    env: "prod",
    [label("same")]: "available",
    [label("gone")]: "available",
    [label("going")]: "available",
  };
  const addOns = [
    addOn("same", "True"),
    addOn("sick", "False"),
    addOn("new"),
    addOn("going", "True", { deletionTimestamp: "now" }),
    addOn("x".repeat(58), "True"),
  ];
  expect(featureLabelChanges(labels, addOns)).toEqual({
    [label("sick")]: "unhealthy",
    [label("new")]: "unreachable",
    [label("gone")]: null,
    [label("going")]: null,
  });
});

it("replaces a former definition as owner, and leaves another controller in charge", () => {
  const definition = { kind: "ClusterManagementAddOn", metadata: { name: "logs", uid: "new" } };
  const former = { kind: definition.kind, name: "logs", uid: "old", controller: true };
  const other = { kind: "Operator", name: "o", uid: "o", controller: true };
  expect(withOwner([former], definition)).toMatchObject([{ uid: "new", controller: true }]);
  expect(withOwner([other], definition)).toMatchObject([other, { uid: "new", controller: false }]);
  expect(withOwner([{ ...former, uid: "new" }], definition)).toBeUndefined();
});

describe("install targets", () => {
  const page = { status: { decisions: [{ clusterName: "a" }] } };
  const satisfied = { type: "PlacementSatisfied", status: "True", observedGeneration: 1 };
  const placement = ({ count = 1, conditions = [satisfied], ...metadata } = {}) => ({
    metadata: { generation: 1, ...metadata },
    status: { numberOfSelectedClusters: count, conditions },
  });
  it.each([
    ["scheduled", placement(), [page], true],
    ["selecting nothing", placement({ count: 0 }), [{ status: { decisions: [] } }], true],
    ["missing", undefined, [page], false],
    ["being deleted", placement({ deletionTimestamp: "now" }), [page], false],
    [
      "misconfigured",
      placement({ conditions: [satisfied, { type: "PlacementMisconfigured", status: "True" }] }),
      [page],
      false,
    ],
    ["not yet scheduled", placement({ count: 0, conditions: [] }), [], false],
    ["edited since it was scheduled", placement({ generation: 2 }), [page], false],
    ["short of a page", placement({ count: 101 }), [page], false],
    ["with a page not yet filled", placement(), [page, {}], false],
  ])("a placement that is %s", (_title, found, decisions, isComplete) => {
    expect(targetsOf([{ key: "n/p", placement: found, decisions }]).isComplete).toBe(isComplete);
  });
});

it("gives any registration both versions' fields in one step, and leaves the author's fields as they were", () => {
  const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
  const names = fc.constantFrom(["g"], ["g", "h"]);
  const person = { user: fc.constantFrom("u", "v"), groups: names };
  const signerName = fc.constantFrom("kubernetes.io/kube-apiserver-client", "example.com/signer");
  const alpha = fc.record({ signerName, subject: some({ ...person, organizationUnit: names }) });
  const beta = fc.oneof(
    fc.record({ type: fc.constant("kubeClient"), kubeClient: some({ subject: some(person) }) }),
    fc.record({
      type: fc.constant("customSigner"),
      customSigner: fc.record({ signerName, subject: some({ ...person, organizationUnits: names }) }),
    }),
  );
  const property = fc.property(alpha, beta, fc.boolean(), fc.boolean(), (old, current, isBeta, hasBoth) => {
    const written = isBeta ? current : old;
    const result = inBothVersions({ ...(hasBoth ? { ...old, ...current } : written) }, isBeta ? "v1beta1" : "v1alpha1");
    const { kubeClient, customSigner } = written;
    const subject = written.subject ?? (kubeClient ?? customSigner).subject;
    expect(result.signerName).toBe(
      written.signerName ?? customSigner?.signerName ?? "kubernetes.io/kube-apiserver-client",
    );
    expect(result.subject?.user).toBe(subject?.user);
    expect(result[result.type]?.subject?.groups).toEqual(subject?.groups);
    expect(inBothVersions(result, undefined)).toBe(result);
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

describe("when the two versions' fields disagree", () => {
  const entry = (manager, version, field, second = 0) => ({
    manager,
    apiVersion: `example.com/${version}`,
    time: `2030-01-01T00:00:0${second}Z`,
    fieldsV1: { "f:spec": { [`f:${field}`]: {} } },
  });
  const copy = (field) => entry("fleetsync-add-on-versions", "v1alpha1", field, 9);
  it.each([
    ["an original beats its copy", [entry("app", "v1alpha1", "old"), copy("new")], "v1alpha1"],
    ["the later edit wins", [entry("app", "v1alpha1", "old", 2), entry("other", "v1beta1", "new", 1)], "v1alpha1"],
    [
      "kubectl may edit the old field through the new version",
      [entry("kubectl-edit", "v1beta1", "old"), copy("new")],
      "v1alpha1",
      true,
    ],
    ["a default that a v1beta1 client left is no edit", [entry("app", "v1beta1", "old"), copy("new")], "v1beta1", true],
    ["a field that a client cannot see comes back", [entry("app", "v1beta1", "other"), copy("new")], "v1beta1"],
    ["a removal by its own version holds", [entry("app", "v1alpha1", "other"), copy("new")], "v1alpha1"],
    ["a removal with kubectl holds", [entry("kubectl-edit", "v1alpha1", "other"), copy("old")], "v1beta1"],
    ["with no record, the field that is there stays", [], "v1beta1"],
  ])("%s", (_title, managedFields, expected, isDefault = false) => {
    const object = { metadata: { managedFields }, spec: { new: 1 } };
    expect(sourceVersionOf(object, ["spec", "old"], ["spec", "new"], isDefault)).toBe(expected);
  });
});
