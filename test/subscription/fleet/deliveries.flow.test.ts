// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are references for fleetsync to fill in.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { secrets } from "../../../src/api/builtin.ts";
import { bundleNamesIn, bundles, deliveries } from "../../../src/api/delivery.ts";
import { openChunk } from "../../../src/subscription/fleet/bundle/chunk.ts";
import { importKey, unwrapKeys } from "../../../src/subscription/fleet/bundle/encryption.ts";
import { chartFiles } from "../../support/black-box.ts";
import { eventually } from "../../support/eventually.ts";
import { only, useFleetWorld } from "../../support/fleet-world.ts";
import { configMap, configMapFiles, crd, yaml } from "../../support/manifests.ts";

const { world, members, app, fleet } = useFleetWorld(["east", "west"]);
/** A request for a sync would reach the agents too. */
const polling = { annotations: { "fleetsync.io/schedule": "1s" } };
const onEast = (files, options) => app(files, { trusted: true, to: only("east"), ...options });
const patchOnEast = (subject, name, data) =>
  members.east.kubectl("patch", "configmap", name, "-n", subject.namespace, "-p", JSON.stringify({ data }));
const hasData = (subject, name, data) =>
  eventually(async () => expect((await subject.on("east", "ConfigMap", name))?.data).toEqual(data));
const uids = (subject, ...names) =>
  Promise.all(names.map(async (name) => (await subject.on("east", "ConfigMap", name)).metadata.uid));

/** Every value in the hub's etcd, as text. */
async function readEtcd() {
  const everything = JSON.stringify({ key: btoa("/"), range_end: btoa("0") });
  const response = await fetch(`${fleet().plane.etcd}/v3/kv/range`, { method: "POST", body: everything });
  return (await response.json()).kvs.map(({ value }) => atob(value)).join("\n");
}

/** Reads a Delivery's objects with what a cluster's agent has: its private key, and any Bundle by name. */
async function openAs({ admin, namespace }, { bundles: names, keys }) {
  const { data } = await admin.client.get(secrets, { namespace, name: "fleetsync-agent-key" });
  const [key] = await unwrapKeys(keys, await importKey(atob(data.content)));
  return openChunk((await world.admin.client.get(bundles, { name: names[0] })).spec.data, key);
}

describe("what the hub stores", () => {
  test("is one copy of the content, of which a changed file replaces one Bundle", async () => {
    const large = (index) => [
      `app/c${index}.yaml`,
      yaml(configMap(`c${index}`, { text: randomBytes(45_000).toString("hex") })),
    ];
    const subject = await app(Object.fromEntries([0, 1, 2, 3, 4, 5].map(large)), {
      trusted: true,
      channel: polling,
    });
    await subject.status({ clusters: { healthy: 2 } });
    const before = bundleNamesIn((await subject.delivery("east")).spec);
    expect(before.length).toBeGreaterThan(2);
    expect(bundleNamesIn((await subject.delivery("west")).spec)).toEqual(before);

    world.api.reset();
    await subject.ready(await subject.repository.commit({ "README.md": "elsewhere" }));
    expect([...world.api.writes("/bundles"), ...world.api.writes("/deliveries")]).toEqual([]);

    await subject.ready(await subject.repository.commit(Object.fromEntries([large(3)])));
    expect(world.api.writes("/bundles").map(({ method }) => method)).toEqual(["POST"]);
    const after = bundleNamesIn((await subject.delivery("east")).spec);
    const stored = async () =>
      (await world.admin.client.list(bundles))
        .filter(({ spec }) => spec.subscription === `${subject.namespace}/app`)
        .map(({ metadata }) => metadata.name);
    await eventually(async () => expect((await stored()).sort()).toEqual(after.toSorted()), 90_000, 1000);
  });

  test("holds no Secret in the clear, and each cluster gets generated values that no other can read", async () => {
    const token = randomBytes(12).toString("hex");
    const secret = (name, value) =>
      `apiVersion: v1\nkind: Secret\nmetadata:\n  name: ${name}\nstringData:\n  value: ${value}\n`;
    const chart = chartFiles({ "login.yaml": secret("login", "{{ randAlphaNum 24 | quote }}") });
    // West is the hub's own API server, where the Secret itself would be found.
    const subject = await app(chart, { trusted: true });
    const written = await onEast({ "app/token.yaml": secret("token", `t${token}`) });
    await Promise.all([subject.status({ clusters: { healthy: 2 } }), written.ready()]);
    const [east, west] = await Promise.all(
      ["east", "west"].map(async (name) => atob((await subject.on(name, "Secret", "login")).data.value)),
    );
    expect(east).not.toBe(west);

    const etcd = await readEtcd();
    const isStored = (value) => etcd.includes(value) || etcd.includes(btoa(value));
    expect([west, east, `t${token}`].map(isStored)).toEqual([true, false, false]);
    const { generated } = (await subject.delivery("east")).spec;
    expect(JSON.stringify(await openAs(members.east, generated))).toMatch(new RegExp(`${east}|${btoa(east)}`));
    await expect(openAs(members.west, generated)).rejects.toThrow("decryption");

    const identity = ["--as=agent", "--as-group=system:open-cluster-management:west"];
    const may = (...request) =>
      world.kubectl("auth", "can-i", ...identity, ...request).then(
        () => true,
        () => false,
      );
    const requests = [
      ["get", "deliveries", "-n", "west"],
      ["get", "deliveries", "-n", "east"],
      ["update", "deliveries", "-n", "west"],
      ["update", "clusterinfos", "-n", "east"],
      ["list", "bundles"],
    ];
    expect(await Promise.all(requests.map((request) => may(...request)))).toEqual([true, false, false, false, false]);
  });
});

