import { z } from "zod";
import { annotations } from "../keys.ts";
import { ageColumn, defineKind, type ObjectOf } from "../kind.ts";
import type { ObjectMeta } from "../object.ts";
import { anyObject, localReference, time } from "../schema.ts";
import { looseConditions } from "./fragments.ts";

/** Hive's kinds, as far as fleetsync reads them. Other fields are kept as they come. */

const hive = { group: "hive.openshift.io", version: "v1", namespaced: true, statusSubresource: true };

export const clusterDeployments = defineKind({
  ...hive,
  kind: "ClusterDeployment",
  plural: "clusterdeployments",
  shortNames: ["cd"],
  columns: [
    { name: "ProvisionStatus", type: "string", jsonPath: ".status.conditions[?(@.type=='Provisioned')].reason" },
    { name: "PowerState", type: "string", jsonPath: ".status.powerState" },
    { name: "Version", type: "string", jsonPath: ".status.installVersion" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z
        .looseObject({
          clusterName: z.string(),
          baseDomain: z.string(),
          platform: anyObject,
          installed: z.boolean(),
          installAttemptsLimit: z.int(),
          preserveOnDelete: z.boolean(),
          powerState: z.string(),
          pullSecretRef: localReference,
          provisioning: z
            .looseObject({
              imageSetRef: localReference,
              releaseImage: z.string(),
              installConfigSecretRef: localReference,
            })
            .partial(),
          clusterMetadata: z.looseObject({
            clusterID: z.string(),
            infraID: z.string(),
            adminKubeconfigSecretRef: localReference,
          }),
        })
        .partial(),
      status: z
        .looseObject({
          conditions: looseConditions,
          provisionRef: localReference,
          installRestarts: z.int(),
          installVersion: z.string(),
          installStartedTimestamp: time,
          installedTimestamp: time,
          powerState: z.string(),
          apiURL: z.string(),
          webConsoleURL: z.string(),
        })
        .partial(),
    })
    .partial()
    .describe("An OpenShift cluster that Hive installs."),
});

export const machinePools = defineKind({
  ...hive,
  kind: "MachinePool",
  plural: "machinepools",
  columns: [
    { name: "ClusterDeployment", type: "string", jsonPath: ".spec.clusterDeploymentRef.name" },
    { name: "Replicas", type: "integer", jsonPath: ".spec.replicas" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z
        .looseObject({
          clusterDeploymentRef: localReference,
          name: z.string(),
          platform: anyObject,
          replicas: z.int(),
          autoscaling: z.object({ minReplicas: z.int(), maxReplicas: z.int() }),
        })
        .partial(),
      status: z
        .looseObject({
          conditions: looseConditions,
          replicas: z.int(),
          machineSets: z.array(
            z.looseObject({
              name: z.string(),
              replicas: z.int(),
              minReplicas: z.int(),
              maxReplicas: z.int(),
              readyReplicas: z.int().optional(),
              errorReason: z.string().optional(),
              errorMessage: z.string().optional(),
            }),
          ),
        })
        .partial(),
    })
    .partial()
    .describe("A group of like machines in a cluster that Hive installed."),
});

export type ClusterDeployment = ObjectOf<typeof clusterDeployments>;
export type MachinePool = ObjectOf<typeof machinePools>;

/** Hive reads the annotation with Go's `ParseBool`. */
export function isPausedInHive({ annotations: stated }: ObjectMeta): boolean {
  return /^(1|t|T|true|TRUE|True)$/.test(stated?.[annotations.hiveReconcilePause] ?? "");
}
