import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, configMapFiles, crd, yaml } from "../../support/manifests.ts";
import { readWeb, webFile } from "./objects.ts";

export const applying = [
  {
    name: "objects are created, updated in place and pruned",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(3));
      await app.ready();
      expect(await cluster.names()).toEqual(["c0", "c1", "c2"]);
      const uid = await cluster.uid("ConfigMap", "c0");
      await app.sync({
        "app/c0.yaml": yaml(configMap("c0", { key: "updated" })),
        "app/c1.yaml": null,
        "app/added.yaml": yaml(configMap("added")),
      });
      await expectOutcome(() => cluster.names(), ["added", "c0", "c2"]);
      expect(await cluster.get("ConfigMap", "c0")).toMatchObject({ metadata: { uid }, data: { key: "updated" } });
    },
  },
  {
    name: "a field removed from Git leaves, and another manager's stays",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe({ "app/c.yaml": yaml(configMap("c", { kept: "1", removed: "1" })) });
      await app.ready();
      await cluster.patch("ConfigMap", "c", { data: { theirs: "1" } }, { manager: "an-operator" });
      await app.sync({ "app/c.yaml": yaml(configMap("c", { kept: "1" })) });
      await expectOutcome(() => cluster.data("c"), { kept: "1", theirs: "1" });
    },
  },
  {
    name: "a wave waits until the one before is healthy",
    async run({ subscribe, cluster, expectOutcome }) {
      const late = configMap("late", undefined, { annotations: { "fleetsync.io/wave": "1" } });
      const app = await subscribe({ ...webFile({ image: "example/never-ready" }), "app/late.yaml": yaml(late) });
      await app.condition("Healthy", { message: expect.stringContaining("0 of 1 replicas") });
      await expectOutcome(() => cluster.names(), []);
      expect(await app.readiness()).not.toBe("Ready");

      await app.sync(webFile({ image: "example/app:2" }));
      await app.healthy();
      expect(await cluster.names()).toEqual(["late"]);
    },
  },
  {
    name: "a failed workload is reported as not healthy",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(webFile());
      await app.healthy();
      await app.push(webFile({ image: "example/failing" }));
      await app.condition("Healthy", { status: "False", message: expect.stringContaining("Deployment") });
      await expectOutcome(async () => (await readWeb(cluster)).image, "example/failing");
    },
  },
  {
    name: "a rejected object stops pruning, but not the other objects",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(configMapFiles(3));
      await app.ready();
      await app.push({
        "app/bad.yaml": yaml(configMap("bad", { "not a valid key": "1" })),
        "app/good.yaml": yaml(configMap("good")),
        "app/c2.yaml": null,
      });
      await app.condition("Ready", { status: "False", message: expect.stringContaining("app/bad.yaml:1") });
      await expectOutcome(() => cluster.names(), ["c0", "c1", "c2", "good"]);

      await app.sync({ "app/bad.yaml": null });
      await waitFor(async () => expect(await cluster.names()).toEqual(["c0", "c1", "good"]));
    },
  },
  {
    name: "a CRD, its object and a missing namespace arrive in one commit",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const group = `${namespace}.example.com`;
      const missing = `${namespace}-missing`;
      const widget = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w", namespace: missing } };
      const app = await subscribe({ "app/all.yaml": yaml(widget, crd(group, "Widget")) });
      await app.ready();
      await expectOutcome(() => cluster.in(missing).names(`${group}/v1 Widget`), ["w"]);
    },
  },
  {
    name: "a namespace stated on a cluster-scoped object is ignored",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const group = `${namespace}.example.com`;
      const type = `${group}/v1 Zone`;
      await cluster.create(crd(group, "Zone", { scope: "Cluster" }));
      const zone = (metadata) => ({ "app/zone.yaml": yaml({ apiVersion: `${group}/v1`, kind: "Zone", metadata }) });
      const app = await subscribe({ ...configMapFiles(2), ...zone({ name: "z", namespace: `${namespace}-needless` }) });
      await app.ready();
      const uid = await cluster.uid(type, "z");

      await app.push(zone({ name: "z" }));
      await app.condition("Ready", {});
      await expectOutcome(() => app.readiness(), "Ready");
      expect(await cluster.uid(type, "z")).toBe(uid);
    },
  },
  {
    name: "an object as large as the API server accepts is delivered",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe({ "app/large.yaml": yaml(configMap("large", { text: "x".repeat(900_000) })) });
      const observe = async () => [await app.readiness(), (await cluster.data("large"))?.text.length];
      await expectOutcome(observe, ["Ready", 900_000]);
    },
  },
  {
    name: "a pause holds commits until it ends",
    async run({ subscribe, subscribeAlso, cluster, expectOutcome }) {
      const app = await subscribe({ ...configMapFiles(3), "active/a.yaml": yaml(configMap("a")) });
      const active = await subscribeAlso("active");
      await Promise.all([app.ready(), active.ready()]);
      await app.pause();
      await active.sync({
        "active/b.yaml": yaml(configMap("b")),
        "app/added.yaml": yaml(configMap("added")),
        "app/c2.yaml": null,
      });
      await expectOutcome(() => cluster.names(), ["a", "b", "c0", "c1", "c2"]);

      await app.resume();
      await waitFor(async () => expect(await cluster.names()).toEqual(["a", "added", "b", "c0", "c1"]));
    },
  },
];
