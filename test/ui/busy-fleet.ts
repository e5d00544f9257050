import {
  ago,
  cluster,
  commit,
  condition,
  curator,
  hubLease,
  imageSet,
  objectList,
  promoted,
  report,
  subscription,
  upgrade,
} from "./fixtures.ts";

/** A fleet on an ordinary bad day. */
export function busyFleet(size) {
  const regions = ["ap-south", "eu-north", "eu-west", "us-east", "us-west"];
  const names = Array.from({ length: size }, (_, index) => `${regions[index % 5]}-${Math.floor(index / 5) + 1}`);
  const away = ["ap-south-3", "ap-south-4"];
  const reported = (key, summaryOn = () => ({}), resources = []) =>
    report(
      key,
      names,
      (name) =>
        away.includes(name)
          ? { sync: "Unreachable", health: "Unknown", message: "it catches up when it returns" }
          : summaryOn(name),
      resources,
    );
  const [broken, next] = [commit("broken"), commit("next")];
  const rejection = "apps/checkout/deployment.yaml:23: Deployment shop/checkout: spec.replicas must not be negative";
  const canaries = ["eu-north-1", "us-west-1"];
  const europe = names.filter((name) => name.startsWith("eu-") && !canaries.includes(name));
  const updated = names.slice(0, size * 0.6).filter((name) => !away.includes(name));
  const updating = names.slice(size * 0.6, size * 0.6 + 4);
  const parts = ["Deployment", "Service", "ConfigMap", "ServiceAccount"].map((kind) => ({
    kind,
    namespace: "shop",
    name: "checkout",
  }));
  const change = (seed, subject, author = "Search team") => ({ revision: commit(seed), subject, author });
  const at = (lastChange) => ({ isLocal: true, status: { revision: lastChange.revision, lastChange } });
  const [ranking, synonyms] = [change("ranking", "Rank by recent sales"), change("synonyms", "Add synonyms")];
  return [
    hubLease(),
    subscription("search/development", at(ranking)),
    promoted("search/staging", "search/development", {}, at(ranking)),
    promoted(
      "search/production",
      "search/staging",
      { mode: "manual", phase: "AwaitingApproval", candidate: ranking.revision },
      at(synonyms),
    ),
    ...names.map((name) => cluster(name, away.includes(name) ? "Unreachable" : "Available")),
    cluster("edge-lisbon", "Pending", "edge"),
    subscription("shop/checkout", {
      minutes: 4,
      ready: [
        "False",
        "RolloutHalted",
        `the rollout of ${broken.slice(0, 10)} failed in the stage europe: eu-west-2: ${rejection}`,
      ],
      status: {
        attemptedRevision: broken,
        lastChange: change("broken", "Scale checkout down at night", "Shop team"),
        objects: parts.length,
        history: ["shop/checkout", "older", "oldest"].map((seed, index) => ({
          revision: commit(seed),
          content: seed,
          since: ago(300 + index * 2900),
        })),
        rollout: {
          revision: broken,
          phase: "Halted",
          stage: "europe",
          stages: [
            { name: "canary", clusters: 2, done: 2 },
            { name: "europe", clusters: europe.length, done: 2 },
            { name: "rest", clusters: size - europe.length - 2, done: 0 },
          ],
        },
      },
    }),
    reported(
      "shop/checkout",
      (name) => {
        if (canaries.includes(name)) return { revision: broken, stage: "canary" };
        if (name === "eu-west-2")
          return { sync: "Failed", health: "Unknown", revision: broken, stage: "europe", message: rejection };
        if (europe.slice(0, 2).includes(name)) return { revision: broken, stage: "europe" };
        return { sync: "Waiting", stage: europe.includes(name) ? "europe" : "rest" };
      },
      parts,
    ),
    subscription("platform/ingress", {
      ready: ["False", "RollingOut", `${next.slice(0, 10)} is applied on ${updated.length} of ${size} clusters`],
      status: {
        clusters: {
          total: size,
          synced: updated.length,
          healthy: updated.length,
          updating: 4,
          waiting: size - updated.length - 6,
          failed: 0,
          unreachable: 2,
          leaving: 0,
        },
      },
    }),
    reported("platform/ingress", (name) => {
      if (updating.includes(name)) return { sync: "Updating", health: "Progressing", revision: next };
      return updated.includes(name) ? { revision: next } : { sync: "Waiting" };
    }),
    subscription("platform/tenants", {
      isLocal: true,
      minutes: 38,
      ready: ["False", "DeletionsHeld", "2 deletions held"],
      status: {
        objects: 2,
        heldDeletions: {
          revision: commit("platform/tenants"),
          count: 2,
          objects: ["Namespace billing", "PersistentVolumeClaim billing/ledger"],
        },
      },
    }),
    objectList("platform/tenants", [
      { kind: "Namespace", name: "shop" },
      { kind: "ResourceQuota", namespace: "shop", name: "compute" },
    ]),
    ...["platform/cert-manager", "platform/monitoring", "platform/policies", "shop/catalog"].flatMap((key) => [
      subscription(key, {
        minutes: 310,
        healthy: ["Unknown", "ClustersUnreachable", `${away.join(", ")} cannot be reached`],
      }),
      reported(key),
    ]),
    ...["4.20.9", "4.20.10", "4.21.0", "4.21.1"].map((version, index) => imageSet(version, "fast", index % 2 === 1)),
    ...["4.19.17", "4.19.18", "4.20.8"].map((version, index) => imageSet(version, "stable", index > 0)),
    curator("us-east-99/us-east-99", "install", [
      ["prehook-ansiblejob", "succeeded"],
      ["activate-and-monitor", "succeeded"],
      ["monitor-import", "running", "waiting for the cluster to join the hub"],
    ]),
    upgrade(
      "platform/spring",
      "4.20.8",
      canaries.map((name) => [name, "Completed"]),
      europe.map((name, index) =>
        index < 3 ? [name, "Partial", "working towards 4.20.8: 61% complete"] : [name, "NotStart"],
      ),
      [
        condition(
          "InProgress",
          "True",
          "ManagedClustersUpgradeComplete",
          `2 of ${europe.length + 2} clusters upgraded, 3 in progress`,
        ),
      ],
    ),
  ];
}
