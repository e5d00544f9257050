import { expect } from "vitest";
import { chartFiles, waitFor } from "../../support/black-box.ts";
import { fleetsync } from "../../support/cli.ts";
import { configMap, yaml } from "../../support/manifests.ts";

const chart = chartFiles({
  "settings.yaml": `
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: { tier: "{{ .Values.tier }}" }
data:
  url: db://{{ .Values.password | upper }}@{{ .Values.host }}
  size: "{{ .Values.size }}"
`,
});

const login = (values) => ({ stringData: { "values.yaml": yaml(values) } });

export const values = [
  {
    name: "values from files and watched objects arrive with patches, and a Secret's are never shown",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const annotations = {
        "fleetsync.io/secrets-in-works": "true",
        "fleetsync.io/values-files": "large.yaml",
        "fleetsync.io/values-from": "configmap/site?, secret/login",
        "fleetsync.io/patches": JSON.stringify([{ patch: yaml(configMap("settings", { patched: "yes" })) }]),
      };
      const app = await subscribe({ ...chart, "app/large.yaml": "size: 9\nhost: far" }, { annotations });
      expect(await app.notReady("RenderFailed")).toContain('there is no Secret "login"');
      const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "login" } };
      await app.hub.create(
        { ...secret, ...login({ password: "hunter2", tier: "a" }) },
        configMap("site", { all: "host: near" }),
      );
      await waitFor(async () => expect((await cluster.data("settings"))?.url).toBe("db://HUNTER2@near"));
      await app.ready();

      await app.pause();
      await app.hub.patch("Secret", "login", login({ password: "swordfish", tier: "a" }));
      const env = { KUBECONFIG: app.hub.cluster.kubeconfig };
      const { stdout: plan, stderr } = await fleetsync(["-n", namespace, "plan", "app", "-o", "json"], { env });
      expect(JSON.parse(plan).plans[0].groups[0].changes, stderr).toMatchObject([
        { fields: [{ path: "data.url", before: "***", after: "***" }] },
      ]);
      expect(plan).not.toMatch(/hunter|swordfish/i);
      await app.resume();
      await expectOutcome(() => cluster.data("settings"), { url: "db://SWORDFISH@near", size: "9", patched: "yes" });

      await app.hub.patch("Secret", "login", login({ password: "swordfish", tier: "not a label" }));
      await waitFor(async () => expect(await app.readiness()).toContain('Invalid value: "***"'));
      expect(JSON.stringify(await app.get())).not.toContain("not a label");
    },
  },
  {
    name: "a set's Subscriptions take values from files, and one whose folder goes keeps its objects until approved",
    async run({ subscribe, cluster, fleetsync: run, expectOutcome }) {
      const settings = chartFiles({ "c.yaml": yaml(configMap("charted", { size: "x{{ .Values.size }}" })) }, "apps/a");
      const app = await subscribe({
        "app/c.yaml": yaml(configMap("own")),
        ...settings,
        "apps/a/large.yaml": "size: 9",
      });
      const { metadata, spec } = await app.get();
      const annotations = {
        "fleetsync.io/delivery": metadata.annotations["fleetsync.io/delivery"],
        "fleetsync.io/values-files": "large.yaml?",
      };
      await app.hub.create({
        apiVersion: "fleetsync.io/v1",
        kind: "SubscriptionSet",
        metadata: { name: "all" },
        spec: { channel: "source", paths: ["apps/*"], template: { metadata: { annotations }, spec } },
      });
      const setSays = (condition) =>
        waitFor(async () => {
          const { status } = await app.hub.get("fleetsync.io/v1 SubscriptionSet", "all");
          expect(status?.conditions).toContainEqual(expect.objectContaining(condition));
        });
      await setSays({ type: "Healthy", status: "True" });
      expect(await cluster.data("charted")).toEqual({ size: "x9" });

      await app.push({ "apps/a": null, "apps/b/c.yaml": yaml(configMap("added")) });
      await setSays({ type: "Ready", reason: "DeletionsHeld" });
      await waitFor(async () => expect(await cluster.names()).toEqual(expect.arrayContaining(["added", "charted"])));
      await run("approve", "all", "--yes");
      await expectOutcome(() => cluster.exists("ConfigMap", "charted"), false);

      await app.hub.delete("fleetsync.io/v1 SubscriptionSet", "all");
      await waitFor(async () => expect(await cluster.exists("ConfigMap", "added")).toBe(false));
      expect(await cluster.exists("ConfigMap", "own")).toBe(true);
    },
  },
];
