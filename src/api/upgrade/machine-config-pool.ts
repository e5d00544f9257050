import { z } from "zod";
import { defineKind, type ObjectOf } from "../kind.ts";

const configuration = z.looseObject({ name: z.string().optional() });

/** The part of OpenShift's kind that we read and write. Only the sandbox installs this definition. */
export const machineConfigPools = defineKind({
  group: "machineconfiguration.openshift.io",
  version: "v1",
  kind: "MachineConfigPool",
  plural: "machineconfigpools",
  shortNames: ["mcp"],
  namespaced: false,
  statusSubresource: true,
  columns: [
    { name: "Config", type: "string", jsonPath: ".status.configuration.name" },
    { name: "Paused", type: "boolean", jsonPath: ".spec.paused" },
  ],
  schema: z
    .object({
      spec: z.looseObject({ paused: z.boolean(), configuration }).partial(),
      status: z.looseObject({ configuration, machineCount: z.int(), updatedMachineCount: z.int() }).partial(),
    })
    .partial()
    .describe("A stand-in for OpenShift's MachineConfigPool, served by a simulator."),
});

export type MachineConfigPool = ObjectOf<typeof machineConfigPools>;

/** The control plane's own machines, which every update must take along. */
const controlPlanePools = ["master", "arbiter"];

export function isWorkerPool({ metadata }: MachineConfigPool): boolean {
  return !controlPlanePools.includes(metadata.name);
}

/** On a pool that the agent has paused, and so must resume. */
export const pausedForUpgrade = "fleetsync.io/paused-for-upgrade";

/** The agent keeps the worker pools paused for as long as this ConfigMap exists. An upgrade's work carries it. */
export const poolPauseRequest = { namespace: "kube-system", name: "fleetsync-pause-worker-pools" } as const;
