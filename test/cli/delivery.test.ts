import { expect, test } from "vitest";
import { diagnoseDelivery } from "../../src/cli/doctor/delivery.ts";
import { describe } from "../../src/cli/subscriptions/status-text.ts";

const now = Date.parse("2026-01-01T01:00:00Z");
const longAgo = now - 3_600_000;

function east({ claims = true, available = "True" } = {}) {
  const conditions = [
    { type: "ManagedClusterJoined", status: "True" },
    { type: "ManagedClusterConditionAvailable", status: available },
  ];
  const clusterClaims = claims ? [{ name: "delivery.fleetsync.io", value: "1" }] : [];
  return { metadata: { name: "east" }, status: { conditions, clusterClaims } };
}

const delivery = (sequence, answered, state = "Active") => ({
  metadata: { namespace: "east", name: "d" },
  spec: { subscription: "shop/web", state, sequence },
  status: answered && { sequence: answered },
});
const workOf = (owner) => ({
  metadata: { namespace: "east", annotations: { "apps.open-cluster-management.io/hosting-subscription": owner } },
});
const asksForWorks = {
  metadata: { namespace: "shop", name: "old", annotations: { "fleetsync.io/delivery": "works" } },
};
const delivered = /^ok: east gets Deliveries$/;
const byWorks = /^ok: east gets works, as it lacks the claim delivery.fleetsync.io/;
const olderAgent = [east({ claims: false })];

test.each([
  ["a cluster that has not joined", { clusters: [{ metadata: { name: "east" } }] }, [/^ok: no cluster has joined$/]],
  ["an agent that reads Deliveries", { deliveries: [delivery(longAgo, longAgo)] }, [delivered]],
  ["an agent without the claim, whatever ClusterInfo is left", { clusters: olderAgent }, [byWorks]],
  ["a claim without a ClusterInfo", { infos: [] }, [/^problem: east has the claim .* but no ClusterInfo/]],
  [
    "works beside Deliveries",
    { works: ["shop/old", "shop/old", "shop/web"].map(workOf), subscriptions: [asksForWorks] },
    [/^ok: east gets Deliveries; works for 1 .*shop\/old\), because of .*; works for 1 .*shop\/web\), not yet moved/],
  ],
  ["a Delivery that was just written", { deliveries: [delivery(now - 1000)] }, [delivered]],
  ...[undefined, longAgo - 1].map((answered) => [
    `an old Delivery whose answer is ${answered}`,
    { deliveries: [delivery(longAgo, answered)] },
    [delivered, /^problem: the agent of east has not answered .* of shop\/web since 2026-01-01T00:00:00Z -> .*logs/],
  ]),
  [
    "an unreachable cluster",
    { clusters: [east({ available: "Unknown" })], deliveries: [delivery(longAgo)] },
    [delivered],
  ],
  ["a restored Delivery", { deliveries: [delivery(longAgo, now)] }, [delivered, /^warning: .* -> .*sync shop\/web/]],
  [
    "a withdrawal that an older agent cannot read",
    { clusters: olderAgent, deliveries: [delivery(longAgo, 1, "Withdrawn")] },
    [byWorks, /^warning: .*no longer reads Deliveries -> upgrade the agent/],
  ],
  ["a release to an older agent", { clusters: olderAgent, deliveries: [delivery(longAgo, 1, "Released")] }, [byWorks]],
  [
    "a withdrawal that fails",
    {
      deliveries: [
        {
          metadata: { namespace: "east", name: "d" },
          spec: { subscription: "shop/app", state: "Withdrawn", sequence: now, since: now, digest: "a" },
          status: { sequence: now, digest: "a", failure: { reason: "PruneFailed", message: "forbidden" } },
        },
      ],
    },
    [/^ok: east/, /^warning: the agent of east cannot finish the Withdrawn Delivery of shop\/app: forbidden/],
  ],
  ["a Delivery without a cluster", { clusters: [], deliveries: [delivery(now)] }, [/^warning: .* delete delivery d$/]],
])("doctor on %s", (_, facts, expected) => {
  const infos = [{ metadata: { namespace: "east", name: "east" } }];
  const found = diagnoseDelivery({
    clusters: [east()],
    deliveries: [],
    infos,
    works: [],
    subscriptions: [],
    now,
    ...facts,
  });
  expect(found.map(({ state, message, fix }) => `${state}: ${message}${fix ? ` -> ${fix}` : ""}`)).toEqual(
    expected.map((pattern) => expect.stringMatching(pattern)),
  );
});

const statusOf = (...clusters) =>
  describe(
    { metadata: { namespace: "shop", name: "web" }, spec: { channel: "git" } },
    [],
    clusters.map((each, index) => ({ name: `c${index}`, sync: "Synced", health: "Healthy", ...each })),
    { verdict: { state: "healthy" }, hub: { state: "healthy", message: "" } },
  );

test.each([
  [[undefined], undefined],
  [["Delivery", "Delivery"], "Deliveries to 2 clusters"],
  [["Works", undefined], "ManifestWorks to 1 cluster"],
  [["Delivery", "Works"], "Deliveries to 1 cluster; ManifestWorks to 1 cluster (c1)"],
])("status sums up the transports %j", (transports, expected) => {
  const text = statusOf(...transports.map((transport) => ({ transport })));
  expect(/^Sent in: +(.*)$/m.exec(text)?.[1]).toBe(expected);
});

test("status marks the clusters that have drifted", () => {
  expect(statusOf({}, { isDrifted: true }).match(/^c\d.*drifted$/gm)).toEqual([expect.stringMatching(/^c1 /)]);
});
