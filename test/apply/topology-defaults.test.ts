import { expect, test } from "vitest";
import { withHandOffs } from "../../src/apply/rules/hand-off.ts";

const listed = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
const cluster = (values, version = "1.33.0") => ({
  apiVersion: "cluster.x-k8s.io/v1beta1",
  kind: "Cluster",
  metadata: { name: "c" },
  spec: {
    topology: {
      version,
      variables: listed(values),
      workers: { machineDeployments: [{ name: "w", variables: { overrides: listed({ net: values.net }) } }] },
    },
  },
});

const first = { zone: "a", net: { mtu: 1400 } };
const defaulted = { ...first, net: { mtu: 1400, ipv6: false }, size: "medium" };

test.each([
  ["Git is unchanged", first, defaulted, defaulted],
  ["Git drops a variable", { net: first.net }, defaulted, { net: defaulted.net, size: "medium" }],
  ["Git empties a value", { ...first, net: {} }, defaulted, { ...defaulted, net: {} }],
  ["Git sets what was defaulted", { ...first, size: "big" }, defaulted, { ...defaulted, size: "big" }],
  ["someone edits a declared value", first, { ...defaulted, zone: "b" }, defaulted],
])("stored defaults are sent back with a Cluster when %s", (_name, git, stored, sent) => {
  const { metadata } = withHandOffs(cluster(first), undefined, false);
  const live = { ...cluster(stored, "v1.33.0"), metadata };
  expect(withHandOffs(cluster(git), live, false).spec).toEqual(cluster(sent, "v1.33.0").spec);
});

test("another version is Git's to set", () => {
  expect(withHandOffs(cluster(first, "1.34.0"), cluster(first, "v1.33.0"), false).spec.topology.version).toBe("1.34.0");
});

test.each([
  ["Git is unchanged", true, "1.33.0", "v1.34.2"],
  ["Git is unchanged since a release that recorded no version", false, "1.33.0", "v1.34.2"],
  ["Git moves on", true, "1.35.0", "1.35.0"],
  ["Git moves back", true, "1.32.0", "1.32.0"],
])("after an upgrade has set the version, %s", (_name, isRecorded, git, sent) => {
  const metadata = isRecorded
    ? withHandOffs(cluster(first), undefined, false).metadata
    : { labels: { "fleetsync.io/managed": "true" } };
  expect(
    withHandOffs(cluster(first, git), { ...cluster(first, "v1.34.2"), metadata }, false).spec.topology.version,
  ).toBe(sent);
});
