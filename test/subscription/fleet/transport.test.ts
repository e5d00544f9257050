import { describe, expect, test } from "vitest";
import { currentStatus, deliveryClaim, hasEnded, nextSequence } from "../../../src/api/delivery.ts";
import { chooseTransport } from "../../../src/subscription/fleet/transport.ts";

const delivery = (spec = {}, status = undefined) => ({
  spec: { state: "Active", sequence: 5, since: 4, digest: "new", ...spec },
  status,
});

describe("a cluster's transport", () => {
  const conditions = [{ type: "ManagedClusterJoined", status: "True" }];
  const clusters = {
    new: { status: {} },
    joined: { status: { conditions } },
    claims: { status: { conditions, clusterClaims: [{ name: deliveryClaim, value: "1" }] } },
  };
  const info = { protocol: 1 };
  const works = [{ progress: { rollout: "r1", at: 1 } }];

  test.each([
    ["an agent that reads Deliveries", "claims", { info }, "agent"],
    ["one that has had works so far", "claims", { info, works }, "agent"],
    ["a Subscription that asks for works", "claims", { info, usesWorks: true }, "works"],
    ["any other agent", "joined", {}, "works"],
    ["an agent that was rolled back, and left its ClusterInfo", "joined", { info, delivery: delivery() }, "works"],
    ["no agent yet", "new", {}, "unknown"],
    ["no agent yet, and works from an earlier release", "new", { works }, "works"],
    ["a ClusterInfo that was deleted", "claims", { delivery: delivery() }, "unknown"],
    ["works in a staged rollout", "claims", { info, works, stagedRollout: "r1" }, "works"],
    ["works that a staged rollout has not reached", "claims", { info, works, stagedRollout: "r2" }, "agent"],
    ["a move that has begun", "claims", { info, works, delivery: delivery(), stagedRollout: "r1" }, "agent"],
  ])("%s", (_title, cluster, { works = [], delivery, ...rest }, transport) => {
    expect(chooseTransport({ cluster: clusters[cluster], sent: { works, delivery }, ...rest })).toBe(transport);
  });
});

describe("an agent's report", () => {
  test.each([
    ["on this content", { sequence: 4, digest: "new" }, true],
    ["on other content", { sequence: 5, digest: "old" }, false],
    ["on the same content in an earlier state", { sequence: 3, digest: "new" }, false],
    ["on a spec that the hub has since lost", { sequence: 6, digest: "new" }, false],
  ])("%s", (_title, status, counts) => {
    expect(currentStatus(delivery({}, status)) !== undefined).toBe(counts);
    expect(hasEnded(delivery({ state: "Withdrawn" }, { ...status, isDone: true }))).toBe(counts);
  });

  test("is overtaken by the next sequence, even if the hub's clock is behind", () => {
    expect(nextSequence(delivery({}, { sequence: 900 }), 100)).toBe(901);
  });
});
