import { expect, test } from "vitest";
import { MemoryInventory } from "../../src/apply/inventory/store.ts";
import { Pipeline } from "../../src/apply/pipeline.ts";
import { controllerPolicy } from "../../src/apply/policy.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, deployment, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const repeating = (more) =>
  deployment("web", { container: { env: ["1", "2"].map((value) => ({ name: "A", value })), ...more } });

test("only a refused write costs more than one request, and afterwards a restart makes none", async () => {
  const app = await world.app({ "app/web.yaml": yaml(repeating()), "app/plain.yaml": yaml(configMap("plain")) });
  await app.ready();
  const requestsFor = (name) => world.api.matching(`/namespaces/${app.namespace}/${name}`).map(({ method }) => method);
  expect(requestsFor("deployments").slice(0, 3)).toEqual(["PATCH", "POST", "PATCH"]);
  const { managedFields } = (await app.get("apps/v1 Deployment", "web")).metadata;
  expect(managedFields.filter(({ subresource }) => !subresource)).toMatchObject([
    { manager: "fleetsync", operation: "Apply" },
  ]);

  world.api.reset();
  await world.restartHub();
  await app.push({ "app/plain.yaml": yaml(configMap("plain", { key: "changed" })) });
  expect(requestsFor("deployments")).toEqual([]);
  expect(requestsFor("configmaps/plain")).toEqual(["PATCH"]);
});

test("a misspelt field beside a repeated key is still refused", async () => {
  const app = await world.app({ "app/web.yaml": yaml(repeating({ imagePullPolcy: "Always" })) });
  expect(await app.notReady("ApplyFailed")).toContain("imagePullPolcy");
  expect(await app.names("apps/v1 Deployment")).toEqual([]);
});

test("a renamed object that a quota refuses names the old one", async () => {
  const claimant = (name) => ({ "app/one.yaml": yaml({ apiVersion: "v1", kind: "Secret", metadata: { name } }) });
  const app = await world.app({ ...claimant("old"), "app/other.yaml": yaml(configMap("other")) });
  await app.ready();
  // The test's control plane has no quota controller to count what is used.
  const full = { secrets: "1" };
  await app.apply({ apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "q" }, spec: { hard: full } });
  await app.kubectl(
    "patch",
    "quota",
    "q",
    "--subresource=status",
    "-p",
    JSON.stringify({ status: { hard: full, used: full } }),
  );
  await eventually(() =>
    expect(app.kubectl("create", "secret", "generic", "probe", "--dry-run=server")).rejects.toThrow("quota"),
  );

  await app.push(claimant("new"));
  expect(await app.notReady("Forbidden")).toContain(`Secret ${app.namespace}/old is no longer declared`);
});

test("a Project in an earlier release's inventory is not pruned once its Namespace is declared", async () => {
  const name = world.unique("project");
  const owner = { kind: "Test", namespace: "", name };
  const inventory = new MemoryInventory();
  inventory.set({ group: "project.openshift.io", kind: "Project", namespace: "", name, version: "v1" });
  const pipeline = new Pipeline(world.admin);
  const manifests = [
    { object: { apiVersion: "v1", kind: "Namespace", metadata: { name } }, origin: { file: "p.yaml" } },
  ];
  const request = { manifests, policy: controllerPolicy(owner, world.admin.client) };
  await pipeline
    .attach(owner, inventory, () => {})
    .sync(request, new AbortController().signal)
    .finally(() => pipeline.stop());
  expect([...inventory.entries()].map(([, { kind }]) => kind)).toEqual(["Namespace"]);
});
