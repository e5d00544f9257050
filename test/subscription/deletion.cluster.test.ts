import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { refuse } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, crd, ocm, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const removed = (indexes) => Object.fromEntries(indexes.map((index) => [`app/c${index}.yaml`, null]));
const range = (count) => Array.from({ length: count }, (_, index) => index);
const deletes = () => world.api.requests.filter(({ method }) => method === "DELETE");
const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

describe("unreadable is never empty", () => {
  const faults = {
    "a YAML typo": [
      "RenderFailed",
      /app\/c1\.yaml:\d+: invalid YAML/,
      (app) => app.repository.commit({ "app/c1.yaml": "apiVersion: v1\nkind: ConfigMap\n metadata: [" }),
    ],
    "a lost kind": [
      "RenderFailed",
      /app\/c1\.yaml:1: kind is missing/,
      (app) => app.repository.commit({ "app/c1.yaml": "apiVersion: v1\nmetadata: {name: c1}" }),
    ],
    "a file overwritten with something else": [
      "RenderFailed",
      /app\/c1\.yaml: this file declared ConfigMap/,
      (app) => app.repository.commit({ "app/c1.yaml": "404: Not Found" }),
    ],
    "a lost separator": [
      "RenderFailed",
      /declared ConfigMap \S+c1, and now lacks it.*is repeated/,
      (app) => app.repository.commit({ "app/c1.yaml": yaml(configMap("c1")) + yaml(configMap("next")) }),
    ],
    "a lost name": [
      "RenderFailed",
      /metadata.name is missing/,
      (app) => app.repository.commit({ "app/c1.yaml": yaml(configMap(undefined)) }),
    ],
    "a missing path": [
      "PathNotFound",
      /"app" does not exist/,
      (app) => app.repository.commit({ app: null, "README.md": "gone" }),
    ],
    "a deleted branch": [
      "RevisionNotFound",
      /no branch "main".*other/,
      (app) => app.repository.git("branch", "-m", "other"),
    ],
    "a deleted Channel": [
      "ChannelNotFound",
      /no Channel/,
      async (app) => {
        await app.kubectl("delete", "channel", "source");
        // The request for a sync comes by another watch, which could be the faster.
        await app.notReady("ChannelNotFound");
      },
    ],
    "a Git outage": [
      "FetchFailed",
      /HTTP 503/,
      () => (world.git.intercept = (_seen, response) => response.writeHead(503).end()),
    ],
    "a truncated pack": [
      "FetchFailed",
      /cut short/,
      async (app) => {
        world.git.intercept = ({ type }, response) => {
          if (type !== "fetch") return false;
          response.writeHead(200, { "Content-Type": "application/x-git-upload-pack-result" });
          return response.end("000dpackfile\n0011\x01PACK\0\0\0\x02\0\0\0\x01");
        };
        await app.repository.commit(removed([1]));
      },
    ],
  };

  test("a lost separator between objects of one name in two namespaces deletes neither", async () => {
    const places = [await world.namespace(), await world.namespace()];
    const copies = places.map((place) => configMap("c", {}, { namespace: place }));
    const app = await world.app({ "app/c.yaml": yaml(...copies) }, { trusted: true });
    await app.ready();
    await app.push({ "app/c.yaml": copies.map((each) => yaml(each)).join("") });
    expect(await app.notReady("RenderFailed")).toContain(`declared ConfigMap ${places[0]}/c, and now lacks it`);
    expect(await world.get("ConfigMap", "c", places[0])).toBeDefined();
  });

  test.each(Object.keys(faults))(
    "%s deletes nothing, is named, and leaves the last good revision enforced",
    async (name) => {
      const [reason, message, inflict] = faults[name];
      const app = await world.app(configMapFiles(3), { annotations: { [`${ocm}/git-branch`]: "main" } });
      const { revision } = await app.status({ phase: "Subscribed" });
      world.api.reset();

      await app.repository.commit(removed([2]));
      await inflict(app);
      expect(await app.refresh()).toMatchObject({ phase: "Failed", revision });
      expect(await app.notReady(reason)).toMatch(message);

      await app.kubectl("delete", "configmap", "c0");
      await eventually(async () => expect(await app.names()).toEqual(["c0", "c1", "c2"]));
      expect(deletes()).toEqual([]);
    },
  );

  test("a failed read of an object to prune is not taken for its absence", async () => {
    const app = await world.app(configMapFiles(3));
    await app.ready();
    await world.stopHub();
    await app.kubectl("label", "configmap", "c2", "fleetsync.io/managed-");
    await app.repository.commit(removed([2]));
    world.api.intercept = ({ path }, response) =>
      path.endsWith("/configmaps/c2") && refuse(response, 500, "etcd is unwell");
    await world.startHub();
    expect(await app.notReady("PruneFailed")).toMatch(/ConfigMap \S+c2: etcd is unwell/);
    world.api.intercept = undefined;
    await app.ready();
    expect(await app.names()).toEqual(["c0", "c1"]);
  });

  test("a failed list applies and deletes nothing of that kind until it passes", async () => {
    const app = await world.app(configMapFiles(3));
    await app.ready();
    await world.stopHub();
    await app.repository.commit(removed([2]));
    world.api.intercept = ({ path }, response) =>
      path === "/api/v1/configmaps" && refuse(response, 500, "etcd is unwell");
    await world.startHub();
    expect(await app.notReady("ListFailed")).toContain("cannot list configmaps: etcd is unwell");
    expect(await app.names()).toEqual(["c0", "c1", "c2"]);
    world.api.intercept = undefined;
    await app.ready();
    expect(await app.names()).toEqual(["c0", "c1"]);
  });

  test("after a restart with a broken head, the last good revision is still enforced", async () => {
    const app = await world.app(configMapFiles(2));
    await app.ready();
    await app.push({ "app/c1.yaml": "kind: [" });
    await world.stopHub();
    await app.kubectl("delete", "configmap", "c1");
    await world.startHub({ cacheDir: join(world.folder, "empty-cache") });
    await eventually(async () => expect(await app.names()).toEqual(["c0", "c1"]));
    await app.notReady("RenderFailed");
  });

  test("nothing is pruned while another object is rejected", async () => {
    const app = await world.app(configMapFiles(3));
    await app.ready();
    await app.push({ "app/c2.yaml": yaml(configMap("Renamed_Badly")) });
    await app.notReady("ApplyFailed");
    expect(await app.names()).toEqual(["c0", "c1", "c2"]);
  });
});

