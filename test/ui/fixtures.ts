import { createHash } from "node:crypto";
import { leases } from "../../src/api/builtin.ts";
import { clusterImageSets } from "../../src/api/cluster-image-set.ts";
import { groupBy } from "../../src/api/collections.ts";
import { timestamp } from "../../src/api/conditions.ts";
import { clusterCurators } from "../../src/api/curator/cluster-curator.ts";
import { failed, running, succeeded } from "../../src/api/curator/conditions.ts";
import { jobCondition } from "../../src/api/curator/keys.ts";
import { annotations } from "../../src/api/keys.ts";
import { notifiers } from "../../src/api/notifier.ts";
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

export function notifier(key, ready, { suspend, pending } = {}) {
  return object(notifiers, key, {
    spec: { type: "Slack", secretRef: { name: "slack" }, suspend },
    status: ready && { pending, conditions: [condition("Ready", ...ready)] },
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
