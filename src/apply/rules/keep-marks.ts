import { annotations, listIn } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";

/** The annotations that mean do-not-delete, with the values that do: OCM's, Helm's, Flux's and Argo CD's. */
export const keepMarks: Readonly<Record<string, readonly string[]>> = {
  [annotations.doNotDelete]: ["true"],
  "helm.sh/resource-policy": ["keep"],
  "kustomize.toolkit.fluxcd.io/prune": ["disabled"],
  "argocd.argoproj.io/sync-options": ["prune=false", "delete=false"],
};

const marks = Object.entries(keepMarks);

export function hasKeepMark({ metadata: { annotations: stated = {} } }: KubeObject): boolean {
  return marks.some(
    ([key, values]) => stated?.[key] && listIn(String(stated[key]).toLowerCase()).some((item) => values.includes(item)),
  );
}
