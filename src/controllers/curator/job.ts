import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { unfinished } from "../../api/curator/progress.ts";
import { stepSummaries } from "../../api/curator/steps.ts";
import {
  controllerReference,
  isOwnedBy,
  type KubeObject,
  type ObjectMeta,
  type ResourceOf,
  typeMeta,
} from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Flow, FlowStep } from "./override-job.ts";
import { accountOf } from "./rbac.ts";

export interface Job extends KubeObject {
  status?: { conditions?: Array<{ type: string; status: string; reason?: string; message?: string }> };
}

export const jobs: ResourceOf<Job> = { group: "batch", version: "v1", kind: "Job", plural: "jobs", namespaced: true };

export const jobLabel = { key: "open-cluster-management", value: "curator-job" } as const;

/** Tell a step which Job it belongs to, what its container is called, and where releases are mirrored. */
export const stepVariables = {
  job: "CURATOR_JOB",
  container: "CURATOR_CONTAINER",
  mirror: "CURATOR_RELEASE_MIRROR",
} as const;

/** The Job for the steps that are still to do. */
export function jobFor(curator: ClusterCurator, name: string, flow: Flow, image: string, mirror?: string): Job {
  const { name: cluster, namespace, labels = {} } = curator.metadata;
  const steps = unfinished(curator, flow.steps);
  const toContainer = (step: FlowStep): object =>
    step.action
      ? {
          name: step.name,
          image,
          command: ["fleetsync", "curate", step.action, cluster],
          env: [
            { name: stepVariables.job, value: name },
            { name: stepVariables.container, value: step.name },
            ...(mirror ? [{ name: stepVariables.mirror, value: mirror }] : []),
          ],
          resources: { requests: { cpu: "10m", memory: "100Mi" } },
          ...step.container,
          securityContext: {
            runAsNonRoot: true,
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ["ALL"] },
          },
          terminationMessagePolicy: "FallbackToLogsOnError",
        }
      : { ...step.container };
  const summaries = steps.flatMap(({ name: step, action }) => (action ? [[step, stepSummaries[action]]] : []));
  return {
    ...typeMeta(jobs),
    metadata: {
      name,
      namespace,
      labels: { ...withoutMarks(flow.metadata?.labels), [jobLabel.key]: jobLabel.value },
      annotations: { ...withoutMarks(flow.metadata?.annotations), ...Object.fromEntries(summaries) },
      ownerReferences: [controllerReference(curator)],
    },
    spec: {
      ttlSecondsAfterFinished: 3600,
      ...flow.jobSpec,
      // The controller resumes a killed Job itself, and a step that has failed must not run again.
      backoffLimit: 0,
      template: {
        metadata: {
          labels: withoutMarks({ ...labels, ...flow.podMetadata?.labels }),
          annotations: flow.podMetadata?.annotations,
        },
        spec: {
          ...flow.podSpec,
          serviceAccountName: accountOf(curator),
          restartPolicy: "Never",
          securityContext: { seccompProfile: { type: "RuntimeDefault" } },
          initContainers: steps.map(toContainer),
          containers: [toContainer({ name: "done", action: "done" })],
        },
      },
    },
  };
}

function withoutMarks(entries: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !key.startsWith("fleetsync.io/")));
}

interface ContainerStatus {
  name: string;
  state?: { waiting?: { reason?: string }; terminated?: { exitCode: number; reason?: string } };
}

export interface PodWithStatus extends KubeObject {
  status?: {
    phase?: string;
    conditions?: Array<{ type: string; status: string; message?: string }>;
    initContainerStatuses?: ContainerStatus[];
  };
}

export const pods: ResourceOf<PodWithStatus> = {
  group: "",
  version: "v1",
  kind: "Pod",
  plural: "pods",
  namespaced: true,
};

/** Why a Job's pod is failing, if it has a pod. Container output is left out, since it may hold secrets. */
export async function findPodFailure(client: KubeClient, job: ObjectMeta): Promise<string | undefined> {
  const all = await client.list(pods, { namespace: job.namespace });
  const pod = all.find((each) => isOwnedBy(each, job.uid));
  for (const { name, state } of pod?.status?.initContainerStatuses ?? []) {
    const { waiting, terminated } = state ?? {};
    if (terminated?.exitCode) return `${name} exited with ${terminated.exitCode} (${terminated.reason ?? "Error"})`;
    if (waiting?.reason && waiting.reason !== "PodInitializing") return `${name} is waiting: ${waiting.reason}`;
  }
  return pod?.status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False")?.message;
}
