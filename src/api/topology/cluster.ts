import { z } from "zod";
import { droppedFields } from "../dropped-fields.ts";
import { valueAt } from "../field-path.ts";
import type { KubeObject } from "../object.ts";
import { withLeadingV } from "./keys.ts";
import { invalidObject, parseSpec } from "./parse.ts";
import { type MachineSettings, type Metadata, settingsOf, settingsSchema } from "./settings.ts";

export type CapiVersion = "v1beta1" | "v1beta2";

export const workerLists = ["machineDeployments", "machinePools"] as const;
export type WorkerList = (typeof workerLists)[number];

const variables = z.array(z.object({ name: z.string(), value: z.unknown().optional() }));
export type Variable = z.output<typeof variables>[number];

const machineGroup = settingsSchema.extend({
  replicas: z.int().min(0).optional(),
  variables: z.object({ overrides: variables }).partial().optional(),
});
const workers = z.array(machineGroup.extend({ class: z.string(), name: z.string() })).optional();
const ranges = z.object({ cidrBlocks: z.array(z.string()) }).partial();
const network = z.object({ serviceDomain: z.string(), services: ranges, pods: ranges }).partial();

const spec = z.object({
  clusterNetwork: network.optional(),
  topology: z.object({
    version: z.string("expected a version such as v1.31.2"),
    controlPlane: machineGroup.optional(),
    workers: z.object({ machineDeployments: workers, machinePools: workers }).optional(),
    variables: variables.optional(),
  }),
});

/** What a Cluster asks of its control plane or of one group of workers. */
export interface MachineGroupSpec {
  /** Where the Cluster says so, for messages. */
  readonly field: string;
  readonly metadata: Metadata;
  readonly replicas: number | undefined;
  readonly overrides: readonly Variable[];
  readonly settings: MachineSettings;
}

export interface Worker extends MachineGroupSpec {
  readonly list: WorkerList;
  readonly name: string;
  readonly className: string;
}

export interface Topology {
  readonly cluster: KubeObject;
  readonly name: string;
  readonly namespace: string;
  readonly capiVersion: CapiVersion;
  readonly classRef: { readonly namespace: string; readonly name: string };
  readonly version: string;
  readonly network: z.output<typeof network> | undefined;
  readonly variables: readonly Variable[];
  readonly controlPlane: MachineGroupSpec;
  readonly workers: readonly Worker[];
}

export function hasTopology(cluster: KubeObject): boolean {
  return Boolean(valueAt(cluster, ["spec", "topology"]));
}

/** By its shape rather than its apiVersion, which says nothing where a CRD serves both without converting. */
export function capiVersionOf(cluster: KubeObject): CapiVersion {
  return valueAt(cluster, ["spec", "topology", "classRef"]) ? "v1beta2" : "v1beta1";
}

/** The class that a Cluster names, however wrong the rest of it is. */
export function classRefOf(cluster: KubeObject): Topology["classRef"] | undefined {
  const at = (...path: string[]): unknown => valueAt(cluster, ["spec", "topology", ...path]);
  const name = at("classRef", "name") ?? at("class");
  const namespace = at("classRef", "namespace") || at("classNamespace") || cluster.metadata.namespace;
  return typeof name === "string" && name ? { namespace: String(namespace ?? ""), name } : undefined;
}

/** Throws a Problem if the Cluster is malformed. */
export function readTopology(cluster: KubeObject): Topology {
  const { clusterNetwork, topology } = parseSpec(spec, cluster);
  const classRef = classRefOf(cluster);
  if (!classRef) throw invalidObject(cluster, ["spec.topology needs class, or in v1beta2 classRef.name"]);
  return {
    cluster,
    name: cluster.metadata.name,
    namespace: cluster.metadata.namespace ?? "",
    capiVersion: capiVersionOf(cluster),
    classRef,
    version: withLeadingV(topology.version),
    network: clusterNetwork,
    variables: topology.variables ?? [],
    controlPlane: machineGroupOf(topology.controlPlane ?? {}, "spec.topology.controlPlane"),
    workers: workerLists.flatMap((list) =>
      (topology.workers?.[list] ?? []).map((worker, index) => ({
        ...machineGroupOf(worker, `spec.topology.workers.${list}[${index}]`),
        list,
        name: worker.name,
        className: worker.class,
      })),
    ),
  };
}

/** The fields of a topology that mean nothing here. A mistyped list of workers reads as no workers. */
export function unknownFields({ cluster }: Topology): string[] {
  const path = ["spec", "topology"];
  const readElsewhere = ["class", "classNamespace", "classRef", "rolloutAfter"].map((key) => `spec.topology.${key}`);
  const dropped = droppedFields(valueAt(cluster, path), parseSpec(spec, cluster).topology, path.join("."));
  return dropped.filter((field) => !readElsewhere.includes(field));
}

function machineGroupOf(declared: z.output<typeof machineGroup>, field: string): MachineGroupSpec {
  const { metadata = {}, replicas } = declared;
  return { field, metadata, replicas, overrides: declared.variables?.overrides ?? [], settings: settingsOf(declared) };
}
