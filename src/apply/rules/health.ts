import { findCondition } from "../../api/conditions.ts";
import { jobCondition } from "../../api/curator/cluster-curator.ts";
import { curatorReasons } from "../../api/curator/findings.ts";
import { valueAt } from "../../api/field-path.ts";
import { annotations, isPaused } from "../../api/keys.ts";
import { groupKind, type KubeObject, refOf } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";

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

export const healthy: Health = { state: "Healthy", message: "" };
const progressing = (message: string): Health => ({ state: "Progressing", message });
const broken = (message: string): Health => ({ state: "Failed", message });
const unobserved = progressing("its controller has not yet seen the latest change");

/** Judges an object by its own status. `expectsConditions` says that the kind's schema has `status.conditions`. */
export function healthOf(object: KubeObject, expectsConditions: boolean): Health {
  if (object.metadata.annotations?.[annotations.health] === "ignore") return healthy;
  if (object.metadata.deletionTimestamp) return progressing("it is being deleted");
  const judge = judges[groupKind(refOf(object))];
  const status = new StatusView(object);
  if (status.isStale(valueAt(object, ["status", "observedGeneration"]))) return unobserved;
  if (judge) return judge(status, object);
  if (expectsConditions && Object.keys(object.status ?? {}).length === 0) {
    return { state: "Unknown", message: `it has no status yet; if it never will, set ${annotations.health}: ignore` };
  }
  return byStandardConditions(status);
}

/** A custom kind's schema says whether silence means "nothing to report" or "not yet reconciled". */
export function expectsConditions(crd: KubeObject, version: string): boolean {
  const versions = valueAt(crd, ["spec", "versions"]);
  const served = Array.isArray(versions) ? versions.find((each) => each?.name === version) : undefined;
  const status = valueAt(served, ["schema", "openAPIV3Schema", "properties", "status"]);
  return valueAt(status, ["properties", "conditions"]) !== undefined;
}

class StatusView {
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

function byStandardConditions(status: StatusView): Health {
  const bad = ["Stalled", "Degraded", "Failed"];
  const good = ["Ready", "Available", "Healthy"];
  if ([...bad, ...good, "Reconciling"].some((type) => status.isStale(status.condition(type)?.observedGeneration))) {
    return unobserved;
  }
  const failure = bad.find((type) => status.holds(type));
  if (failure) return broken(status.explain(failure));
  if (status.holds("Reconciling")) return progressing(status.explain("Reconciling"));
  const lacking = good.find((type) => status.condition(type) && !status.holds(type));
  return lacking ? progressing(status.explain(lacking)) : healthy;
}

const judges: Record<string, (status: StatusView, object: KubeObject) => Health> = {
  "Deployment.apps": (status) => {
    if (status.condition("Progressing")?.reason === "ProgressDeadlineExceeded")
      return broken(status.explain("Progressing"));
    const goal = replicasOf(status);
    const counts = { updatedReplicas: "updated", readyReplicas: "ready", availableReplicas: "available" };
    return shortfall(status, goal, counts) ?? surplus(status, goal) ?? healthy;
  },
  "StatefulSet.apps": (status) => {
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
  "DaemonSet.apps": (status) => {
    const updated =
      status.spec("updateStrategy", "type") === "OnDelete" ? undefined : { updatedNumberScheduled: "updated" };
    const counts = { ...updated, numberReady: "ready", numberAvailable: "available" };
    return shortfall(status, status.count("desiredNumberScheduled"), counts) ?? healthy;
  },
  "ReplicaSet.apps": (status) =>
    status.holds("ReplicaFailure")
      ? broken(status.explain("ReplicaFailure"))
      : (shortfall(status, replicasOf(status), { availableReplicas: "available" }) ?? healthy),
  "Job.batch": (status) => {
    if (status.holds("Failed")) return broken(status.explain("Failed"));
    return status.holds("Complete") || status.spec("suspend") ? healthy : progressing("it has not finished");
  },
  Pod: (status) => {
    if (status.field("phase") === "Failed") return broken("the pod failed");
    return status.field("phase") === "Succeeded" || status.holds("Ready")
      ? healthy
      : progressing(status.explain("Ready"));
  },
  PersistentVolumeClaim: (status) => {
    if (status.field("phase") === "Lost") return broken("its volume is lost");
    return status.field("phase") === "Bound" ? healthy : progressing("it is not bound");
  },
  "CustomResourceDefinition.apiextensions.k8s.io": (status) => {
    if (status.condition("NamesAccepted")?.status === "False") return broken(status.explain("NamesAccepted"));
    return status.holds("Established") ? healthy : progressing("it is not yet served");
  },
  "ClusterCurator.cluster.open-cluster-management.io": (status) => {
    const [asked, latest] = [status.spec("desiredCuration"), status.condition(jobCondition)];
    if (!latest) return asked ? unobserved : healthy;
    const message = truncate(String(latest.message ?? ""), 300);
    if (!status.holds(jobCondition)) return progressing(message);
    // A failure stays in the status until the next curation, but withdrawing an upgrade settles it.
    const isWithdrawn = message.includes("DesiredCuration: upgrade") && asked !== "upgrade";
    return latest.reason === curatorReasons.failed && !isWithdrawn ? broken(message) : healthy;
  },
  "ManagedClustersUpgrade.cluster.open-cluster-management-extension.io": (status) => {
    const selected = status.condition("Selected");
    if (!selected || status.isStale(selected.observedGeneration)) return unobserved;
    if (status.holds("Complete")) return healthy;
    if (status.holds("Failed")) return broken(status.explain("Failed"));
    return progressing(status.explain(status.holds("Selected") ? "InProgress" : "Selected"));
  },
  "Subscription.apps.open-cluster-management.io": (status, object) => {
    if (isPaused(object)) return healthy;
    if (!status.field("phase") && !status.condition("Ready")) return unobserved;
    if (String(status.field("phase")).endsWith("Failed"))
      return broken(truncate(String(status.field("reason") ?? "it failed"), 300));
    return byStandardConditions(status);
  },
};
