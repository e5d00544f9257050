import { parseJsonPointer } from "../../../api/field-path.ts";
import type { KubeObject } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import { workerLists } from "../../../api/topology/cluster.ts";
import {
  type ClusterClass,
  type Patch,
  type PatchOperation,
  type PatchSelector,
  readClusterClass,
} from "../../../api/topology/cluster-class.ts";
import { isTemplateType } from "../../../api/topology/keys.ts";
import { invalidObject } from "../../../api/topology/parse.ts";
import { checkTemplate } from "../template/index.ts";
import { discoversVariables } from "./external-patches.ts";
import { repeated } from "./maps.ts";
import { nameFrom } from "./names.ts";
import { selects } from "./patches.ts";

/** Throws a Problem that lists what is wrong with the class. */
export function validateClass(object: KubeObject): ClusterClass {
  const clusterClass = readClusterClass(object);
  const errors = [templateErrors, structureErrors, namingErrors, patchErrors].flatMap((check) => check(clusterClass));
  if (errors.length > 0) throw invalidObject(object, errors);
  return clusterClass;
}

/** Validates each class once, however many Clusters use it. */
export class ClassCache {
  readonly #valid = new WeakMap<KubeObject, ClusterClass>();

  validate(object: KubeObject): ClusterClass {
    const clusterClass = this.#valid.get(object) ?? validateClass(object);
    this.#valid.set(object, clusterClass);
    return clusterClass;
  }
}

function templateErrors({ templates, object }: ClusterClass): string[] {
  return templates.flatMap((use) => [
    ...(isTemplateType(use) ? [] : [`${use.field} must name a provider's kind that ends in Template, not ${use.kind}`]),
    ...(use.namespace === object.metadata.namespace ? [] : [`${use.field} must be in the class's own namespace`]),
  ]);
}

function structureErrors({ workers, variables, controlPlane }: ClusterClass): string[] {
  const names = variables.map(({ name }) => name);
  return [
    ...workerLists.flatMap((list) =>
      repeated(workers.filter((worker) => worker.list === list).map(({ name }) => name)).map(
        (name) => `spec.workers.${list} defines the class "${name}" twice`,
      ),
    ),
    ...repeated(names).map((name) => `spec.variables defines "${name}" twice`),
    ...names
      .filter((name) => name === "builtin" || name.includes("."))
      .map((name) => `spec.variables: "${name}" may not be "builtin" or hold a dot`),
    ...(controlPlane.settings.healthCheck && !controlPlane.machines
      ? ["spec.controlPlane has a health check, which needs machineInfrastructure"]
      : []),
  ];
}

function namingErrors({ infrastructure, controlPlane, workers }: ClusterClass): string[] {
  const check = (template: string | undefined, data = {}): string[] =>
    template === undefined
      ? []
      : errorsFrom(() => nameFrom(template, { cluster: { name: "cluster" }, ...data }, "bcdfg"));
  return [
    ...check(infrastructure.naming),
    ...check(controlPlane.naming),
    ...workers.flatMap(({ naming, list }) => check(naming, { [list.slice(0, -1)]: { topologyName: "workers" } })),
  ];
}

function patchErrors(clusterClass: ClusterClass): string[] {
  const { patches } = clusterClass;
  const errorsOf = ({ name, external, enabledIf, definitions }: Patch): string[] => {
    if (external) return definitions ? ["it cannot have both external and definitions"] : [];
    if (name === "inline") return ["that name is reserved"];
    if (!definitions) return ["it needs definitions"];
    return [
      ...errorsFrom(() => checkTemplate(enabledIf ?? "")).map((fault) => `enabledIf: ${fault}`),
      ...definitions.flatMap(({ selector, jsonPatches }) => [
        ...selectorErrors(selector, clusterClass),
        ...jsonPatches.flatMap((operation) =>
          operationErrors(operation, clusterClass).map((fault) => `${operation.op} ${operation.path}: ${fault}`),
        ),
      ]),
    ];
  };
  return [
    ...repeated(patches.map(({ name }) => name)).map((name) => `spec.patches has "${name}" twice`),
    ...patches.flatMap((patch) => errorsOf(patch).map((fault) => `patch "${patch.name}": ${fault}`)),
  ];
}

/** Each thing that a selector asks for must find a template, since a mistyped one would silently patch nothing. */
function selectorErrors(selector: PatchSelector, { templates }: ClusterClass): string[] {
  const { matchResources: match, kind, apiVersion } = selector;
  const asked = new Map<string, PatchSelector["matchResources"]>();
  for (const flag of ["infrastructureCluster", "controlPlane"] as const)
    if (match[flag]) asked.set(flag, { [flag]: true });
  for (const list of ["machineDeploymentClass", "machinePoolClass"] as const) {
    for (const name of match[list]?.names ?? []) asked.set(`${list} "${name}"`, { [list]: { names: [name] } });
  }
  if (asked.size === 0) return ["its selector's matchResources asks for nothing"];
  return [...asked]
    .filter(([, matchResources]) => !templates.some((use) => selects({ ...selector, matchResources }, use)))
    .map(([what]) => `its selector finds no ${kind} of ${apiVersion} for ${what}`);
}

function operationErrors({ op, path, value, valueFrom = {} }: PatchOperation, clusterClass: ClusterClass): string[] {
  if (!path.startsWith("/spec")) return ["the path must start with /spec"];
  if (parseJsonPointer(path).some((segment) => /^\d+$/.test(segment) && (op !== "add" || segment !== "0"))) {
    return ["a list can only be added to, at 0 or -"];
  }
  if (op === "remove") return [];
  const { variable, template } = valueFrom;
  if ([value, variable, template].filter((source) => source !== undefined).length !== 1) {
    return ["give exactly one of value, valueFrom.variable and valueFrom.template"];
  }
  const root = variable?.split(/[.[]/)[0];
  const isDefined = discoversVariables(clusterClass) || clusterClass.variables.some(({ name }) => name === root);
  if (root !== undefined && root !== "builtin" && !isDefined) {
    return [`spec.variables does not define "${root}"`];
  }
  return errorsFrom(() => checkTemplate(template ?? ""));
}

function errorsFrom(attempt: () => unknown): string[] {
  try {
    attempt();
    return [];
  } catch (error) {
    return [messageOf(error)];
  }
}
