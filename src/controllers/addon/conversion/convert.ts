import { isDeepStrictEqual } from "node:util";
import type { ClusterManagementAddOn } from "../../../api/placement/cluster-management-add-on.ts";
import {
  defaultAddOnNamespace,
  installNamespaceAnnotation,
  type ManagedClusterAddOn,
} from "../../../api/placement/managed-cluster-add-on.ts";
import { sourceVersionOf, writtenVersionOf } from "./field-owners.ts";
import { inBothVersions, withDriver } from "./registrations.ts";

/** The merge patches after which v1alpha1 and v1beta1 clients read the same. Both are absent when they already do. */
export interface Conversion {
  readonly main?: { metadata?: object; spec?: object };
  readonly status?: object;
}

export function convertAddOn(addOn: ManagedClusterAddOn): Conversion {
  return { main: convertNamespace(addOn), status: convertStatus(addOn) };
}

function convertNamespace(addOn: ManagedClusterAddOn): Conversion["main"] {
  const alpha = addOn.spec.installNamespace || defaultAddOnNamespace;
  const beta = addOn.metadata.annotations?.[installNamespaceAnnotation] || defaultAddOnNamespace;
  if (alpha === beta) return undefined;
  const source = sourceVersionOf(
    addOn,
    ["spec", "installNamespace"],
    ["metadata", "annotations", installNamespaceAnnotation],
    alpha === defaultAddOnNamespace,
  );
  if (source === "v1beta1") return { spec: { installNamespace: beta } };
  return {
    metadata: { annotations: { [installNamespaceAnnotation]: alpha === defaultAddOnNamespace ? null : alpha } },
  };
}

function convertStatus(addOn: ManagedClusterAddOn): object | undefined {
  const status = addOn.status ?? {};
  const writtenVersion = writtenVersionOf(addOn, ["status", "registrations"]);
  const betaDriver = status.registrations?.find(({ kubeClient }) => kubeClient?.driver)?.kubeClient?.driver;
  const kubeClientDriver = (writtenVersion === "v1beta1" && betaDriver) || status.kubeClientDriver || betaDriver;
  const wanted = {
    kubeClientDriver,
    registrations: status.registrations?.map((item) =>
      withDriver(inBothVersions(item, writtenVersion), kubeClientDriver),
    ),
    // v1alpha1 repeats the desired config's name beside it.
    configReferences: status.configReferences?.map((reference) => {
      const { name, namespace } = reference.desiredConfig ?? {};
      return reference.name || !name ? reference : { ...reference, name, ...(namespace && { namespace }) };
    }),
  };
  const changed = Object.entries(wanted).filter(
    ([field, value]) => !isDeepStrictEqual(value, status[field as keyof typeof wanted]),
  );
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}

export function convertDefinition(definition: ClusterManagementAddOn): Conversion {
  return { main: convertConfigs(definition), status: convertReferences(definition) };
}

/** The name by which v1beta1 lists a supported kind of config that has no default. */
const noDefault = "__reserved_no_default__";

function convertConfigs(definition: ClusterManagementAddOn): Conversion["main"] {
  const { supportedConfigs = [], defaultConfigs = [] } = definition.spec;
  const asBeta = supportedConfigs.map(({ defaultConfig = { name: noDefault }, ...kind }) => ({
    ...kind,
    ...defaultConfig,
  }));
  if (isDeepStrictEqual(asBeta, defaultConfigs)) return undefined;
  if (sourceVersionOf(definition, ["spec", "supportedConfigs"], ["spec", "defaultConfigs"]) === "v1alpha1")
    return { spec: { defaultConfigs: orRemoved(asBeta) } };
  const asAlpha = defaultConfigs.map(({ group, resource, ...config }) => ({
    group,
    resource,
    ...(config.name !== noDefault && { defaultConfig: config }),
  }));
  return { spec: { supportedConfigs: orRemoved(asAlpha) } };
}

function convertReferences(definition: ClusterManagementAddOn): object | undefined {
  const { defaultconfigReferences: alpha = [], defaultConfigReferences: beta = [] } = definition.status ?? {};
  if (isDeepStrictEqual(alpha, beta)) return undefined;
  const source = sourceVersionOf(
    definition,
    ["status", "defaultconfigReferences"],
    ["status", "defaultConfigReferences"],
  );
  return source === "v1alpha1"
    ? { defaultConfigReferences: orRemoved(alpha) }
    : { defaultconfigReferences: orRemoved(beta) };
}

function orRemoved<T>(items: T[]): T[] | null {
  return items.length > 0 ? items : null;
}
