import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { upstreamOf } from "../../api/promotion.ts";
import type { Subscription } from "../../api/subscription.ts";
import { entriesOf } from "../../apply/fields/managed-fields.ts";
import { markOn } from "../../apply/rules/ownership.ts";

/**
 * A rollback is expressed in the fields that choose a revision: an annotation, or for a chart the filter's version.
 * Where something else sets those fields, it is expressed in an annotation of its own, which takes priority over them.
 */

/** By the word that `pinned-over` stores for each. */
const pinAnnotations: Record<string, string> = { commit: annotations.gitCommit, digest: annotations.ociDigest };

const pinForms = {
  commit: /^([0-9a-f]{40})$/,
  digest: /^(?:[^:@,]+@)?(sha256:[0-9a-f]{64})$/,
  version: /^[^:,/]+:([^@,]+)(?:@[^,]*)?$/,
};

/** Whether the source can give this revision again. A bucket or a plain folder cannot. */
export function isPinnable(revision: string): boolean {
  return revision.split(",").every((part) => Object.values(pinForms).some((form) => form.test(part)));
}

export function isRolledBack({ metadata }: Pick<Subscription, "metadata">): boolean {
  return [annotations.pinnedRevision, annotations.pinnedOver].some((key) => metadata.annotations?.[key] !== undefined);
}

/** Whether a rollback has pinned the Subscription to another revision, which it may have yet to apply. */
export function isRolledBackFrom(subscription: Subscription, revision: string): boolean {
  if (!isRolledBack(subscription)) return false;
  const stated = subscription.metadata.annotations ?? {};
  const pinned = stated[annotations.pinnedRevision];
  if (pinned !== undefined) return pinned.trim() !== revision;
  const [field = "", form] = formOf(revision) ?? [];
  const pin = statedPin(subscription, field);
  return form !== undefined && pin !== undefined && pin !== revision.replace(form, "$1");
}

function formOf(revision: string): [field: string, form: RegExp] | undefined {
  return Object.entries(pinForms).find(([, form]) => form.test(revision));
}

function statedPin({ metadata, spec }: Subscription, field: string): string | undefined {
  const key = pinAnnotations[field];
  return key ? metadata.annotations?.[key] : spec.packageFilter?.version;
}

/** The annotation by which a Subscription stays at one revision, whatever is promoted. */
export function ownPinOf({ metadata }: Subscription): string | undefined {
  const keys = [annotations.pinnedRevision, annotations.pinnedOver, ...Object.values(pinAnnotations)];
  return keys.find((key) => metadata.annotations?.[key]?.trim());
}

/** A merge patch, which also remembers what the first of several rollbacks replaced. */
export function pinPatch(subscription: Subscription, revision: string): object {
  if (!isPinnable(revision)) {
    const message = "only a commit, an OCI artifact or charts can be pinned; change the source instead";
    throw new Problem("NotPinnable", message);
  }
  const [field, form] = formOf(revision) ?? [];
  if (!field || !form || isSetByOthers(subscription))
    return { metadata: { annotations: { [annotations.pinnedRevision]: revision } } };
  const stated = subscription.metadata.annotations ?? {};
  const replaced = `${field} ${statedPin(subscription, field) ?? ""}`;
  const replacedAnnotation = { [annotations.pinnedOver]: stated[annotations.pinnedOver] ?? replaced };
  return patchOf(field, revision.replace(form, "$1"), replacedAnnotation);
}

/** It is promoted, or is synced from Git by a parent, by Flux or by Argo CD, any of which would undo an edit. */
function isSetByOthers(subscription: Subscription): boolean {
  const isSynced = entriesOf(subscription).some(({ manager = "" }) => /^(kustomize-controller|argocd)/.test(manager));
  const isPinnedSo = ownPinOf(subscription) === annotations.pinnedRevision;
  return isSynced || isPinnedSo || Boolean(markOn(subscription) ?? upstreamOf(subscription));
}

/** A merge patch that ends a rollback, and also sets the annotations `beside`. */
export function unpinPatch({ metadata }: Subscription, beside: Record<string, string> = {}): { metadata: object } {
  const { [annotations.pinnedOver]: replaced, [annotations.pinnedRevision]: pinned } = metadata.annotations ?? {};
  const others = { ...beside, ...(pinned !== undefined && { [annotations.pinnedRevision]: null }) };
  if (replaced === undefined) return { metadata: { annotations: others } };
  const [field = "", ...value] = replaced.split(" ");
  return patchOf(field, value.join(" ") || null, { ...others, [annotations.pinnedOver]: null });
}

function patchOf(
  field: string,
  value: string | null,
  replacedAnnotation: Record<string, string | null>,
): { metadata: object; spec?: object } {
  if (field === "version")
    return { metadata: { annotations: replacedAnnotation }, spec: { packageFilter: { version: value } } };
  return {
    metadata: { annotations: { ...replacedAnnotation, [pinAnnotations[field] ?? annotations.gitCommit]: value } },
  };
}
