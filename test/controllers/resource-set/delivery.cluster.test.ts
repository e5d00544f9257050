import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, inject, test } from "vitest";
import { parse } from "yaml";
import { crdOf } from "../../../src/api/kind.ts";
import { resourceSetBindings, resourceSets } from "../../../src/api/resource-set/kinds.ts";
import { subscriptions } from "../../../src/api/subscription.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, crd, yaml } from "../../support/manifests.ts";
import { useOwnWorld } from "../../support/own-plane.ts";
import { addons, cniBundle, namespaceWithCluster } from "./support.ts";

// The hub has a control plane of its own, and the shared one is the workload cluster.
const world = useOwnWorld(() => ({ bare: true }), { controllers: ["resource-set"] });
const newFixture = () => namespaceWithCluster(world, inject("plane"), "v1beta2");

// The hub is already running, so it must notice these.
beforeAll(async () => {
  await world.apply([
    crd("cluster.x-k8s.io", "Cluster", { versions: ["v1beta2"] }),
    crdOf(subscriptions),
    crdOf(resourceSets),
    crdOf(resourceSetBindings),
  ]);
  await world.kubectl("wait", "--for=condition=Established", "crd", "--all");
});

const secretSource = (name, stringData, type = `${addons}/resource-set`) => ({
  apiVersion: "v1",
  kind: "Secret",
  type,
  metadata: { name },
  stringData,
});
const settings = ({ namespace }, name, data) => configMap(name, data, { namespace });
const sourceOf = (name, ...objects) => configMap(name, { "all.yaml": yaml(...objects) });
const recordsOf = async (fixture) => (await fixture.binding()).spec.bindings.flatMap(({ resources }) => resources);

test("a network plugin reaches the selected cluster once, and outlives its set", async () => {
  const fixture = await newFixture();
  const bundle = cniBundle(fixture.namespace);
  const cni = configMap("cni", { "cni.yaml": bundle });
  await fixture.apply(cni, fixture.set("cni", [cni]), fixture.cluster(), fixture.cluster("other", {}));
  await fixture.condition("cni", "NotApplied", "Cluster web: waits for the Secret web-kubeconfig");

  await fixture.apply(fixture.kubeconfig());
  await fixture.condition("cni", "Applied", "1 Cluster");
  expect((await fixture.delivered("daemonset", "cni")).spec.template.spec.containers[0].image).toBe("example/cni:1");
  expect((await fixture.delivered(`pools.${fixture.namespace}.example.com`, "cni")).spec.cidr).toBe("192.168.0.0/16");
  expect(await world.get("apps/v1 DaemonSet", "cni", fixture.namespace)).toBeUndefined();
  const hash = `sha256:${createHash("sha256").update(bundle).digest("hex")}`;
  const record = { kind: "ConfigMap", name: "cni", hash, applied: true, lastAppliedTime: expect.any(String) };
  expect(await fixture.binding()).toMatchObject({
    metadata: { ownerReferences: [{ kind: "ClusterResourceSet", name: "cni" }] },
    spec: { clusterName: "web", bindings: [{ clusterResourceSetName: "cni", resources: [record] }] },
  });
  expect(await fixture.binding("other")).toBeUndefined();

  // An edit, a deletion and a restart change nothing. A source that is added still goes, but spares what exists.
  await fixture.remote("delete", "daemonset", "cni", "-n", fixture.namespace);
  await world.restartHub();
  const late = sourceOf("late", settings(fixture, "cni", { mtu: "9000" }), settings(fixture, "late"));
  await fixture.apply(
    configMap("cni", { "cni.yaml": bundle.replace("1440", "1500") }),
    late,
    fixture.set("cni", [cni, late]),
  );
  await eventually(async () =>
    expect(await recordsOf(fixture)).toMatchObject([record, { name: "late", applied: true }]),
  );
  expect((await fixture.delivered("configmap", "cni")).data).toEqual({ mtu: "1440" });
  await expect(fixture.delivered("daemonset", "cni")).rejects.toThrow("NotFound");

  expect((await world.get("ConfigMap", "cni", fixture.namespace)).metadata.ownerReferences).toBeUndefined();
  await fixture.kubectl("delete", "clusterresourceset", "cni");
  await eventually(async () => expect(await fixture.binding()).toBeUndefined());
  expect((await fixture.delivered("configmap", "late")).data).toEqual({ key: "value" });
});

