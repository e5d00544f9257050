import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, crd, deployment } from "../../support/manifests.ts";
import { useAgents, workApi } from "./harness.ts";

const { world, newCluster } = useAgents();
const applied = { Applied: { status: "True" } };
const dataOf = async (at, name = "c") => (await at.get("ConfigMap", name))?.data;
const edit = (at, data, ...flags) => at.kubectl("patch", "configmap", "c", ...flags, "-p", JSON.stringify({ data }));
const strategy = (at, type, serverSideApply, name = "c") => ({
  manifestConfigs: [at.config("configmaps", name, { updateStrategy: { type, serverSideApply } })],
});

describe("the wire format", () => {
  test("of the status, the record and the owner reference is OCM's", async () => {
    const at = await newCluster();
    expect(await at.send([configMap("c")], { labels: { team: "a" } })).toMatchObject({
      Applied: { status: "True", reason: "AppliedManifestWorkComplete", message: "Apply manifest work complete" },
      Available: { status: "True", reason: "ResourcesAvailable", message: "All resources are available" },
      manifests: [
        {
          resourceMeta: {
            ordinal: 0,
            group: "",
            version: "v1",
            kind: "ConfigMap",
            resource: "configmaps",
            namespace: at.namespace,
            name: "c",
          },
          Applied: { status: "True", reason: "AppliedManifestComplete" },
          Available: { status: "True", reason: "ResourceAvailable" },
          StatusFeedbackSynced: { status: "True", reason: "NoStatusFeedbackSynced" },
        },
      ],
    });
    const hubHash = createHash("sha256").update(loadClusterAccess(at.hubApi).cluster.server).digest("hex");
    const [record, { metadata }] = [await at.record(), await at.get("ConfigMap", "c")];
    expect(record).toMatchObject({
      metadata: {
        name: `${hubHash}-w`,
        labels: { team: "a" },
        finalizers: ["cluster.open-cluster-management.io/applied-manifest-work-cleanup"],
      },
      spec: { hubHash, manifestWorkName: "w" },
      status: {
        appliedResources: [
          { group: "", version: "v1", resource: "configmaps", namespace: at.namespace, name: "c", uid: metadata.uid },
        ],
      },
    });
    expect(metadata.ownerReferences).toEqual([
      { apiVersion: workApi, kind: "AppliedManifestWork", name: record.metadata.name, uid: record.metadata.uid },
    ]);
    expect((await at.work()).metadata.finalizers).toEqual(["cluster.open-cluster-management.io/manifest-work-cleanup"]);
  });

  test("the hub refuses a work that is empty or has a nameless manifest, and the agent one that is too large", async () => {
    const at = await newCluster();
    await expect(at.send([])).rejects.toThrow("at least one manifest");
    await expect(at.send([configMap(undefined, {}, { generateName: "c-" })])).rejects.toThrow("metadata.name");
    await at.send([configMap("c")]);
    expect((await at.send([configMap("big", { key: "x".repeat(512_000) })])).Applied.message).toContain(
      "over the limit of 512000",
    );
    expect(await at.names()).toEqual(["c"]);
  });
});

describe("editing a work", () => {
  test("writes what changed and deletes what was dropped; a restart writes nothing", async () => {
    const at = await newCluster();
    const many = Array.from({ length: 20 }, (_, index) => configMap(`c${index}`));
    await at.send(many);
    world.api.reset();
    await at.send([configMap("c0", { other: "new" })]);
    expect([await at.names(), await dataOf(at, "c0")]).toEqual([["c0"], { other: "new" }]);
    expect(world.api.writes("/configmaps").filter(({ method }) => method !== "DELETE")).toHaveLength(1);

    await at.stop();
    world.api.reset();
    at.hubApi.reset();
    await at.start();
    await at.send([configMap("sentinel")], { name: "sentinel" });
    expect([...world.api.writes("/c0"), ...at.hubApi.writes("/manifestworks/w/")]).toEqual([]);
  });

  test("a manifest that fails, or whose kind is unknown, stops neither the others nor pruning, and keeps its own object", async () => {
    const at = await newCluster();
    await at.send([configMap("c"), configMap("dropped")]);
    const unknown = { apiVersion: "example.com/v1", kind: "Nothing", metadata: { name: "n" } };
    expect(
      await at.send([
        unknown,
        { ...configMap("c"), apiVersion: "v2" },
        configMap("new"),
        configMap("twice"),
        configMap("twice"),
      ]),
    ).toMatchObject({
      Applied: { status: "False", reason: "AppliedManifestWorkFailed" },
      manifests: [
        {
          Applied: { reason: "AppliedManifestFailed", message: expect.stringContaining("does not serve Nothing") },
          Available: { reason: "IncompleteResourceMeta" },
        },
        { Applied: { status: "False" } },
        applied,
        { Applied: { status: "False" } },
        { Applied: { status: "False" } },
      ],
    });
    expect(await at.names()).toEqual(["c", "new"]);
  });

  test("a CRD and its resource apply from one work", async () => {
    const at = await newCluster();
    const group = `${world.unique()}.example.com`;
    await at.send([{ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } }, crd(group, "Widget")]);
    await at.matches({
      ...applied,
      manifests: [{ resourceMeta: { ordinal: 0, resource: "widgets" } }, { resourceMeta: { namespace: "" } }],
    });
    await at.kubectl("delete", "manifestwork", "w");
    expect(await world.get("apiextensions.k8s.io/v1 CustomResourceDefinition", `widgets.${group}`)).toBeUndefined();
  });
});

