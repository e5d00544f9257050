import { findCondition } from "../../api/conditions.ts";
import { groupKind } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import { truncate } from "../../api/text.ts";
import type { ManifestStatus, ManifestWork } from "../../api/work/manifest-work.ts";
import { withoutConfidential } from "../rules/confidential.ts";
import type { HealthRules } from "../rules/custom-health.ts";
import type { Health } from "../rules/health-checks.ts";
import { keepsGenerated } from "./fallbacks.ts";
import { type FeedbackContext, feedbackText, healthFrom, uidFeedback } from "./feedback.ts";
import type { RemoteKind } from "./remote-kind.ts";
import type { WorkManifest } from "./work-manifest.ts";

/** Reads what an agent, ours or OCM's, says of a work's objects. */

/** What keeps one object from being applied and healthy. */
export interface ObjectStatus {
  readonly state: "Pending" | "Rejected" | Exclude<Health["state"], "Healthy">;
  readonly message: string;
  /** Present if the hub, and not the agent, has rejected it. */
  readonly reason?: Reason;
}

/** What the hub must know of a live object to write its manifest again. */
export interface ObjectFacts {
  readonly uid?: string;
  /** The agent will never apply this manifest again. */
  readonly isComplete?: boolean;
  /** The object is absent, and the agent will not create it from the work as it is. */
  readonly needsResend?: boolean;
}

type Reading = ObjectFacts & { readonly status?: ObjectStatus };

export const pending: ObjectStatus = { state: "Pending", message: "the agent has not yet applied it" };

const missing: ObjectStatus = {
  state: "Progressing",
  message: "it is missing from the cluster; OCM's agent creates it again within 6 minutes, or when its work changes",
};

const holdsUnknownValues: ObjectStatus = {
  state: "Rejected",
  reason: "GeneratedValueLost",
  message:
    "it is left as it is, since this agent would replace the generated values that it already has; " +
    "set them through the chart's values, or run fleetsync's current agent",
};

const earlierRun: ObjectStatus = { state: "Progressing", message: "it runs once its earlier run has been deleted" };

/** Undefined until the agent reports on this generation. */
export function readReport(
  { metadata, status }: ManifestWork,
  manifests: ReadonlyMap<string, WorkManifest>,
  rules: HealthRules,
  /** By `groupKind`: the kinds for which the work asks too little. */
  lacking: ReadonlySet<string>,
): { unready: Map<string, ObjectStatus>; facts: Map<string, ObjectFacts> } | undefined {
  const applied = findCondition(status?.conditions, "Applied");
  // OCM's agent reports on no later generation of a work that is Complete.
  const isComplete = findCondition(status?.conditions, "Complete")?.status === "True";
  if (!applied || (applied.observedGeneration !== metadata.generation && !isComplete)) return undefined;
  const reports = new Map(status?.resourceStatus?.manifests?.map((each) => [each.resourceMeta.ordinal, each]));
  const unready = new Map<string, ObjectStatus>();
  const facts = new Map<string, ObjectFacts>();
  for (const [ordinal, manifest] of [...manifests.values()].entries()) {
    const context = { rules, isLacking: lacking.has(groupKind(manifest.ref)) };
    const { status: objectStatus, ...found } = readManifest(manifest, reports.get(ordinal), context);
    if (objectStatus) unready.set(manifest.key, objectStatus);
    if (Object.values(found).some(Boolean)) facts.set(manifest.key, found);
  }
  // As when the work as a whole is refused, or an object that left it cannot be deleted.
  const [first] = manifests.keys();
  const isUnexplained = applied.status === "False" && ![...unready.values()].some(({ state }) => state === "Rejected");
  if (first && isUnexplained && !isComplete)
    unready.set(first, { state: "Rejected", message: truncate(applied.message, 500) });
  return { unready, facts };
}

function readManifest(manifest: WorkManifest, report: ManifestStatus | undefined, context: FeedbackContext): Reading {
  const applied = findCondition(report?.conditions, "Applied");
  if (!report || !applied) return { status: pending };
  const available = findCondition(report.conditions, "Available")?.status;
  const values = report.statusFeedback?.values ?? [];
  const synced = findCondition(report.conditions, "StatusFeedbackSynced");
  const failure = synced?.status === "False" ? synced.message : undefined;
  const { state, message } = healthFrom(manifest, values, { ...context, failure });
  const health = state === "Healthy" ? undefined : { state, message };
  const isProbed = keepsGenerated(manifest.body) && applied.reason !== "AppliedManifestKeepingGeneratedValues";

  if (findCondition(report.conditions, "Complete")?.status === "True") {
    // Complete stays when the manifest changes, so it may be of an earlier run. Some agents drop a deleted Job's feedback.
    const digest = feedbackText(values, "digest");
    if (digest === undefined || digest === manifest.digest)
      return { isComplete: true, status: state === "Failed" ? health : undefined };
    return { isComplete: true, needsResend: available === "False", status: earlierRun };
  }

  // OCM's agent keeps the feedback of an object that has been deleted.
  const uid = available === "True" ? feedbackText(values, uidFeedback.name) : undefined;
  const rejection = rejectionOf(manifest, report);
  if (rejection) return { uid, status: rejection };
  if (isProbed)
    return available === "True"
      ? { status: holdsUnknownValues }
      : { status: pending, needsResend: available === "False" };
  return { uid, status: available === "False" ? missing : health };
}

function rejectionOf(
  { kind, body }: WorkManifest,
  { conditions, resourceMeta: { resource } }: ManifestStatus,
): ObjectStatus | undefined {
  const { status, message: reported = "" } = findCondition(conditions, "Applied") ?? {};
  const message = withoutConfidential(reported, body);
  if (status !== "True")
    return { state: "Rejected", message: truncate(message.replace(/^Failed to apply manifest: /, ""), 500) };
  if (!resource || kind.plurals.includes(resource)) return undefined;
  return {
    state: "Rejected",
    reason: "ApplyFailed",
    message: `the hub does not know that its kind is served as "${resource}"; add the CRD to this Subscription or to the hub`,
  };
}

/**
 * An agent reports a cluster-scoped object with its resource and no namespace, whatever the manifest states. Once the
 * hub has acted on that, the work's own record of the kind says the same.
 */
export function readClusterScopedKinds(
  { status }: ManifestWork,
  kinds: Readonly<Record<string, RemoteKind>>,
): string[] {
  const reported = new Set(
    status?.resourceStatus?.manifests?.flatMap(({ resourceMeta: { group = "", kind = "", resource, namespace } }) =>
      resource && !namespace ? [groupKind({ group, kind })] : [],
    ),
  );
  return Object.entries(kinds).flatMap(([name, { namespaced }]) => ((namespaced ?? !reported.has(name)) ? [] : [name]));
}