test("Reconcile follows a source, keeps others' fields, and neither deletes nor applies half a file", async () => {
  const fixture = await newFixture();
  const source = (...objects) => secretSource("settings", { "all.json": JSON.stringify(objects) });
  const first = source(settings(fixture, "a", { old: "1", kept: "1" }), settings(fixture, "b"));
  await fixture.apply(
    first,
    fixture.set("s", [first], { strategy: "Reconcile" }),
    fixture.cluster(),
    fixture.kubeconfig(),
  );
  await fixture.condition("s", "Applied", "1 Cluster");
  await fixture.remote("label", "configmap", "a", "-n", fixture.namespace, "theirs=yes");

  await fixture.apply(
    secretSource("settings", { "all.json": `${yaml(settings(fixture, "a", { half: "1" }))}---\nkind: [` }),
  );
  await fixture.condition("s", "NotApplied", "Secret settings: all.json:");
  expect((await fixture.delivered("configmap", "a")).data).toEqual({ old: "1", kept: "1" });

  await fixture.apply(source(settings(fixture, "a", { kept: "2" })));
  await fixture.condition("s", "Applied");
  const { data, metadata } = await fixture.delivered("configmap", "a");
  expect([data, metadata.labels.theirs]).toEqual([{ kept: "2" }, "yes"]);
  expect((await fixture.delivered("configmap", "b")).data).toEqual({ key: "value" });

  // A new hub finds it all done, and writes nothing here before it has served a later set.
  await world.stopHub();
  world.api.reset();
  await world.startHub();
  await fixture.apply(fixture.set("later", []));
  await fixture.condition("later", "Applied", "1 Cluster");
  expect(world.api.writes(fixture.namespace).filter(({ path }) => !path.includes("/later"))).toEqual([]);
});

test("one bad object or missing source stops no other, is retried, and shows nothing of a Secret", async () => {
  const fixture = await newFixture();
  const group = `${fixture.namespace}.example.com`;
  const leaky = configMap("leaky", {}, { namespace: fixture.namespace, labels: { token: "hunter2 !" } });
  const bad = secretSource("bad", { "a.yaml": yaml(leaky, settings(fixture, "good")) });
  const early = sourceOf("early", {
    apiVersion: `${group}/v1`,
    kind: "Pool",
    metadata: { name: "p", namespace: fixture.namespace },
  });
  await fixture.apply(
    bad,
    early,
    fixture.set("s", [configMap("absent"), bad, early]),
    fixture.cluster(),
    fixture.kubeconfig(),
  );
  const { message } = await fixture.condition("s", "NotApplied", "does not serve Pool");
  expect(message).toMatch(/ConfigMap absent does not exist; Secret bad: a.yaml:1: ConfigMap \S+leaky: refused/);
  expect(message + world.hubLog()).not.toContain("hunter2");
  expect((await fixture.delivered("configmap", "good")).data).toEqual({ key: "value" });

  await fixture.apply(sourceOf("crds", crd(group, "Pool")), fixture.set("crds", [configMap("crds")]));
  const outcome = [
    { name: "bad", applied: false },
    { name: "early", applied: true },
    { name: "crds", applied: true },
  ];
  await eventually(async () => expect(await recordsOf(fixture)).toMatchObject(outcome));
  await fixture.kubectl("delete", "clusterresourceset", "s");
  await eventually(async () => expect(await recordsOf(fixture)).toMatchObject([{ name: "crds" }]));
});

test("nothing goes out for a Secret of another type, an empty selector, a set of Cluster API's or an unsafe kubeconfig", async () => {
  const fixture = await newFixture();
  const plain = sourceOf("plain", settings(fixture, "plain"));
  const opaque = secretSource("opaque", { "a.yaml": yaml(settings(fixture, "opaque")) }, "Opaque");
  const theirs = fixture.set("theirs", [plain]);
  theirs.metadata.finalizers = [addons];
  const marker = join(world.folder, "ran");
  const unsafe = parse(readFileSync(inject("plane").kubeconfig, "utf8"));
  unsafe.users[0].user = { exec: { apiVersion: "client.authentication.k8s.io/v1", command: "touch", args: [marker] } };
  const allowed = sourceOf("allowed", settings(fixture, "allowed"));
  await fixture.apply(plain, opaque, allowed, theirs, fixture.cluster(), fixture.kubeconfig(JSON.stringify(unsafe)));
  await fixture.apply(
    fixture.set("typed", [plain, opaque]),
    fixture.set("all", [plain], { clusterSelector: {} }),
    fixture.set("z", [allowed]),
  );
  await fixture.condition("typed", "WrongSecretType", "Secret opaque must be of type");
  await fixture.condition("all", "InvalidSelector", "is empty");
  await fixture.condition("z", "NotApplied", "would run a command");
  expect(existsSync(marker)).toBe(false);

  await fixture.apply(fixture.kubeconfig());
  await fixture.condition("z", "Applied", "1 Cluster");
  expect(await fixture.remote("get", "configmaps", "-n", fixture.namespace, "-o", "name")).toBe("configmap/allowed");
});

test("a Cluster made anew under its old name is served anew, and its binding goes with it", async () => {
  const fixture = await newFixture();
  const source = sourceOf("cni", settings(fixture, "cni"));
  await fixture.apply(source, fixture.set("cni", [source]), fixture.cluster(), fixture.kubeconfig());
  await fixture.condition("cni", "Applied", "1 Cluster");
  await world.stopHub();
  await fixture.remote("delete", "configmap", "cni", "-n", fixture.namespace);
  await fixture.kubectl("delete", "cluster", "web");
  await fixture.apply(fixture.cluster());
  await world.startHub();
  await eventually(() => fixture.delivered("configmap", "cni"));

  await fixture.kubectl("delete", "cluster", "web");
  await eventually(async () => expect(await fixture.binding()).toBeUndefined());
  await fixture.condition("cni", "Applied", "0 Clusters");
});
