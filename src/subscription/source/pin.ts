import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";

/** A rollback is expressed in the fields that choose a revision: an annotation, or for a chart the filter's version. */

/** By the word that `pinned-over` stores for each. */
const pinAnnotations: Record<string, string> = { commit: annotations.gitCommit, digest: annotations.ociDigest };

const pinForms = {
  commit: /^([0-9a-f]{40})$/,
  digest: /^(?:[^:@,]+@)?(sha256:[0-9a-f]{64})$/,
  version: /^[^:,]+:([^@,]+)(?:@[^,]*)?$/,
};

/** A merge patch, which also remembers what the first of several rollbacks replaced. */
export function pinPatch({ metadata, spec }: Subscription, revision: string): object {
  const [field, form] = Object.entries(pinForms).find(([, each]) => each.test(revision)) ?? [];
  if (!field || !form) {
    const message = "only a commit, an OCI artifact or a single chart can be pinned; change the source instead";
    throw new Problem("NotPinnable", message);
  }
  const stated = metadata.annotations ?? {};
  const key = pinAnnotations[field];
  const replaced = `${field} ${(key ? stated[key] : spec.packageFilter?.version) ?? ""}`;
  const replacedAnnotation = { [annotations.pinnedOver]: stated[annotations.pinnedOver] ?? replaced };
  return patchOf(field, revision.replace(form, "$1"), replacedAnnotation);
}

export function unpinPatch({ metadata }: Subscription): object {
  const [field = "", ...value] = (metadata.annotations?.[annotations.pinnedOver] ?? "").split(" ");
  return patchOf(field, value.join(" ") || null, { [annotations.pinnedOver]: null });
}

function patchOf(field: string, value: string | null, replacedAnnotation: Record<string, string | null>): object {
  if (field === "version")
    return { metadata: { annotations: replacedAnnotation }, spec: { packageFilter: { version: value } } };
  return {
    metadata: { annotations: { ...replacedAnnotation, [pinAnnotations[field] ?? annotations.gitCommit]: value } },
  };
}
