import { createHash } from "node:crypto";
import { formatFieldPath, withValueAt } from "../../../api/field-path.ts";
import { isRecord } from "../../../api/object.ts";
import { compileChartRange } from "../../../channel/helm/chart-versions.ts";
import { Version } from "../../../manifest/helm-version.ts";
import { parseMap } from "../builder/inputs.ts";
import { applyOverrides, badOverride } from "../overrides.ts";
import type { Transform } from "../transform.ts";

/** How a Subscription wants one chart rendered. */
export interface ChartRelease {
  readonly name: string;
  /** Absent when rendering for no Subscription in particular. */
  readonly namespace: string | undefined;
  readonly values: Record<string, unknown>;
  /** Default: install. */
  readonly event?: "install" | "upgrade";
}

/** A label selector sees each of a chart's keywords as a label with the value "true". */
export function isChosen(metadata: Record<string, unknown>, { subscription, matchesLabels }: Transform): boolean {
  const { name, keywords } = metadata;
  const range = subscription?.spec.packageFilter?.version?.trim();
  const version = Version.parse(String(metadata.version));
  if (range && version && !compileChartRange(range)(version)) return false;
  const asLabels = Object.fromEntries((Array.isArray(keywords) ? keywords : []).map((keyword) => [keyword, "true"]));
  return (subscription?.spec.name || name) === name && matchesLabels(asLabels);
}

/** Overrides are written for OCM's HelmRelease object, whose `spec` holds the values. */
export function releaseOf(
  chart: string,
  { subscription, packages, clusterOverrides }: Transform,
  targetNamespace?: string,
): ChartRelease {
  const own = packages.filter(({ name }) => name === chart);
  let namespace = targetNamespace ?? subscription?.namespace;
  let release: { spec: unknown } = { spec: {} };

  for (const override of [...own.flatMap(({ overrides }) => overrides), ...clusterOverrides]) {
    const { field, path, value } = override;
    if (formatFieldPath(path) === "metadata.namespace") {
      if (typeof value !== "string" || !/^[a-z0-9][a-z0-9-]{0,62}$/.test(value))
        throw badOverride(field, "value must be the name of a namespace");
      namespace = value;
    } else if (path[0] === "spec") {
      const parsed =
        path.length === 1 && typeof value === "string" ? parseMap(Buffer.from(value), `${field}.value`) : value;
      // To Helm a null removes one of the chart's defaults, so it is passed on.
      release = withValueAt(applyOverrides(release, [override]), path, parsed);
      if (!isRecord(release.spec)) throw badOverride(field, "value must be a map of the chart's values");
    } else if (!clusterOverrides.includes(override)) {
      throw badOverride(field, "a chart's values are under spec; make the path spec, or one such as spec.replicas");
    }
  }

  const aliased = own.find(({ alias }) => alias);
  if (aliased && !/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/.test(aliased.alias as string))
    throw badOverride(aliased.field, "packageAlias must be lower-case letters, digits and dashes");
  const name = shortened(aliased?.alias ?? chart.toLowerCase().replace(/[^a-z0-9.-]/g, "-"));
  return { name, namespace, values: release.spec as Record<string, unknown> };
}

/** As OCM shortens it, so that an existing release keeps its objects' names. */
function shortened(name: string): string {
  return name.length > 31 ? `${name.slice(0, 25)}-${createHash("sha1").update(name).digest("hex").slice(0, 5)}` : name;
}
