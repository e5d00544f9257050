import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { secrets } from "../../src/api/builtin.ts";
import { DryRunClient, DryRunConnection, DryRunRecord } from "../../src/apply/dry-run.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { encrypt } from "../../src/subscription/fleet/bundle/encryption.ts";
import { describeWrite } from "../../src/subscription/local/preview/writes.ts";
import { openRequest, openResult, sealRequest, sealResult } from "../../src/subscription/verification/messages.ts";
import { configMap } from "../support/manifests.ts";

const key = randomBytes(32).toString("base64url");
const ref = { group: "", kind: "ConfigMap", namespace: "shop", name: "a" };
const requestFor = (object) => ({ manifests: [{ object, origin: { file: "a.yaml" } }], keep: [], unclaimed: [ref] });

test("a request arrives whole, unless it is too large or malformed", async () => {
  const request = requestFor({ ...configMap("a"), large: 2n ** 62n });
  expect(await openRequest(await sealRequest(request, key), key)).toMatchObject(request);
  const large = configMap("a", { text: randomBytes(1 << 20).toString("base64") });
  await expect(sealRequest(requestFor(large), key)).rejects.toThrow("750 kB");
  await expect(openRequest(await sealRequest(requestFor({ kind: "ConfigMap" }), key), key)).rejects.toThrow(
    "apiVersion",
  );
  await expect(openRequest(await encrypt(" ".repeat(33 << 20), key), key)).rejects.toThrow("larger than");
});

test("a result that is too long loses its fields, and none of its changes", async () => {
  const fields = [{ path: "data.text", after: randomBytes(1 << 20).toString("base64") }];
  const changes = [
    { action: "change", object: ref, fields },
    { action: "delete", object: ref },
  ];
  expect(await openResult(await sealResult({ changes, notes: [] }, key), key)).toEqual({
    changes: [{ action: "change", object: ref }, changes[1]],
    notes: [expect.stringContaining("too long")],
  });
});

test("the agent's connection for a verification refuses every real write", async () => {
  const connection = new DryRunConnection({ cluster: { server: "http://127.0.0.1:1" }, user: {} });
  const client = new KubeClient(connection);
  const object = { apiVersion: "v1", kind: "Secret", metadata: ref };
  const writes = [
    () => client.create(secrets, object),
    () => client.apply(secrets, object),
    () => client.replace(secrets, object),
    () => client.patch(secrets, ref, {}),
    () => client.delete(secrets, ref),
    () => connection.json({ method: "DELETE", path: "/a", query: { dryRun: "All" }, body: {} }),
  ];
  for (const write of writes) await expect(write()).rejects.toThrow("is no dry run, and was not sent");
  connection.close();
});

test.each([
  ["an aggregated API", { ...secrets, group: "project.openshift.io", kind: "Project" }, /aggregated/],
  ["an immutable Secret", secrets, /immutable/],
])("a verification sends no write for %s", async (_, resource, why) => {
  const object = { apiVersion: "v1", kind: resource.kind, metadata: ref, immutable: true };
  const json = async ({ method, path }) => {
    if (method !== "GET") throw new ApiError(500, { message: "it was sent" });
    return path.includes("apiservices") ? { spec: { service: {} } } : object;
  };
  const client = new DryRunClient({ json }, undefined, new DryRunRecord(true));
  await client.apply(resource, object);
  await client.delete(resource, ref);
  expect([...client.record.writes.values()][0].unchecked).toMatch(why);
  expect([...client.record.deletions.values()][0].denial).toBe(resource === secrets ? "it was sent" : undefined);
});

test("a verification shows no field of an object that holds secret values", () => {
  const annotations = { "fleetsync.io/confidential": JSON.stringify({ paths: [["data", "key"]] }) };
  const write = { ref, before: configMap("a", { key: "1" }, { annotations }), after: configMap("a", { key: "2" }) };
  expect(describeWrite(write, new DryRunRecord()).fields).toHaveLength(1);
  expect(describeWrite(write, new DryRunRecord(true))).toEqual({ action: "change" });
});
