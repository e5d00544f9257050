import { describe, expect, test } from "vitest";
import { refOf } from "../../src/api/object.ts";
import { missingRightIn } from "../../src/kube/errors.ts";
import { destroyersAmong } from "../../src/subscription/destruction.ts";
import { findNewRule, findPrerequisite, ruleChanges } from "../../src/subscription/local/preview/prerequisites.ts";
import { findAllocationClashes, findQuotaExcesses } from "../../src/subscription/local/preview/quotas.ts";
import { withDestruction } from "../../src/subscription/plan/consequences.ts";
import { expectKind } from "../../src/subscription/plan/suppliers.ts";

const clusterScoped = /Class$|^Namespace$|^Custom|^Validating/;
function step(type, name, fields = {}, { before, wave = 0 } = {}) {
  const [kind, apiVersion = "v1"] = type.split(" ").reverse();
  const metadata = { name, namespace: clusterScoped.test(kind) ? undefined : "shop" };
  const whole = (some) => ({ apiVersion, kind, ...some, metadata: { ...metadata, ...some.metadata } });
  const ref = refOf(whole(fields));
  const resource = { group: ref.group, kind, plural: `${kind.toLowerCase()}s` };
  return { ref, resource, wave, after: whole(fields), before: before && whole(before) };
}

const pod = step("Pod", "web", { spec: { volume: "settings" } });
const widget = step("example.com/v1 Widget", "w");
const definition = (before) => {
  const spec = { group: "example.com", names: { kind: "Widget" } };
  return step(
    "apiextensions.k8s.io/v1 CustomResourceDefinition",
    "x",
    { spec },
    { before: { spec: { ...spec, ...before } } },
  );
};
const admission = "admissionregistration.k8s.io/v1";
const relabelled = step("Namespace", "shop", { metadata: { labels: { a: "b" } } }, { before: {} });
const ports = (nodePort) => ({ spec: { type: "NodePort", ports: [{ nodePort }] } });
const noAccount = 'pods "web" is forbidden: error looking up service account shop/web: serviceaccount "web" not found';
const unknownField = "failed to create typed patch object: .spec.colour: field not declared in schema";
const denied = (why) => `admission webhook "check.example.com" denied the request: ${why}`;
const byPolicy = `pods "web" is forbidden: ValidatingAdmissionPolicy 'images' with binding 'all' denied request: no`;

describe("a rejection", () => {
  test.each([
    ["its account", pod, noAccount, step("ServiceAccount", "web")],
    [
      "its priority",
      pod,
      "no PriorityClass with name high was found",
      step("scheduling.k8s.io/v1 PriorityClass", "high"),
    ],
    ["its runtime", pod, 'pod rejected: RuntimeClass "kata" not found', step("node.k8s.io/v1 RuntimeClass", "kata")],
    ["its CRD's new field", widget, unknownField, definition({ versions: [] })],
    ["a raised quota", pod, "exceeded quota: few, requested: pods=1", step("ResourceQuota", "few")],
    ["default limits", pod, "failed quota: q: must specify limits.cpu for: c", step("LimitRange", "defaults")],
    ["a new right", pod, 'User "a" cannot create resource "pods"', step("rbac.authorization.k8s.io/v1 Role", "r")],
    ["its namespace's level", pod, 'violates PodSecurity "restricted:latest"', relabelled],
    ["a relaxed policy", pod, byPolicy, step(`${admission} ValidatingAdmissionPolicy`, "images")],
    ["a policy's parameters", { ...pod, parameterKind: "ConfigMap" }, byPolicy, step("ConfigMap", "allowed")],
    ["what a webhook names", pod, denied("issuer ca is not ready"), step("example.com/v1 Issuer", "ca")],
    ["what it refers to", pod, denied("the volume does not exist"), step("ConfigMap", "settings")],
    [
      "a changed webhook",
      pod,
      denied("no"),
      step(
        `${admission} ValidatingWebhookConfiguration`,
        "c",
        {},
        { before: { webhooks: [{ name: "check.example.com" }] } },
      ),
    ],
    [
      "a port that another gives up",
      step("Service", "new", ports(30001)),
      'Service "new" is invalid: provided port is already allocated',
      step("Service", "old", ports(30002), { before: ports(30001) }),
    ],
  ])("may be for want of %s", (_, object, message, other) => {
    expect(findPrerequisite({ ...object, message }, [step("Secret", "unrelated"), other])).toBe(other);
  });

  test.each([
    ["another account", pod, noAccount, step("ServiceAccount", "other")],
    ["another kind of that name", pod, noAccount, step("ConfigMap", "web")],
    ["a Service of that name", pod, noAccount, step("Service", "web")],
    ["an account of a later wave", pod, noAccount, step("ServiceAccount", "web", {}, { wave: 1 })],
    ["a CRD whose schema stays", widget, unknownField, definition({})],
    ["a schema's fault", pod, 'Pod "web" is invalid: spec.volumes[0].configMap: Required', step("ConfigMap", "web")],
    ["a webhook's other reason", pod, denied("pod web has a latest tag"), step("ConfigMap", "web")],
    ["a reference that is not the reason", pod, denied("latest tag"), step("ConfigMap", "settings")],
  ])("stands beside %s", (_, object, message, other) => {
    expect(findPrerequisite({ ...object, message }, [other])).toBeUndefined();
  });
});

test.each([
  [widget, definition({ versions: [] }), true],
  [widget, definition({}), false],
  [pod, relabelled, true],
  [widget, relabelled, false],
  [pod, step("LimitRange", "l"), true],
  [pod, step(`${admission} ValidatingAdmissionPolicy`, "p"), false],
  [pod, step(`${admission} ValidatingAdmissionPolicy`, "p", {}, { wave: -1 }), true],
])("an accepted object is in doubt only after a change to its rules: %#", (object, rule, isInDoubt) => {
  expect(findNewRule(object, ruleChanges([rule])) !== undefined).toBe(isInDoubt);
});

