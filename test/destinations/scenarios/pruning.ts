import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, configMapFiles, imageSet, ocm, yaml } from "../../support/manifests.ts";

const doNotDelete = { annotations: { [`${ocm}/do-not-delete`]: "true" } };
const removed = (files) => Object.fromEntries(Object.keys(files).map((path) => [path, null]));
const untilNames = (cluster, names, type) => waitFor(async () => expect(await cluster.names(type)).toEqual(names));

export const pruning = [
  {
    name: "an unreadable revision prunes nothing, and the last good one stays enforced",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(3));
      await app.ready();
      await app.push({ "app/c0.yaml": "kind: [", "app/c1.yaml": null });
      expect(await app.notReady("RenderFailed")).toContain("app/c0.yaml");
      await app.push({ app: null, "README.md": "The folder is gone." });
      await app.notReady("PathNotFound");

      await cluster.patch("ConfigMap", "c1", { data: { key: "edited" } });
      await waitFor(async () => expect(await cluster.data("c1")).toEqual({ key: "value" }));
      await expectOutcome(() => cluster.names(), ["c0", "c1", "c2"]);
    },
  },
  {
    name: "deleting a guarded kind waits for fleetsync approve",
    async run({ subscribe, cluster, fleetsync, expectOutcome }) {
      const claim = {
        apiVersion: "v1",
        kind: "PersistentVolumeClaim",
        metadata: { name: "data" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
      };
      const app = await subscribe({ ...configMapFiles(2), "app/claim.yaml": yaml(claim) });
      await app.ready();
      await app.push({ "app/claim.yaml": null, "app/added.yaml": yaml(configMap("added")) });
      await app.notReady("DeletionsHeld");
      await untilNames(cluster, ["added", "c0", "c1"]);
      await expectOutcome(() => cluster.exists(claim.kind, "data"), true);

      expect(await fleetsync("approve", "app")).toContain(`PersistentVolumeClaim ${app.namespace}/data`);
      await untilNames(cluster, [], claim.kind);
      await app.ready();
    },
  },
  {
    name: "a large deletion waits, and an approval releases only its own revision",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(14));
      await app.ready();
      const first = await app.push(removed(configMapFiles(11)));
      await app.notReady("DeletionsHeld");
      await app.status({ heldDeletions: { count: 11 } });
      const second = await app.push({ "app/c11.yaml": null });
      await app.status({ heldDeletions: { count: 12 } });

      await app.annotate({ "fleetsync.io/approve-prune": first, [`${ocm}/manual-refresh-time`]: "1" });
      await app.status({ observedRefresh: "1", heldDeletions: { count: 12 } });
      await expectOutcome(async () => (await cluster.names()).length, 14);

      await app.annotate({ "fleetsync.io/approve-prune": second });
      await untilNames(cluster, ["c12", "c13"]);
      await app.ready();
    },
  },
  {
    name: "deleting everything waits, and a revert ends the wait",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(1));
      await app.ready();
      const uid = await cluster.uid("ConfigMap", "c0");
      await app.push({ "app/c0.yaml": "" });
      await app.notReady("DeletionsHeld");
      await app.sync(configMapFiles(1));
      await expectOutcome(() => cluster.uid("ConfigMap", "c0"), uid);
    },
  },
  {
    name: "do-not-delete spares an object, whether set in Git or by hand",
    async run({ subscribe, cluster, expectOutcome }) {
      const files = { ...configMapFiles(4), "app/marked.yaml": yaml(configMap("marked", undefined, doNotDelete)) };
      const app = await subscribe(files);
      await app.ready();
      await cluster.patch("ConfigMap", "c0", { metadata: doNotDelete });
      await app.sync({ "app/marked.yaml": null, "app/c0.yaml": null, "app/c1.yaml": null });
      await expectOutcome(() => cluster.names(), ["c0", "c2", "c3", "marked"]);
    },
  },
  {
    name: "a Namespace that holds a do-not-delete object is not pruned",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const name = `${namespace}-declared`;
      const declared = yaml(
        { apiVersion: "v1", kind: "Namespace", metadata: { name } },
        configMap("marked", undefined, { namespace: name, ...doNotDelete }),
        configMap("unmarked", undefined, { namespace: name }),
      );
      const app = await subscribe({ ...configMapFiles(4), "app/declared.yaml": declared });
      await app.ready();
      await app.annotate({ "fleetsync.io/approve-prune": await app.push({ "app/declared.yaml": null }) });
      await app.ready();
      const observe = async () => [await cluster.exists("Namespace", name), await cluster.in(name).names()];
      await expectOutcome(observe, [true, ["marked"]]);
    },
  },
  {
    name: "an image set in use is hidden instead of pruned",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const type = "hive.openshift.io/v1 ClusterImageSet";
      const app = await subscribe({
        ...configMapFiles(2),
        "app/set.yaml": yaml(imageSet(namespace, { visible: "true" })),
      });
      await app.ready();
      await cluster.create({
        apiVersion: "hive.openshift.io/v1",
        kind: "ClusterDeployment",
        metadata: { name: "user" },
        spec: { provisioning: { imageSetRef: { name: namespace } } },
      });
      await app.sync({ "app/set.yaml": null });
      const observe = async () => {
        const set = await cluster.get(type, namespace);
        return set ? { visible: set.metadata.labels.visible } : "deleted";
      };
      await expectOutcome(observe, { visible: "false" });

      await cluster.delete("hive.openshift.io/v1 ClusterDeployment", "user");
      await waitFor(async () => expect(await observe()).toBe("deleted"));
    },
  },
  {
    name: "deleting the Subscription deletes its objects, even while paused, except do-not-delete",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      await cluster.create(configMap("bystander"));
      const app = await subscribe({
        ...configMapFiles(2),
        "app/marked.yaml": yaml(configMap("marked", undefined, doNotDelete)),
      });
      await app.ready();
      await app.pause();
      await app.delete();
      await expectOutcome(() => cluster.names(), ["bystander", "marked"]);
      expect(await cluster.exists("Namespace", namespace)).toBe(true);
    },
  },
  {
    name: "deleting the Subscription with --cascade=orphan leaves its objects to a new one",
    async run({ subscribe, subscribeAlso, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(1));
      await app.ready();
      const uid = await cluster.uid("ConfigMap", "c0");
      await app.delete("Orphan");
      const again = await subscribeAlso("app");
      await again.sync({ "app/c0.yaml": yaml(configMap("c0", { key: "updated" })) });
      const observe = async () => [await cluster.uid("ConfigMap", "c0"), await cluster.data("c0")];
      await expectOutcome(observe, [uid, { key: "updated" }]);
    },
  },
];
