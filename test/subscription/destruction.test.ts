import { expect, test } from "vitest";
import { destructionRecordOf, holdDestruction, newAmong } from "../../src/subscription/destruction.ts";

const destroyer = (name, cluster) => ({
  ref: { group: "cluster.open-cluster-management.io", kind: "ClusterCurator", namespace: name, name },
  cluster,
});
const revision = (facts) => ({ source: "same", rendering: { objectsRead: {}, manifests: [], ...facts } });
const onBoth = [destroyer("s1", "east"), destroyer("s1", "west")];

test.each([
  ["another source", { source: "other" }, revision(), 2],
  ["the source that an earlier release applied", { source: "same" }, revision(), 0],
  ["the same source with other values", { source: "same" }, revision({ objectsRead: { "ConfigMap/values": "x" } }), 2],
  ["the same source, rendered for each cluster", { source: "same" }, revision({ isPartial: true }), 2],
  ["the same source with other labels", { source: "same", destroying: [] }, revision(), 2],
  ["one more cluster that gets the curator", destructionRecordOf([onBoth[0]], revision()), revision(), 1],
  ["what was let through", destructionRecordOf(onBoth, revision()), revision(), 0],
])("what is newly destroyed by %s", (_title, checkpoint, rendered, expected) => {
  expect(newAmong(onBoth, rendered, checkpoint)).toHaveLength(expected);
});

test("one cluster is destroyed without approval, unless another Subscription destroys one too", () => {
  const one = [destroyer("s1")];
  expect(holdDestruction(one, undefined, undefined)).toBeUndefined();
  const { why, names } = holdDestruction(one, "fleet/s2", undefined);
  expect(why).toContain("another in Subscription fleet/s2");
  expect(holdDestruction(one, "fleet/s2", { source: "test", names })).toBeUndefined();
  expect(holdDestruction([...one, destroyer("s3")], undefined, { source: "test", names }).count).toBe(2);
});
