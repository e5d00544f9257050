import { digestOf } from "../api/json.ts";
import { listIn } from "../api/keys.ts";
import type { KubeObject } from "../api/object.ts";

/** The annotations with which manifests that were written for Argo CD say when they are to be applied. */

export const argoPrefix = "argocd.argoproj.io/";

export const argoAnnotations = {
  wave: `${argoPrefix}sync-wave`,
  hook: `${argoPrefix}hook`,
  deletePolicy: `${argoPrefix}hook-delete-policy`,
} as const;

type Annotated = { readonly metadata: Pick<KubeObject["metadata"], "annotations"> };

/** Such as `PreSync`. Empty for an object that is no hook. */
export function argoHookTypesOf({ metadata }: Annotated): string[] {
  const stated = metadata.annotations?.[argoAnnotations.hook];
  return typeof stated === "string" ? listIn(stated) : [];
}

/** Undefined if the annotation is absent or no whole number. Argo CD takes both for wave 0. */
export function syncWaveOf({ metadata }: Annotated): number | undefined {
  const text = metadata.annotations?.[argoAnnotations.wave];
  return text !== undefined && /^[-+]?\d{1,9}$/.test(text) ? Number(text) : undefined;
}

/** A name for a hook that leaves its own to the server. Two hooks may have the same `generateName`. */
export function nameForGenerated(object: unknown, generateName: unknown): string {
  const prefix = String(generateName).replace(/[.-]+$/, "");
  return `${prefix.slice(0, 40)}-${digestOf(object).slice(0, 5)}`;
}
