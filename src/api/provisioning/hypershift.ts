import { z } from "zod";
import { ageColumn, defineKind, type ObjectOf } from "../kind.ts";
import { localReference, time } from "../schema.ts";
import { looseConditions } from "./fragments.ts";

/** HyperShift's kinds, as far as fleetsync reads them. Other fields are kept as they come. */

const hypershift = { group: "hypershift.openshift.io", version: "v1beta1", namespaced: true, statusSubresource: true };

const release = z.looseObject({ version: z.string(), image: z.string(), channels: z.array(z.string()).optional() });

const commonSpec = {
  release: z.object({ image: z.string() }),
  platform: z.looseObject({ type: z.string().optional() }),
  pausedUntil: z.string().describe('"true", or the time until which nothing is done.'),
};

export const hostedClusters = defineKind({
  ...hypershift,
  kind: "HostedCluster",
  plural: "hostedclusters",
  shortNames: ["hc", "hcs"],
  columns: [
    { name: "Version", type: "string", jsonPath: ".status.version.history[?(@.state=='Completed')].version" },
    { name: "Available", type: "string", jsonPath: ".status.conditions[?(@.type=='Available')].status" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z.looseObject({ ...commonSpec, channel: z.string(), infraID: z.string(), clusterID: z.string() }).partial(),
      status: z
        .looseObject({
          conditions: looseConditions,
          kubeconfig: localReference,
          version: z.looseObject({
            desired: release,
            observedGeneration: z.int(),
            availableUpdates: z.array(release).nullable().optional(),
            conditionalUpdates: z.array(z.looseObject({ release })).optional(),
            history: z
              .array(
                z.looseObject({
                  state: z.string(),
                  image: z.string(),
                  version: z.string().optional(),
                  startedTime: time,
                  completionTime: time.nullable().optional(),
                  verified: z.boolean(),
                }),
              )
              .optional(),
          }),
        })
        .partial(),
    })
    .partial()
    .describe("An OpenShift cluster whose control plane runs on this one."),
});

export const nodePools = defineKind({
  ...hypershift,
  kind: "NodePool",
  plural: "nodepools",
  shortNames: ["np", "nps"],
  columns: [
    { name: "Cluster", type: "string", jsonPath: ".spec.clusterName" },
    { name: "Desired Nodes", type: "integer", jsonPath: ".spec.replicas" },
    { name: "Current Nodes", type: "integer", jsonPath: ".status.replicas" },
    { name: "Version", type: "string", jsonPath: ".status.version" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z
        .looseObject({
          ...commonSpec,
          clusterName: z.string(),
          replicas: z.int(),
          autoScaling: z.object({ min: z.int(), max: z.int() }),
        })
        .partial(),
      status: z.looseObject({ conditions: looseConditions, replicas: z.int(), version: z.string() }).partial(),
    })
    .partial()
    .describe("A group of like nodes in a hosted cluster."),
});

export type HostedCluster = ObjectOf<typeof hostedClusters>;
export type NodePool = ObjectOf<typeof nodePools>;
