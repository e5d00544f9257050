import { valueAt } from "../../api/field-path.ts";
import { annotations } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import type { ManifestConfig, WorkSpec } from "../../api/work/manifest-work.ts";

/**
 * Two settings in a Subscription's works protect live values from an agent that cannot keep them. Each is announced by
 * an annotation on its manifest, so that our agent can set it aside. A work is thus safe whichever agent gets it.
 */

/**
 * The object may already exist with generated values that the hub does not know, so the manifest is ReadOnly until the
 * agent reports the object absent. Our agent applies it at once, and keeps the live values.
 */
export const keepGeneratedPath = ["metadata", "annotations", annotations.keepGenerated];

/**
 * OCM's agent creates an object whole, and later applies it without its ignored fields. The server then removes those
 * that only the applying manager owned, so updates use a manager that has never applied them to this object.
 */
export const fieldManagerPath = ["metadata", "annotations", annotations.fieldManager];

export const fallbackManagerPrefix = "work-agent-ignoring-";

export function keepsGenerated(body: unknown): boolean {
  return valueAt(body, keepGeneratedPath) === "true";
}

export function fieldManagerOf({ metadata }: KubeObject): string | undefined {
  const manager = metadata.annotations?.[annotations.fieldManager];
  return manager?.startsWith(fallbackManagerPrefix) ? manager : undefined;
}

/** A work's spec as our agent follows it. */
export function withoutFallbacks(spec: WorkSpec): WorkSpec {
  const marked = (spec.workload?.manifests ?? []).filter(keepsGenerated);
  const names = new Set(marked.map((body) => valueAt(body, ["metadata", "name"])));
  const follow = (config: ManifestConfig): ManifestConfig[] => {
    const { resourceIdentifier, updateStrategy } = config;
    if (updateStrategy?.type === "ReadOnly" && names.has(resourceIdentifier.name)) return [];
    const { fieldManager, ...serverSideApply } = updateStrategy?.serverSideApply ?? {};
    if (!updateStrategy || !fieldManager?.startsWith(fallbackManagerPrefix)) return [config];
    return [{ ...config, updateStrategy: { ...updateStrategy, serverSideApply } }];
  };
  return { ...spec, manifestConfigs: spec.manifestConfigs?.flatMap(follow) };
}
