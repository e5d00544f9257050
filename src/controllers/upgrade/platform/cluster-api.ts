import semver, { SemVer } from "semver";
import type { KubeObject } from "../../../api/object.ts";
import { isPausedInClusterApi, withLeadingV } from "../../../api/topology/keys.ts";
import {
  controlPlaneVersionOf,
  declaredVersionOf,
  type TopologyParts,
  topologyConditionOf,
  whyTopologyBehind,
} from "../../../clusterversion/cluster-api.ts";
import { block, type UpgradeGoal } from "../../../clusterversion/hops.ts";
import { alreadyThere, type PlatformDriver } from "./driver.ts";

/** One edit of `spec.topology.version`. The topology controller leads through the versions that the class lists. */
export function clusterApiDriver(goal: UpgradeGoal, cluster: KubeObject, parts: TopologyParts): PlatformDriver {
  const to = new SemVer(goal.version);
  const declared = declaredVersionOf(cluster);
  const condition = topologyConditionOf(cluster);
  const isCurrent = (condition?.observedGeneration ?? cluster.metadata.generation) === cluster.metadata.generation;
  // Waiting for the control plane or a worker is reported in the same condition, and is no failure.
  const isFailing =
    condition?.status === "False" &&
    isCurrent &&
    !/Pending|Deferred|Upgrading|Creating|Blocking/.test(condition.reason);
  const failing = isFailing ? `TopologyReconciled=False (${condition.reason}): ${condition.message}` : undefined;
  return {
    version: controlPlaneVersionOf(parts) ?? declared,
    failing,
    next() {
      if (!declared) return block("health", "its spec.topology.version is not a version");
      const from = new SemVer(declared);
      if (from.compare(to) > 0) return alreadyThere(declared, to.version);
      if (!parts.controlPlane)
        return block(
          "health",
          "its control plane does not exist, or is not in the group controlplane.cluster.x-k8s.io",
        );
      const unfinished = whyTopologyBehind(parts, declared);
      if (from.compare(to) === 0)
        return unfinished
          ? { action: "update", version: goal.version, isUnderWay: true }
          : alreadyThere(declared, declared);
      if (isPausedInClusterApi(cluster)) return block("consent", "its Cluster is paused");
      if (failing ?? unfinished)
        return block("health", failing ?? `it has not finished its last change: ${unfinished}`);
      const { classVersions } = parts;
      if (classVersions.length > 0 && !classVersions.includes(to.version))
        return block("consent", `v${to} is not among the kubernetesVersions of its ClusterClass`);
      for (let minor = from.minor + 1; minor < to.minor; minor++) {
        if (!semver.maxSatisfying([...classVersions], `${to.major}.${minor}.x`))
          return block(
            "consent",
            `its ClusterClass lists no v${to.major}.${minor} in kubernetesVersions; go one minor version at a time`,
          );
      }
      return { action: "update", version: goal.version };
    },
    follow(hop) {
      // A later version that Git or someone else has set meanwhile stays.
      const { version } = new SemVer(declared && semver.gt(declared, hop) ? declared : hop);
      const why = whyTopologyBehind(parts, version);
      const isAsked = declared === version;
      return {
        progress: {
          state: isAsked ? (why ? "Partial" : "Completed") : "Initialized",
          verified: false,
          message: failing ?? why ?? `Cluster version is v${version}`,
          isFailing,
        },
        orders: { edits: isAsked ? [] : [{ object: cluster, spec: { topology: { version: withLeadingV(hop) } } }] },
      };
    },
  };
}
