import { curatorAnnotations } from "../../api/curator/keys.ts";
import type { FieldPath } from "../../api/field-path.ts";
import { valueAt } from "../../api/field-path.ts";
import type { ObjectRef } from "../../api/object.ts";
import { groupKind, type KubeObject, refOf } from "../../api/object.ts";

import * as clusterHealth from "./cluster-health.ts";
import * as health from "./health-checks.ts";
import * as operatorHealth from "./operator-health.ts";
import * as workloadHealth from "./workload-health.ts";

/** The order in which the objects of one wave are applied. They are deleted in reverse. */
export const stages = { foundations: 0, configuration: 1, workloads: 2, admission: 3, curations: 4 } as const;

/** How a kind differs from an ordinary one, on every destination. */
interface KindRules {
  /** Default: workloads. */
  readonly stage?: number;
  /** Deleting one takes data or other objects with it, so pruning it waits for approval. */
  readonly guarded?: true;
  /** Creating one provisions a cluster or upgrades a fleet, so a deleted one is not recreated as a repair. */
  readonly actsOnCreation?: true;
  /** It is a cluster or a part of one, so no edit of its manifest brings a deleted one back either. */
  readonly staysDeleted?: true;
  /** False if later waves do not wait for it to be healthy. */
  readonly gatesWaves?: false;
  /** Default: the standard conditions. */
  readonly health?: health.HealthCheck;
  /** Fields that Git sets and that a controller then changes. See `hand-off.ts`. */
  readonly handOff?: readonly FieldPath[];
}

const configuration = { stage: stages.configuration };
const clusterKind = { guarded: true, actsOnCreation: true, staysDeleted: true } as const;

/** Keyed by `Kind.group`, or by `Kind` alone for the core group. */
const kinds: Record<string, KindRules> = {
  Namespace: { stage: stages.foundations, guarded: true, health: health.withoutFeedback },
  "CustomResourceDefinition.apiextensions.k8s.io": { stage: stages.foundations, guarded: true, health: health.crd },

  "Project.project.openshift.io": { stage: stages.foundations, guarded: true },

  // A receiver that is down must hold up no wave, stage or dependant.
  "Notifier.fleetsync.io": { health: { reads: [], assess: () => health.healthy } },

  ServiceAccount: configuration,
  ConfigMap: configuration,
  Secret: configuration,
  LimitRange: configuration,
  ResourceQuota: configuration,
  "PriorityClass.scheduling.k8s.io": configuration,
  "StorageClass.storage.k8s.io": configuration,
  "Role.rbac.authorization.k8s.io": configuration,
  "RoleBinding.rbac.authorization.k8s.io": configuration,
  "ClusterRole.rbac.authorization.k8s.io": configuration,
  "ClusterRoleBinding.rbac.authorization.k8s.io": configuration,

  PersistentVolume: { guarded: true },
  PersistentVolumeClaim: { guarded: true, health: workloadHealth.volumeClaim },
  Service: { health: health.withoutFeedback },
  Pod: { health: workloadHealth.pod },
  "Deployment.apps": { health: workloadHealth.deployment },
  "StatefulSet.apps": { health: workloadHealth.statefulSet },
  "DaemonSet.apps": { health: workloadHealth.daemonSet },
  "ReplicaSet.apps": { health: workloadHealth.replicaSet },
  "Job.batch": { health: workloadHealth.job },
  "SubscriptionSet.fleetsync.io": { guarded: true, health: health.subscription },
  "Subscription.apps.open-cluster-management.io": { guarded: true, health: health.subscription },

  "Subscription.operators.coreos.com": { health: operatorHealth.subscription },
  "ClusterServiceVersion.operators.coreos.com": { health: operatorHealth.serviceVersion },
  "InstallPlan.operators.coreos.com": { health: operatorHealth.installPlan },
  "CatalogSource.operators.coreos.com": { health: operatorHealth.catalogSource },
  "OperatorGroup.operators.coreos.com": { health: operatorHealth.operatorGroup },
  "ClusterExtension.olm.operatorframework.io": { health: operatorHealth.clusterExtension },
  "ClusterCatalog.olm.operatorframework.io": { health: operatorHealth.clusterCatalog },

  "ManagedCluster.cluster.open-cluster-management.io": clusterKind,
  "Cluster.cluster.x-k8s.io": {
    ...clusterKind,
    health: clusterHealth.clusterApiCluster,
    handOff: [["spec", "topology", "version"]],
  },
  "ClusterDeployment.hive.openshift.io": {
    ...clusterKind,
    health: clusterHealth.clusterDeployment,
    handOff: [
      ["spec", "installAttemptsLimit"],
      ["spec", "installed"],
      ["spec", "powerState"],
    ],
  },
  "HostedCluster.hypershift.openshift.io": {
    ...clusterKind,
    health: clusterHealth.hostedCluster,
    handOff: [
      ["spec", "pausedUntil"],
      ["spec", "release", "image"],
      ["spec", "channel"],
    ],
  },
  "NodePool.hypershift.openshift.io": {
    ...clusterKind,
    health: clusterHealth.nodePool,
    handOff: [
      ["spec", "pausedUntil"],
      ["spec", "release", "image"],
    ],
  },
  "ClusterCurator.cluster.open-cluster-management.io": {
    guarded: true,
    actsOnCreation: true,
    // A curation starts at once, and must find its cluster and pools as the same commit declares them.
    stage: stages.curations,
    // A curation may need what a later wave brings, such as its cluster or a corrected Secret.
    gatesWaves: false,
    health: health.curator,
    handOff: [
      ["spec", "desiredCuration"],
      ["operation"],
      // These come along when a live curator is saved to Git.
      ["spec", "curatorJob"],
      ["status"],
      ["metadata", "annotations", curatorAnnotations.run],
    ],
  },
  "ManagedClustersUpgrade.cluster.open-cluster-management-extension.io": {
    actsOnCreation: true,
    health: health.clustersUpgrade,
  },
};