test("a chart that needs an API is delivered where that is served, and elsewhere once it is", async () => {
  const group = `${world.unique()}.example.com`;
  await members.east.apply([crd(group, "Widget")]);
  const needs = `{{ if not (.Capabilities.APIVersions.Has "${group}/v1") }}{{ fail "install widgets first" }}{{ end }}\n`;
  const subject = await app(chartFiles({ "c.yaml": needs + yaml(configMap("c")) }), { trusted: true });
  await subject.status({ clusters: { healthy: 1, failed: 1 } });
  expect(await subject.notReady("RenderFailed")).toMatch(/west: .*install widgets first/);
  await members.west.apply([crd(group, "Widget")]);
  await subject.status({ clusters: { healthy: 2 } });
});

test("objects move from works to a Delivery and back in place, and a field that leaves Git leaves them each time", async () => {
  const withData = (data) => ({ "app/c.yaml": yaml(configMap("c", data)) });
  const subject = await onEast(
    { ...configMapFiles(2), ...withData({ a: "1", b: "1", c: "1" }) },
    { annotations: { "fleetsync.io/delivery": "works" } },
  );
  await subject.ready();
  const before = await uids(subject, "c", "c0");
  const isSentBy = (transport) =>
    eventually(async () => {
      const sent = {
        works: (await subject.works("east")).length > 0,
        delivery: (await subject.delivery("east")) !== undefined,
      };
      expect(sent).toEqual({ works: false, delivery: false, [transport]: true });
    });
  await isSentBy("works");

  await patchOnEast(subject, "c0", { byHand: "1" });
  await subject.annotate("fleetsync.io/delivery-");
  await isSentBy("delivery");
  await subject.push({ ...withData({ a: "1", b: "1" }), "app/c1.yaml": null });
  await hasData(subject, "c", { a: "1", b: "1" });
  await subject.gone("east", "ConfigMap", "c1");
  await hasData(subject, "c0", { key: "value", byHand: "1" });

  await subject.push({ "app/bad.yaml": yaml(configMap("bad", { "not a key": "1" })) });
  await subject.annotate("fleetsync.io/delivery=works");
  await subject.status({ notices: [expect.stringContaining("the move to works waits")] });
  await subject.push({ "app/bad.yaml": null });
  await isSentBy("works");
  await subject.push(withData({ a: "1" }));
  await hasData(subject, "c", { a: "1" });
  await subject.ready();
  expect(await uids(subject, "c", "c0")).toEqual(before);
});

test.each(["auto", "works"])(
  "with delivery %s a cluster follows its label to another overlay in place, and a damaged overlay deletes nothing",
  async (delivery) => {
    const label = (env) => world.kubectl("label", "--overwrite", "managedcluster", "east", `${delivery}=${env}`);
    const annotations = { "fleetsync.io/substitute": "true", "fleetsync.io/delivery": delivery };
    const files = {
      "app/dev/c.yaml": yaml(configMap("c", { env: "dev" }), configMap("debug")),
      "app/live/c.yaml": yaml(configMap("c", { env: "live" }), configMap("alerts")),
      "other/west/c.yaml": yaml(configMap("debug")),
      "other/east/c.yaml": yaml(configMap("other")),
    };
    await label("dev");
    const subject = await onEast(files, { path: `app/\${cluster.labels.${delivery}}`, annotations });
    await subject.status({ objects: 2, clusters: { healthy: 1 } });
    const before = await uids(subject, "c");

    await label("absent");
    await subject.clusterStatus("east", { message: expect.stringContaining('"app/absent" does not exist') });
    // This one declares `debug` too, but only for west, so east's is not left for it.
    const other = await app({}, { sibling: subject, name: "other", path: "other/${cluster.name}", annotations });
    await other.status({ clusters: { healthy: 2 } });
    await label("live");
    await hasData(subject, "c", { env: "live" });
    await subject.gone("east", "ConfigMap", "debug");
    expect(await uids(subject, "c")).toEqual(before);

    await subject.push({ "app/live/c.yaml": files["app/live/c.yaml"].replace(/\n---\n/, "\n") });
    expect(await subject.notReady("RenderFailed")).toContain("looks damaged");
    expect(await uids(subject, "c")).toEqual(before);
  },
);

