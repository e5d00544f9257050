import { z } from "zod";
import type { KubeObject } from "../object.ts";
import { anyObject } from "../schema.ts";
import { type WorkerList, workerLists } from "./cluster.ts";
import { invalidObject, parseSpec } from "./parse.ts";
import { type MachineSettings, type Metadata, metadata, settingsOf, settingsSchema } from "./settings.ts";

const reference = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  name: z.string().min(1),
  namespace: z.string().optional(),
});
const slot = z.object({ ref: reference, templateRef: reference }).partial();
const naming = z.object({ template: z.string().optional() }).optional();
const named = { naming, namingStrategy: naming };
const workerTemplates = z.object({ metadata, bootstrap: slot, infrastructure: slot }).partial();

const workerClasses = z
  .array(
    settingsSchema.extend({
      class: z.string(),
      template: workerTemplates.optional(),
      ...workerTemplates.shape,
      ...named,
    }),
  )
  .optional();

const classNames = z.object({ names: z.array(z.string()).optional() }).optional();

const selector = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  matchResources: z.object({
    infrastructureCluster: z.boolean().optional(),
    controlPlane: z.boolean().optional(),
    machineDeploymentClass: classNames,
    machinePoolClass: classNames,
  }),
});

const operation = z.object({
  op: z.enum(["add", "replace", "remove"]),
  path: z.string(),
  value: z.unknown().optional(),
  valueFrom: z.object({ variable: z.string(), template: z.string() }).partial().optional(),
});

const patch = z.object({
  name: z.string().min(1),
  enabledIf: z.string().optional(),
  external: anyObject.optional(),
  definitions: z.array(z.object({ selector, jsonPatches: z.array(operation) })).optional(),
});

const variable = z.object({
  name: z.string().min(1),
  required: z.boolean().optional(),
  schema: z.object({ openAPIV3Schema: anyObject }),
});

const spec = z.object({
  infrastructure: slot.extend({ naming }),
  infrastructureNamingStrategy: naming,
  controlPlane: settingsSchema.extend({ ...slot.shape, ...named, machineInfrastructure: slot.optional() }),
  workers: z.object({ machineDeployments: workerClasses, machinePools: workerClasses }).optional(),
  variables: z.array(variable).optional(),
  patches: z.array(patch).optional(),
  kubernetesVersions: z.array(z.string()).optional(),
});

export type Patch = z.output<typeof patch>;
export type PatchSelector = z.output<typeof selector>;
export type PatchOperation = z.output<typeof operation>;
export type VariableDefinition = z.output<typeof variable>;

/** A reference to a template, with its role in the class. */
export interface TemplateUse extends Required<z.output<typeof reference>> {
  readonly field: string;
  readonly holder: "infrastructureCluster" | "controlPlane" | WorkerList;
  readonly workerClass?: string;
}

export interface MachineGroupClass {
  readonly metadata: Metadata;
  readonly settings: MachineSettings;
  readonly naming: string | undefined;
}

export interface WorkerClass extends MachineGroupClass {
  readonly list: WorkerList;
  readonly name: string;
  readonly bootstrap: TemplateUse;
  readonly infrastructure: TemplateUse;
}

export interface ClusterClass {
  readonly object: KubeObject;
  readonly infrastructure: { readonly template: TemplateUse; readonly naming: string | undefined };
  readonly controlPlane: MachineGroupClass & {
    readonly template: TemplateUse;
    readonly machines: TemplateUse | undefined;
  };
  readonly workers: readonly WorkerClass[];
  readonly templates: readonly TemplateUse[];
  readonly variables: readonly VariableDefinition[];
  readonly patches: readonly Patch[];
  readonly kubernetesVersions: readonly string[];
}

/** Reads either version. Throws a Problem if the class is malformed. */
export function readClusterClass(object: KubeObject): ClusterClass {
  const declared = parseSpec(spec, object);
  const templates: TemplateUse[] = [];
  const use = (
    at: z.output<typeof slot> | undefined,
    field: string,
    holder: TemplateUse["holder"],
    workerClass?: string,
  ): TemplateUse => {
    const ref = at?.templateRef ?? at?.ref;
    if (!ref) throw invalidObject(object, [`${field} needs ref, or in v1beta2 templateRef`]);
    const namespace = ref.namespace || (object.metadata.namespace ?? "");
    templates.push({ ...ref, namespace, field, holder, workerClass });
    return templates.at(-1) as TemplateUse;
  };

  const { infrastructure, controlPlane, variables = [], patches = [], kubernetesVersions = [] } = declared;
  const { machineInfrastructure: machines } = controlPlane;
  return {
    object,
    infrastructure: {
      template: use(infrastructure, "spec.infrastructure", "infrastructureCluster"),
      naming: (infrastructure.naming ?? declared.infrastructureNamingStrategy)?.template,
    },
    controlPlane: {
      metadata: controlPlane.metadata ?? {},
      settings: settingsOf(controlPlane),
      naming: (controlPlane.naming ?? controlPlane.namingStrategy)?.template,
      template: use(controlPlane, "spec.controlPlane", "controlPlane"),
      machines: machines && use(machines, "spec.controlPlane.machineInfrastructure", "controlPlane"),
    },
    workers: workerLists.flatMap((list) =>
      (declared.workers?.[list] ?? []).map((worker, index) => {
        const field = `spec.workers.${list}[${index}]${worker.template ? ".template" : ""}`;
        const body = worker.template ?? worker;
        return {
          list,
          name: worker.class,
          metadata: body.metadata ?? {},
          settings: settingsOf(worker),
          naming: (worker.naming ?? worker.namingStrategy)?.template,
          bootstrap: use(body.bootstrap, `${field}.bootstrap`, list, worker.class),
          infrastructure: use(body.infrastructure, `${field}.infrastructure`, list, worker.class),
        };
      }),
    ),
    templates,
    variables,
    patches,
    kubernetesVersions,
  };
}
