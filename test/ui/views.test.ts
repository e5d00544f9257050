import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { annotations, labels } from "../../src/api/keys.ts";
import { shardLabel } from "../../src/api/shard.ts";
import { matrixOf } from "../../src/ui/page/screens/matrix.ts";
import { detailsOf } from "../../src/ui/views/details.ts";
import { suggestWith } from "../../src/ui/views/remedies.ts";
import { snapshotOf } from "../../src/ui/views/snapshot.ts";
import { seeLeases } from "../../src/verdict/hub.ts";
import { busyFleet } from "./busy-fleet.ts";
import {
  ago,
  cluster,
  commit,
  condition,
  curator,
  hubLease,
  imageSet,
  notifier,
  objectList,
  promoted,
  report,
  subscription,
  upgrade,
} from "./fixtures.ts";

function snapshot(pairs, requests = [], leases = [hubLease()]) {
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
      notifiers: of("Notifier"),
      requests,
      leases:
        leases &&
        seeLeases(
          [],
          leases.map(([, lease]) => lease),
          Date.now() - 10_000,
        ),
    },
    Date.now(),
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
const history = [{ revision: commit("good"), content: "", since: ago(60) }];
const paused = { labels: { [labels.pause]: "true" } };
const pausedFailure = [condition("Ready", "False", "Paused"), condition("Failing", "True", "InvalidManifest")];
const drifted = [condition("Ready", "True", "Applied"), condition("Drifted", "True", "NotRepaired")];

test.each([
  ["is well", {}, []],
  ["waits for its window", { ready: ["False", "Blocked"] }, []],
  ["cannot apply", { ready: ["False", "ApplyFailed"] }, [["failing", "Apply failed", retry]]],
  ["cannot fetch", { ready: ["False", "FetchFailed"] }, [["failing", "Fetch failed", "fleetsync doctor", retry]]],
  ["has halted with no way back", { ready: ["False", "RolloutHalted"] }, [["failing", "Rollout halted", retry]]],
  [
    "has halted",
    { ready: ["False", "RolloutHalted"], status: { history } },
    [["failing", "Rollout halted", "fleetsync rollback a/b --dry-run", "fleetsync rollback a/b", retry]],
  ],
  ["has a failed hook", { ready: ["False", "PrehookFailed"] }, [["failing", "Prehook failed", retry]]],
  [
    "was paused after it failed",
    { metadata: paused, status: { conditions: pausedFailure } },
    [["failing", "Invalid manifest", "fleetsync resume a/b"]],
  ],
  [
    "cannot reach a cluster",
    { healthy: ["Unknown", "ClustersUnreachable"] },
    [["unknown", "Unreachable", "fleetsync doctor"]],
  ],
  [
    "waits before a stage",
    {
      ready: ["False", "AwaitingApproval"],
      status: { rollout: { revision: "1", phase: "AwaitingApproval", stage: "eu" } },
    },
    [["decision", "Stage eu awaits approval", "fleetsync promote a/b --stage=eu"]],
  ],
  [
    "fails while its fix waits for promotion",
    { ready: ["False", "ApplyFailed"], status: { promotion: { phase: "AwaitingApproval" } } },
    [
      ["failing", "Apply failed", retry],
      ["decision", "Ready for promotion", "fleetsync promote a/b"],
    ],
  ],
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
    [["failing", "Apply failed", retry], approval],
  ],
  ["has drifted", { status: { conditions: drifted } }, [["decision", "Drifted", retry]]],
  ["is paused", { metadata: paused }, [["notice", "Paused", "fleetsync resume a/b"]]],
  ["has an old status", { metadata: { generation: 2 } }, [["unknown", "Not synced", "fleetsync doctor"]]],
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
  const unknown = ["unknown", "Health unknown", "fleetsync doctor"];
  expect(withCopy(JSON.stringify(held))).toEqual([approval, unknown]);
  for (const text of ["{", '{"objects":7}']) expect(withCopy(text)).toEqual([unknown]);
});

test("the standby channel of image sets is offered a switch, and resumed only when no other channel runs", () => {
  const channel = (name, metadata) =>
    subscription(`a/${name}`, {
      metadata: { ...metadata, annotations: { [annotations.gitPath]: `clusterImageSets/${name}` } },
    });
  const rest = [channel("stable", paused), imageSet("4.20.1", "fast", true)];
  expect(concernsOf([channel("fast"), ...rest])).toEqual([
    ["notice", "Standby channel", "fleetsync imagesets switch stable --from=a/fast"],
  ]);
  expect(concernsOf([channel("fast", paused), ...rest]).map((each) => each.at(-1))).toEqual([
    "fleetsync resume a/fast",
    "fleetsync resume a/stable",
  ]);
});

test("a silent shard is one alert, and leaves only its own Subscriptions unknown", () => {
  const inShard = { metadata: { labels: { [shardLabel]: "eu" } } };
  const pairs = [subscription("a/main"), subscription("a/sharded", inShard), report("a/sharded", ["x"])];
  const leases = [hubLease(), hubLease({ shard: "eu", seconds: 15, minutes: 1 })];
  expect(concernsOf(pairs, [], leases)).toEqual([["failing", "Hub silent", "fleetsync doctor"]]);
  expect(snapshot(pairs, [], leases).fleet.subscriptions).toMatchObject([
    { verdict: "healthy" },
    { verdict: "unknown", clusterGroups: [{ verdict: "unknown" }] },
  ]);
  expect([null, []].map((none) => snapshot(pairs.slice(0, 1), [], none).hub.label)).toEqual([
    "Hub unknown",
    "No hub seen",
  ]);
});