describe("large deletions wait", () => {
  test("more than half is held while the rest applies, and approval releases that revision only", async () => {
    const app = await world.app(configMapFiles(20));
    await app.ready();
    const first = await app.push({ ...removed(range(11)), "app/new.yaml": yaml(configMap("new")) });
    expect(await app.notReady("DeletionsHeld")).toContain("11 of 20 objects is more than half");
    expect(first.heldDeletions).toMatchObject({ revision: first.revision, count: 11 });
    expect(await app.names()).toHaveLength(21);

    const second = await app.push(removed([11]));
    await app.annotate(`fleetsync.io/approve-prune=${first.revision}`);
    await world.restartHub();
    expect((await app.refresh()).heldDeletions).toMatchObject({ revision: second.revision, count: 12 });

    const shown = await world.fleetsync("approve", `${app.namespace}/app`, "--dry-run");
    expect(shown.stdout).toContain(`  ConfigMap ${app.namespace}/c11\n`);
    expect(await world.fleetsync("approve", `${app.namespace}/app`, "--revision", first.revision)).toMatchObject({
      status: 1,
    });
    expect(await app.names()).toHaveLength(21);

    expect(await world.fleetsync("approve", "-n", app.namespace, "app")).toMatchObject({ status: 0 });
    await app.ready();
    expect(await app.names()).toHaveLength(9);
    expect((await app.subscription()).metadata.annotations).not.toHaveProperty("fleetsync.io/approve-prune");
  });

  test("an approval does not pass to other deletions at the same revision", async () => {
    const app = await world.app(
      { ...configMapFiles(3), "empty/README.md": "nothing" },
      { annotations: { "fleetsync.io/prune-limit": "0" } },
    );
    await app.ready();
    await app.push(removed([0]));
    await world.stopHub();
    await world.fleetsync("approve", `${app.namespace}/app`);
    await app.annotate(`${ocm}/git-path=empty`);
    await world.startHub();
    await app.status({ heldDeletions: { count: 3 } });
  });

  test("an emptied folder is held, and a revert ends the hold with every UID kept", async () => {
    const app = await world.app(configMapFiles(2));
    await app.ready();
    const { uid } = (await app.get("ConfigMap", "c0")).metadata;
    await app.push({ ...removed([0, 1]), "app/README.md": "nothing here" });
    expect(await app.notReady("DeletionsHeld")).toContain("that is everything");
    expect((await app.push(configMapFiles(2))).heldDeletions).toBeUndefined();
    expect((await app.get("ConfigMap", "c0")).metadata.uid).toBe(uid);
  });

  test("prune-limit tightens or lifts the test of size, but never frees a guarded kind", async () => {
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    };
    const app = await world.app(
      { ...configMapFiles(4), "app/claim.yaml": yaml(claim) },
      { annotations: { "fleetsync.io/prune-limit": "1" } },
    );
    await app.ready();
    await app.push(removed([0, 1]));
    expect(await app.notReady("DeletionsHeld")).toContain("over the prune limit of 1");
    await app.annotate("fleetsync.io/prune-limit=100%");
    await app.ready();
    await app.push({ "app/claim.yaml": null });
    expect(await app.notReady("DeletionsHeld")).toContain("PersistentVolumeClaim");
  });

  test("taking the placement away is held like any other deletion of everything", async () => {
    const app = await world.app(configMapFiles(2));
    await app.ready();
    await app.kubectl("patch", "appsub/app", "--type=merge", "-p", '{"spec":{"placement":null}}');
    await app.status({ heldDeletions: { count: 2 } });
    await world.fleetsync("approve", `${app.namespace}/app`);
    await eventually(async () => expect(await app.names()).toEqual([]));
  });
});

