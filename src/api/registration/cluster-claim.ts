import { z } from "zod";
import { defineKind, type ObjectOf } from "../kind.ts";

export const clusterClaims = defineKind({
  group: "cluster.open-cluster-management.io",
  version: "v1alpha1",
  kind: "ClusterClaim",
  plural: "clusterclaims",
  namespaced: false,
  schema: z
    .object({ spec: z.object({ value: z.string().min(1).max(1024).optional() }).optional() })
    .describe("A fact about this cluster. Its agent copies it into the ManagedCluster's status on the hub."),
});

export type ClusterClaim = ObjectOf<typeof clusterClaims>;
