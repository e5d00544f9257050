import { findCondition } from "../../api/conditions.ts";
import { curatorReasons } from "../../api/curator/conditions.ts";
import { parseJobMessage } from "../../api/curator/job-message.ts";
import { jobCondition } from "../../api/curator/keys.ts";
import type { FieldPath } from "../../api/field-path.ts";
import { valueAt } from "../../api/field-path.ts";
import { helmHookAnnotation, isPaused } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";
import { argoHookTypesOf } from "../../manifest/argo-cd.ts";

/** How each kind shows its health. `kinds.ts` says which check a kind gets. */

export interface Health {
  /** `Unknown` is for an object whose controller has said nothing yet. */
  readonly state: "Healthy" | "Progressing" | "Failed" | "Unknown";
  readonly message: string;
}

interface ObjectCondition {
  type: string;
  status?: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
}

/** A field of an object, or one key of one of its conditions. */
export type StatusField = { readonly path: FieldPath } | { readonly condition: string; readonly key: string };

export interface HealthCheck {
  /** The fields that `assess` reads. An agent that only sends feedback is asked for these. */
  readonly reads: readonly StatusField[];
  assess(status: StatusView, object: KubeObject): Health;
}

export const spec = (...path: string[]): StatusField => ({ path: ["spec", ...path] });
const statusFields = (...names: string[]): StatusField[] => names.map((name) => ({ path: ["status", name] }));
export const conditions = (types: string[], ...keys: string[]): StatusField[] =>
  types.flatMap((condition) => keys.map((key) => ({ condition, key })));

export const healthy: Health = { state: "Healthy", message: "" };
export const progressing = (message: string): Health => ({ state: "Progressing", message });
export const failed = (message: string): Health => ({ state: "Failed", message });
export const unobserved = progressing("its controller has not yet seen the latest change");

export class StatusView {
  readonly #object: KubeObject;

  constructor(object: KubeObject) {
    this.#object = object;
  }