describe("update strategies", () => {
  test("Update replaces an existing object's content, keeps its labels, and repairs drift", async () => {
    const at = await newCluster();
    await world.apply([configMap("c", { old: "yes" }, { namespace: at.namespace, labels: { theirs: "yes" } })]);
    await at.send([configMap("c")]);
    expect(await at.get("ConfigMap", "c")).toMatchObject({ metadata: { labels: { theirs: "yes" } } });
    expect(await dataOf(at)).toEqual({ key: "value" });
    for (const drift of [
      () => edit(at, { key: "edited" }),
      () => edit(at, { added: "yes" }),
      () => at.kubectl("delete", "configmap", "c", "--wait=false"),
    ]) {
      await drift();
      await eventually(async () => expect(await dataOf(at)).toEqual({ key: "value" }));
    }
  });

  test("CreateOnly ignores edits on either side, yet owns the object and creates it again", async () => {
    const at = await newCluster();
    await world.apply([configMap("c", { old: "yes" }, { namespace: at.namespace })]);
    await at.send([configMap("c")], strategy(at, "CreateOnly"));
    await at.send([configMap("c", { key: "second" })], strategy(at, "CreateOnly"));
    expect(await dataOf(at)).toEqual({ old: "yes" });
    await at.kubectl("delete", "configmap", "c", "--wait=false");
    await eventually(async () => expect(await dataOf(at)).toEqual({ key: "second" }));
    await at.kubectl("delete", "manifestwork", "w");
    expect(await at.names()).toEqual([]);
  });

  test("ReadOnly reports an object as it comes, changes and goes, and never writes it", async () => {
    const at = await newCluster();
    const feedbackRules = [{ type: "JSONPaths", jsonPaths: [{ name: "key", path: ".data.key" }] }];
    const spec = {
      manifestConfigs: [at.config("configmaps", "c", { updateStrategy: { type: "ReadOnly" }, feedbackRules })],
    };
    world.api.reset();
    expect((await at.send([configMap("c")], spec)).Available).toMatchObject({
      status: "False",
      message: "1 of 1 resources are not available",
    });
    await world.apply([configMap("c", { key: "theirs" }, { namespace: at.namespace })]);
    await at.matches({
      Available: { status: "True" },
      manifests: [{ feedback: { key: { type: "String", string: "theirs" } } }],
    });
    await at.kubectl("delete", "configmap", "c");
    await at.status("w", ({ manifests }) => expect(manifests[0].feedback).toEqual({}));
    expect(world.api.writes("/configmaps")).toEqual([]);
  });

  test("ServerSideApply reports a conflict with another manager, unless forced", async () => {
    const at = await newCluster();
    await world.apply(
      [configMap("c", { key: "theirs" }, { namespace: at.namespace })],
      "--server-side",
      "--field-manager=an-operator",
    );
    expect((await at.send([configMap("c")], strategy(at, "ServerSideApply"))).manifests[0]).toMatchObject({
      Applied: { status: "False", message: expect.stringContaining('conflict with "an-operator"') },
      Available: { status: "True" },
    });
    await at.send([configMap("c")], strategy(at, "ServerSideApply", { force: true }));
    expect(await dataOf(at)).toEqual({ key: "value" });
  });

  test("two works with their own managers each set their own fields of one object", async () => {
    const at = await newCluster();
    for (const name of ["a", "b"]) {
      const status = await at.send([configMap("c", { [name]: "yes" })], {
        name,
        ...strategy(at, "ServerSideApply", { fieldManager: `work-agent-${name}` }),
      });
      expect(status).toMatchObject(applied);
    }
    expect(await dataOf(at)).toEqual({ a: "yes", b: "yes" });
  });

  test("ignoreFields: OnSpokePresent keeps the live value for good, OnSpokeChange until the manifest changes", async () => {
    const at = await newCluster();
    const ignoreFields = [
      { condition: "OnSpokePresent", jsonPaths: [".data.present"] },
      { condition: "OnSpokeChange", jsonPaths: [".data.change"] },
    ];
    const send = (key) =>
      at.send(
        [configMap("c", { key, present: "git", change: "git" })],
        strategy(at, "ServerSideApply", { force: true, ignoreFields }),
      );
    await send("one");
    await edit(at, { present: "live", change: "live" });
    await at.send([configMap("sentinel")], { name: "sentinel" });
    expect(await dataOf(at)).toEqual({ key: "one", present: "live", change: "live" });
    await send("two");
    expect(await dataOf(at)).toEqual({ key: "two", present: "live", change: "git" });

    const bad = strategy(at, "ServerSideApply", {
      ignoreFields: [{ condition: "OnSpokePresent", jqPathExpressions: [".data | keys"] }],
    });
    expect((await at.send([configMap("c")], bad)).manifests[0].Applied.reason).toBe(
      "AppliedManifestSSAIgnoreFieldError",
    );
  });
});

