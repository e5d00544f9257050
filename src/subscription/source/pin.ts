import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";

/** A rollback is expressed in OCM's own fields: a commit by its annotation, and a chart by the filter's version. */

const isCommit = (revision: string): boolean => /^[0-9a-f]{40}$/.test(revision);

/** A merge patch, which also remembers what the first of several rollbacks replaced. */
export function pinPatch({ metadata, spec }: Subscription, revision: string): object {
  const version = /^[^:,]+:([^@,]+)(?:@[^,]*)?$/.exec(revision)?.[1];
  if (!isCommit(revision) && !version)
    throw new Problem("NotPinnable", "only a commit, or a single chart, can be pinned; change the source instead");
  const stated = metadata.annotations ?? {};
  const replaced = version
    ? `version ${spec.packageFilter?.version ?? ""}`
    : `commit ${stated[annotations.gitCommit] ?? ""}`;
  const replacedAnnotation = { [annotations.pinnedOver]: stated[annotations.pinnedOver] ?? replaced };
  return patchOf(version ? "version" : "commit", version ?? revision, replacedAnnotation);
}

export function unpinPatch({ metadata }: Subscription): object {
  const [field = "", ...value] = (metadata.annotations?.[annotations.pinnedOver] ?? "").split(" ");
  return patchOf(field, value.join(" ") || null, { [annotations.pinnedOver]: null });
}

function patchOf(field: string, value: string | null, replacedAnnotation: Record<string, string | null>): object {
  if (field === "version")
    return { metadata: { annotations: replacedAnnotation }, spec: { packageFilter: { version: value } } };
  return { metadata: { annotations: { ...replacedAnnotation, [annotations.gitCommit]: value } } };
}
