import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { decide, isActive, selects } from "../../../src/controllers/resource-set/decide.ts";
import { sourceOf } from "../../../src/controllers/resource-set/sources.ts";
import { configMap, yaml } from "../../support/manifests.ts";

const ref = { kind: "ConfigMap", name: "cni" };
const read = { state: "read", hash: "new", manifests: [] };

test.each([
  [undefined, read, undefined, "apply"],
  [undefined, read, { applied: true, hash: "old" }, "keep"],
  ["ApplyOnce", read, { applied: false, hash: "new" }, "apply"],
  ["ApplyOnce", { state: "missing" }, { applied: true }, "keep"],
  ["ApplyOnce", { state: "missing" }, undefined, "report"],
  ["Reconcile", read, { applied: true, hash: "new" }, "keep"],
  ["Reconcile", read, { applied: true, hash: "old" }, "apply"],
  ["Reconcile", read, { applied: false, hash: "new" }, "apply"],
  ["Reconcile", { ...read, fault: "broken" }, { applied: true, hash: "old" }, "report"],
])("%s, source %j, record %j: %s", (strategy, source, record, action) => {
  expect(decide({ spec: { strategy } }, { ref, source }, record).action).toBe(action);
});

test("a set selects undeleted Clusters of its own namespace, and is inactive while paused", () => {
  const set = { metadata: { namespace: "a" }, spec: { clusterSelector: { matchLabels: { cni: "yes" } } } };
  const variants = [{}, { namespace: "b" }, { labels: {} }, { deletionTimestamp: "2026-01-01T00:00:00Z" }];
  const selected = variants.map((variant) =>
    selects(set, { metadata: { namespace: "a", labels: { cni: "yes" }, ...variant } }),
  );
  expect(selected).toEqual([true, false, false, false]);
  expect([isActive(set), isActive({ metadata: { annotations: { "cluster.x-k8s.io/paused": "" } } })]).toEqual([
    true,
    false,
  ]);
});

test("keys are read and hashed in sorted order, as YAML or as a JSON array", () => {
  const data = { b: JSON.stringify([configMap("two"), configMap("three")]), a: yaml(configMap("one")), c: "# none" };
  const { hash, manifests, fault } = sourceOf(ref, { data });
  expect(manifests.map(({ object }) => object.metadata.name)).toEqual(["one", "two", "three"]);
  expect(hash).toBe(
    `sha256:${createHash("sha256")
      .update(data.a + data.b + data.c)
      .digest("hex")}`,
  );
  expect(fault).toBeUndefined();
});

test.each([
  ["cni", "key: not a Kubernetes object"],
  ["kind: Pod", "key:1: apiVersion is missing or not text; add it"],
  [
    `version https://lfs.example/spec/v1\noid sha256:${"0".repeat(64)}\nsize 1\n`,
    "key: this is a Git LFS pointer, and LFS is not read; commit the file itself",
  ],
  ["[1]", "key:1: every item of a list must be an object"],
])("%j is no manifest", (text, fault) => expect(sourceOf(ref, { data: { key: text } }).fault).toBe(fault));
