import { valueAt } from "../../api/field-path.ts";
import { annotations } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { count } from "../../api/text.ts";
import type { Health, HealthCheck } from "./health-checks.ts";
import {
  conditions,
  failed,
  healthy,
  isHook,
  progressing,
  type StatusView,
  spec,
  statusFields,
  unobserved,
} from "./health-checks.ts";

/** The health of Kubernetes' own workloads, Pods and claims. */

/** The first count that has not reached its goal, if any. */
function shortfall(status: StatusView, goal: number, counts: Record<string, string>): Health | undefined {
  if (status.field("observedGeneration") === undefined) return unobserved;
  const behind = Object.entries(counts).find(([field]) => status.count(field) < goal);
  return behind && progressing(`${status.count(behind[0])} of ${goal} replicas are ${behind[1]}`);
}

function surplus(status: StatusView, goal: number): Health | undefined {
  return status.count("replicas") > goal ? progressing("old replicas are still running") : undefined;
}

const replicasOf = (status: StatusView): number => Number(status.spec("replicas") ?? 1);

/** A workload's status does not tell Pods that are starting from Pods that crash. */
function withPods(check: HealthCheck, [all, ready] = ["replicas", "readyReplicas"]): HealthCheck {
  return {
    reads: check.reads,
    unseenByWork: "Pods that crash or cannot pull their image are not seen",
    assess(status, object) {
      const health = check.assess(status, object);
      const hasUnreadyPods = health.state === "Progressing" && status.count(ready) < status.count(all);
      return hasUnreadyPods
        ? { ...health, related: { kind: "Pod", name: `${object.kind}/${object.metadata.name}` } }
        : health;
    },
  };
}

const replicaFields = [spec("replicas"), ...statusFields("replicas", "updatedReplicas", "readyReplicas")];

export const deployment = withPods({
  reads: [
    ...replicaFields,
    spec("paused"),
    ...statusFields("availableReplicas"),
    ...conditions(["Progressing", "ReplicaFailure"], "status", "reason"),
  ],
  assess(status) {
    if (status.reason("Progressing") === "ProgressDeadlineExceeded") return failed(status.explain("Progressing"));
    const goal = replicasOf(status);
    const serving = { readyReplicas: "ready", availableReplicas: "available" };
    if (status.spec("paused")) {
      // It replaces no Pod until it is resumed, so only those that it has can be waited for.
      const lack = shortfall(status, Math.min(goal, status.count("replicas")), serving);
      return lack ? progressing(`it is paused, and ${lack.message}`) : { ...healthy, message: "it is paused" };
    }
    const lack = shortfall(status, goal, { updatedReplicas: "updated", ...serving });
    if (lack && status.holds("ReplicaFailure")) return progressing(status.explain("ReplicaFailure"));
    return lack ?? surplus(status, goal) ?? healthy;
  },
});

export const statefulSet = withPods({
  reads: [...replicaFields, spec("updateStrategy", "type"), spec("updateStrategy", "rollingUpdate", "partition")],
  assess(status) {
    const goal = replicasOf(status);
    const partition = Number(status.spec("updateStrategy", "rollingUpdate", "partition") ?? 0);
    const toUpdate = status.spec("updateStrategy", "type") === "OnDelete" ? 0 : goal - partition;
    return (
      shortfall(status, goal, { readyReplicas: "ready" }) ??
      shortfall(status, toUpdate, { updatedReplicas: "updated" }) ??
      surplus(status, goal) ??
      healthy
    );
  },
});

export const daemonSet = withPods(
  {
    reads: [
      spec("updateStrategy", "type"),
      ...statusFields("desiredNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"),
    ],
    assess(status) {
      const updated =
        status.spec("updateStrategy", "type") === "OnDelete" ? undefined : { updatedNumberScheduled: "updated" };
      const counts = { ...updated, numberReady: "ready", numberAvailable: "available" };
      return shortfall(status, status.count("desiredNumberScheduled"), counts) ?? healthy;
    },
  },
  ["currentNumberScheduled", "numberReady"],
);