describe("only what is still ours goes", () => {
  test("a new apiVersion is the same object", async () => {
    const group = `${world.unique()}.example.com`;
    await world.apply([crd(group, "Widget", { versions: ["v1", "v2"] })]);
    const widget = (version) =>
      yaml({ apiVersion: `${group}/${version}`, kind: "Widget", metadata: { name: "w" }, spec: { version } });
    const app = await world.app(
      { "app/w.yaml": widget("v1") },
      { annotations: { "fleetsync.io/prune-limit": "100%" } },
    );
    await app.ready();
    const { uid } = (await app.get(`${group}/v1 Widget`, "w")).metadata;
    expect(await app.push({ "app/w.yaml": widget("v2") })).toMatchObject({ phase: "Subscribed" });
    expect(await app.get(`${group}/v2 Widget`, "w")).toMatchObject({ metadata: { uid }, spec: { version: "v2" } });
  });

  test("an object that someone made anew under the same name stays, even with our mark copied onto it", async () => {
    const app = await world.app(configMapFiles(3));
    await app.ready();
    await world.stopHub();
    const { labels, annotations } = (await app.get("ConfigMap", "c2")).metadata;
    await app.kubectl("delete", "configmap", "c2");
    await app.apply(configMap("c2", { mine: "yes" }, { labels, annotations }));
    const revision = await app.repository.commit(removed([2]));
    await world.startHub();
    await app.ready(revision);
    expect((await app.get("ConfigMap", "c2")).data).toEqual({ mine: "yes" });
  });

  test("a refused delete is reported and retried", async () => {
    const app = await world.app(configMapFiles(3));
    await app.ready();
    world.api.intercept = ({ method }, response) => method === "DELETE" && refuse(response, 403, "a webhook says no");
    await app.push(removed([2]));
    expect(await app.notReady("PruneFailed")).toContain("a webhook says no");
    world.api.intercept = undefined;
    await app.ready();
    expect(await app.names()).toEqual(["c0", "c1"]);
  });

  test("a Namespace is not deleted from under an object that is still declared", async () => {
    const name = world.unique();
    const files = { "app/ns.yaml": yaml(namespace(name)), "app/c.yaml": yaml(configMap("c", {}, { namespace: name })) };
    const app = await world.app(files, { trusted: true });
    await app.ready();
    const { revision } = await app.push({ "app/ns.yaml": null });
    await app.annotate(`fleetsync.io/approve-prune=${revision.slice(0, 7)}`);
    await app.ready();
    expect((await world.get("Namespace", name)).metadata.deletionTimestamp).toBeUndefined();
    expect(world.hubLog()).toContain(`deleting it would delete ConfigMap ${name}/c`);
  });
});