test("a cluster that has been deleting for long is failing", () => {
  const deleting = (minutes) => {
    const pair = cluster("a");
    Object.assign(pair[1].metadata, { deletionTimestamp: ago(minutes), finalizers: ["example.com/keep"] });
    return concernsOf([pair]);
  };
  expect(deleting(1)).toEqual([["moving", "Deleting"]]);
  expect(deleting(10)).toEqual([["failing", "Stuck in Deleting", "kubectl describe managedcluster a"]]);
});

test.each([
  ["a line", { b: "a", c: "b" }, ["a b c"]],
  ["a fork", { b: "a", c: "b", d: "b" }, ["a b c", "a b d"]],
  ["an upstream that is not listed", { b: "gone" }, ["gone b"]],
  ["a cycle", { b: "c", c: "b", d: "d" }, ["c b", "d"]],
])("promotions that form %s", (_name, upstreams, expected) => {
  const pairs = Object.entries(upstreams).map(([name, from]) => promoted(`x/${name}`, `x/${from}`));
  const { promotions } = snapshot([subscription("x/a"), ...pairs]);
  expect(promotions.map(({ steps }) => steps.map(({ key }) => key.slice(2)).join(" "))).toEqual(expected);
});

test.each(["eu", undefined])("the failed stage of a halted rollout is marked, with the stage %s on record", (stage) => {
  const stages = ["canary", "eu", "rest"].map((name, index) => ({ name, clusters: 1, done: Number(index === 0) }));
  const [, halted] = subscription("a/b", { status: { rollout: { revision: "1", phase: "Halted", stage, stages } } });
  const [, reported] = report("a/b", ["x"], () => ({ health: stage ? "Healthy" : "Failed", stage: "eu" }));
  expect(detailsOf(halted, undefined, reported).rollout.stages.map(({ tone }) => tone)).toEqual([
    "good",
    "bad",
    "idle",
  ]);
});

test.each([
  ["a file that cannot be parsed", "InvalidManifest", {}, ["x", "y"]],
  ["a rollout that has halted", "RolloutHalted", { sync: "Waiting" }, ["x", "y"]],
  ["a failure before it has any cluster", "InvalidManifest", undefined, []],
])("only trouble shows %s, although no cell has failed", (_name, reason, summary, clusters) => {
  const { fleet } = snapshot([
    ...["x", "y", "z"].map((name) => cluster(name)),
    subscription("a/broken", { ready: ["False", reason] }),
    report("a/broken", clusters, () => summary),
    subscription("a/well"),
    report("a/well", ["x", "z"]),
  ]);
  const { rows, columns } = matrixOf(fleet, "", true);
  expect([rows, columns].map((lines) => lines.map(({ name }) => name))).toEqual([["a/broken"], clusters]);
});

test("a declared object has failed where a failed cluster's error names it", () => {
  const resources = [
    ["shop", "web"],
    ["shop", "web-2"],
    ["blog", "web"],
    [undefined, "db"],
  ].map(([namespace, name]) => ({ kind: "Deployment", namespace, name }));
  const summaries = {
    x: { health: "Failed", message: "Deployment shop/web: crashes; Deployment default/db: crashes" },
    y: { health: "Progressing", message: "Deployment shop/web-2: starts" },
  };
  const [, reported] = report("a/b", ["x", "y"], (name) => summaries[name], resources);
  const { objects } = detailsOf(subscription("a/b")[1], undefined, reported);
  expect(objects.map(({ label }) => label)).toEqual(["Failed", "Declared", "Declared", "Failed"]);
});

test.each([
  ["sends", ["True", "Watching"], {}, []],
  ["cannot reach its receiver", ["False", "SendFailed"], {}, ["failing", "Slack notifications failing"]],
  ["is suspended", ["True", "Paused"], { suspend: true }, ["notice", "Slack notifications suspended"]],
  ["no controller has seen", undefined, {}, ["unknown", "Slack notifications not started"]],
])("a Notifier that %s", (_name, ready, settings, expected) => {
  expect(concernsOf([notifier("a/chat", ready, settings)]).flatMap((alert) => alert.slice(0, 2))).toEqual(expected);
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
  const going = [condition("InProgress", "True", "Going"), condition("Failed", "True", "Failed")];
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

test("a canary that reports that it is failing is listed first, as failing", () => {
  const conditions = [condition("InProgress", "True", "Going"), condition("Failing", "True", "Failing")];
  const { alerts, operations } = snapshot([
    upgrade(
      "a/u",
      "4.20.1",
      [
        ["w", "Partial"],
        ["x", "Partial", "Failing=True", true],
      ],
      [],
      conditions,
    ),
  ]);
  expect(alerts).toMatchObject([{ urgency: "failing" }]);
  expect(operations[0].clusters).toMatchObject([{ name: "x", label: "Failing" }, { label: "Upgrading" }]);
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
