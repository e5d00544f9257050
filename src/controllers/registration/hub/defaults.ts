import { isDeepStrictEqual } from "node:util";
import { timestamp } from "../../../api/conditions.ts";
import {
  clusterAnnotations,
  clusterFinalizers,
  clusterLabels,
  clusterTaints,
  defaultClusterSet,
} from "../../../api/registration/keys.ts";
import { clusterCondition, type ManagedCluster, type Taint } from "../../../api/registration/managed-cluster.ts";

/** The defaults that the hub sets on a ManagedCluster. A validating admission policy cannot set them. */

export interface DefaultsContext {
  /** The taints as the hub last left them. */
  readonly earlierTaints: readonly Taint[];
  readonly acceptsEveryone: boolean;
  readonly now: number;
  /** OCM's mutating webhook sets a taint's `timeAdded` itself, and refuses a write that sets or changes it. */
  readonly leavesTimeAdded?: boolean;
}

/** OpenShift's own id comes first, as its tools select by that. */
const idClaims = ["id.openshift.io", "id.k8s.io"];
const labelValue = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

/** Nobody has accepted or denied it yet. */
export function isUndecided(cluster: ManagedCluster): boolean {
  const wasAccepted = cluster.metadata.annotations?.[clusterAnnotations.automaticallyAccepted];
  return !wasAccepted && !clusterCondition(cluster, "accepted");
}

/** A merge patch, or undefined if nothing is missing. */
export function defaultsPatch(
  cluster: ManagedCluster,
  { earlierTaints, acceptsEveryone, now, leavesTimeAdded }: DefaultsContext,
): object | undefined {
  const { uid, resourceVersion, finalizers: held = [] } = cluster.metadata;
  const accepts = acceptsEveryone && isUndecided(cluster);
  const needed = [
    clusterFinalizers.resources,
    ...(accepts || cluster.spec?.hubAcceptsClient ? [clusterFinalizers.access] : []),
  ];
  const finalizers = [...new Set([...held, ...needed])];
  const labels = missingLabels(cluster);
  const taints = leavesTimeAdded ? untimedTaints(cluster) : desiredTaints(cluster, earlierTaints, now);

  const metadata = {
    ...(finalizers.length !== held.length && { finalizers }),
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(accepts && { annotations: { [clusterAnnotations.automaticallyAccepted]: timestamp(now) } }),
  };
  const spec = {
    ...(!isDeepStrictEqual(taints, cluster.spec?.taints ?? []) && { taints: taints.length > 0 ? taints : null }),
    ...(accepts && { hubAcceptsClient: true }),
  };
  if (Object.keys({ ...metadata, ...spec }).length === 0) return undefined;
  return { metadata: { ...metadata, uid, resourceVersion }, spec };
}

export function missingLabels({ metadata, status }: ManagedCluster): Record<string, string> {
  const ids = idClaims.map((claim) => status?.clusterClaims?.find(({ name }) => name === claim)?.value);
  const candidates = {
    [clusterLabels.clusterSet]: [defaultClusterSet],
    [clusterLabels.name]: [metadata.name],
    [clusterLabels.clusterId]: ids,
  };
  return Object.fromEntries(
    Object.entries(candidates).flatMap(([key, values]) => {
      const value = values.find((candidate) => labelValue.test(candidate ?? ""));
      return value && !metadata.labels?.[key] ? [[key, value]] : [];
    }),
  );
}

/** The users' taints as they are stored, and the one that availability calls for. */
function untimedTaints(cluster: ManagedCluster): Taint[] {
  const availability = clusterCondition(cluster, "available")?.status ?? "Unknown";
  const key = { True: undefined, False: clusterTaints.unavailable, Unknown: clusterTaints.unreachable }[availability];
  const isHubs = (taint: Taint): boolean => Object.values<string>(clusterTaints).includes(taint.key);
  const taints = (cluster.spec?.taints ?? []).filter(
    (taint) => !isHubs(taint) || (taint.key === key && taint.effect === "NoSelect"),
  );
  return key && !taints.some(isHubs) ? [...taints, { key, effect: "NoSelect" }] : taints;
}

/** The users' taints and the one that availability calls for, each with the time at which it last changed. */
export function desiredTaints(cluster: ManagedCluster, earlier: readonly Taint[], now: number): Taint[] {
  return untimedTaints(cluster).map((taint) => {
    const sameKey = earlier.filter((other) => other.key === taint.key);
    const same = sameKey.find(({ effect, value }) => effect === taint.effect && (value ?? "") === (taint.value ?? ""));
    const keptOldTime = !same && sameKey.some(({ timeAdded }) => timeAdded === taint.timeAdded);
    return { ...taint, timeAdded: (!keptOldTime && taint.timeAdded) || same?.timeAdded || timestamp(now) };
  });
}
