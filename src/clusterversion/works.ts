import { clusterRoles } from "../api/builtin.ts";
import { findCondition } from "../api/conditions.ts";
import { fullName, type KubeObject, type Resource, typeMeta } from "../api/object.ts";
import {
  type ManifestStatus,
  type ManifestWork,
  manifestWorks,
  type ResourceIdentifier,
  type WorkSpec,
} from "../api/work/manifest-work.ts";
import type { Policy } from "../apply/policy.ts";
import { markOn } from "../apply/rules/ownership.ts";

/** What the works that upgrade a cluster have in common. They use nothing that OCM's own agent lacks. */

/** On each of these works, so that one filtered watch sees them all. */
export const upgradeWorkLabel = "fleetsync.io/upgrade-work";

/** The works that change a cluster, whoever they are for. */
export const upgradingWorks = { labelSelector: `${upgradeWorkLabel} in (platform,operators)` };

export type Purpose = "platform" | "operators" | "probe";
export type Feedback = Readonly<Record<string, string | number | boolean | undefined>>;

export function upgradeWork(cluster: string, name: string, purpose: Purpose, spec: WorkSpec): ManifestWork {
  const metadata = { name, namespace: cluster, labels: { [upgradeWorkLabel]: purpose } };
  return { ...typeMeta(manifestWorks), metadata, spec };
}

/** OCM's agent gains the rules of any ClusterRole with this label, and loses them when the work takes the role away. */
export function agentRole(name: string, rules: readonly object[]): KubeObject {
  const labels = { "open-cluster-management.io/aggregate-to-work": "true" };
  return { ...typeMeta(clusterRoles), metadata: { name, labels }, rules };
}

export function identify({ group, plural }: Resource, name: string, namespace?: string): ResourceIdentifier {
  return { group, resource: plural, name, ...(namespace && { namespace }) };
}

export function feedbackRule(paths: Readonly<Record<string, string>>): {
  type: "JSONPaths";
  jsonPaths: { name: string; path: string }[];
} {
  return { type: "JSONPaths", jsonPaths: Object.entries(paths).map(([name, path]) => ({ name, path })) };
}

export function feedbackIn(manifest: ManifestStatus | undefined): Feedback {
  return Object.fromEntries(
    (manifest?.statusFeedback?.values ?? []).map(({ name, fieldValue }) => [
      name,
      fieldValue.string ?? fieldValue.integer ?? fieldValue.boolean,
    ]),
  );
}

export function textIn(feedback: Feedback, name: string): string | undefined {
  return String(feedback[name] ?? "") || undefined;
}

/** Whether the work's status is the agent's answer to its present spec. */
export function isAnswered(work: ManifestWork | undefined): work is ManifestWork {
  const applied = findCondition(work?.status?.conditions, "Applied");
  if (!work || !applied || work.metadata.deletionTimestamp) return false;
  return (applied.observedGeneration ?? work.metadata.generation) === work.metadata.generation;
}

/** Why the agent could not write a manifest, if it could not. */
export function refusalOf(manifest: ManifestStatus | undefined): string | undefined {
  const applied = findCondition(manifest?.conditions, "Applied");
  return applied?.status === "False" ? applied.message : undefined;
}

/** The owner of a work, such as `ClusterCurator east/east`. */
export function holderOf(work: ManifestWork): string {
  return describeHolder(markOn(work));
}

/** What `holderOf` gives for the works of this upgrade or curator. */
export function holderName({ kind, metadata }: KubeObject): string {
  return `${kind} ${fullName(metadata)}`;
}

function describeHolder(mark: string | undefined): string {
  return mark?.replace(":", " ") ?? "another program";
}

/**
 * The pipeline policy that makes an upgrade work a lock: its name is the same for every owner, so the first to create
 * it has the cluster.
 */
export const exclusivePolicy: Partial<Policy> = {
  refuseTakeover: async (_declared, live) => `the cluster is being upgraded by ${describeHolder(live.owner)}`,
};