describe("feedback and conditions", () => {
  test("the answer to an edit is never from before the write, however far the watch lags", async () => {
    world.api.intercept = ({ path, isWatch }) => isWatch && path.endsWith("/configmaps");
    const at = await newCluster();
    const feedbackRules = [{ type: "JSONPaths", jsonPaths: [{ name: "value", path: ".data.value" }] }];
    const manifestConfigs = [at.config("configmaps", "c", { feedbackRules })];
    await at.send([configMap("c", { value: "old" })], { manifestConfigs });
    const { manifests } = await at.send([configMap("c", { value: "new" })], { manifestConfigs });
    expect(manifests[0].feedback.value).toMatchObject({ string: "new" });
  });

  test("well-known and JSONPath values are pushed as they change, and the first matching rule wins", async () => {
    const at = await newCluster();
    const paths = [
      { name: "seen", path: ".status.observedGeneration" },
      { name: "up", path: '.status.conditions[?(@.type=="Available")].status' },
    ];
    const manifestConfigs = [
      at.config(
        "deployments",
        "w*",
        { feedbackRules: [{ type: "WellKnownStatus" }, { type: "JSONPaths", jsonPaths: paths }] },
        "apps",
      ),
      at.config(
        "deployments",
        "*",
        { feedbackRules: [{ type: "JSONPaths", jsonPaths: [{ name: "all", path: ".spec" }] }] },
        "apps",
      ),
    ];
    const integer = (value) => ({ type: "Integer", integer: value });
    await at.send([deployment("web", { replicas: 2 }), deployment("other")], { manifestConfigs });
    await at.matches({
      manifests: [
        {
          feedback: {
            ReadyReplicas: integer(2),
            Replicas: integer(2),
            AvailableReplicas: integer(2),
            seen: integer(1),
            up: { string: "True" },
          },
        },
        { StatusFeedbackSynced: { status: "False", reason: "StatusFeedbackSyncFailed" } },
      ],
    });
    await at.kubectl(
      "patch",
      "deployment/web",
      "--subresource=status",
      "--type=merge",
      "-p",
      '{"status":{"readyReplicas":1,"availableReplicas":1}}',
    );
    await at.status("w", ({ manifests }) => expect(manifests[0].feedback.ReadyReplicas).toEqual(integer(1)));
  });

  test("a Job that is Complete is not run again", async () => {
    const at = await newCluster();
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example/job:1" }] } };
    const job = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "j" }, spec: { template } };
    await at.send([job], {
      manifestConfigs: [
        at.config("jobs", "j", { conditionRules: [{ condition: "Complete", type: "WellKnownConditions" }] }, "batch"),
      ],
    });
    await at.matches({
      Complete: { status: "True", reason: "ConditionRulesAggregated" },
      manifests: [{ Complete: { reason: "ConditionRuleEvaluated" } }],
    });
    await at.kubectl("delete", "job", "j", "--wait=false");
    await at.matches({ Complete: { status: "True" }, Available: { status: "False" } });
    await at.kubectl(
      "patch",
      "manifestwork",
      "w",
      "--type=json",
      "-p",
      '[{"op":"add","path":"/spec/workload/manifests/0/spec/backoffLimit","value":1}]',
    );
    await at.matches({
      Applied: { message: expect.stringContaining("took no later edit") },
      manifests: [{ Applied: { observedGeneration: 1 } }],
    });
  });

  test("conditions in CEL follow the object, and a broken one names its fault and stops nothing", async () => {
    const at = await newCluster();
    const rule = (condition, expression, more) => ({
      condition,
      type: "CEL",
      celExpressions: ["true", expression],
      ...more,
    });
    const conditionRules = [
      rule("Done", "has(object.data.done)", { messageExpression: "result ? 'by ' + object.data.done : ''" }),
      rule("Broken", "object.isDone()"),
    ];
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { key: "hidden" } };
    await at.send([configMap("c"), secret], {
      manifestConfigs: [
        at.config("configmaps", "c", { conditionRules, updateStrategy: { type: "CreateOnly" } }),
        at.config("secrets", "s", { conditionRules: [rule("Readable", "has(object.data)")] }),
      ],
    });
    const Broken = {
      status: "False",
      reason: "ConditionRuleExpressionError",
      message: "celExpressions: unknown function isDone",
    };
    await at.matches({
      Applied: { status: "True" },
      manifests: [
        { Done: { status: "False", message: "Manifest is not Done" }, Broken },
        { Readable: { status: "False", reason: "ConditionRuleEvaluated" } },
      ],
    });
    await at.kubectl("patch", "configmap", "c", "-p", '{"data":{"done":"me"}}');
    await at.matches({ Done: { status: "True" }, manifests: [{ Done: { status: "True", message: "by me" } }, {}] });
  });
});

