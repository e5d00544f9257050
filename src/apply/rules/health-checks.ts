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
  /** The object's own status does not tell all, and this related object may say more. See `related-health.ts`. */
  readonly related?: { readonly kind: "Pod" | "StorageClass" | "ClusterServiceVersion"; readonly name: string };
}

interface ObjectCondition {
  type: string;
  status?: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
}

/** A field of an object, one key of one of its conditions, or one field of one item of another list. */
export type StatusField =
  | { readonly path: FieldPath }
  | { readonly condition: string; readonly key: string }
  | { readonly list: FieldPath; readonly item: ListItem; readonly field: FieldPath };

/** The first item, or the one that has this value. */
export type ListItem = "first" | { readonly path: FieldPath; readonly equals: string };

export interface HealthCheck {
  /** The fields that `assess` reads. An agent that only sends feedback is asked for these. */
  readonly reads: readonly StatusField[];
  /** It would misjudge with fewer, so a work that was written without some of them is given them. */
  readonly needsEveryField?: true;
  /** What only a related object shows. By ManifestWork none is seen, so this is added to a Progressing message. */
  readonly unseenByWork?: string;
  assess(status: StatusView, object: KubeObject): Health;
}

export const spec = (...path: string[]): StatusField => ({ path: ["spec", ...path] });
export const statusFields = (...names: string[]): StatusField[] => names.map((name) => ({ path: ["status", name] }));
export const conditions = (types: string[], ...keys: string[]): StatusField[] =>
  types.flatMap((condition) => keys.map((key) => ({ condition, key })));

/** No object has this field. In feedback it stands for a status that holds only conditions which were not asked for. */
export const anyCondition = { path: ["status", "anyCondition"] };

export const healthy: Health = { state: "Healthy", message: "" };
export const progressing = (message: string): Health => ({ state: "Progressing", message });
export const failed = (message: string): Health => ({ state: "Failed", message });
export const unknown = (message: string): Health => ({ state: "Unknown", message });
export const unobserved = progressing("its controller has not yet seen the latest change");

export class StatusView {
  readonly #object: KubeObject;

  constructor(object: KubeObject) {
    this.#object = object;
  }

  field(...path: string[]): unknown {
    return valueAt(this.#object, ["status", ...path]);
  }

  list(...path: string[]): unknown[] {
    const items = this.field(...path);
    return Array.isArray(items) ? items : [];
  }

  count(name: string): number {
    return Number(this.field(name) ?? 0);
  }

  spec(...path: string[]): unknown {
    return valueAt(this.#object, ["spec", ...path]);
  }

  condition(type: string): ObjectCondition | undefined {
    return findCondition(this.list("conditions").filter(Boolean) as ObjectCondition[], type);
  }

  holds(type: string): boolean {
    return this.condition(type)?.status === "True";
  }

  denies(type: string): boolean {
    return this.condition(type)?.status === "False";
  }

  reason(type: string): string {
    return String(this.condition(type)?.reason ?? "");
  }

  explain(type: string): string {
    const { status, reason, message } = this.condition(type) ?? {};
    return truncate([`${type} is ${status ?? "not reported"}`, reason, message].filter(Boolean).join(": "), 300);
  }

  /** Some controllers, such as that of Argo Rollouts, write the generation as text. */
  isStale(observedGeneration: unknown): boolean {
    const isNumber = typeof observedGeneration === "string" && /^\d+$/.test(observedGeneration);
    const seen = isNumber ? Number(observedGeneration) : observedGeneration;
    return typeof seen === "number" && seen < (this.#object.metadata.generation ?? 0);
  }

  isStaleCondition(type: string): boolean {
    return this.isStale(this.condition(type)?.observedGeneration);
  }
}

const failureTypes = ["Stalled", "Degraded", "Failed"];
const successTypes = ["Ready", "Available", "Healthy"];
const standardTypes = [...failureTypes, ...successTypes, "Reconciling"];

/** For every kind that has no check of its own. */
export const standardConditions: HealthCheck = {
  reads: [
    ...conditions(standardTypes, "status", "observedGeneration", "reason"),
    ...statusFields("phase"),
    anyCondition,
  ],
  assess(status) {
    if (standardTypes.some((type) => status.isStaleCondition(type))) return unobserved;
    const failure = failureTypes.find((type) => status.holds(type));
    if (failure) return failed(status.explain(failure));
    if (status.holds("Reconciling")) return progressing(status.explain("Reconciling"));
    const lacking = successTypes.find((type) => status.condition(type) && !status.holds(type));
    return lacking ? progressing(status.explain(lacking)) : healthy;
  },
};

/** For a kind whose status is not worth asking an agent for. */
export const withoutFeedback: HealthCheck = { ...standardConditions, reads: [] };

/** A hook has to finish. Being ready, or suspended, is not enough. */
export function isHook(object: KubeObject): boolean {
  return object.metadata.annotations?.[helmHookAnnotation] !== undefined || argoHookTypesOf(object).length > 0;
}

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
