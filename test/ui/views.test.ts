import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { annotations, labels } from "../../src/api/keys.ts";
import { matrixOf } from "../../src/ui/page/screens/matrix.ts";
import { suggestWith } from "../../src/ui/views/remedies.ts";
import { snapshotOf } from "../../src/ui/views/snapshot.ts";
import {
  busyFleet,
  cluster,
  commit,
  condition,
  curator,
  imageSet,
  objectList,
  report,
  subscription,
  upgrade,
} from "./fixtures.ts";

function snapshot(pairs, requests = []) {
  const of = (kind) =>
    pairs.flatMap(([resource, { metadata, ...rest }]) =>
      resource.kind === kind ? { ...rest, metadata: { generation: 1, ...metadata } } : [],
    );
  return snapshotOf(
    {
      subscriptions: of("Subscription"),
      statuses: of("SubscriptionStatus"),
      reports: of("SubscriptionReport"),
      clusters: of("ManagedCluster"),
      imageSets: of("ClusterImageSet"),
      infos: of("ClusterInfo"),
      hosted: of("HostedCluster"),
      nodePools: of("NodePool"),
      topologies: [],
      classes: [],
      olderTopologies: of("Cluster"),
      olderClasses: of("ClusterClass"),
      curators: of("ClusterCurator"),
      upgrades: of("ManagedClustersUpgrade"),
      requests,
    },
    suggestWith({}),
  );
}

const concernsOf = (...args) =>
  snapshot(...args).alerts.map(({ urgency, title, remedies }) => [
    urgency,
    title,
    ...remedies.map(({ command }) => command),
  ]);

const retry = "fleetsync sync a/b --wait";
const held = { revision: commit("x"), count: 1, objects: ["Namespace a"] };
const approval = ["decision", "1 deletion held", `fleetsync approve a/b --revision=${commit("x").slice(0, 10)}`];
const drifted = [condition("Ready", "True", "Applied"), condition("Drifted", "True", "NotRepaired")];

test.each([
  ["is well", {}, []],
  ["waits for its window", { ready: ["False", "Blocked"] }, []],
  ["cannot apply", { ready: ["False", "ApplyFailed"] }, [["failing", "Sync failed", retry]]],
  ["cannot fetch", { ready: ["False", "FetchFailed"] }, [["failing", "Sync failed", "fleetsync doctor", retry]]],
  ["has halted with no way back", { ready: ["False", "RolloutHalted"] }, [["failing", "Rollout halted", retry]]],
  ["rolls out", { ready: ["False", "RollingOut"] }, [["moving", "Rolling out"]]],
  ["is starting", { healthy: ["False", "Progressing"] }, [["moving", "Progressing"]]],
  [
    "breaks while it rolls out",
    { ready: ["False", "RollingOut"], healthy: ["False", "Failed"] },
    [["failing", "Unhealthy", "fleetsync status a/b"]],
  ],
  ["holds deletions", { ready: ["False", "DeletionsHeld"], status: { heldDeletions: held } }, [approval]],
  [
    "fails and holds",
    { ready: ["False", "ApplyFailed"], status: { heldDeletions: held } },
    [["failing", "Sync failed", retry], approval],
  ],
  ["has drifted", { status: { conditions: drifted } }, [["notice", "Drifted", retry]]],
  ["is paused", { metadata: { labels: { [labels.pause]: "true" } } }, [["notice", "Paused", "fleetsync resume a/b"]]],
  ["has an old status", { metadata: { generation: 2 } }, [["decision", "Not synced", "fleetsync doctor"]]],
  [
    "is pinned",
    { metadata: { annotations: { [annotations.pinnedOver]: "" } } },
    [["notice", "Pinned by a rollback", "fleetsync rollback a/b --unpin"]],
  ],
])("a Subscription that %s", (_name, settings, expected) => {
  expect(concernsOf([subscription("a/b", settings)])).toEqual(expected);
});

test("two objects that are held on four clusters are two objects", () => {
  const heldDeletions = { ...held, count: 8, objects: ["Namespace a on w, x, y, z", "Namespace b on w, x, y, z"] };
  const [{ message }] = snapshot([subscription("a/b", { status: { heldDeletions } })]).alerts;
  expect(message).toMatch(/Namespace b on w, x, y, z$/);
});

test("on OCM's own CRD held deletions come from their copy, and a mangled copy is passed over", () => {
  const stored = subscription("a/b", {
    status: { observedGeneration: undefined, conditions: undefined, phase: "Subscribed" },
  });
  const withCopy = (text) =>
    concernsOf([stored, objectList("a/b", [], { annotations: { [annotations.heldDeletions]: text } })]);
  expect(withCopy(JSON.stringify(held))).toEqual([approval]);
  for (const text of ["{", '{"objects":7}']) expect(withCopy(text)).toEqual([]);
});

