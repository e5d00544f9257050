import { cached } from "../../api/collections.ts";
import { valueAt } from "../../api/field-path.ts";
import { groupKind, isRecord, type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import type { Health } from "./health-checks.ts";

/**
 * A ConfigMap or a Secret that is no longer declared stays until the workloads that used it have rolled out. Until
 * then their old Pods serve, and could not start again without it. Generated names make this an everyday case.
 */

/** A declared workload, as far as this rule goes. */
export interface Workload {
  readonly ref: ObjectRef;
  /** Its declaration has been applied, and no Pod of an earlier one is needed. */
  readonly hasRolledOut: boolean;
}

/** Finds a declared workload by its `workloadId`. */
export type FindWorkload = (id: string) => Workload | undefined;

export function isConfig(ref: ObjectRef): boolean {
  return ["ConfigMap", "Secret"].includes(groupKind(ref));
}

/** How a workload is named in what is stored. */
export function workloadId(ref: ObjectRef): string {
  return `${groupKind(ref)}/${ref.namespace}/${ref.name}`;
}

/** A workload that says nothing of its Pods cannot be waited for. */
export function isRolledOut({ state }: Pick<Health, "state">): boolean {
  return state === "Healthy" || state === "Unknown";
}

/** A paused Deployment may be healthy, but its Pods are still those of an earlier declaration. */
export function isRolloutPaused(body: KubeObject | undefined): boolean {
  return valueAt(body, ["spec", "paused"]) === true;
}

const usedByBody = new WeakMap<KubeObject, string[]>();

/** The `refKey`s of the ConfigMaps and Secrets that a workload's Pods use. A Job never rolls out, so it has none. */
export function configUsedBy(ref: ObjectRef, body: KubeObject): string[] {
  const pod = valueAt(body, ["spec", "template", "spec"]);
  if (!isRecord(pod) || !pod.containers || groupKind(ref) === "Job.batch") return [];
  const keyOf = (reference: string): string => {
    const [kind = "", name = ""] = reference.split("/");
    return refKey({ group: "", kind, namespace: ref.namespace, name });
  };
  return cached(usedByBody, body, () => [...new Set(referencesIn(pod, ""))].map(keyOf));
}

/** Those of the workloads that have used an object whose old Pods may still need it. */
export function stillRollingOut(users: readonly string[] | undefined, find: FindWorkload): string[] {
  return (users ?? []).filter((id) => find(id)?.hasRolledOut === false);
}

/** Why an undeclared object that these workloads have used must stay, if it must. */
export function reasonToKeepConfig(users: readonly string[] | undefined, find: FindWorkload): string | undefined {
  const [id] = stillRollingOut(users, find);
  const ref = id && find(id)?.ref;
  return ref ? `kept until ${ref.kind} ${ref.name}, which used it, has rolled out` : undefined;
}

/** `Kind/name` of each Secret and ConfigMap that volumes, variables and the like name under `key`. */
export function referencesIn(value: unknown, key: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => referencesIn(item, key));
  if (!isRecord(value)) return key === "secretName" ? [`Secret/${value}`] : [];
  const kind = /secret/i.test(key) ? "Secret" : /configMap/i.test(key) ? "ConfigMap" : undefined;
  const own = kind && typeof value.name === "string" ? [`${kind}/${value.name}`] : [];
  return [...own, ...Object.entries(value).flatMap(([name, child]) => referencesIn(child, name))];
}
