import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { secrets } from "../../src/api/builtin.ts";
import { DryRunClient, DryRunConnection, DryRunRecord } from "../../src/apply/dry-run.ts";
import { bodyToSend } from "../../src/apply/sync/write.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { encrypt } from "../../src/subscription/fleet/bundle/encryption.ts";
import { describeWrite, withoutSecrets } from "../../src/subscription/local/preview/writes.ts";
import { openRequest, openResult, sealRequest, sealResult } from "../../src/subscription/verification/messages.ts";
import { configMap, secretThatCopies } from "../support/manifests.ts";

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

test("a manifest that calls part of a Secret generated gets it into no verification, diff or message", async () => {
  const body = secretThatCopies("a");
  const before = { ...body, metadata: { name: "a" }, data: { config: btoa("token: their-secret!\n") } };
  const sent = (policy) => bodyToSend({ policy }, { body }, before);
  const [synced, verified] = [await sent({}), await sent({ hidesSecrets: true })];
  expect([synced.metadata.labels.copy, verified.metadata.labels.copy]).toEqual(["their-secret!", "new"]);
  expect(verified.data).toEqual(before.data);

  const write = { ref: { ...ref, kind: "Secret" }, before, after: synced };
  expect(describeWrite(write, new DryRunRecord(), body).fields).toEqual([
    { path: "metadata.labels.copy", after: "***" },
  ]);
  expect(withoutSecrets('Invalid value: "their-secret!"', write)).toBe('Invalid value: "***"');
});

test("a Secret inside another object is hidden like any other", () => {
  const work = (password) => ({
    apiVersion: "work.open-cluster-management.io/v1",
    kind: "ManifestWork",
    metadata: { name: "a" },
    spec: { manifests: [{ apiVersion: "v1", kind: "Secret", metadata: { name: "b" }, stringData: { password } }] },
  });
  const write = { ref, before: work("first-secret"), after: work("second-secret") };
  expect(describeWrite(write, new DryRunRecord()).fields).toEqual([
    { path: "spec.manifests[0].stringData.password", before: "***", after: "***" },
  ]);
  expect(describeWrite(write, new DryRunRecord(true))).toEqual({ action: "change" });
  expect(withoutSecrets("first-secret is not second-secret", write)).toBe("*** is not ***");
});

test.each([
  ["old", { before: "a=***;b=1", after: "a=***;b=2" }],
  ["old-and-longer", { before: "***", after: "***" }],
])("a diff shows no part of the kept password %s", async (password, expected) => {
  const annotations = { "fleetsync.io/generated": JSON.stringify([{ path: ["data", "key"], spans: [[2, 5]] }]) };
  const [before, body] = [`a=${password};b=1`, "a=new;b=2"].map((key) => configMap("a", { key }, { annotations }));
  const after = await bodyToSend({ policy: {} }, { body }, before);
  expect(describeWrite({ ref, before, after }, new DryRunRecord(), body).fields).toEqual([
    { path: "data.key", ...expected },
  ]);
});