describe("deleting a Subscription", () => {
  const inventoriesOf = async (app) =>
    (await world.list("fleetsync.io/v1 Inventory")).filter(({ spec }) => spec.owner.namespace === app.namespace);

  test("removes what it owns without approval, even when paused, except do-not-delete and its Namespace", async () => {
    const [emptied, inhabited] = [world.unique(), world.unique()];
    const app = await world.app(
      {
        ...configMapFiles(12),
        "app/namespaces.yaml": yaml(
          namespace(emptied),
          namespace(inhabited),
          configMap("gone", {}, { namespace: emptied }),
        ),
        "app/kept.yaml": yaml(
          configMap("kept", {}, { namespace: inhabited, annotations: { [`${ocm}/do-not-delete`]: "true" } }),
        ),
      },
      { trusted: true },
    );
    await app.ready();
    await app.pause();
    world.api.reset();
    await app.kubectl("delete", "appsub", "app");

    expect(await app.names()).toEqual([]);
    expect(await world.get("ConfigMap", "kept", inhabited)).toBeDefined();
    const order = deletes()
      .map(({ path }) => path)
      .filter((path) => path.startsWith("/api/"));
    expect(order.at(-1)).toBe(`/api/v1/namespaces/${emptied}`);
    expect(order).toHaveLength(14);
    expect(await inventoriesOf(app)).toEqual([]);
    await eventually(async () => expect(await app.details()).toBeUndefined());
  });

  test("a lost finalizer or report is restored, and with no evidence of the kind of deletion the objects stay", async () => {
    const app = await world.app(configMapFiles(1));
    await app.ready();
    await app.kubectl("patch", "appsub/app", "--type=merge", "-p", '{"metadata":{"finalizers":null}}');
    await app.kubectl("delete", "appsubstatus", "app", "--wait=false");
    await eventually(async () =>
      expect([(await app.subscription()).metadata.finalizers, await app.details()]).not.toContain(undefined),
    );

    await world.stopHub();
    await app.kubectl("delete", "appsubstatus,appsub", "app", "--wait=false");
    await world.startHub();
    await eventually(async () => expect(await app.subscription()).toBeUndefined());
    expect(await app.names()).toEqual(["c0"]);
  });

  test("leaves everything with --cascade=orphan when a commit is reported before the watch tells of that", async () => {
    // The garbage collector disowns nothing until it has discovered our kinds. This deletion waits for that.
    await (await world.app(configMapFiles(1))).kubectl("delete", "appsub", "app", "--cascade=orphan");
    const app = await world.app(configMapFiles(1), { channel: { annotations: { "fleetsync.io/schedule": "1s" } } });
    await app.ready();
    world.api.intercept = ({ path }, response) => path.endsWith("/subscriptions") && refuse(response, 500);
    world.api.cutWatches();
    await app.kubectl("delete", "appsub", "app", "--cascade=orphan", "--wait=false");
    await eventually(async () => expect((await app.subscription()).metadata.finalizers).not.toContain("orphan"));
    expect((await app.details()).metadata.ownerReferences).toBeUndefined();
    await app.repository.commit(configMapFiles(2));
    await eventually(async () => expect(await app.subscription()).toBeUndefined());
    expect(await app.names()).toEqual(["c0", "c1"]);
  });

  test("leaves everything with --cascade=orphan, or when the finalizer is taken off by hand", async () => {
    const [orphaned, forced] = [await world.app(configMapFiles(1)), await world.app(configMapFiles(1))];
    await Promise.all([orphaned.ready(), forced.ready()]);
    await orphaned.kubectl("delete", "appsub", "app", "--cascade=orphan", "--wait=false");
    world.api.intercept = ({ method, path }, response) =>
      method === "PATCH" && path.endsWith(`${forced.namespace}/subscriptions/app`) && refuse(response, 409);
    await forced.kubectl("patch", "appsub/app", "--type=merge", "-p", '{"metadata":{"finalizers":null}}');
    await forced.kubectl("delete", "appsub", "app");
    for (const app of [orphaned, forced]) {
      await eventually(async () => expect(await inventoriesOf(app)).toEqual([]));
      expect(await app.names()).toEqual(["c0"]);
    }
  });
});