describe("a kind that is not served", () => {
  const spec = { group: "example.com", names: { kind: "Widget" }, scope: "Cluster", versions: [{ name: "v1" }] };
  const crd = (changes) =>
    step("apiextensions.k8s.io/v1 CustomResourceDefinition", "x", { spec: { ...spec, ...changes } });
  test.each([
    ["its CRD", crd(), { why: "its CRD comes with it", namespaced: false }],
    ["a CRD of another version", crd({ versions: [{ name: "v2" }] }), undefined],
    ["another CRD", { ...crd({ names: { kind: "Gadget" } }), wave: -1 }, undefined],
    ["its APIService", step("apiregistration.k8s.io/v1 APIService", "v1.example.com"), { namespaced: true }],
    ["an operator of an earlier wave", step("apps/v1 Deployment", "op", {}, { wave: -1 }), { namespaced: true }],
    ["one of the same wave", step("apps/v1 Deployment", "op"), undefined],
  ])("beside %s", (_, supplier, expected) => {
    expect(expectKind(widget.after, [supplier])).toEqual(expected && expect.objectContaining(expected));
  });
});

describe("quotas", () => {
  const quota = (hard, used, spec) => ({ metadata: { name: "q" }, spec: { hard, ...spec }, status: { used } });
  const three = (type, fields, options) => ["a", "b", "c"].map((name) => step(type, name, fields, options));
  const cpu = (amount, rest) => ({ resources: { requests: { cpu: amount } }, ...rest });
  const claim = (storage) => ({ spec: { storageClassName: "fast", resources: { requests: { storage } } } });
  const fast = "fast.storageclass.storage.k8s.io/requests.storage";
  const limit = (secrets) => step("ResourceQuota", "q", { spec: { hard: { secrets } } });
  const inits = [cpu("100m", { restartPolicy: "Always" }), cpu("400m")];

  test.each([
    ["counts", three("Secret"), [quota({ secrets: "3" }, { secrets: "1" })], "c"],
    [
      "any kind",
      three("apps/v1 Deployment"),
      [quota({ "count/deployments.apps": 1 }, { "count/deployments.apps": "0" })],
      "b c",
    ],
    ["changes", three("Secret", {}, { before: {} }), [quota({ secrets: "1" }, { secrets: "3" })], ""],
    [
      "growth",
      three("PersistentVolumeClaim", claim("2Gi"), { before: claim("1Gi") }),
      [quota({ [fast]: "5Gi" }, { [fast]: "3Gi" })],
      "c",
    ],
    [
      "a sum that just fits",
      three("Pod", { spec: { containers: [cpu("100m")] } }),
      [quota({ cpu: "300m" }, { cpu: "0" })],
      "",
    ],
    [
      "init containers",
      three("Pod", { spec: { containers: [cpu("100m")], initContainers: inits } }),
      [quota({ cpu: "1" }, { cpu: "0" })],
      "c",
    ],
    [
      "node ports",
      three("Service", ports()),
      [quota({ "services.nodeports": "2" }, { "services.nodeports": "0" })],
      "c",
    ],
    ["a scope", three("Pod"), [quota({ pods: "2" }, { pods: "0" }, { scopes: ["BestEffort"] })], "c?"],
    ["a raised limit", [limit("2"), ...three("Secret")], [quota({ secrets: "1" }, { secrets: "0" })], "c"],
    ["a lowered limit", [limit("2"), ...three("Secret")], [quota({ secrets: "9" }, { secrets: "0" })], "c?"],
    ["a new quota", [limit("1"), ...three("Secret")], [], "b? c?"],
  ])("are summed: %s", (_, writes, quotas, expected) => {
    const found = Array.from(
      findQuotaExcesses(writes, quotas),
      ([{ ref }, { isCertain }]) => ref.name + (isCertain ? "" : "?"),
    );
    expect(found.join(" ")).toBe(expected);
  });
});

test("two new Services cannot have one node port", () => {
  const services = [30001, 30002, 30001].map((port, index) => step("Service", `s${index}`, ports(port)));
  expect([...findAllocationClashes(services, ({ after }) => after)]).toEqual([
    [services[2], { message: "Service shop/s0 asks for node port 30001 too", isCertain: true }],
  ]);
});

test.each([
  ['secrets "a" is forbidden: User "ci" cannot get resource "secrets" in API group ""', "may not get secrets"],
  ['secrets "a" is forbidden: User "account" cannot get resource "secrets" in API group ""', undefined],
  [
    'roles "a" is forbidden: user "ci" (groups=["x"]) is attempting to grant RBAC permissions',
    "may not grant these rights",
  ],
  [noAccount, undefined],
])("a right that the plan lacks is told from other refusals: %s", (message, expected) => {
  expect(missingRightIn(message, "account")).toBe(expected && `the plan's account ${expected}`);
});

test("a destroyed cluster is shown with its curator's hooks", () => {
  const destroy = { prehook: [{ name: "drain" }], posthook: [{ name: "free-dns" }] };
  const { ref, after } = step("cluster.open-cluster-management.io/v1beta1 ClusterCurator", "s1", {
    spec: { desiredCuration: "destroy", destroy },
  });
  const preview = { groups: [{ clusters: ["this cluster"], changes: [{ action: "change", object: ref }] }], notes: [] };
  expect(withDestruction(preview, destroyersAmong([{ object: after }])).groups[0].changes).toMatchObject([
    { action: "destroy", message: "destroys the cluster s1, and runs prehook drain, posthook free-dns" },
  ]);
});