export const replicaSet = withPods({
  reads: [
    spec("replicas"),
    ...statusFields("availableReplicas"),
    ...conditions(["ReplicaFailure"], "status", "reason"),
  ],
  assess(status) {
    if (status.holds("ReplicaFailure")) return failed(status.explain("ReplicaFailure"));
    return shortfall(status, replicasOf(status), { availableReplicas: "available" }) ?? healthy;
  },
});

const unfinished = progressing("it has not finished");

export const job: HealthCheck = {
  reads: [spec("suspend"), ...conditions(["Complete", "Failed"], "status", "reason")],
  assess(status, object) {
    if (status.holds("Failed")) return failed(status.explain("Failed"));
    return status.holds("Complete") || (status.spec("suspend") && !isHook(object)) ? healthy : unfinished;
  },
};

const containerLists = ["initContainerStatuses", "containerStatuses"];
const waitingReason = ["state", "waiting", "reason"];
const crashLoop = "CrashLoopBackOff";
const stuckReasons = [crashLoop, "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
/** From this many restarts on, a container that dies again is in a loop. */
export const restartsOfLoop = 3;

/** Why a container of the Pod cannot run, if one cannot. A crash counts only after `restarts` restarts. */
export function containerFailure(status: StatusView, restarts = 0): string | undefined {
  for (const container of containerLists.flatMap((list) => status.list(list))) {
    const at = (...path: string[]): unknown => valueAt(container, path);
    const [reason, restarted] = [String(at(...waitingReason)), Number(at("restartCount") ?? 0)];
    // The kubelet shows CrashLoopBackOff only between two attempts.
    const startedAt = String(at("state", "running", "startedAt") ?? "");
    const unreadySince = String(valueAt(status.condition("Ready"), ["lastTransitionTime"]) ?? "~");
    const isAnotherAttempt = at("ready") === false && status.denies("Ready") && unreadySince < startedAt;
    const isDown = isAnotherAttempt || Boolean(at("state", "terminated", "exitCode"));
    if (reason === crashLoop ? restarted >= restarts : isDown && restarted >= restartsOfLoop)
      return `its container ${at("name")} keeps crashing${restarted ? `, after ${count(restarted, "restart")}` : ""}`;
    if (reason !== crashLoop && stuckReasons.includes(reason))
      return `its container ${at("name")} cannot start: ${reason}`;
  }
  return undefined;
}

export const pod: HealthCheck = {
  reads: [
    ...statusFields("phase"),
    ...conditions(["Ready"], "status", "reason"),
    ...containerLists.flatMap((list) =>
      stuckReasons.map((equals) => ({
        list: ["status", list],
        item: { path: waitingReason, equals },
        field: ["name"],
      })),
    ),
  ],
  assess(status, object) {
    if (status.field("phase") === "Failed") return failed("the pod failed");
    if (status.field("phase") === "Succeeded") return healthy;
    const failure = containerFailure(status);
    // A failed hook is deleted or given up on, whereas the kubelet is still trying.
    if (isHook(object)) return failure ? progressing(failure) : unfinished;
    if (status.holds("Ready")) return healthy;
    return failure ? failed(failure) : progressing(status.explain("Ready"));
  },
};

function hasConsumer({ metadata }: KubeObject): boolean {
  return metadata.annotations?.["volume.kubernetes.io/selected-node"] !== undefined;
}

export const volumeClaim: HealthCheck = {
  reads: statusFields("phase"),
  unseenByWork: `its class is not seen, so if it waits for its first consumer, set ${annotations.health}: ignore`,
  assess(status, object) {
    if (status.field("phase") === "Lost") return failed("its volume is lost");
    if (status.field("phase") === "Bound") return healthy;
    if (hasConsumer(object)) return progressing("a Pod waits for it to be bound");
    const name = status.spec("volumeName") ? undefined : status.spec("storageClassName");
    return {
      ...progressing("it is not bound"),
      related: name ? { kind: "StorageClass", name: String(name) } : undefined,
    };
  },
};
