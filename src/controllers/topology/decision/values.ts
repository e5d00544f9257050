import { isIP } from "node:net";
import { valueAt, withValueAt } from "../../../api/field-path.ts";
import type { KubeObject } from "../../../api/object.ts";
import { type Topology, type Variable, workerLists } from "../../../api/topology/cluster.ts";
import type { ClusterClass, VariableDefinition } from "../../../api/topology/cluster-class.ts";
import { topologyOwnedLabels } from "../../../api/topology/keys.ts";
import { CelBudget } from "../../../cel/cost.ts";
import { brokenRules, uncheckedRules } from "../variables/rules.ts";
import { type VariableSchema, violations, withDefaults } from "../variables/schema.ts";
import { discoversVariables } from "./external-patches.ts";
import { authoredMetadata, compact, mergeMetadata, repeated } from "./maps.ts";
import type { PatchVariables } from "./patches.ts";

const schemaOf = (definition: VariableDefinition): VariableSchema =>
  definition.schema.openAPIV3Schema as VariableSchema;

/** The Cluster as it is to be stored, so that a later change to a default in the class leaves it alone. */
export function withStoredDefaults({ cluster, version, variables }: Topology, clusterClass: ClusterClass): KubeObject {
  const filled = (variable: Variable): Variable => {
    const definition = clusterClass.variables.find(({ name }) => name === variable.name);
    return definition ? { ...variable, value: withDefaults(schemaOf(definition), variable.value) } : variable;
  };
  const fillList = <T>(holder: T, path: string[]): T => {
    const list = valueAt(holder, path);
    return Array.isArray(list) ? withValueAt(holder, path, list.map(filled)) : holder;
  };
  const added = clusterClass.variables
    .filter(({ name, schema }) => "default" in schema.openAPIV3Schema && !variables.some((each) => each.name === name))
    .map(({ name, schema }) => ({ name, value: schema.openAPIV3Schema.default }));

  let topology = withValueAt(valueAt(cluster, ["spec", "topology"]), ["version"], version);
  const declared = (valueAt(topology, ["variables"]) ?? []) as Variable[];
  if (added.length > 0) topology = withValueAt(topology, ["variables"], [...declared, ...added]);
  topology = fillList(fillList(topology, ["variables"]), ["controlPlane", "variables", "overrides"]);
  for (const list of workerLists) {
    const workers = valueAt(topology, ["workers", list]);
    if (!Array.isArray(workers)) continue;
    const entries = workers.map((worker) => fillList(worker, ["variables", "overrides"]));
    topology = withValueAt(topology, ["workers", list], entries);
  }
  return withValueAt(cluster, ["spec", "topology"], topology);
}

export function variableErrors(topology: Topology, clusterClass: ClusterClass): string[] {
  const { variables: definitions } = clusterClass;
  const budget = new CelBudget();
  const check = (variables: readonly Variable[], field: string): string[] => [
    ...repeated(variables.map(({ name }) => name)).map((name) => `${field} sets "${name}" twice`),
    ...variables.flatMap(({ name, value }) => {
      const definition = definitions.find((each) => each.name === name);
      const known = definitions.map((each) => each.name).join(", ") || "none";
      if (!definition && discoversVariables(clusterClass)) return [];
      if (!definition) return [`${field}: the class defines no variable "${name}" (it has: ${known})`];
      if (value === undefined) return [`${field}[${name}] needs a value`];
      const [schema, path] = [schemaOf(definition), `${field}[${name}].value`];
      const errors = violations(schema, value, path);
      return errors.length > 0 ? errors : brokenRules(schema, value, path, budget);
    }),
  ];
  const missing = definitions.filter(
    ({ name, required }) => required && !topology.variables.some((each) => each.name === name),
  );
  return [
    ...missing.map(({ name }) => `spec.topology.variables lacks the required variable "${name}"`),
    ...check(topology.variables, "spec.topology.variables"),
    ...[topology.controlPlane, ...topology.workers].flatMap(({ overrides, field }) =>
      check(overrides, `${field}.variables.overrides`),
    ),
  ];
}

export function uncheckedVariableRules({ variables }: Topology, { variables: definitions }: ClusterClass): string[] {
  return definitions.flatMap((definition) => {
    const variable = variables.find(({ name }) => name === definition.name);
    return variable ? uncheckedRules(schemaOf(definition), variable.value, `variable ${variable.name}`) : [];
  });
}

/** What patches see: the Cluster's variables, a part's overrides, and the builtins of both. */
export function valuesFor(
  topology: Topology,
  overrides: readonly Variable[] = [],
  builtins: PatchVariables = {},
): PatchVariables {
  const { cluster, name, namespace, version, classRef, network } = topology;
  const [services, pods] = [network?.services?.cidrBlocks, network?.pods?.cidrBlocks];
  const ipFamily = network && ipFamilyOf(pods, services);
  const own = {
    name,
    namespace,
    uid: cluster.metadata.uid,
    // With the labels that the first pass adds, or the second would see other values.
    metadata: mergeMetadata(authoredMetadata(cluster), { labels: topologyOwnedLabels(name) }),
    topology: { version, class: classRef.name, classNamespace: classRef.namespace, classRef },
    network: { serviceDomain: network?.serviceDomain, services, pods, ipFamily },
  };
  const variables = [...topology.variables, ...overrides].map((variable) => [variable.name, variable.value]);
  return { ...Object.fromEntries(variables), builtin: compact({ cluster: own, ...builtins }) };
}

function ipFamilyOf(pods: readonly string[] = [], services: readonly string[] = []): string {
  const familyOf = (blocks: readonly string[]): string | undefined => {
    const families = [...new Set(blocks.map((block) => isIP(block.split("/")[0] ?? "")))];
    if (blocks.length > 2) return "Invalid";
    return families.length > 1 ? "DualStack" : families.map((family) => `IPv${family}`)[0];
  };
  const [ofPods, ofServices] = [familyOf(pods), familyOf(services)];
  if (!ofPods || !ofServices) return ofPods ?? ofServices ?? "IPv4";
  return ofPods === ofServices || (ofPods === "DualStack" && ofServices !== "Invalid") ? ofPods : "Invalid";
}
