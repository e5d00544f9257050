import { expect, test } from "vitest";
import { withValueAt } from "../../src/api/field-path.ts";
import { members } from "../../src/apply/fields/field-sets.ts";
import { keepFilledIn, withoutPlaceholders } from "../../src/apply/rules/placeholders.ts";
import { refuseRecreation } from "../../src/apply/rules/recreation.ts";
import { decideSharedConvergence } from "../../src/apply/rules/shared-convergence.ts";
import { namespaceSettingsOf, unlessShared } from "../../src/apply/rules/shared-namespace.ts";
import { immutableFieldsIn } from "../../src/apply/sync/rejection.ts";
import { ApiError } from "../../src/kube/errors.ts";

const pem = (text) => btoa(`-----BEGIN CERTIFICATE-----\n${text}`);
const crd = [
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
  ["spec", "conversion", "webhook", "clientConfig", "caBundle"],
];
const apiService = ["apiregistration.k8s.io/v1", "APIService", ["spec", "caBundle"]];
const objectOf = ([apiVersion, kind, path], value, annotations) =>
  withValueAt({ apiVersion, kind, metadata: { name: "x", annotations } }, path, value);
const injected = { "cert-manager.io/inject-ca-from": "shop/serving" };

test.each([
  ["a CRD's newline", crd, "Cg==", undefined, true],
  ["an APIService's blank", apiService, "", undefined, true],
  ["a null", apiService, null, undefined, true],
  ["a saved certificate that asks for injection", apiService, pem("old"), injected, true],
  ["Git's own certificate", apiService, pem("git"), undefined, false],
  ["a Secret's blank key", ["v1", "Secret", ["data", "tls.key"]], "", undefined, true],
  ["a Secret's blank password", ["v1", "Secret", ["data", "password"]], "", undefined, false],
  ["a Secret's certificate in DER", ["v1", "Secret", ["data", "ca.crt"]], "MIIB", undefined, false],
  [
    "OpenShift's service CA",
    ["v1", "ConfigMap", ["data", "service-ca.crt"]],
    "x",
    { "service.beta.openshift.io/inject-cabundle": "true" },
    true,
  ],
])("%s", (_name, kind, value, annotations, isPlaceholder) => {
  const [body, live] = [objectOf(kind, value, annotations), objectOf(kind, pem("live"))];
  expect(keepFilledIn(body, live, {})).toEqual(isPlaceholder ? withValueAt(body, kind[2], undefined) : body);
  expect(keepFilledIn(body, undefined, {}), "at creation").toEqual(body);
  expect(keepFilledIn(body, live, withValueAt({}, members(kind[2]), {})), "while the value is ours").toEqual(body);
});

test("a work carries no placeholder that OCM's agent would put back", () => {
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "x" }, rules: [] };
  expect(withoutPlaceholders(role)).toBe(role);
  expect(withoutPlaceholders({ ...role, aggregationRule: {} })).not.toHaveProperty("rules");
  expect(withoutPlaceholders(objectOf(apiService, "Cg==")).spec).toEqual({});
  expect(withoutPlaceholders(objectOf(apiService, pem("git"))).spec).toEqual({ caBundle: pem("git") });
});

test.each([
  ["Job", "batch/v1", {}, undefined],
  ["Namespace", "v1", {}, "guarded"],
  ["Database", "example.com/v1", {}, "guarded"],
  ["Secret", "v1", { "fleetsync.io/guard": "true" }, "guard"],
  ["Secret", "v1", { "apps.open-cluster-management.io/do-not-delete": "true" }, "do-not-delete"],
])("recreating a %s", (kind, apiVersion, annotations, refusal) => {
  expect(refuseRecreation({ apiVersion, kind, metadata: { name: "x", annotations } }, ["Database"])).toEqual(
    refusal && expect.stringContaining(refusal),
  );
});

test.each([
  ["spec.selector", "Invalid value: {}: field is immutable", "spec.selector"],
  ["spec.strategy.rollingUpdate", "Forbidden: may not be specified when strategy `type` is 'Recreate'", undefined],
])("a refusal of %s is judged by its cause, not by the object's name", (field, message, fields) => {
  const status = {
    message: `Deployment.apps "immutable-store" is invalid: ${field}: ${message}`,
    details: { causes: [{ field, message }] },
  };
  expect(immutableFieldsIn(new ApiError(422, status))).toBe(fields);
});

test.each([
  ["Namespace", { app: "one", tier: "a" }, { app: "two", tier: "a" }, undefined],
  ["Namespace", { tier: "a" }, {}, expect.stringContaining("metadata.labels.tier")],
  ["Namespace", {}, { tier: "a" }, expect.stringContaining("metadata.labels.tier")],
  ["ConfigMap", {}, {}, "taken"],
])("sharing a %s labelled %o and %o", (kind, ours, theirs, refusal) => {
  const labelled = (labels) => ({ apiVersion: "v1", kind, metadata: { name: "x", labels } });
  const claim = (labels) => ({ settings: namespaceSettingsOf(labelled(labels)) });
  expect(unlessShared("taken", claim(ours), claim(theirs))).toEqual(refusal);
});

test.each([
  [{ team: "a" }, { team: "b" }, true],
  [{ team: "a" }, {}, true],
  [{ team: "b" }, { team: "b" }, true],
  [{ team: "a" }, { team: "stated" }, false],
  [{ team: "a", tier: "stated" }, { team: "b" }, false],
])("Subscriptions of the teams a and b, with Namespaces labelled %o and %o, share: %s", (ours, theirs, shares) => {
  const claim = (labels, team) => ({
    settings: namespaceSettingsOf({ apiVersion: "v1", kind: "Namespace", metadata: { name: "x", labels } }),
    inherited: { team },
  });
  expect(unlessShared("taken", claim(ours, "a"), claim(theirs, "b")) === undefined).toBe(shares);
});

test.each([
  ["the other wrote last", "shop/other", 2, 2, "keep"],
  ["this one wrote last", "shop/app", 2, 2, "repair"],
  ["a third has left", "shop/other", 3, 2, "repair"],
  ["the other has left", "shop/other", 1, 1, "repair"],
])("a Namespace that works share has other labels, and %s", (_name, owner, before, now, step) => {
  const holders = ["ours", "theirs"].slice(0, now).map((uid) => ({ uid }));
  const shared = { holders, isWatched: true, fields: { agent: "changed" } };
  const observed = {
    digest: "d",
    mark: "shop/app",
    strategy: { mode: "replace", manager: "agent", held: true },
    holder: { uid: "ours" },
    entry: { digest: "d", uid: "u", fields: "written", holders: before },
    live: { uid: "u", owner, namespaceSettings: new Map(), shared },
  };
  expect(decideSharedConvergence(observed)).toBe(step);
});
