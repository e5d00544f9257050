import { createHash } from "node:crypto";
import { leases } from "../../src/api/builtin.ts";
import { clusterImageSets } from "../../src/api/cluster-image-set.ts";
import { groupBy } from "../../src/api/collections.ts";
import { timestamp } from "../../src/api/conditions.ts";
import { clusterCurators } from "../../src/api/curator/cluster-curator.ts";
import { failed, running, succeeded } from "../../src/api/curator/conditions.ts";
import { jobCondition } from "../../src/api/curator/keys.ts";
import { annotations } from "../../src/api/keys.ts";
import { parseFullName, typeMeta } from "../../src/api/object.ts";
import { clusterLabels } from "../../src/api/registration/keys.ts";
import { clusterConditions, managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { shardLabel } from "../../src/api/shard.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { subscriptionReports } from "../../src/api/subscription-report.ts";
import { subscriptionStatuses } from "../../src/api/subscription-status.ts";
import { managedClustersUpgrades } from "../../src/api/upgrade/managed-clusters-upgrade.ts";

/** Objects with the statuses that controllers would give them. Each is a pair of its resource and itself. */

export const commit = (seed) => createHash("sha1").update(seed).digest("hex");
export const ago = (minutes) => timestamp(Date.now() - minutes * 60_000);

export const condition = (type, status, reason, message = "", minutes = 12) => ({
  type,
  status,
  reason,
  message,
  observedGeneration: 1,
  lastTransitionTime: ago(minutes),
});

function object(resource, key, { metadata, ...fields }) {
  const { namespace, name } = parseFullName(key);
  return [
    resource,
    { ...typeMeta(resource), metadata: { name, namespace: namespace || undefined, ...metadata }, ...fields },
  ];
}

export function subscription(key, { ready, healthy, isLocal, metadata, spec, status, minutes = 12 } = {}) {
  const revision = commit(key);
  const conditions = [
    condition("Ready", ...(ready ?? ["True", "Applied", `14 objects applied from ${revision.slice(0, 10)}`]), minutes),
    condition("Healthy", ...(healthy ?? ["True", "Healthy", "every object is healthy"]), minutes),
  ];
  return object(subscriptions, key, {
    metadata,
    spec: { channel: "platform/git", placement: isLocal ? { local: true } : { clusterSelector: {} }, ...spec },
    status: {
      observedGeneration: 1,
      revision,
      attemptedRevision: revision,
      lastUpdateTime: ago(minutes),
      conditions,
      ...status,
    },
  });
}

export function objectList(key, packages, metadata = {}) {
  const stamped = packages.map((each) => ({ phase: "Deployed", lastUpdateTime: ago(12), ...each }));
  return object(subscriptionStatuses, key, { metadata, statuses: { packages: stamped } });
}

/** `summaryOn` says how a cluster differs from one that is synced and healthy. */
export function report(key, names, summaryOn = () => ({}), resources = []) {
  const well = { sync: "Synced", health: "Healthy", revision: commit(key) };
  const alike = groupBy(names, (name) => JSON.stringify({ ...well, ...summaryOn(name) }));
  const clusterGroups = Array.from(alike, ([json, clusters]) => ({ ...JSON.parse(json), clusters }));
  const metadata = { annotations: { [annotations.clusters]: JSON.stringify(clusterGroups) } };
  return object(subscriptionReports, key, { metadata, reportType: "Application", resources });
}

export function cluster(name, state = "Available", set = "production") {
  const isAway = state === "Unreachable";
  const conditions = [
    condition(clusterConditions.accepted, "True", "HubClusterAdminAccepted"),
    condition(clusterConditions.joined, "True", "ManagedClusterJoined"),
    condition(
      clusterConditions.available,
      isAway ? "Unknown" : "True",
      "Lease",
      isAway ? "the agent has stopped renewing its lease" : "",
    ),
  ];
  return object(managedClusters, name, {
    metadata: { labels: { [clusterLabels.clusterSet]: set, openshiftVersion: "4.20.10" } },
    spec: { hubAcceptsClient: state !== "Pending" },
    status: state === "Pending" ? undefined : { conditions, version: { kubernetes: "v1.34.3" } },
  });
}

/** A hub's Lease. By default it outlasts any test, so that nothing has to renew it. */
export function hubLease({ seconds = 3600, minutes = 0, shard = "" } = {}) {
  return object(leases, `kube-system/fleetsync${shard}`, {
    metadata: { labels: { [shardLabel]: shard } },
    spec: { holderIdentity: "hub-0", leaseDurationSeconds: seconds, renewTime: ago(minutes).replace("Z", ".000000Z") },
  });
}

/** A Subscription that is promoted from another. */
export function promoted(key, from, promotion, { status, ...settings } = {}) {
  return subscription(key, {
    ...settings,
    metadata: { annotations: { [annotations.promoteFrom]: from } },
    status: { promotion: { from, mode: "automatic", phase: "Current", message: "", ...promotion }, ...status },
  });
}

export function imageSet(version, channel, visible) {
  return object(clusterImageSets, `img${version}-multi`, {
    metadata: { labels: { channel, visible: String(visible) } },
    spec: { releaseImage: `registry.example.com/release:${version}-multi` },
  });
}

/** Each step is its name, one of the curator's findings, and a message. The last one decides the whole. */
export function curator(key, curation, steps, spec = {}) {
  const overall = [jobCondition, steps.at(-1)[1], `curator-job-x7k2p DesiredCuration: ${curation}`];
  const conditions = [overall, ...steps].map(([type, finding, message], index) => ({
    ...{ failed, running, succeeded }[finding](type, message),
    lastTransitionTime: ago(index === 0 ? 9 : 9 + 14 * (steps.length - index)),
  }));
  return object(clusterCurators, key, { spec: { desiredCuration: curation, ...spec }, status: { conditions } });
}

/** Each cluster is its name, the state of its platform, a message, and whether it reports that it is failing. */
export function upgrade(key, version, canaries, others, conditions) {
  const entry = ([name, state, message, failing]) => ({
    name,
    clusterID: name,
    clusterUpgradeStatus: { state, message },
    failing,
  });
  return object(managedClustersUpgrades, key, {
    spec: { clusterVersion: { version, channel: "stable" }, ocpOperators: { approveAllUpgrades: true } },
    status: {
      canaryClusters: canaries.map((each) => ({ ...entry(each), operatorsStatus: { upgradeApproveState: each[1] } })),
      clusters: others.map(entry),
      conditions: [condition("Selected", "True", "ManagedClustersSelected"), ...conditions],
    },
  });
}

const namespaces = { group: "", version: "v1", kind: "Namespace", plural: "namespaces", namespaced: false };

/** Writes them into an API server on which no controller runs. */
export async function stage(client, pairs) {
  for (const name of new Set(pairs.flatMap(([, { metadata }]) => metadata.namespace ?? [])))
    await client.apply(namespaces, { ...typeMeta(namespaces), metadata: { name } });
  await Promise.all(
    pairs.map(async ([resource, whole]) => {
      await client.apply(resource, whole);
      if (whole.status && resource.statusSubresource) await client.apply(resource, whole, { subresource: "status" });
    }),
  );
}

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
