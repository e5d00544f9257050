import { annotations } from "../keys.ts";
import type { KubeObject } from "../object.ts";

/** The annotations and the condition of a ManagedCluster's import. */

export const importAnnotations = {
  /** The one namespace whose objects may stand for the cluster. */
  from: "fleetsync.io/import-from",
  /** The UID of the object that the cluster was imported from. Any other value asks for an import. */
  imported: "fleetsync.io/imported",
} as const;

export const importUnderWay = "pending";
export const importCondition = "Imported";

/** Whether a ManagedCluster points to an installer's object, by its annotation, its name or its Subscription. */
export function isTiedTo(
  { metadata }: KubeObject,
  source: { readonly namespace: string; readonly subscription: string | undefined },
): boolean {
  const { [importAnnotations.from]: named, [annotations.hostingSubscription]: own } = metadata.annotations ?? {};
  if (named !== undefined) return source.namespace === named.trim();
  return source.namespace === metadata.name || (own !== undefined && source.subscription === own);
}

export function howToAllow(name: string, namespace = "NAMESPACE"): string {
  return `if it is this cluster's, run: kubectl annotate --overwrite managedcluster ${name} ${importAnnotations.from}=${namespace}`;
}