test("after a restart at which the last good revision is gone, a damaged file's deletions wait for approval", async () => {
  const both = yaml(configMap("c"), configMap("d"));
  const repository = await world.repository({
    "app/c.yaml": both,
    "app/e.yaml": yaml(configMap("e")),
    "app/notes.yaml": "no: object",
  });
  const subscribe = async (delivery) => {
    const sibling = { repository, namespace: await world.namespace({ trusted: true }) };
    return onEast({}, { sibling, annotations: { "fleetsync.io/delivery": delivery } });
  };
  const subjects = [await subscribe("auto"), await subscribe("works")];
  const forEach = (act) => Promise.all(subjects.map(act));
  await forEach((subject) => subject.ready());
  const before = await forEach((subject) => uids(subject, "c"));

  await world.stopHub();
  await repository.commit({ "app/c.yaml": both.replace(/\n---\n/, "\n") });
  await repository.git("reset", "--soft", "HEAD~");
  await repository.git("commit", "--quiet", "--amend", "--no-edit");
  await repository.git("reflog", "expire", "--expire=now", "--all");
  await repository.git("gc", "--quiet", "--prune=now");
  await world.startHub({ cacheDir: join(world.folder, world.unique("cache")) });
  const isHeld = async (subject) =>
    expect(await subject.notReady("DeletionsHeld")).toMatch(/app\/c\.yaml.* looked damaged/);
  await forEach(isHeld);

  // By now the damaged revision is the one that a restart restores.
  await world.restartHub();
  await forEach((subject) => subject.refresh());
  await forEach(isHeld);
  expect(await forEach((subject) => uids(subject, "c"))).toEqual(before);

  await forEach((subject) => subject.fleetsync("approve", "app"));
  await forEach((subject) => subject.gone("east", "ConfigMap", "c"));
  await forEach((subject) => subject.ready());
  await repository.commit({ "app/e.yaml": null });
  await forEach((subject) => subject.refresh());
  await forEach((subject) => subject.gone("east", "ConfigMap", "e"));
});

describe("a withdrawal", () => {
  test("leaves an object that moved to another Subscription while the agent was away", async () => {
    const subject = await onEast({ ...configMapFiles(2), "other/d.yaml": yaml(configMap("d")) });
    const other = await onEast({}, { sibling: subject, name: "other", path: "other" });
    await Promise.all([subject.ready(), other.ready()]);
    const before = await uids(subject, "c1");
    const week = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    const setWindow = (timewindow) =>
      other.kubectl("patch", "appsub", "other", "--type=merge", "-p", JSON.stringify({ spec: { timewindow } }));
    await setWindow({ windowtype: "blocked", daysofweek: week });
    await members.east.stop();
    await subject.push({ "app/c1.yaml": null, "other/c1.yaml": yaml(configMap("c1", { moved: "1" })) });
    await subject.kubectl("delete", "appsub", "app");

    await members.east.start();
    await eventually(async () => expect(await subject.delivery("east")).toBeUndefined());
    expect(await subject.on("east", "ConfigMap", "c0")).toBeUndefined();
    await setWindow(null);
    await hasData(subject, "c1", { moved: "1" });
    expect(await uids(subject, "c1")).toEqual(before);
  });

  test("waits while the Subscription is paused", async () => {
    const key = world.unique("member");
    await world.kubectl("label", "managedclusters", "--all", `${key}=yes`);
    const subject = await onEast(configMapFiles(1), { to: { clusterSelector: { matchLabels: { [key]: "yes" } } } });
    await subject.status({ clusters: { healthy: 2 } });
    const hasSpec = (spec) => eventually(async () => expect((await subject.delivery("east")).spec).toMatchObject(spec));
    await members.east.stop();
    await world.kubectl("label", "managedcluster", "east", `${key}-`);
    await hasSpec({ state: "Withdrawn" });
    await subject.pause();
    await hasSpec({ gate: { paused: true } });

    await members.east.start();
    await eventually(async () => {
      const { spec, status } = await subject.delivery("east");
      expect(status.sequence).toBe(spec.sequence);
    });
    expect(await subject.on("east", "ConfigMap", "c0")).toBeDefined();
    await subject.pause(false);
    await subject.gone("east", "ConfigMap", "c0");
  });
});

