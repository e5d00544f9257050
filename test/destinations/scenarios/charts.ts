import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { scratchFolder } from "../../../src/sandbox/process.ts";
import { chartFiles } from "../../support/black-box.ts";
import { configMap, crd, yaml } from "../../support/manifests.ts";

const loginChart = (user) =>
  chartFiles({
    "login.yaml": `
{{- $live := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata:
  name: login
data:
  user: ${btoa(user)}
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $live }}
`,
  });

/** Installs the chart in the folder `app` of `files` as the release `shop`, with the real Helm. */
async function helmInstall({ cluster: { tools, kubeconfig }, namespace }, files) {
  const scratch = scratchFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(scratch.path, path)), { recursive: true });
    writeFileSync(join(scratch.path, path), text);
  }
  const options = { cwd: scratch.path, env: { HOME: scratch.path, KUBECONFIG: kubeconfig } };
  await promisify(execFile)(tools.helm, ["install", "shop", "./app", "-n", namespace], options).finally(scratch.remove);
}

export const charts = [
  {
    name: "a generated value is kept when the chart changes",
    async run({ subscribe, cluster, expectOutcome }) {
      const app = await subscribe(loginChart("first"));
      await app.ready();
      const { password } = await cluster.data("login", "Secret");
      expect(atob(password)).toHaveLength(20);
      await app.sync(loginChart("second"));
      await expectOutcome(() => cluster.data("login", "Secret"), { user: btoa("second"), password });
    },
  },
  {
    name: "a generated value is kept when a Helm release is taken over",
    async run({ subscribe, cluster, expectOutcome }) {
      await helmInstall(cluster, loginChart("first"));
      const before = await cluster.get("Secret", "login");
      const app = await subscribe(loginChart("second"));
      await app.ready();
      const { metadata, data } = await cluster.get("Secret", "login");
      expect([metadata.uid, atob(data.user)]).toEqual([before.metadata.uid, "second"]);
      await expectOutcome(() => (data.password === before.data.password ? "kept" : "replaced"), "kept");
    },
  },
  {
    name: "Helm's fields are adopted, and leave when the chart drops them",
    async run({ subscribe, cluster, expectOutcome }) {
      const chart = (data) => chartFiles({ "settings.yaml": yaml(configMap("settings", data)) });
      await helmInstall(cluster, chart({ kept: "1", dropped: "1" }));
      const uid = await cluster.uid("ConfigMap", "settings");
      const app = await subscribe(chart({ kept: "1", dropped: "1" }));
      await app.ready();
      await app.sync(chart({ kept: "2" }));
      await expectOutcome(() => cluster.data("settings"), { kept: "2" });
      expect(await cluster.uid("ConfigMap", "settings")).toBe(uid);
    },
  },
  {
    name: "a chart's .Capabilities has the cluster's APIs",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const group = `${namespace}.example.com`;
      await cluster.create(crd(group, "Monitor"));
      const has = (apiVersion) => `'{{ .Capabilities.APIVersions.Has "${apiVersion}" }}'`;
      const template = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: capabilities
data:
  served: ${has(`${group}/v1`)}
  unserved: ${has(`${group}/v2`)}
`;
      const app = await subscribe(chartFiles({ "capabilities.yaml": template }));
      await app.ready();
      await expectOutcome(() => cluster.data("capabilities"), { served: "true", unserved: "false" });
    },
  },
];
