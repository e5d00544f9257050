import type { KubeObject } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { clusterApiFinalizer, sourceSecretType } from "../../api/resource-set/keys.ts";
import type { ResourceSet, SourceRecord, SourceRef } from "../../api/resource-set/kinds.ts";
import { compileSelector, type Matcher } from "../../api/selector.ts";
import { isPausedInClusterApi } from "../../api/topology/keys.ts";
import { describeSource, type ResourceSource, type SourceContent } from "./sources.ts";

/** The pure decisions: which sets go to which Clusters, and which of their sources are due. */

function isServedByClusterApi({ metadata }: ResourceSet): boolean {
  return metadata.finalizers?.includes(clusterApiFinalizer) ?? false;
}

export function isActive(set: ResourceSet): boolean {
  return !set.metadata.deletionTimestamp && !isPausedInClusterApi(set) && !isServedByClusterApi(set);
}

/** Throws a Problem. An empty selector would otherwise reach every Cluster by accident. */
export function selectorOf(set: ResourceSet): Matcher {
  const selector = set.spec?.clusterSelector ?? {};
  if (Object.keys(selector.matchLabels ?? {}).length + (selector.matchExpressions?.length ?? 0) === 0) {
    throw new Problem("InvalidSelector", "spec.clusterSelector is empty, and selects nothing; give it matchLabels");
  }
  return compileSelector(selector, "spec.clusterSelector");
}

export function selects(set: ResourceSet, { metadata }: KubeObject): boolean {
  if (metadata.namespace !== set.metadata.namespace || metadata.deletionTimestamp) return false;
  try {
    return selectorOf(set)(metadata.labels);
  } catch {
    return false;
  }
}

export function isSameSource(a: SourceRef, b: SourceRef): boolean {
  return a.kind === b.kind && a.name === b.name;
}

export function sourceRefsOf(set: ResourceSet): SourceRef[] {
  const refs = set.spec?.resources ?? [];
  return refs.filter((ref, index) => refs.findIndex((other) => isSameSource(ref, other)) === index);
}

export interface ListedSource {
  readonly ref: SourceRef;
  readonly source: ResourceSource;
}

/** Why nothing of the set is applied anywhere. A Secret of another type was not meant to leave this cluster. */
export function refusalOf(listed: readonly ListedSource[]): string | undefined {
  const wrong = listed.find(({ source }) => source.state === "wrongType");
  return (
    wrong &&
    `${describeSource(wrong.ref)} must be of type ${sourceSecretType}; until then, nothing of this set is applied`
  );
}

export type SourceAction =
  | { readonly action: "keep" }
  | { readonly action: "report"; readonly message: string }
  | { readonly action: "apply"; readonly content: SourceContent };

export function decide(
  set: ResourceSet,
  { ref, source }: ListedSource,
  record: SourceRecord | undefined,
): SourceAction {
  if (record?.applied && set.spec?.strategy !== "Reconcile") return { action: "keep" };
  if (source.state !== "read") return { action: "report", message: `${describeSource(ref)} does not exist` };
  if (record?.applied && record.hash === source.hash) return { action: "keep" };
  if (source.fault) return { action: "report", message: `${describeSource(ref)}: ${source.fault}` };
  return { action: "apply", content: source };
}
