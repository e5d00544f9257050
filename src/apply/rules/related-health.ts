import { pods } from "../../api/builtin.ts";
import type { KubeObject, Resource } from "../../api/object.ts";
import type { Health } from "./health-checks.ts";
import { failed, healthy, StatusView } from "./health-checks.ts";
import { serviceVersion } from "./operator-health.ts";
import { containerFailure, restartsOfLoop } from "./workload-health.ts";

/** Some health shows only in another object: a workload's Pods, a claim's class, or the operator that OLM installed. */

export type RelatedKind = NonNullable<Health["related"]>["kind"];

/** What a related object says. It replaces the health of the objects whose `related.name` is `name`. */
export interface RelatedHealth {
  readonly name: string;
  readonly health: Health;
}

interface Relation {
  readonly resource: Resource;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** For how many milliseconds after a write nothing is looked up, since most objects are well by then. */
  readonly delay?: number;
  read(object: KubeObject): RelatedHealth | undefined;
}

export const relations: Record<RelatedKind, Relation> = {
  Pod: {
    resource: pods,
    // Finished Jobs can leave thousands.
    fieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
    delay: 10_000,
    read(pod) {
      const { name, labels, ownerReferences, deletionTimestamp } = pod.metadata;
      const owner = ownerReferences?.find(({ controller }) => controller);
      // A crash or two is common while a Pod waits for its database, and must not halt a rollout.
      const failure = deletionTimestamp ? undefined : containerFailure(new StatusView(pod), restartsOfLoop);
      if (!owner || !failure) return undefined;
      const hash = `-${labels?.["pod-template-hash"]}`;
      const isOfDeployment = owner.kind === "ReplicaSet" && owner.name.endsWith(hash);
      const workload = isOfDeployment
        ? `Deployment/${owner.name.slice(0, -hash.length)}`
        : `${owner.kind}/${owner.name}`;
      return { name: workload, health: failed(`Pod ${name}: ${failure}`) };
    },
  },
  StorageClass: {
    resource: {
      group: "storage.k8s.io",
      version: "v1",
      kind: "StorageClass",
      plural: "storageclasses",
      namespaced: false,
    },
    read: ({ metadata: { name }, volumeBindingMode }) =>
      volumeBindingMode === "WaitForFirstConsumer"
        ? { name, health: { ...healthy, message: "it is bound when a Pod first uses it" } }
        : undefined,
  },
  ClusterServiceVersion: {
    resource: {
      group: "operators.coreos.com",
      version: "v1alpha1",
      kind: "ClusterServiceVersion",
      plural: "clusterserviceversions",
      namespaced: true,
    },
    // OLM copies the large object of a cluster-wide operator into every namespace.
    labelSelector: "!olm.copiedFrom",
    read(object) {
      const { name } = object.metadata;
      const { state, message } = serviceVersion.assess(new StatusView(object), object);
      return state === "Healthy"
        ? undefined
        : { name, health: { state, message: `${object.kind} ${name}: ${message}` } };
    },
  },
};