type GroupKind = Pick<ObjectRef, "group" | "kind">;

export function rulesFor(kind: GroupKind): KindRules {
  return kinds[groupKind(kind)] ?? {};
}

/** Admission webhooks go late, since one whose server is not yet up would reject everything after it. */
export function stageOf(kind: GroupKind): number {
  return kind.group === "admissionregistration.k8s.io" ? stages.admission : (rulesFor(kind).stage ?? stages.workloads);
}

export function isCrd(kind: GroupKind): boolean {
  return groupKind(kind) === "CustomResourceDefinition.apiextensions.k8s.io";
}

export function isNamespace(kind: GroupKind): boolean {
  return groupKind(kind) === "Namespace";
}

/** Deleting a Namespace, OpenShift's Project or a CRD deletes every object in it. */
export function isContainer(kind: GroupKind): boolean {
  return isNamespace(kind) || isCrd(kind) || groupKind(kind) === "Project.project.openshift.io";
}

/** These run once and cannot be changed. They are the only hooks that Helm waits for. */
export function isTask(object: KubeObject): boolean {
  return ["Job.batch", "Pod"].includes(groupKind(refOf(object)));
}

export function isSecret(kind: GroupKind): boolean {
  return groupKind(kind) === "Secret";
}

/** A SubscriptionSet counts, since deleting one deletes the Subscription of its name. */
export function isSubscription(kind: GroupKind): boolean {
  return ["Subscription.apps.open-cluster-management.io", "SubscriptionSet.fleetsync.io"].includes(groupKind(kind));
}

export function definesKind(crd: unknown, { group, kind }: GroupKind): boolean {
  return valueAt(crd, ["spec", "group"]) === group && valueAt(crd, ["spec", "names", "kind"]) === kind;
}
