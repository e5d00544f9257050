import { valueAt } from "../../api/field-path.ts";
import type { KubeObject, ResourceOf } from "../../api/object.ts";

/** Kubernetes' workloads, as far as the runner reads them. */

export interface Container {
  name: string;
  image?: string;
  command?: string[];
  args?: string[];
  env?: {
    name: string;
    value?: string;
    valueFrom?: { fieldRef?: { fieldPath: string }; configMapKeyRef?: { name: string; key: string } };
  }[];
  volumeMounts?: { name: string; mountPath: string }[];
}

export interface PodSpec {
  serviceAccountName?: string;
  initContainers?: Container[];
  containers: Container[];
  volumes?: { name: string; secret?: { secretName?: string } }[];
}

export interface Pod extends KubeObject {
  spec: PodSpec;
}

export interface JobOrDeployment extends KubeObject {
  spec: {
    template: { metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> }; spec: PodSpec };
    replicas?: number;
    suspend?: boolean;
    backoffLimit?: number;
    activeDeadlineSeconds?: number;
  };
  status?: { startTime?: string; active?: number; failed?: number; conditions?: { type: string }[] };
}

const namespaced = { version: "v1", namespaced: true };

export const pods: ResourceOf<Pod> = { ...namespaced, group: "", kind: "Pod", plural: "pods" };
export const jobs: ResourceOf<JobOrDeployment> = { ...namespaced, group: "batch", kind: "Job", plural: "jobs" };
export const deployments: ResourceOf<JobOrDeployment> = {
  ...namespaced,
  group: "apps",
  kind: "Deployment",
  plural: "deployments",
};

/** In the sandbox, this image stands for the fleetsync that is running. */
export const sandboxImage = "fleetsync:sandbox";

function containersOf({ initContainers = [], containers }: PodSpec): Container[] {
  return [...initContainers, ...containers];
}

/** Whether the runner handles an object, in place of the workload simulator. */
export function isRunLocally(object: KubeObject): boolean {
  if (object.kind !== jobs.kind && object.kind !== deployments.kind) return false;
  const spec = valueAt(object, ["spec", "template", "spec"]) as PodSpec;
  return containersOf(spec).some(({ image }) => image === sandboxImage);
}
