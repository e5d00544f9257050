import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { DesiredObjects } from "../../src/apply/works/desired-objects.ts";
import { withoutFallbacks } from "../../src/apply/works/fallbacks.ts";
import { healthFrom } from "../../src/apply/works/feedback.ts";
import { nextWorks } from "../../src/apply/works/next-works.ts";
import { bytesIn, workLimits } from "../../src/apply/works/packing.ts";
import { readWork } from "../../src/apply/works/work.ts";
import { diffWorks, manifestToSend } from "../../src/apply/works/work-diff.ts";
import { specOf } from "../../src/apply/works/work-spec.ts";
import { feedbackOf } from "../../src/controllers/work/feedback.ts";
import { findLimits, noticesFor } from "../../src/subscription/fleet/works/limits.ts";
import { configMap, crd, deployment, ocm } from "../support/manifests.ts";

const known = (plural, namespaced, hasStatus) => ({
  plurals: [plural],
  namespaced,
  hasStatus,
  expectsConditions: false,
});
const kinds = new Map([
  ["ConfigMap", known("configmaps", true, false)],
  ["Namespace", known("namespaces", false, true)],
  ["Deployment.apps", known("deployments", true, true)],
  ["CustomResourceDefinition.apiextensions.k8s.io", known("customresourcedefinitions", false, true)],
  ["Job.batch", known("jobs", true, true)],
  ["HorizontalPodAutoscaler.autoscaling", known("horizontalpodautoscalers", true, true)],
  ["NodePool.hypershift.openshift.io", known("nodepools", true, true)],
  ["ClusterImageSet.hive.openshift.io", known("clusterimagesets", false, true)],
  ["Subscription.operators.coreos.com", known("subscriptions", true, true)],
  ["Widget.example.com", { ...known("widgets", true, true), expectsConditions: true }],
]);
const policy = { owner: "team/app", kinds, place: (_object, namespaced) => ({ namespace: namespaced ? "team" : "" }) };
const desire = (...objects) =>
  new DesiredObjects(
    objects.map((object) => ({ object, origin: { file: "f.yaml" } })),
    policy,
    new WeakMap(),
  );
const workManifestOf = (object) => [...desire(object).manifests.values()][0];

test("however content grows and agents lag, works stay within the limit, keep waves and never drop a wanted object", () => {
  const item = fc.record({
    name: fc.constantFrom(..."abcdefgh"),
    kilobytes: fc.constantFrom(1, 90, 150, 300, 470),
    wave: fc.nat(1),
  });
  const revisions = fc.array(fc.uniqueArray(item, { selector: ({ name }) => name, minLength: 1 }), {
    minLength: 2,
    maxLength: 4,
  });
  const [sources, cache] = [new Map(), new WeakMap()];
  const manifestOf = ({ name, kilobytes, wave }) => {
    const key = `${name} ${kilobytes} ${wave}`;
    const annotations = { "fleetsync.io/wave": String(wave) };
    if (!sources.has(key))
      sources.set(key, {
        object: configMap(name, { text: "x".repeat(kilobytes * 1000) }, { annotations }),
        origin: { file: key },
      });
    return sources.get(key);
  };
  let moves = 0;
  fc.assert(
    fc.property(revisions, fc.infiniteStream(fc.nat(9)), (history, dice) => {
      const roll = () => dice.next().value;
      /** By index: what the hub holds, and what the agent has applied. */
      const [works, applied] = [new Map(), new Map()];
      const present = () => new Set([...applied.values()].flat().map(({ key }) => key));
      const currentWorks = () =>
        [...works]
          .sort(([a], [b]) => a - b)
          .map(([index, manifests]) => ({
            index,
            manifests: new Map(manifests.map((manifest) => [manifest.key, manifest])),
            hasAgent: true,
            unready: applied.get(index) === manifests ? new Map() : undefined,
          }));

      for (const objects of history) {
        const wanted = new DesiredObjects(objects.map(manifestOf), policy, cache);
        const mustStay = [...present()].filter((key) => wanted.manifests.has(key));
        for (let round = 0; ; round++) {
          expect(round).toBeLessThan(400);
          const found = diffWorks(currentWorks(), wanted);
          moves += Number(found.isMoving);
          const removable = new Set(found.undeclared.map(({ key }) => key));
          const contents = nextWorks(currentWorks(), wanted, found, {
            withheld: new Set(),
            removable,
            removeWhen: "applied",
          });
          const isSettled = [...works.keys(), ...applied.keys()].every(
            (index) => works.get(index) === applied.get(index),
          );
          if (contents.size === 0 && isSettled) break;
          const isFirstWaveDone = ![...found.changes.map((change) => change.desired), ...found.unready].some(
            ({ wave }) => wave === 0,
          );
          const isEarly = (manifest) =>
            manifest.wave === 1 && found.changes.some((change) => change.desired === manifest);
          if (!isFirstWaveDone) expect([...contents.values()].flat().filter(isEarly)).toEqual([]);
          for (const [index, manifests] of contents) {
            expect(bytesIn(manifests)).toBeLessThanOrEqual(workLimits.mostBytes);
            if (manifests.length > 0) works.set(index, manifests);
            else works.delete(index);
            if (roll() === 9) break; // The hub is killed between two writes.
          }
          for (const index of new Set([...works.keys(), ...applied.keys()])) {
            if (roll() > 5) continue;
            if (works.has(index)) applied.set(index, works.get(index));
            else applied.delete(index);
            expect(mustStay.filter((key) => !present().has(key))).toEqual([]);
          }
        }
        const digests = (manifests) => manifests.map(({ key, digest }) => `${key} ${digest}`).sort();
        expect(digests([...applied.values()].flat())).toEqual(digests([...wanted.manifests.values()]));
      }
    }),
    { seed: 6, numRuns: 200 },
  );
  expect(moves).toBeGreaterThan(0);
});

