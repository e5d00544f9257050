import { timestamp } from "../api/conditions.ts";
import { valueAt } from "../api/field-path.ts";
import type { KubeObject, Resource } from "../api/object.ts";
import type { Cluster } from "../kube/cluster.ts";
import { ControlLoop } from "../kube/control-loop.ts";
import { ignoreNotFound } from "../kube/errors.ts";
import type { Informer } from "../kube/informer.ts";
import { writeStatus } from "../kube/status.ts";
import { manager } from "./field-manager.ts";
import { outcomeOf, type SimulatedOutcome } from "./outcome.ts";
import { isRunLocally } from "./runner/workloads.ts";

type Status = Record<string, unknown>;

interface Simulation {
  resource: Resource;
  status(object: KubeObject, outcome: SimulatedOutcome, now: string): Status | undefined;
}

const replicasOf = (object: KubeObject): number => Number(valueAt(object, ["spec", "replicas"]) ?? 1);

function condition(type: string, holds: boolean, now: string, reason = "Simulated"): Status {
  const message = "Simulated by the fleetsync sandbox: no container runs.";
  return { type, status: holds ? "True" : "False", reason, message, lastTransitionTime: now };
}

function namespaced(group: string, kind: string): Resource {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}

function replicated(object: KubeObject, outcome: SimulatedOutcome): Status {
  const replicas = replicasOf(object);
  const ready = outcome === "ready" ? replicas : 0;
  const observedGeneration = object.metadata.generation;
  return { observedGeneration, replicas, updatedReplicas: replicas, readyReplicas: ready, availableReplicas: ready };
}

const simulations: Simulation[] = [
  {
    resource: namespaced("apps", "Deployment"),
    status: (object, outcome, now) => ({
      ...replicated(object, outcome),
      conditions: [
        condition("Available", outcome === "ready", now),
        condition(
          "Progressing",
          outcome !== "failing",
          now,
          outcome === "failing" ? "ProgressDeadlineExceeded" : undefined,
        ),
      ],
    }),
  },
  {
    resource: namespaced("apps", "StatefulSet"),
    status: (object, outcome, now) => ({
      ...replicated(object, outcome),
      conditions: [condition("Available", outcome === "ready", now)],
    }),
  },
  {
    resource: namespaced("apps", "DaemonSet"),
    status: (object, outcome, now) => ({
      observedGeneration: object.metadata.generation,
      desiredNumberScheduled: 1,
      currentNumberScheduled: 1,
      updatedNumberScheduled: 1,
      numberReady: outcome === "ready" ? 1 : 0,
      numberAvailable: outcome === "ready" ? 1 : 0,
      conditions: [condition("Available", outcome === "ready", now)],
    }),
  },
  {
    resource: namespaced("batch", "Job"),
    status(object, outcome, now) {
      if (valueAt(object, ["status", "startTime"]) || valueAt(object, ["spec", "suspend"])) return undefined;
      if (outcome === "neverReady") return { startTime: now, active: 1 };
      const types = outcome === "ready" ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"];
      const result = outcome === "ready" ? { succeeded: 1, completionTime: now } : { failed: 1 };
      return { startTime: now, ...result, conditions: types.map((type) => condition(type, true, now)) };
    },
  },
  {
    resource: namespaced("", "PersistentVolumeClaim"),
    status(object, outcome, now) {
      if (outcome !== "ready" || valueAt(object, ["status", "phase"]) === "Bound") return undefined;
      return { phase: "Bound", conditions: [condition("Simulated", true, now)] };
    },
  },
];

/** The outcome is chosen by the name of an image or of a storage class. */
function workloadOutcome(object: KubeObject): SimulatedOutcome {
  const containers = (valueAt(object, ["spec", "template", "spec", "containers"]) ?? []) as { image?: string }[];
  return outcomeOf(object, ...containers.map(({ image }) => image), valueAt(object, ["spec", "storageClassName"]));
}

/** Simulates kubelets and workload controllers, by writing status through the API. Returns a way to stop. */
export function simulateWorkloads(cluster: Cluster): () => Promise<void> {
  const { client, clock } = cluster;
  const loops = simulations.map(({ resource, status }) => {
    const reconcile = async (key: string): Promise<undefined> => {
      const object = cache.get(key);
      if (!object || isRunLocally(object)) return;
      const { generation } = object.metadata;
      if (generation && valueAt(object, ["status", "observedGeneration"]) === generation) return;
      const next = status(object, workloadOutcome(object), timestamp(clock.now()));
      if (next) await writeStatus(client, { resource, manager }, object, next).catch(ignoreNotFound);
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
