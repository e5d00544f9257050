import type { KubeObject, ObjectMeta, ResourceOf } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";

interface ContainerStatus {
  name: string;
  state?: { waiting?: { reason?: string }; terminated?: { exitCode: number; reason?: string } };
}

export interface Pod extends KubeObject {
  status?: {
    phase?: string;
    conditions?: Array<{ type: string; status: string; message?: string }>;
    initContainerStatuses?: ContainerStatus[];
  };
}

export const pods: ResourceOf<Pod> = { group: "", version: "v1", kind: "Pod", plural: "pods", namespaced: true };

/** What a Job's pod says is wrong with it, if there is a pod. A container's output is left out: it may hold secrets. */
export async function findPodTrouble(client: KubeClient, job: ObjectMeta): Promise<string | undefined> {
  const all = await client.list(pods, { namespace: job.namespace });
  const pod = all.find(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === job.uid));
  for (const { name, state } of pod?.status?.initContainerStatuses ?? []) {
    const { waiting, terminated } = state ?? {};
    if (terminated?.exitCode) return `${name} exited with ${terminated.exitCode} (${terminated.reason ?? "Error"})`;
    if (waiting?.reason && waiting.reason !== "PodInitializing") return `${name} is waiting: ${waiting.reason}`;
  }
  return pod?.status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False")?.message;
}