  field(name: string): unknown {
    return valueAt(this.#object, ["status", name]);
  }

  count(name: string): number {
    return Number(this.field(name) ?? 0);
  }

  spec(...path: string[]): unknown {
    return valueAt(this.#object, ["spec", ...path]);
  }

  condition(type: string): ObjectCondition | undefined {
    const conditions = this.field("conditions");
    return Array.isArray(conditions) ? findCondition(conditions.filter(Boolean), type) : undefined;
  }

  holds(type: string): boolean {
    return this.condition(type)?.status === "True";
  }

  explain(type: string): string {
    const { status, reason, message } = this.condition(type) ?? {};
    return truncate([`${type} is ${status ?? "not reported"}`, reason, message].filter(Boolean).join(": "), 300);
  }

  isStale(observedGeneration: unknown): boolean {
    return typeof observedGeneration === "number" && observedGeneration < (this.#object.metadata.generation ?? 0);
  }
}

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

const failureTypes = ["Stalled", "Degraded", "Failed"];
const successTypes = ["Ready", "Available", "Healthy"];
const standardTypes = [...failureTypes, ...successTypes, "Reconciling"];

/** For every kind that has no check of its own. */
export const standardConditions: HealthCheck = {
  reads: [
    ...conditions(standardTypes, "status", "observedGeneration", "reason"),
    ...statusFields("phase", "anyCondition"),
  ],
  assess(status) {
    if (standardTypes.some((type) => status.isStale(status.condition(type)?.observedGeneration))) return unobserved;
    const failure = failureTypes.find((type) => status.holds(type));
    if (failure) return failed(status.explain(failure));
    if (status.holds("Reconciling")) return progressing(status.explain("Reconciling"));
    const lacking = successTypes.find((type) => status.condition(type) && !status.holds(type));
    return lacking ? progressing(status.explain(lacking)) : healthy;
  },
};

/** For a kind whose status is not worth asking an agent for. */
export const withoutFeedback: HealthCheck = { ...standardConditions, reads: [] };

const replicaFields = [spec("replicas"), ...statusFields("replicas", "updatedReplicas", "readyReplicas")];

export const deployment: HealthCheck = {
  reads: [...replicaFields, ...statusFields("availableReplicas"), ...conditions(["Progressing"], "status", "reason")],
  assess(status) {
    if (status.condition("Progressing")?.reason === "ProgressDeadlineExceeded")
      return failed(status.explain("Progressing"));
    const goal = replicasOf(status);
    const counts = { updatedReplicas: "updated", readyReplicas: "ready", availableReplicas: "available" };
    return shortfall(status, goal, counts) ?? surplus(status, goal) ?? healthy;
  },
};

export const statefulSet: HealthCheck = {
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
};

export const daemonSet: HealthCheck = {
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
};

export const replicaSet: HealthCheck = {
  reads: [
    spec("replicas"),
    ...statusFields("availableReplicas"),
    ...conditions(["ReplicaFailure"], "status", "reason"),
  ],
  assess(status) {
    if (status.holds("ReplicaFailure")) return failed(status.explain("ReplicaFailure"));
    return shortfall(status, replicasOf(status), { availableReplicas: "available" }) ?? healthy;
  },
};

const unfinished = progressing("it has not finished");

/** A hook has to finish. Being ready, or suspended, is not enough. */
export function isHook(object: KubeObject): boolean {
  return object.metadata.annotations?.[helmHookAnnotation] !== undefined || argoHookTypesOf(object).length > 0;
}

export const job: HealthCheck = {
  reads: [spec("suspend"), ...conditions(["Complete", "Failed"], "status", "reason")],
  assess(status, object) {
    if (status.holds("Failed")) return failed(status.explain("Failed"));
    return status.holds("Complete") || (status.spec("suspend") && !isHook(object)) ? healthy : unfinished;
  },
};

export const pod: HealthCheck = {
  reads: [...statusFields("phase"), ...conditions(["Ready"], "status", "reason")],
  assess(status, object) {
    if (status.field("phase") === "Failed") return failed("the pod failed");
    if (isHook(object)) return status.field("phase") === "Succeeded" ? healthy : unfinished;
    return status.field("phase") === "Succeeded" || status.holds("Ready")
      ? healthy
      : progressing(status.explain("Ready"));
  },
};

export const volumeClaim: HealthCheck = {
  reads: statusFields("phase"),
  assess(status) {
    if (status.field("phase") === "Lost") return failed("its volume is lost");
    return status.field("phase") === "Bound" ? healthy : progressing("it is not bound");
  },
};

export const crd: HealthCheck = {
  reads: conditions(["NamesAccepted", "Established"], "status", "reason"),
  assess(status) {
    if (status.condition("NamesAccepted")?.status === "False") return failed(status.explain("NamesAccepted"));
    return status.holds("Established") ? healthy : progressing("it is not yet served");
  },
};

export const curator: HealthCheck = {
  reads: [spec("desiredCuration"), ...conditions([jobCondition], "status", "reason", "message")],
  assess(status) {
    const [asked, latest] = [status.spec("desiredCuration"), status.condition(jobCondition)];
    if (!latest) return asked ? unobserved : healthy;
    const message = truncate(String(latest.message ?? ""), 300);
    if (!status.holds(jobCondition)) return progressing(message);
    // A failure stays in the status until the next curation, but withdrawing an upgrade settles it.
    const isWithdrawn = parseJobMessage(message).curation === "upgrade" && asked !== "upgrade";
    return latest.reason === curatorReasons.failed && !isWithdrawn ? failed(message) : healthy;
  },
};

export const clustersUpgrade: HealthCheck = {
  reads: conditions(["Selected", "InProgress", "Complete", "Failed"], "status", "observedGeneration", "reason"),
  assess(status) {
    const selected = status.condition("Selected");
    if (!selected || status.isStale(selected.observedGeneration)) return unobserved;
    if (status.holds("Complete")) return healthy;
    if (status.holds("Failed")) return failed(status.explain("Failed"));
    return progressing(status.explain(status.holds("Selected") ? "InProgress" : "Selected"));
  },
};

export const subscription: HealthCheck = {
  reads: standardConditions.reads,
  assess(status, object) {
    if (isPaused(object)) return healthy;
    const phase = status.field("phase");
    if (!phase && !status.condition("Ready")) return unobserved;
    // OCM has several failed phases, such as PropagationFailed.
    if (String(phase).endsWith("Failed")) return failed(truncate(String(status.field("reason") ?? "it failed"), 300));
    return standardConditions.assess(status, object);
  },
};