test("a work says in OCM's own terms what the annotations say", () => {
  const annotations = { [`${ocm}/do-not-delete`]: "true", "fleetsync.io/ignore-fields": "spec.replicas" };
  const manifests = [
    ...desire(deployment("web", { metadata: { annotations } }), crd("example.com", "Widget")).manifests.values(),
  ];
  const { manifestConfigs, deleteOption } = specOf(manifests, undefined);
  const strategies = manifestConfigs.map(
    ({ resourceIdentifier: id, updateStrategy }) => `${id.resource}/${id.name} ${updateStrategy.type}`,
  );
  expect(strategies).toEqual([
    "deployments/web ServerSideApply",
    "namespaces/team CreateOnly",
    "deployments/* ServerSideApply",
    "customresourcedefinitions/* Update",
    "namespaces/* ServerSideApply",
  ]);
  expect(manifestConfigs[0].updateStrategy.serverSideApply.ignoreFields).toEqual([
    { condition: "OnSpokePresent", jsonPaths: [".spec.replicas"] },
  ]);
  expect(deleteOption.selectivelyOrphans.orphaningRules).toEqual([
    { group: "apps", resource: "deployments", namespace: "team", name: "web" },
    {
      group: "apiextensions.k8s.io",
      resource: "customresourcedefinitions",
      namespace: "",
      name: "widgets.example.com",
    },
    { group: "", resource: "namespaces", namespace: "", name: "team" },
  ]);
});

describe("the field manager of an object with ignored fields", () => {
  const ignoring = (fields, value) =>
    workManifestOf(configMap("c", { value }, { annotations: { "fleetsync.io/ignore-fields": fields } }));
  const settingsOf = (change) =>
    specOf([manifestToSend(change)], undefined).manifestConfigs[0].updateStrategy.serverSideApply;
  const created = { desired: ignoring("data.a", "1"), current: undefined };
  const update = (value, uid, fields = "data.a") => ({
    desired: ignoring(fields, value),
    current: manifestToSend(created),
    facts: { uid },
  });

  test("is never one that has applied those fields to the object", () => {
    const changes = [created, update("1"), update("2", "u1"), update("2", "u2"), update("2", "u1", "data.a,data.b")];
    const managers = ["work-agent", ...changes.map((change) => settingsOf(change).fieldManager)];
    expect(new Set(managers).size).toBe(6);
  });

  test("stays the same from one update to the next, so that fields can leave", () => {
    expect(settingsOf(update("3", "u1")).fieldManager).toBe(settingsOf(update("2", "u1")).fieldManager);
  });

  test("comes with JSON pointers", () => {
    const desired = ignoring("metadata.annotations.example\\.com/a~b", "1");
    expect(settingsOf({ desired }).ignoreFields[0].jsonPointers).toEqual(["/metadata/annotations/example.com~1a~0b"]);
  });

  test("is set aside by our agent, which leaves a hand-written work as it is", () => {
    const spec = specOf([manifestToSend(created)], undefined);
    expect(withoutFallbacks(spec).manifestConfigs[0].updateStrategy.serverSideApply).not.toHaveProperty("fieldManager");
    const config = (updateStrategy) => ({ resourceIdentifier: { resource: "configmaps", name: "c" }, updateStrategy });
    const handWritten = {
      workload: { manifests: [configMap("c")] },
      manifestConfigs: [config({ type: "ReadOnly" }), config({ serverSideApply: { fieldManager: "work-agent-x" } })],
    };
    expect(withoutFallbacks(handWritten)).toEqual(handWritten);
  });
});

