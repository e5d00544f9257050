import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { readCapabilities } from "../../../src/subscription/render/helm/capabilities.ts";
import { connect } from "../../support/plane.ts";
import { chart, folderOf, manifest, names, render, serve } from "./support.ts";

const down = "monitor.example/v1";
const has = (api) => `.Capabilities.APIVersions.Has ${api}`;
const provided = (condition) => `{{- if ${condition} }}\n${manifest("monitor")}{{- end }}\n`;

describe("with an API down", () => {
  const capabilities = async () => ({ kubeVersion: "v1.34.0", apiVersions: [], unreadable: [down] });
  const options = { environment: { ...offlineEnvironment({}), capabilities } };

  test.each([
    ["asks for its version", provided(has(`"${down}"`))],
    ["asks for one of its kinds", provided(has(`"${down}/Widget"`))],
    ["puts the name together", provided(has('(printf "%s.example/v1/Widget" "monitor")'))],
    ["only changes a value by it", manifest("a", { served: `{{ ${has(`\`${down}\``)} }}` })],
    ["insists on it", `{{- if not (${has(`"${down}"`)}) }}{{ fail "install it" }}{{ end }}\n${manifest("a")}`],
  ])("a chart that %s is unreadable", async (_, template) => {
    await expect(render(chart({ template }), options)).rejects.toMatchObject({
      reason: "DiscoveryIncomplete",
      message: expect.stringContaining(down),
    });
  });

  test("a chart that names it, generates a value and asks about another API is built", async () => {
    const token = { apiVersion: "v1", kind: "Secret", stringData: { api: down, token: "{{ randAlphaNum 16 }}" } };
    const templates = {
      a: provided(has('"apps/v1"')),
      b: JSON.stringify({ ...token, metadata: { name: "b" } }, null, 1),
    };
    expect((await names(chart(templates), options)).sort()).toEqual(["b", "monitor"]);
  });
});

test("a server without aggregated discovery is asked about each version, and one that fails stops no other", async () => {
  const resources = [{ name: "things", kind: "Thing", namespaced: true, verbs: [] }];
  const groups = ["apps", "monitor.example"].map((name) => ({ name, versions: [{ version: "v1" }] }));
  const answers = {
    "/version": { gitVersion: "v1.25.0" },
    "/api": { versions: ["v1"] },
    "/apis": { groups },
    "/api/v1": { resources: [] },
    "/apis/apps/v1": { resources },
  };
  const bodies = Object.fromEntries(Object.entries(answers).map(([path, body]) => [path, JSON.stringify(body)]));
  const { url } = await serve(bodies, 503);
  const kubeconfig = join(folderOf({}).path, "kubeconfig");
  const contexts = [{ name: "old", context: { cluster: "old" } }];
  const clusters = [{ name: "old", cluster: { server: url } }];
  writeFileSync(kubeconfig, JSON.stringify({ "current-context": "old", contexts, clusters }));
  const cluster = connect(kubeconfig);
  onTestFinished(() => cluster.close());
  expect(await readCapabilities(cluster)).toEqual({
    kubeVersion: "v1.25.0",
    apiVersions: ["apps/v1", "apps/v1/Thing"],
    unreadable: [down],
  });
});