test("an outage is one alert, and each cluster that waits to be accepted is another", () => {
  const request = { metadata: { name: "r", labels: { "open-cluster-management.io/cluster-name": "back" } } };
  const clusters = [
    cluster("a", "Unreachable"),
    cluster("b", "Unreachable"),
    cluster("back"),
    cluster("new", "Pending"),
  ];
  expect(concernsOf(clusters, [request])).toEqual([
    ["failing", "Unreachable", "fleetsync doctor"],
    ["decision", "Asking for a certificate", "fleetsync clusters accept back"],
    ["decision", "Waiting to be accepted", "fleetsync clusters accept new"],
  ]);
});

test("the grid marks only the clusters that have drifted, and says what carries the objects", () => {
  const summaryOn = (name) => (name === "a" ? { transport: "Delivery", isDrifted: true } : { transport: "Works" });
  const clusters = [cluster("a"), cluster("b"), cluster("c", "Pending")];
  clusters[0][1].status.clusterClaims = [{ name: "delivery.fleetsync.io", value: "1" }];
  const { fleet } = snapshot([...clusters, subscription("a/b"), report("a/b", ["a", "b"], summaryOn)]);
  expect(fleet.clusters.map(({ transport }) => transport)).toEqual(["Delivery", "Works", undefined]);
  expect(fleet.subscriptions[0].clusterGroups).toMatchObject([
    { label: "Drifted", tone: "warn", transport: "Delivery", clusters: [0] },
    { label: "Healthy", tone: "good", transport: "Works", clusters: [1] },
  ]);
});

test("a failed step, and a cluster that fails while its upgrade goes on, need attention", () => {
  const going = [condition("InProgress", "True", "Going")];
  expect(
    concernsOf([
      curator("a/a", "install", [["monitor", "failed", "no quota"]]),
      upgrade(
        "a/u",
        "4.20.1",
        [],
        [
          ["x", "Failed"],
          ["y", "Partial"],
        ],
        going,
      ),
    ]),
  ).toEqual([
    ["failing", "Upgrade to 4.20.1 failing", "fleetsync upgrade status a/u"],
    ["failing", "Install failed", "kubectl logs -n a job/curator-job-x7k2p -c monitor", "fleetsync curations a/a"],
  ]);
});

test("a shell reads a suggested command as the words that were meant, or none is suggested", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab1-/ '\"$`;|&*!\\\n\u202e"), minLength: 1, maxLength: 4 });
  const offered = fc
    .sample(fc.tuple(text, text), { seed: 11, numRuns: 3000 })
    .flatMap(([value, context]) =>
      suggestWith({ context })("")`say ${value}`.map(({ command }) => ({ command, value, context })),
    );
  expect(offered.length).toBeGreaterThan(50);
  expect(offered.filter(({ value, command }) => value.startsWith("-") || /[\n\u202e]/.test(command))).toEqual([]);
  const script = [`say() { printf '%s\\n' "$@"; }`, ...offered.map(({ command }) => command)].join("\n");
  expect(execFileSync("sh", { input: script, encoding: "utf8" })).toBe(
    offered.map(({ value, context }) => `${value}\n--context=${context}\n`).join(""),
  );
});

test("the grid's longer side runs down, the worst first, and each word of a filter narrows its own side", () => {
  const names = (fleet, ...choices) => {
    const { rows, columns } = matrixOf(fleet, ...choices);
    return [rows, columns].map((lines) => lines.map(({ name }) => name));
  };
  const { fleet } = snapshot(busyFleet(20));
  expect(names(fleet, "", true)[0]).toEqual(["This cluster", "eu-west-2", "ap-south-3", "ap-south-4", "edge-lisbon"]);
  expect(names(fleet, "checkout EU-west", false)).toEqual([
    ["eu-west-2", "eu-west-1", "eu-west-3", "eu-west-4"],
    ["shop/checkout"],
  ]);
  expect(names(fleet, "nowhere", false)[0]).toEqual([]);
  const local = snapshot(["a/b", "a/c"].map((key) => subscription(key, { isLocal: true })));
  expect(names(local.fleet, "", false)).toEqual([["a/b", "a/c"], ["This cluster"]]);
});

test("a cluster is behind only where a newer release is synced", () => {
  const versionsWith = (...sets) => snapshot([cluster("a"), ...sets]).versions;
  expect(versionsWith()).toMatchObject([{ name: "a", version: "4.20.10", label: "Not compared" }]);
  expect(versionsWith(imageSet("4.20.10", "stable", true))).toMatchObject([{ label: "Current" }]);
  expect(versionsWith(imageSet("4.21.1", "fast", true))).toMatchObject([{ label: "Behind", newest: "4.21.1" }]);
});
