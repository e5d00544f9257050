import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, yaml } from "../../support/manifests.ts";

const annotations = { "fleetsync.io/recreate": "true" };
const frozen = (name, data) => ({ ...configMap(name, data, { annotations }), immutable: true });

const claim = (accessMode) => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name: "data", annotations },
  spec: { accessModes: [accessMode], resources: { requests: { storage: "1Gi" } } },
});

const service = (name, nodePort) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name },
  spec: { type: "NodePort", ports: [{ port: 80, nodePort }] },
});

let nextNodePort = 30_010;

export const replacing = [
  {
    name: "recreate replaces an object on an immutable change, but never one that holds data or that cannot come back",
    async run({ subscribe, cluster, planOf, expectOutcome }) {
      const files = (value) => ({ "app/frozen.yaml": yaml(frozen("frozen", { key: value })) });
      const app = await subscribe({
        ...files("1"),
        "app/claim.yaml": yaml(claim("ReadWriteOnce")),
        "app/others.yaml": yaml(frozen("invalid", { key: "1" }), frozen("owner", { key: "1" })),
      });
      await app.ready();
      const owner = {
        apiVersion: "v1",
        kind: "ConfigMap",
        name: "owner",
        uid: await cluster.uid("ConfigMap", "owner"),
      };
      await cluster.create({ ...claim("ReadWriteOnce"), metadata: { name: "owned", ownerReferences: [owner] } });
      const before = await cluster.uid("ConfigMap", "frozen");

      await app.pause();
      await app.push(files("2"));
      const plan = await planOf("app");
      expect(plan).toMatch(/ConfigMap \S*frozen.*deleted and created again/s);
      expect(await cluster.uid("ConfigMap", "frozen")).toBe(before);
      await app.resume();
      await app.ready();
      expect(await cluster.data("frozen")).toEqual({ key: "2" });
      expect(await cluster.uid("ConfigMap", "frozen")).not.toBe(before);

      const uids = () =>
        Promise.all([
          cluster.uid("PersistentVolumeClaim", "data"),
          cluster.uid("ConfigMap", "invalid"),
          cluster.uid("ConfigMap", "owner"),
        ]);
      const kept = await uids();
      const refused = async (changes, message) => {
        await app.push(changes);
        await waitFor(async () => expect(await app.readiness()).toContain(message));
      };
      const others = (invalid, value) => ({
        "app/others.yaml": yaml(frozen("invalid", invalid), frozen("owner", { key: value })),
      });
      await refused(others({ "no spaces": "2" }, "1"), "a valid config key");
      await refused(others({ key: "1" }, "2"), "that would delete PersistentVolumeClaim");
      await refused(
        { ...others({ key: "1" }, "1"), "app/claim.yaml": yaml(claim("ReadWriteMany")) },
        "is a guarded kind",
      );
      await expectOutcome(uids, kept);
      expect(await cluster.exists("PersistentVolumeClaim", "data")).toBe(true);
    },
  },
  {
    name: "a renamed Service names the old one that holds its node port",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const port = nextNodePort++;
      const other = { "app/other.yaml": yaml(configMap("a"), configMap("b")) };
      const app = await subscribe({ ...other, "app/service.yaml": yaml(service("web", port)) });
      await app.ready();
      await app.push({ "app/service.yaml": yaml(service("storefront", port)) });
      await waitFor(async () =>
        expect(await app.readiness()).toContain(`Service ${namespace}/web holds node port ${port}`),
      );

      await app.sync({ "app/service.yaml": null });
      await app.sync({ "app/service.yaml": yaml(service("storefront", port)) });
      await expectOutcome(() => cluster.names("Service"), ["storefront"]);
    },
  },
];
