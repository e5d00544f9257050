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
import { addons, cniBundle, siteOn } from "./support.ts";

// The hub has a control plane of its own, and the shared one is the workload cluster.
const world = useOwnWorld(() => ({ bare: true }), { controllers: ["resource-set"] });
const newSite = () => siteOn(world, inject("plane"), "v1beta2");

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
const recordsOf = async (site) => (await site.binding()).spec.bindings.flatMap(({ resources }) => resources);

test("a network plugin reaches the selected cluster once, and outlives its set", async () => {
  const site = await newSite();
  const bundle = cniBundle(site.namespace);
  const cni = configMap("cni", { "cni.yaml": bundle });
  await site.apply(cni, site.set("cni", [cni]), site.cluster(), site.cluster("other", {}));
  await site.condition("cni", "NotApplied", "Cluster web: waits for the Secret web-kubeconfig");

  await site.apply(site.kubeconfig());
  await site.condition("cni", "Applied", "1 Cluster");
  expect((await site.delivered("daemonset", "cni")).spec.template.spec.containers[0].image).toBe("example/cni:1");
  expect((await site.delivered(`pools.${site.namespace}.example.com`, "cni")).spec.cidr).toBe("192.168.0.0/16");
  expect(await world.get("apps/v1 DaemonSet", "cni", site.namespace)).toBeUndefined();
  const hash = `sha256:${createHash("sha256").update(bundle).digest("hex")}`;
  const record = { kind: "ConfigMap", name: "cni", hash, applied: true, lastAppliedTime: expect.any(String) };
  expect(await site.binding()).toMatchObject({
    metadata: { ownerReferences: [{ kind: "ClusterResourceSet", name: "cni" }] },
    spec: { clusterName: "web", bindings: [{ clusterResourceSetName: "cni", resources: [record] }] },
  });
  expect(await site.binding("other")).toBeUndefined();

  // An edit, a deletion and a restart change nothing. A source that is added still goes, but spares what exists.
  await site.remote("delete", "daemonset", "cni", "-n", site.namespace);
  await world.restartHub();
  const late = sourceOf("late", settings(site, "cni", { mtu: "9000" }), settings(site, "late"));
  await site.apply(
    configMap("cni", { "cni.yaml": bundle.replace("1440", "1500") }),
    late,
    site.set("cni", [cni, late]),
  );
  await eventually(async () => expect(await recordsOf(site)).toMatchObject([record, { name: "late", applied: true }]));
  expect((await site.delivered("configmap", "cni")).data).toEqual({ mtu: "1440" });
  await expect(site.delivered("daemonset", "cni")).rejects.toThrow("NotFound");

  expect((await world.get("ConfigMap", "cni", site.namespace)).metadata.ownerReferences).toBeUndefined();
  await site.kubectl("delete", "clusterresourceset", "cni");
  await eventually(async () => expect(await site.binding()).toBeUndefined());
  expect((await site.delivered("configmap", "late")).data).toEqual({ key: "value" });
});

test("Reconcile follows a source, keeps others' fields, and neither deletes nor applies half a file", async () => {
  const site = await newSite();
  const source = (...objects) => secretSource("settings", { "all.json": JSON.stringify(objects) });
  const first = source(settings(site, "a", { old: "1", kept: "1" }), settings(site, "b"));
  await site.apply(first, site.set("s", [first], { strategy: "Reconcile" }), site.cluster(), site.kubeconfig());
  await site.condition("s", "Applied", "1 Cluster");
  await site.remote("label", "configmap", "a", "-n", site.namespace, "theirs=yes");

  await site.apply(secretSource("settings", { "all.json": `${yaml(settings(site, "a", { half: "1" }))}---\nkind: [` }));
  await site.condition("s", "NotApplied", "Secret settings: all.json:");
  expect((await site.delivered("configmap", "a")).data).toEqual({ old: "1", kept: "1" });

  await site.apply(source(settings(site, "a", { kept: "2" })));
  await site.condition("s", "Applied");
  const { data, metadata } = await site.delivered("configmap", "a");
  expect([data, metadata.labels.theirs]).toEqual([{ kept: "2" }, "yes"]);
  expect((await site.delivered("configmap", "b")).data).toEqual({ key: "value" });

  // A new hub finds it all done, and writes nothing here before it has served a later set.
  await world.stopHub();
  world.api.reset();
  await world.startHub();
  await site.apply(site.set("later", []));
  await site.condition("later", "Applied", "1 Cluster");
  expect(world.api.writes(site.namespace).filter(({ path }) => !path.includes("/later"))).toEqual([]);
});

