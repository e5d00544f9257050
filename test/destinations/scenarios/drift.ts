import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, configMapFiles, ocm, yaml } from "../../support/manifests.ts";
import { deploymentType, readWeb, scaleAsAutoscaler, syncUnrelatedCommit, webFile } from "./objects.ts";

const nodePoolType = "hypershift.openshift.io/v1beta1 NodePool";
const nodePoolFile = (image) => ({
  "app/pool.yaml": yaml({
    apiVersion: "hypershift.openshift.io/v1beta1",
    kind: "NodePool",
    metadata: { name: "pool" },
    spec: { release: { image } },
  }),
});

const autoscaler = {
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name: "web" },
  spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 9 },
};

const ignoresReplicas = { annotations: { "fleetsync.io/ignore-fields": "spec.replicas" } };

const edit = (cluster, name, data, options) => cluster.patch("ConfigMap", name, { data }, options);
const untilRepaired = (cluster, name) =>
  waitFor(async () => expect(await cluster.data(name)).toEqual({ key: "value" }));

export const drift = [
  {
    name: "an edit and a deletion are repaired, and an added field stays",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(3));
      await app.ready();
      await edit(cluster, "c0", { key: "edited", added: "1" });
      await edit(cluster, "c1", { key: null });
      await cluster.delete("ConfigMap", "c2");
      await expectOutcome(
        () => Promise.all(["c0", "c1", "c2"].map((name) => cluster.data(name))),
        [{ key: "value", added: "1" }, { key: "value" }, { key: "value" }],
      );
    },
  },
  {
    name: "a pause stops repair",
    async run({ subscribe, subscribeAlso, cluster, expectOutcome }) {
      const app = await subscribe({ ...configMapFiles(1), "active/a.yaml": yaml(configMap("a")) });
      const active = await subscribeAlso("active");
      await Promise.all([app.ready(), active.ready()]);
      await app.pause();
      // A round trip to the cluster, so that the pause has arrived there too.
      await syncUnrelatedCommit(active);
      await edit(cluster, "c0", { key: "edited" });
      await edit(cluster, "a", { key: "edited" });
      await untilRepaired(cluster, "a");
      await active.sync({ "active/unrelated.yaml": null });
      await expectOutcome(() => cluster.data("c0"), { key: "edited" });

      await app.resume();
      await untilRepaired(cluster, "c0");
    },
  },
  {
    name: "drift: report names the drift and leaves it",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(1));
      await app.ready();
      await app.annotate({ "fleetsync.io/drift": "report" });
      await app.push({ "app/added.yaml": yaml(configMap("added")) });
      await waitFor(async () => {
        const isRefused = (await app.readiness()).startsWith("InvalidSubscription");
        expect(isRefused || (await cluster.exists("ConfigMap", "added"))).toBe(true);
      });
      await edit(cluster, "c0", { key: "edited" });
      const observe = async () => ({
        readiness: await app.readiness(),
        drifted: (await app.status()).conditions.find(({ type }) => type === "Drifted")?.message,
        data: await cluster.data("c0"),
      });
      await expectOutcome(observe, {
        readiness: "Ready",
        drifted: expect.stringContaining("c0: data.key changed"),
        data: { key: "edited" },
      });
    },
  },
  {
    name: "reconcile-option replace removes a field added by hand",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(webFile(), { annotations: { [`${ocm}/reconcile-option`]: "replace" } });
      await app.ready();
      await cluster.kubectl(["set", "env", "deployment/web", "ADDED=1"]);
      await syncUnrelatedCommit(app);
      await expectOutcome(async () => (await readWeb(cluster)).env, []);
    },
  },
  {
    name: "a hand-off field keeps its live value until Git's changes",
    async run({ subscribe, cluster, expectOutcome }) {
      const release = async () => (await cluster.get(nodePoolType, "pool")).spec.release.image;
      const app = await subscribe(nodePoolFile("release:1"));
      await app.ready();
      await cluster.patch(nodePoolType, "pool", { spec: { release: { image: "release:2" } } });
      await syncUnrelatedCommit(app);
      await expectOutcome(release, "release:2");

      await app.sync(nodePoolFile("release:3"));
      expect(await release()).toBe("release:3");
    },
  },
  {
    name: "an autoscaler's replicas stay through a commit",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe({ ...webFile({ replicas: 2 }), "app/autoscaler.yaml": yaml(autoscaler) });
      await app.ready();
      await scaleAsAutoscaler(cluster, 5);
      await app.sync(webFile({ replicas: 2, image: "example/app:2" }));
      expect((await readWeb(cluster)).image).toBe("example/app:2");
      await expectOutcome(async () => (await readWeb(cluster)).replicas, 5);
    },
  },
  {
    name: "ignore-fields keeps a live value through a commit",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(webFile({ replicas: 2, metadata: ignoresReplicas }));
      await app.ready();
      expect((await readWeb(cluster)).replicas).toBe(2);
      await cluster.patch(deploymentType, "web", { spec: { replicas: 5 } });
      await app.sync(webFile({ replicas: 3, image: "example/app:2", metadata: ignoresReplicas }));
      await expectOutcome(() => readWeb(cluster), { replicas: 5, image: "example/app:2", env: [] });
    },
  },
  {
    name: "ignore-fields leaves the other fields under repair",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(webFile({ replicas: 2, metadata: ignoresReplicas }));
      await app.ready();
      await scaleAsAutoscaler(cluster, 5);
      await cluster.kubectl(["set", "image", "deployment/web", "main=example/edited"]);
      await syncUnrelatedCommit(app);
      await expectOutcome(async () => (await readWeb(cluster)).image, "example/app:1");
      expect((await readWeb(cluster)).replicas).toBe(5);
    },
  },
  {
    name: "a finished Job with a time to live runs once",
    async run({ subscribe, cluster, expectOutcome }) {
      const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example/job:1" }] } };
      const spec = { ttlSecondsAfterFinished: 1, template };
      const app = await subscribe({
        "app/job.yaml": yaml({ apiVersion: "batch/v1", kind: "Job", metadata: { name: "once" }, spec }),
      });
      await app.ready();
      await app.healthy();
      // The test's control planes have no TTL controller.
      await cluster.delete("batch/v1 Job", "once");
      await syncUnrelatedCommit(app);
      await expectOutcome(() => cluster.names("batch/v1 Job"), []);
    },
  },
  {
    name: "a deleted object of a cluster kind is not created again",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(nodePoolFile("release:1"));
      await app.ready();
      await cluster.delete(nodePoolType, "pool");
      await syncUnrelatedCommit(app);
      await expectOutcome(() => cluster.names(nodePoolType), []);

      await app.annotate({ [`${ocm}/manual-refresh-time`]: "1" });
      await waitFor(async () => expect(await cluster.names(nodePoolType)).toEqual(["pool"]));
    },
  },
];
