import { type FieldPath, formatFieldPath, parseFieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import { isRecord } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { anyCluster, type RenderSpec } from "./render-spec.ts";

/** One change that a Subscription asks for. A null value removes the field. */
export interface Override {
  /** Where the Subscription states it, for messages. They never show the value. */
  readonly field: string;
  readonly path: FieldPath;
  readonly value: unknown;
}

export interface PackageOverrides {
  readonly field: string;
  readonly name: string;
  readonly alias: string | undefined;
  readonly overrides: readonly Override[];
}

type Spec = NonNullable<RenderSpec["subscription"]>["spec"];

export function badOverride(field: string, message: string): Problem {
  return new Problem("InvalidSubscription", `${field}: ${message}`);
}

export function namesKustomization(packageName: string): boolean {
  return /^kustomization$|(^|\/)kustomization\.ya?ml$/.test(packageName);
}

export function packageOverridesOf({ packageOverrides = [] }: Spec): PackageOverrides[] {
  return packageOverrides.map(({ packageName, packageAlias, packageOverrides: entries = [] }, index) => {
    const field = `spec.packageOverrides[${index}]`;
    const overrides = parse(entries, `${field}.packageOverrides`, namesKustomization(packageName));
    return { field, name: packageName, alias: packageAlias || undefined, overrides };
  });
}

/** Only the first entry that names the cluster counts. */
export function clusterOverridesOf({ overrides = [] }: Spec, cluster = "local-cluster"): Override[] {
  const index = overrides.findIndex(({ clusterName }) => clusterName === anyCluster || clusterName === cluster);
  return parse(overrides[index]?.clusterOverrides ?? [], `spec.overrides[${index}].clusterOverrides`, false);
}

function parse(entries: readonly Record<string, unknown>[], list: string, ignoresPath: boolean): Override[] {
  return entries.map(({ path: text, value }, index) => {
    const field = `${list}[${index}]`;
    if (value === undefined)
      throw badOverride(
        field,
        "value is missing; add it. If it is null, use kubectl apply --server-side, as client-side apply drops a null",
      );
    if (ignoresPath) return { field, path: [], value };
    const path = typeof text === "string" ? parseFieldPath(text) : [""];
    if (path.some((key) => !key || /[[\]]/.test(key)) || path[0]?.startsWith("/")) {
      throw badOverride(field, "path must be keys joined by dots, such as spec.replicas, without list indexes");
    }
    return { field, path, value };
  });
}

/** Throws a Problem if a path leads through something that is no map. */
export function applyOverrides<T>(target: T, overrides: readonly Override[]): T {
  return overrides.reduce((result, { field, path, value }) => {
    for (let length = 1; length < path.length; length++) {
      const parent = path.slice(0, length);
      if (!isRecord(valueAt(result, parent) ?? {})) {
        throw badOverride(
          field,
          `${formatFieldPath(parent)} is not a map; end the path there and give its whole value`,
        );
      }
    }
    return withValueAt(result, path, value ?? undefined);
  }, target);
}
