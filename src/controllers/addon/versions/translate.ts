import { isDeepStrictEqual } from "node:util";
import type { ClusterManagementAddOn } from "../../../api/placement/cluster-management-add-on.ts";
import {
  defaultAddOnNamespace,
  installNamespaceAnnotation,
  type ManagedClusterAddOn,
} from "../../../api/placement/managed-cluster-add-on.ts";
import { authorOf, prevailing } from "./authorship.ts";
import { inBothSpellings, withDriver } from "./registrations.ts";

/** The merge patches after which v1alpha1 and v1beta1 clients read the same. Both are absent when they already do. */
export interface Translation {
  readonly main?: { metadata?: object; spec?: object };
  readonly status?: object;
}

export function translateAddOn(addOn: ManagedClusterAddOn): Translation {
  return { main: translateNamespace(addOn), status: translateStatus(addOn) };
}

function translateNamespace(addOn: ManagedClusterAddOn): Translation["main"] {
  const alpha = addOn.spec.installNamespace || defaultAddOnNamespace;
  const beta = addOn.metadata.annotations?.[installNamespaceAnnotation] || defaultAddOnNamespace;
  if (alpha === beta) return undefined;
  const source = prevailing(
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

function translateStatus(addOn: ManagedClusterAddOn): object | undefined {
  const status = addOn.status ?? {};
  const author = authorOf(addOn, ["status", "registrations"]);
  const betaDriver = status.registrations?.find(({ kubeClient }) => kubeClient?.driver)?.kubeClient?.driver;
  const kubeClientDriver = (author === "v1beta1" && betaDriver) || status.kubeClientDriver || betaDriver;
  const wanted = {
    kubeClientDriver,
    registrations: status.registrations?.map((item) => withDriver(inBothSpellings(item, author), kubeClientDriver)),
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

export function translateDefinition(definition: ClusterManagementAddOn): Translation {
  return { main: translateConfigs(definition), status: translateReferences(definition) };
}

/** The name by which v1beta1 lists a supported kind of config that has no default. */
const noDefault = "__reserved_no_default__";

function translateConfigs(definition: ClusterManagementAddOn): Translation["main"] {
  const { supportedConfigs = [], defaultConfigs = [] } = definition.spec;
  const asBeta = supportedConfigs.map(({ defaultConfig = { name: noDefault }, ...kind }) => ({
    ...kind,
    ...defaultConfig,
  }));
  if (isDeepStrictEqual(asBeta, defaultConfigs)) return undefined;
  if (prevailing(definition, ["spec", "supportedConfigs"], ["spec", "defaultConfigs"]) === "v1alpha1")
    return { spec: { defaultConfigs: orRemoved(asBeta) } };
  const asAlpha = defaultConfigs.map(({ group, resource, ...config }) => ({
    group,
    resource,
    ...(config.name !== noDefault && { defaultConfig: config }),
  }));
  return { spec: { supportedConfigs: orRemoved(asAlpha) } };
}

function translateReferences(definition: ClusterManagementAddOn): object | undefined {
  const { defaultconfigReferences: alpha = [], defaultConfigReferences: beta = [] } = definition.status ?? {};
  if (isDeepStrictEqual(alpha, beta)) return undefined;
  const source = prevailing(definition, ["status", "defaultconfigReferences"], ["status", "defaultConfigReferences"]);
  return source === "v1alpha1"
    ? { defaultConfigReferences: orRemoved(alpha) }
    : { defaultconfigReferences: orRemoved(beta) };
}

function orRemoved<T>(items: T[]): T[] | null {
  return items.length > 0 ? items : null;
}
