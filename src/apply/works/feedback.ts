import { conditionPath } from "../../api/conditions.ts";
import { jobCondition } from "../../api/curator/cluster-curator.ts";
import { type FieldPath, formatFieldPath, withValueAt } from "../../api/field-path.ts";
import { annotations } from "../../api/keys.ts";
import { groupKind, type KubeObject } from "../../api/object.ts";
import type { FeedbackValue } from "../../api/work/manifest-work.ts";
import { type Health, healthOf, healthy } from "../rules/health.ts";
import { digestPath, type WorkManifest } from "./work-manifest.ts";

/** Health on a managed cluster: the agent sends back the fields that `healthOf` reads, and the hub judges them. */

interface Probe {
  readonly name: string;
  readonly path: string;
  /** Where the answer goes in the object that is rebuilt from the answers. */
  readonly field?: FieldPath;
  readonly condition?: readonly [type: string, key: string];
}

const field = (...path: string[]): Probe => ({ name: path.join("."), path: `.${formatFieldPath(path)}`, field: path });
const status = (...names: string[]): Probe[] => names.map((name) => field("status", name));
const conditions = (types: string[], ...keys: string[]): Probe[] =>
  types.flatMap((type) =>
    keys.map((key) => ({
      name: `${type}.${key}`,
      path: conditionPath(type, key),
      condition: [type, key] as const,
    })),
  );

const everyKind = [
  { ...field(...digestPath), name: "digest" },
  field("metadata", "generation"),
  ...status("observedGeneration"),
];
const replicas = [field("spec", "replicas"), ...status("replicas", "updatedReplicas", "readyReplicas")];
const strategy = field("spec", "updateStrategy", "type");
const standardTypes = ["Stalled", "Degraded", "Failed", "Ready", "Available", "Healthy", "Reconciling"];
const standard = [
  ...conditions(standardTypes, "status", "observedGeneration", "reason"),
  ...status("phase"),
  { name: "anyCondition", path: ".status.conditions[0].type", field: ["status", "anyCondition"] },
];

const byKind: Record<string, Probe[]> = {
  "Deployment.apps": [...replicas, ...status("availableReplicas"), ...conditions(["Progressing"], "status", "reason")],
  "StatefulSet.apps": [...replicas, strategy, field("spec", "updateStrategy", "rollingUpdate", "partition")],
  "DaemonSet.apps": [
    strategy,
    ...status("desiredNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"),
  ],
  "ReplicaSet.apps": [
    field("spec", "replicas"),
    ...status("availableReplicas"),
    ...conditions(["ReplicaFailure"], "status", "reason"),
  ],
  "Job.batch": [field("spec", "suspend"), ...conditions(["Complete", "Failed"], "status", "reason")],
  Pod: [...status("phase"), ...conditions(["Ready"], "status", "reason")],
  PersistentVolumeClaim: status("phase"),
  "CustomResourceDefinition.apiextensions.k8s.io": conditions(["NamesAccepted", "Established"], "status", "reason"),
  "ManagedClustersUpgrade.cluster.open-cluster-management-extension.io": conditions(
    ["Selected", "InProgress", "Complete", "Failed"],
    "status",
    "observedGeneration",
    "reason",
  ),
  "ClusterCurator.cluster.open-cluster-management.io": [
    field("spec", "desiredCuration"),
    ...conditions([jobCondition], "status", "reason", "message"),
  ],
  Namespace: [],
  Service: [],
};

function probesFor({ ref, kind }: WorkManifest): Probe[] {
  const own = kind.hasStatus ? (byKind[groupKind(ref)] ?? standard) : [];
  return own.length > 0 ? [...everyKind, ...own] : [];
}

export function feedbackPathsFor(parcel: WorkManifest): { name: string; path: string }[] {
  return probesFor(parcel).map(({ name, path }) => ({ name, path }));
}

/**
 * An agent may read feedback apart from applying, so a work can be applied while its feedback is still of the object
 * before. The digest comes from the same read as the rest, and tells the two apart.
 */
export function healthFrom(parcel: WorkManifest, values: readonly FeedbackValue[]): Health {
  const probes = probesFor(parcel);
  const { apiVersion, kind, metadata } = parcel.body;
  if (probes.length === 0 || metadata.annotations?.[annotations.health] === "ignore") return healthy;
  const answers = new Map(values.map(({ name, fieldValue: v }) => [name, v.string ?? v.integer ?? v.boolean]));
  if (answers.get("digest") !== parcel.digest)
    return { state: "Progressing", message: "the agent has not yet reported on this version of it" };

  let object: KubeObject = { apiVersion, kind, metadata: { name: metadata.name, labels: metadata.labels } };
  const found = new Map<string, object>();
  for (const { name, field: path, condition } of probes) {
    const answer = answers.get(name);
    if (answer === undefined) continue;
    if (path) object = withValueAt(object, path, answer);
    if (condition) found.set(condition[0], { ...found.get(condition[0]), type: condition[0], [condition[1]]: answer });
  }
  if (found.size > 0) object = withValueAt(object, ["status", "conditions"], [...found.values()]);
  return healthOf(object, parcel.kind.expectsConditions);
}
