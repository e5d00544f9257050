import { z } from "zod";
import { withoutUndefined } from "../collections.ts";
import { goDurationPattern, goDurationSeconds } from "../duration.ts";
import { anyObject, stringMap } from "../schema.ts";

/**
 * The settings that a class gives a control plane or a worker, and that a Cluster may override. Both API versions are
 * read.
 */

const duration = z
  .string()
  .regex(goDurationPattern, "expected a duration such as 300s or 5m")
  .transform(goDurationSeconds);

const seconds = z.int().min(0);
const countOrPercentage = z.union([z.int(), z.string()]);
const nodeState = { type: z.string(), status: z.string() };

export const metadata = z.object({ labels: stringMap, annotations: stringMap }).partial();
export type Metadata = z.infer<typeof metadata>;

const healthCheckV1beta1 = z
  .object({
    enable: z.boolean(),
    unhealthyConditions: z.array(z.object({ ...nodeState, timeout: duration })),
    maxUnhealthy: countOrPercentage,
    unhealthyRange: z.string(),
    nodeStartupTimeout: duration,
    remediationTemplate: anyObject,
  })
  .partial();

const healthCheckV1beta2 = z
  .object({
    enabled: z.boolean(),
    checks: z
      .object({
        nodeStartupTimeoutSeconds: seconds,
        unhealthyNodeConditions: z.array(z.object({ ...nodeState, timeoutSeconds: seconds })),
        unhealthyMachineConditions: z.array(anyObject),
      })
      .partial(),
    remediation: z
      .object({
        maxInFlight: countOrPercentage,
        templateRef: anyObject,
        triggerIf: z.object({ unhealthyLessThanOrEqualTo: countOrPercentage, unhealthyInRange: z.string() }).partial(),
      })
      .partial(),
  })
  .partial();

const strategy = z
  .object({
    type: z.string(),
    rollingUpdate: z
      .object({ maxUnavailable: countOrPercentage, maxSurge: countOrPercentage, deletePolicy: z.string() })
      .partial(),
    remediation: z.object({ maxInFlight: countOrPercentage }).partial(),
  })
  .partial();

export const settingsSchema = z
  .object({
    metadata,
    nodeDrainTimeout: duration,
    nodeVolumeDetachTimeout: duration,
    nodeDeletionTimeout: duration,
    deletion: z
      .object({
        order: z.string(),
        nodeDrainTimeoutSeconds: seconds,
        nodeVolumeDetachTimeoutSeconds: seconds,
        nodeDeletionTimeoutSeconds: seconds,
      })
      .partial(),
    machineHealthCheck: healthCheckV1beta1,
    healthCheck: healthCheckV1beta2,
    readinessGates: z.array(anyObject),
    failureDomain: z.string(),
    failureDomains: z.array(z.string()),
    minReadySeconds: seconds,
    strategy,
    rollout: z.object({ strategy }).partial(),
  })
  .partial();

type DeclaredSettings = z.output<typeof settingsSchema>;

export interface MachineHealthCheckSpec {
  readonly nodeConditions?: { type: string; status: string; timeoutSeconds: number }[];
  readonly machineConditions?: unknown[];
  readonly startupSeconds?: number;
  readonly maxUnhealthy?: number | string;
  readonly unhealthyRange?: string;
  readonly remediationTemplate?: Record<string, unknown>;
}

/** Unset fields are absent, so that spreading a Cluster's settings over a class's gives the effective ones. */
export interface MachineSettings {
  readonly drainSeconds?: number;
  readonly detachSeconds?: number;
  readonly deletionSeconds?: number;
  readonly deletionOrder?: string;
  readonly healthCheck?: MachineHealthCheckSpec;
  readonly healthCheckEnabled?: boolean;
  readonly maxInFlight?: number | string;
  readonly readinessGates?: unknown[];
  readonly failureDomain?: string;
  readonly failureDomains?: string[];
  readonly minReadySeconds?: number;
  readonly strategy?: z.output<typeof strategy>;
}

export function settingsOf(declared: DeclaredSettings): MachineSettings {
  const { deletion, readinessGates, failureDomain, failureDomains, minReadySeconds } = declared;
  return withoutUndefined({
    drainSeconds: deletion?.nodeDrainTimeoutSeconds ?? declared.nodeDrainTimeout,
    detachSeconds: deletion?.nodeVolumeDetachTimeoutSeconds ?? declared.nodeVolumeDetachTimeout,
    deletionSeconds: deletion?.nodeDeletionTimeoutSeconds ?? declared.nodeDeletionTimeout,
    deletionOrder: deletion?.order,
    healthCheck: healthCheckOf(declared),
    healthCheckEnabled: declared.healthCheck?.enabled ?? declared.machineHealthCheck?.enable,
    maxInFlight: declared.healthCheck?.remediation?.maxInFlight,
    strategy: declared.rollout?.strategy ?? declared.strategy,
    readinessGates,
    failureDomain,
    failureDomains,
    minReadySeconds,
  });
}

function healthCheckOf({
  machineHealthCheck: older = {},
  healthCheck = {},
}: DeclaredSettings): MachineHealthCheckSpec | undefined {
  const { checks, remediation } = healthCheck;
  const check = withoutUndefined({
    nodeConditions:
      checks?.unhealthyNodeConditions ??
      older.unhealthyConditions?.map(({ type, status, timeout }) => ({ type, status, timeoutSeconds: timeout })),
    machineConditions: checks?.unhealthyMachineConditions,
    startupSeconds: checks?.nodeStartupTimeoutSeconds ?? older.nodeStartupTimeout,
    maxUnhealthy: remediation?.triggerIf?.unhealthyLessThanOrEqualTo ?? older.maxUnhealthy,
    unhealthyRange: remediation?.triggerIf?.unhealthyInRange ?? older.unhealthyRange,
    remediationTemplate: remediation?.templateRef ?? older.remediationTemplate,
  });
  return Object.keys(check).length > 0 ? check : undefined;
}
