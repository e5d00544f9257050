import type { KubeObject, Resource, ResourceOf } from "./object.ts";

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

export interface CustomResourceDefinition extends KubeObject {
  spec: { group: string; scope: string; names: { kind: string; plural: string }; [field: string]: unknown };
}

function core(kind: string, plural: string, namespaced = true): Resource {
  return { group: "", version: "v1", kind, plural, namespaced };
}

export const namespaces: ResourceOf<KubeObject> = core("Namespace", "namespaces", false);
export const secrets: ResourceOf<Secret> = core("Secret", "secrets");
export const configMaps: ResourceOf<ConfigMap> = core("ConfigMap", "configmaps");
export const events: ResourceOf<KubeObject> = core("Event", "events");

export const customResourceDefinitions: ResourceOf<CustomResourceDefinition> = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};
