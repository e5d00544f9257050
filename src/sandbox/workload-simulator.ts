import { timestamp } from "../api/conditions.ts";
import { valueAt } from "../api/field-path.ts";
import type { KubeObject, Resource } from "../api/object.ts";
import type { Cluster } from "../kube/cluster.ts";
import { ControlLoop } from "../kube/control-loop.ts";
import { ignoreNotFound } from "../kube/errors.ts";
import type { Informer } from "../kube/informer.ts";
import { writeStatus } from "../kube/status.ts";
import { deletionPolicyOf, type Fate } from "./fate.ts";
import { isRunLocally } from "./runner/workloads.ts";

type Status = Record<string, unknown>;

interface Simulation {
  resource: Resource;
  status(object: KubeObject, fate: Fate, now: string): Status | undefined;
}

const replicasOf = (object: KubeObject): number => Number(valueAt(object, ["spec", "replicas"]) ?? 1);

function condition(type: string, holds: boolean, now: string, reason = "Simulated"): Status {
  const message = "Simulated by the fleetsync sandbox: no container runs.";
  return { type, status: holds ? "True" : "False", reason, message, lastTransitionTime: now };
}

function namespaced(group: string, kind: string): Resource {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}

function replicated(object: KubeObject, fate: Fate): Status {
  const replicas = replicasOf(object);
  const ready = fate === "ready" ? replicas : 0;
  const observedGeneration = object.metadata.generation;
  return { observedGeneration, replicas, updatedReplicas: replicas, readyReplicas: ready, availableReplicas: ready };
}

const simulations: Simulation[] = [
  {
    resource: namespaced("apps", "Deployment"),
    status: (object, fate, now) => ({
      ...replicated(object, fate),
      conditions: [
        condition("Available", fate === "ready", now),
        condition("Progressing", fate !== "failing", now, fate === "failing" ? "ProgressDeadlineExceeded" : undefined),
      ],
    }),
  },
  {
    resource: namespaced("apps", "StatefulSet"),
    status: (object, fate, now) => ({
      ...replicated(object, fate),
      conditions: [condition("Available", fate === "ready", now)],
    }),
  },
  {
    resource: namespaced("apps", "DaemonSet"),
    status: (object, fate, now) => ({
      observedGeneration: object.metadata.generation,
      desiredNumberScheduled: 1,
      currentNumberScheduled: 1,
      updatedNumberScheduled: 1,
      numberReady: fate === "ready" ? 1 : 0,
      numberAvailable: fate === "ready" ? 1 : 0,
      conditions: [condition("Available", fate === "ready", now)],
    }),
  },
  {
    resource: namespaced("batch", "Job"),
    status(object, fate, now) {
      if (valueAt(object, ["status", "startTime"]) || valueAt(object, ["spec", "suspend"])) return undefined;
      if (fate === "neverReady") return { startTime: now, active: 1 };
      const types = fate === "ready" ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"];
      const result = fate === "ready" ? { succeeded: 1, completionTime: now } : { failed: 1 };
      return { startTime: now, ...result, conditions: types.map((type) => condition(type, true, now)) };
    },
  },
  {
    resource: namespaced("", "PersistentVolumeClaim"),
    status(object, fate, now) {
      if (fate !== "ready" || valueAt(object, ["status", "phase"]) === "Bound") return undefined;
      return { phase: "Bound", conditions: [condition("Simulated", true, now)] };
    },
  },
];

/** The name of an image, or of a storage class, chooses it. */
function workloadFate(object: KubeObject): Fate {
  const containers = (valueAt(object, ["spec", "template", "spec", "containers"]) ?? []) as { image?: string }[];
  return deletionPolicyOf(
    object,
    ...containers.map(({ image }) => image),
    valueAt(object, ["spec", "storageClassName"]),
  );
}

/** Plays the part of kubelets and workload controllers, by writing status through the API. Returns a way to stop. */
export function simulateWorkloads(cluster: Cluster): () => Promise<void> {
  const { client, clock } = cluster;
  const loops = simulations.map(({ resource, status }) => {
    const reconcile = async (key: string): Promise<undefined> => {
      const object = cache.get(key);
      if (!object || isRunLocally(object)) return;
      const { generation } = object.metadata;
      if (generation && valueAt(object, ["status", "observedGeneration"]) === generation) return;
      const next = status(object, workloadFate(object), timestamp(clock.now()));
      if (next)
        await writeStatus(client, { resource, manager: "sandbox-simulator" }, object, next).catch(ignoreNotFound);
    };
    const loop = new ControlLoop(cluster, `simulated-${resource.plural}`, reconcile, { conflictRetry: "backoff" });
    const cache: Informer<KubeObject> = loop.watchPrimary(resource);
    void loop.start();
    return loop;
  });
  return async () => {
    await Promise.all(loops.map((loop) => loop.stop()));
  };
}
