import { expect, test } from "vitest";
import { checkIgnoredFields, checkIgnoredLists, withHandOffs } from "../../src/apply/rules/hand-off.ts";

const curator = (desiredCuration, metadata = {}) => ({
  apiVersion: "cluster.open-cluster-management.io/v1beta1",
  kind: "ClusterCurator",
  metadata: { name: "c", labels: { "fleetsync.io/managed": "true" }, ...metadata },
  spec: desiredCuration === undefined ? {} : { desiredCuration },
});
const applied = (git, now) => curator(now, withHandOffs(curator(git), undefined, false).metadata);

test.each([
  ["at creation", "install", undefined, "install"],
  ["after its controller cleared it", "install", applied("install", undefined), undefined],
  ["after an operator changed it", "install", applied("install", "scale"), "scale"],
  ["while nobody has touched it", "install", applied("install", "install"), "install"],
  ["when Git's value changes", "upgrade", applied("install", undefined), "upgrade"],
  ["when Git first states it", "upgrade", applied(undefined, undefined), "upgrade"],
  ["when Git drops it", undefined, applied("install", "install"), undefined],
  ["on adoption", "install", curator(undefined, { labels: {} }), undefined],
])("desiredCuration %s", (_when, git, live, sent) => {
  expect(withHandOffs(curator(git), live, false).spec.desiredCuration).toBe(sent);
});

test.each([
  "spec.containers[0].image",
  "spec.containers[name=].image",
  "spec.containers[web",
  "spec.containers.*.image",
  "/spec/replicas",
  "metadata",
  "metadata.labels",
  "metadata.labels.fleetsync\\.io/managed",
  "spec..x",
  "kind",
])("ignore-fields refuses %s", (path) => {
  expect(() => checkIgnoredFields({ "fleetsync.io/ignore-fields": path })).toThrow(
    "fleetsync.io/ignore-fields cannot take",
  );
});

test("ignore-fields refuses a selector on a map", () => {
  const object = curator("install", { annotations: { "fleetsync.io/ignore-fields": "spec[*]" } });
  expect(() => checkIgnoredLists(object)).toThrow("spec is a map");
});