test("one bad object or missing source stops no other, is retried, and shows nothing of a Secret", async () => {
  const site = await newSite();
  const group = `${site.namespace}.example.com`;
  const leaky = configMap("leaky", {}, { namespace: site.namespace, labels: { token: "hunter2 !" } });
  const bad = secretSource("bad", { "a.yaml": yaml(leaky, settings(site, "good")) });
  const early = sourceOf("early", {
    apiVersion: `${group}/v1`,
    kind: "Pool",
    metadata: { name: "p", namespace: site.namespace },
  });
  await site.apply(bad, early, site.set("s", [configMap("absent"), bad, early]), site.cluster(), site.kubeconfig());
  const { message } = await site.condition("s", "NotApplied", "does not serve Pool");
  expect(message).toMatch(/ConfigMap absent does not exist; Secret bad: a.yaml:1: ConfigMap \S+leaky: refused/);
  expect(message + world.hubLog()).not.toContain("hunter2");
  expect((await site.delivered("configmap", "good")).data).toEqual({ key: "value" });

  await site.apply(sourceOf("crds", crd(group, "Pool")), site.set("crds", [configMap("crds")]));
  const outcome = [
    { name: "bad", applied: false },
    { name: "early", applied: true },
    { name: "crds", applied: true },
  ];
  await eventually(async () => expect(await recordsOf(site)).toMatchObject(outcome));
  await site.kubectl("delete", "clusterresourceset", "s");
  await eventually(async () => expect(await recordsOf(site)).toMatchObject([{ name: "crds" }]));
});

test("nothing goes out for a Secret of another type, an empty selector, a set of Cluster API's or an unsafe kubeconfig", async () => {
  const site = await newSite();
  const plain = sourceOf("plain", settings(site, "plain"));
  const opaque = secretSource("opaque", { "a.yaml": yaml(settings(site, "opaque")) }, "Opaque");
  const theirs = site.set("theirs", [plain]);
  theirs.metadata.finalizers = [addons];
  const marker = join(world.folder, "ran");
  const unsafe = parse(readFileSync(inject("plane").kubeconfig, "utf8"));
  unsafe.users[0].user = { exec: { apiVersion: "client.authentication.k8s.io/v1", command: "touch", args: [marker] } };
  const allowed = sourceOf("allowed", settings(site, "allowed"));
  await site.apply(plain, opaque, allowed, theirs, site.cluster(), site.kubeconfig(JSON.stringify(unsafe)));
  await site.apply(
    site.set("typed", [plain, opaque]),
    site.set("all", [plain], { clusterSelector: {} }),
    site.set("z", [allowed]),
  );
  await site.condition("typed", "WrongSecretType", "Secret opaque must be of type");
  await site.condition("all", "InvalidSelector", "is empty");
  await site.condition("z", "NotApplied", "would run a command");
  expect(existsSync(marker)).toBe(false);

  await site.apply(site.kubeconfig());
  await site.condition("z", "Applied", "1 Cluster");
  expect(await site.remote("get", "configmaps", "-n", site.namespace, "-o", "name")).toBe("configmap/allowed");
});

test("a Cluster made anew under its old name is served anew, and its binding goes with it", async () => {
  const site = await newSite();
  const source = sourceOf("cni", settings(site, "cni"));
  await site.apply(source, site.set("cni", [source]), site.cluster(), site.kubeconfig());
  await site.condition("cni", "Applied", "1 Cluster");
  await world.stopHub();
  await site.remote("delete", "configmap", "cni", "-n", site.namespace);
  await site.kubectl("delete", "cluster", "web");
  await site.apply(site.cluster());
  await world.startHub();
  await eventually(() => site.delivered("configmap", "cni"));

  await site.kubectl("delete", "cluster", "web");
  await eventually(async () => expect(await site.binding()).toBeUndefined());
  await site.condition("cni", "Applied", "0 Clusters");
});