test("a paused Subscription's old report neither fails a plan nor lets a deletion pass the guard", async () => {
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const claim = yaml({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" }, spec });
  const old = await onEast({
    "app/data.yaml": claim,
    "new/data.yaml": claim,
    ...configMapFiles(3, "new"),
    "third/d.yaml": yaml(configMap("d")),
  });
  await old.status({ clusters: { synced: 1 } });
  await old.pause();
  const [subject, third] = await Promise.all(
    ["new", "third"].map((name) => onEast({}, { sibling: old, name, path: name })),
  );
  await Promise.all([subject.status({ clusters: { synced: 1 } }), third.ready()]);
  expect((await subject.fleetsync("plan", "new")).stdout).not.toContain("belongs to");

  await subject.push({ "new/data.yaml": null, "new/c0.yaml": null, "third/c0.yaml": yaml(configMap("c0")) });
  await subject.notReady("DeletionsHeld");
  expect((await subject.on("east", "PersistentVolumeClaim", "data")).metadata.deletionTimestamp).toBeUndefined();
});

describe("accidents", () => {
  test("a Delivery and its Bundles that are deleted cost no object, and come back", async () => {
    const subject = await onEast(configMapFiles(2));
    await subject.ready();
    const before = await uids(subject, "c0", "c1");
    await world.stopHub();
    const { metadata, spec } = await subject.delivery("east");
    await world.admin.client.delete(deliveries, metadata);
    await world.kubectl("delete", "bundles", ...bundleNamesIn(spec));
    // The agent drops its copies once it has seen the deletion.
    const copy = { namespace: members.east.namespace, name: `fleetsync-bundle-${spec.objects.bundles[0]}` };
    await eventually(async () => expect(await members.east.admin.client.get(secrets, copy)).toBeUndefined());

    await world.startHub();
    await patchOnEast(subject, "c0", { key: "edited" });
    await hasData(subject, "c0", { key: "value" });
    expect(await uids(subject, "c0", "c1")).toEqual(before);
  });

  test("a Delivery from a backup is not applied, and the hub overtakes it", async () => {
    const subject = await onEast(configMapFiles(1), { channel: polling });
    await subject.ready();
    const { metadata, spec } = await subject.delivery("east");
    const changes = {
      "app/c0.yaml": yaml(configMap("c0", { key: "new" })),
      "app/added.yaml": yaml(configMap("added")),
    };
    await subject.ready(await subject.repository.commit(changes));
    const before = await uids(subject, "c0", "added");

    await world.stopHub();
    const restored = [{ op: "replace", path: "/spec", value: { ...spec, state: "Withdrawn" } }];
    await world.admin.client.patch(deliveries, metadata, restored);
    await patchOnEast(subject, "c0", { key: "edited" });
    await hasData(subject, "c0", { key: "new" });

    await world.startHub();
    await eventually(async () => expect((await subject.delivery("east")).spec.state).toBe("Active"));
    await subject.ready();
    expect(await uids(subject, "c0", "added")).toEqual(before);
  });

  test("an agent that has lost its key and its copies gets them again, and still prunes", async () => {
    const subject = await onEast(configMapFiles(3));
    await subject.ready();
    const before = await uids(subject, "c0", "c1");
    await members.east.stop();
    await members.east.kubectl("delete", "secrets", "-n", members.east.namespace, "-l", "fleetsync.io/agent-store");
    await subject.push({ "app/c2.yaml": null });
    await members.east.start();
    await subject.gone("east", "ConfigMap", "c2");
    await subject.ready();
    expect(await uids(subject, "c0", "c1")).toEqual(before);
  });

  test("an agent that is restarted while the hub is down repairs drift", async () => {
    const subject = await onEast(configMapFiles(2));
    await subject.ready();
    await Promise.all([world.stopHub(), members.east.stop()]);
    await fleet().plane.stopApiServer();
    try {
      await patchOnEast(subject, "c0", { key: "edited" });
      await members.east.start();
      await hasData(subject, "c0", { key: "value" });
      await members.east.kubectl("delete", "configmap", "c1", "-n", subject.namespace);
      await hasData(subject, "c1", { key: "value" });
    } finally {
      await fleet().plane.restartApiServer();
    }
    await world.startHub();
    await subject.push({ "app/c0.yaml": yaml(configMap("c0", { key: "later" })) });
    await hasData(subject, "c0", { key: "later" });
  });
});
