import { type FieldPath, valueAt } from "../../../api/field-path.ts";
import { isRecord, type KubeObject, type ObjectRef, refOf, splitApiVersion } from "../../../api/object.ts";
import type { CapiVersion } from "../../../api/topology/cluster.ts";
import type { TemplateUse } from "../../../api/topology/cluster-class.ts";

/** The paths and formats of references between objects, in each Cluster API version. */

export interface Reference extends ObjectRef {
  readonly version?: string;
}

export const refPaths = {
  infrastructure: ["spec", "infrastructureRef"],
  controlPlane: ["spec", "controlPlaneRef"],
  controlPlaneMachines: {
    v1beta1: ["spec", "machineTemplate", "infrastructureRef"],
    v1beta2: ["spec", "machineTemplate", "spec", "infrastructureRef"],
  },
  workerBootstrap: ["spec", "template", "spec", "bootstrap", "configRef"],
  workerInfrastructure: ["spec", "template", "spec", "infrastructureRef"],
} as const;

export const workerVersionPath: FieldPath = ["spec", "template", "spec", "version"];

export function referenceAt(holder: KubeObject | undefined, path: FieldPath): Reference | undefined {
  const declared = valueAt(holder, path);
  if (!isRecord(declared) || typeof declared.name !== "string" || typeof declared.kind !== "string") return undefined;
  const type = declared.apiVersion
    ? splitApiVersion(String(declared.apiVersion))
    : { group: String(declared.apiGroup ?? "") };
  return { ...type, kind: declared.kind, namespace: holder?.metadata.namespace ?? "", name: declared.name };
}

export function machineTemplateOf(controlPlane: KubeObject | undefined): Reference | undefined {
  const { v1beta1, v1beta2 } = refPaths.controlPlaneMachines;
  return referenceAt(controlPlane, v1beta2) ?? referenceAt(controlPlane, v1beta1);
}

/** What a control plane, a worker or a MachineSet makes its machines from. */
export function machineSourcesOf(holder: KubeObject | undefined): Reference[] {
  const ofWorker = [refPaths.workerBootstrap, refPaths.workerInfrastructure].map((path) => referenceAt(holder, path));
  return [machineTemplateOf(holder), ...ofWorker].filter((reference) => reference !== undefined);
}

export function referenceTo(object: KubeObject, capiVersion: CapiVersion): Record<string, string> {
  const { group, kind, namespace, name } = refOf(object);
  return capiVersion === "v1beta2"
    ? { apiGroup: group, kind, name }
    : { apiVersion: object.apiVersion, kind, name, namespace };
}

export function typeOf({ apiVersion, kind }: TemplateUse): { group: string; version: string; kind: string } {
  return { ...splitApiVersion(apiVersion), kind };
}

export function instanceTypeOf(use: TemplateUse): { group: string; version: string; kind: string } {
  return { ...typeOf(use), kind: use.kind.replace(/Template$/, "") };
}

export function templateRefOf(use: TemplateUse): Reference {
  return { ...typeOf(use), namespace: use.namespace, name: use.name };
}