describe("an executor", () => {
  const rbac = "rbac.authorization.k8s.io";
  const executorOf = ({ namespace }) => ({
    subject: { type: "ServiceAccount", serviceAccount: { namespace, name: "limited" } },
  });

  test("applies only what it may, cannot escalate or read through feedback, and need not outlast its work", async () => {
    const at = await newCluster();
    await at.kubectl(
      "create",
      "role",
      "limited",
      "--verb=create,update,patch,get,delete",
      "--resource=configmaps,roles",
    );
    await at.kubectl("create", "role", "no-delete", "--verb=create,update,patch,get", "--resource=serviceaccounts");
    for (const role of ["limited", "no-delete"])
      await at.kubectl("create", "rolebinding", role, `--role=${role}`, `--serviceaccount=${at.namespace}:limited`);
    await world.apply([deployment("private", { metadata: { namespace: at.namespace } })]);

    const greedy = {
      apiVersion: `${rbac}/v1`,
      kind: "Role",
      metadata: { name: "greedy" },
      rules: [{ apiGroups: [""], resources: ["secrets"], verbs: ["get"] }],
    };
    const spy = at.config(
      "deployments",
      "private",
      { updateStrategy: { type: "ReadOnly" }, feedbackRules: [{ type: "WellKnownStatus" }] },
      "apps",
    );
    const objects = [
      configMap("c"),
      greedy,
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "s" } },
      deployment("private"),
    ];
    const refusal = (text) => ({ Applied: { status: "False", message: expect.stringContaining(text) } });
    const { manifests } = await at.send(objects, { executor: executorOf(at), manifestConfigs: [spy] });
    expect(manifests).toMatchObject([
      applied,
      refusal("not currently held"),
      refusal("may not delete"),
      refusal("may not get"),
    ]);
    expect(manifests[3].feedback).toEqual({});

    await at.kubectl("delete", "rolebinding", "limited");
    await at.kubectl("delete", "manifestwork", "w");
    expect(await at.names()).toEqual([]);
  });

  test("can be set or removed only by someone who may execute as it", async () => {
    const at = await newCluster();
    const grant = async (name, rule) => {
      await world.apply([
        {
          apiVersion: `${rbac}/v1`,
          kind: "Role",
          metadata: { name, namespace: at.namespace },
          rules: [{ apiGroups: ["work.open-cluster-management.io"], resources: ["manifestworks"], ...rule }],
        },
      ]);
      await at.kubectl("create", "rolebinding", name, `--role=${name}`, "--user=author");
    };
    await grant("author", { verbs: ["get", "create", "patch"] });
    const manifests = [configMap("c", {}, { namespace: at.namespace })];
    const submit = (executor) =>
      world.apply(
        [
          {
            apiVersion: workApi,
            kind: "ManifestWork",
            metadata: { name: "w", namespace: at.namespace },
            spec: { executor, workload: { manifests } },
          },
        ],
        "--as=author",
      );
    await eventually(() => expect(submit(executorOf(at))).rejects.toThrow("execute-as"));
    await grant("execute", { verbs: ["execute-as"], resourceNames: [`system:serviceaccount:${at.namespace}:limited`] });
    await eventually(() => submit(executorOf(at)));
    await expect(submit(undefined)).rejects.toThrow("removing spec.executor");
  });
});
