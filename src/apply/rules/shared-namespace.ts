import { formatFieldPath } from "../../api/field-path.ts";
import { annotations, labels } from "../../api/keys.ts";
import { type FieldSet, type KubeObject, refOf } from "../../api/object.ts";
import { isNamespace } from "./kinds.ts";

/**
 * Subscriptions may share a Namespace that they declare alike. It bears the mark of one, which writes it. When that one
 * drops it, it passes to the next as any object does that another Subscription declares.
 */

/** A Namespace's labels and annotations, by path. */
export type NamespaceSettings = ReadonlyMap<string, string>;

/** These tell one Subscription from another, and say nothing of the Namespace. */
const perSubscription: readonly string[] = [
  labels.app,
  labels.partOf,
  annotations.hostingSubscription,
  annotations.reconcileOption,
  "kubernetes.io/metadata.name",
];

/** Undefined for another kind. With `fields`, only what that set has. */
export function namespaceSettingsOf(object: KubeObject, fields?: FieldSet): NamespaceSettings | undefined {
  if (!isNamespace(refOf(object))) return undefined;
  const settings = (["labels", "annotations"] as const).flatMap((map) =>
    Object.entries(object.metadata[map] ?? {})
      .filter(([key]) => !perSubscription.includes(key) && !key.startsWith("fleetsync.io/"))
      .filter(([key]) => !fields || fields["f:metadata"]?.[`f:${map}`]?.[`f:${key}`])
      .map(([key, value]) => [pathOf(map, key), value ?? ""] as const),
  );
  return new Map(settings);
}

/** One Subscription's word on a Namespace. */
export interface NamespaceClaim {
  readonly settings: NamespaceSettings | undefined;
  /** The Subscription's own labels. It passes them on, so they are among the settings though Git does not state them. */
  readonly inherited: Readonly<Record<string, string>> | undefined;
}

/** Turns the refusal of an object that another Subscription has into none, if it is a Namespace that both declare alike. */
export function unlessShared(refusal: string, ours: NamespaceClaim, theirs: NamespaceClaim): string | undefined {
  if (!ours.settings || !theirs.settings) return refusal;
  const differing = [ours, theirs]
    .flatMap(declaredIn)
    .find((path) => ours.settings?.get(path) !== theirs.settings?.get(path));
  return differing && `${refusal}; both may declare a Namespace alike, but they differ in ${differing}`;
}

function declaredIn({ settings = new Map(), inherited = {} }: NamespaceClaim): string[] {
  const passedOn = new Map(Object.entries(inherited).map(([key, value]) => [pathOf("labels", key), value]));
  return [...settings].filter(([path, value]) => passedOn.get(path) !== value).map(([path]) => path);
}

function pathOf(map: string, key: string): string {
  return formatFieldPath(["metadata", map, key]);
}