test("a self-deleting Job that an earlier release sent among other objects is copied out before it leaves them", () => {
  const job = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "j" }, spec: { ttlSecondsAfterFinished: 9 } };
  const wanted = desire(job, configMap("c"));
  const work = (index, manifests, more) => ({
    index,
    manifests: new Map(manifests.map((each) => [each.key, each])),
    ...more,
  });
  const step = (...works) =>
    nextWorks(works, wanted, diffWorks(works, wanted), { withheld: new Set(), removable: new Set() });
  const names = (contents) => [...contents].map(([index, manifests]) => [index, manifests.map(({ ref }) => ref.name)]);
  const old = work(0, [...wanted.manifests.values()], { unready: new Map() });
  expect(names(step(old))).toEqual([[1, ["j"]]]);
  const copy = work(1, step(old).get(1), { runsOnce: true });
  expect(names(step(old, copy))).toEqual([]);
  expect(names(step(old, { ...copy, unready: new Map() }))).toEqual([[0, ["c", "team"]]]);
});

describe("what works cannot honour", () => {
  const object = (apiVersion, kind, spec, metadata) => ({
    apiVersion,
    kind,
    metadata: { name: "x", ...metadata },
    spec,
  });
  const ignoring = (fields) => ({ annotations: { "fleetsync.io/ignore-fields": fields } });
  const pool = (metadata) =>
    object("hypershift.openshift.io/v1beta1", "NodePool", { release: { image: "r" } }, metadata);
  const scaler = object("autoscaling/v2", "HorizontalPodAutoscaler", {
    scaleTargetRef: { kind: "Deployment", name: "web" },
  });
  const notices = (objects, { spec = {}, dependsOnCluster, hasOurAgent = false } = {}) => {
    const input = {
      subscription: { spec },
      rendering: { dependsOnCluster },
      desired: desire(...objects),
      guessedKinds: [],
    };
    return noticesFor(findLimits(input), hasOurAgent);
  };

  test.each([
    ["plain objects", [configMap("c"), deployment("web")], {}, []],
    ["a cluster kind", [pool()], {}, [/hand-off.*NodePool team\/x/, /cluster kind/]],
    ["an ignored hand-off field", [pool(ignoring("spec.release"))], {}, [/is repaired/, /Git drops/, /cluster kind/]],
    [
      "an autoscaler",
      [deployment("web", { replicas: 2 }), deployment("b", { replicas: 2 }), scaler],
      {},
      [/autoscaler.*team\/web$/],
    ],
    [
      "ignored replicas",
      [deployment("web", { replicas: 2, metadata: ignoring("spec.replicas") }), scaler],
      { hasOurAgent: true },
      [/is repaired/],
    ],
    [
      "reconcile-option",
      [configMap("c", {}, { annotations: { [`${ocm}/reconcile-option`]: "replace" } })],
      {},
      [/reconcile-option/],
    ],
    ["an image set", [object("hive.openshift.io/v1", "ClusterImageSet")], {}, [/image set/]],
    [
      "an operator",
      [object("operators.coreos.com/v1alpha1", "Subscription")],
      {},
      [/even if that fails: Subscription/],
    ],
    ["a short time to live", [object("batch/v1", "Job", { ttlSecondsAfterFinished: 0 })], {}, [/runs again/]],
    ["a time window", [], { spec: { timewindow: {} } }, [/time window/]],
    [".Capabilities", [], { dependsOnCluster: true }, [/Capabilities/]],
    [".Capabilities with our agent", [], { dependsOnCluster: true, hasOurAgent: true }, []],
  ])("%s", (_title, objects, options, expected) => {
    expect(notices(objects, options)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });
});

test("a Namespace or CRD that holds a protected object is orphaned even when its deletion is approved", () => {
  const metadata = { name: "w", annotations: { [`${ocm}/do-not-delete`]: "true" } };
  const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  const widget = { apiVersion: "example.com/v1", kind: "Widget", metadata };
  const { manifests } = desire(
    namespace("team"),
    namespace("other"),
    crd("example.com", "Widget"),
    crd("example.com", "Gadget"),
    widget,
  );
  const approved = { deleting: new Set(manifests.keys()) };
  const { orphaningRules } = specOf([...manifests.values()], undefined, approved).deleteOption.selectivelyOrphans;
  expect(orphaningRules.map(({ name }) => name)).toEqual(["team", "widgets.example.com", "w"]);
});

test("a rejected copy does not let the old work go, and takes the fix", () => {
  const [bad, wanted] = [desire(configMap("c", { v: "bad" })), desire(configMap("c", { v: "good" }))];
  const [manifest] = bad.manifests.values();
  const works = [0, 1].map((index) => ({
    index,
    manifests: new Map([[manifest.key, manifest]]),
    unready: new Map([[manifest.key, { state: "Rejected" }]]),
  }));
  const step = (target) =>
    nextWorks(works, target, diffWorks(works, target), { withheld: new Set(), removable: new Set() });
  expect(step(bad).size).toBe(0);
  expect([...step(wanted)]).toMatchObject([[1, [{ body: { data: { v: "good" } } }]]]);
});

test("an object that no work could carry is refused by name, and the rest go", () => {
  const { refusals, size } = desire(configMap("huge", { text: "x".repeat(500_000) }), configMap("small"));
  expect(refusals).toMatchObject([{ ref: { name: "huge" }, reason: "LimitExceeded" }]);
  expect(size).toBe(1);
});

describe("health from feedback", () => {
  const web = workManifestOf(deployment("web", { replicas: 2 }));
  const widget = workManifestOf({ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" } });
  const ready = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
  const stalled = {
    ...ready,
    conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }],
  };
  const conditions = (type, status, observedGeneration = 2) => ({ conditions: [{ type, status, observedGeneration }] });

  test.each([
    ["a ready Deployment", web, web, ready, "Healthy"],
    ["the ready Deployment of the revision before", web, workManifestOf(deployment("web")), ready, "Progressing"],
    ["a status of the generation before", web, web, { ...ready, observedGeneration: 1 }, "Progressing"],
    ["old replicas", web, web, { ...ready, replicas: 3 }, "Progressing"],
    ["a passed deadline", web, web, stalled, "Failed"],
    ["a custom object with no status", widget, widget, undefined, "Unknown"],
    ["one that is Ready", widget, widget, conditions("Ready", "True"), "Healthy"],
    ["one that was Ready a generation ago", widget, widget, conditions("Ready", "True", 1), "Progressing"],
    ["one that is Degraded", widget, widget, conditions("Degraded", "True"), "Failed"],
    ["one with only conditions of its own", widget, widget, conditions("Polished", "True"), "Healthy"],
  ])("%s", (_title, wanted, live, status, expected) => {
    const object = { ...live.body, metadata: { ...live.body.metadata, generation: 2 }, status };
    const { values } = feedbackOf(object, specOf([wanted], undefined).manifestConfigs[0].feedbackRules);
    expect(healthFrom(wanted, values).state).toBe(expected);
  });
});

describe("a stored work of format 1", () => {
  const work = parse(readFileSync(new URL("shipment-format-1.yaml", import.meta.url), "utf8"));
  const read = (stored) => readWork(stored, undefined, (manifest) => manifest);

  test("opens, and needs no write", () => {
    const opened = read(work);
    expect(opened).toMatchObject({ owner: "team/app", index: 0, progress: { revision: "1.0", size: 1 } });
    expect(diffWorks([opened], desire(configMap("settings")))).toMatchObject({ changes: [], undeclared: [], size: 1 });
  });

  test("counts as edited only if another writer has changed it, and as unreadable if that broke it", () => {
    const managedFields = [{ manager: "restore", fieldsV1: { "f:spec": { "f:workload": { "f:manifests": {} } } } }];
    const { manifests } = work.spec.workload;
    const written = (list) =>
      read({ ...work, metadata: { ...work.metadata, managedFields }, spec: { workload: { manifests: list } } });
    expect(written(manifests).isEdited).toBe(false);
    expect(written(manifests.slice(1)).isEdited).toBe(true);
    expect(written([{ kind: "Broken" }])).toMatchObject({ owner: "team/app", progress: undefined });
  });

  test("says since when it has been deleted", () => {
    const deletionTimestamp = "2030-01-01T00:00:00Z";
    expect(read({ ...work, metadata: { ...work.metadata, deletionTimestamp } }).deletedAt).toBe(deletionTimestamp);
  });

  test("is not misread once a later release has written it", () => {
    const later = JSON.parse(JSON.stringify(work).replace('\\"format\\":1', '\\"format\\":2'));
    expect(read(later)).toMatchObject({ owner: "team/app", progress: undefined });
  });
});
