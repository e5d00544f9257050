import { z } from "zod";
import { type Condition, conditionPath, findCondition } from "../conditions.ts";
import { ageColumn, defaulted, defineKind, intOrString, listKeyedBy, type ObjectOf } from "../kind.ts";
import { conditions, time } from "../schema.ts";

export const clusterConditions = {
  accepted: "HubAcceptedManagedCluster",
  joined: "ManagedClusterJoined",
  available: "ManagedClusterConditionAvailable",
  clockSynced: "ManagedClusterConditionClockSynced",
  certificateRotated: "ClusterCertificateRotated",
  deleting: "Deleting",
} as const;

const defaultLeaseSeconds = 60;

const dnsLabel = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const labelKey = `^(${dnsLabel}(\\.${dnsLabel})*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$`;

const taint = z.object({
  key: z.string().max(316).meta({ pattern: labelKey }),
  value: z.string().max(1024).optional(),
  effect: z.enum(["NoSelect", "PreferNoSelect", "NoSelectIfNew"]),
  timeAdded: time.nullable().optional().describe("Set by the hub."),
});

const number = "(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))";
const quantities = z.record(z.string(), intOrString(`^${number}(([KMGTPE]i)|[numkMGTPE]|([eE]${number}))?$`));

const claim = z.object({ name: z.string().min(1).max(253), value: z.string().min(1).max(1024) }).partial();

const managedNamespace = z.object({
  clusterSet: z.string(),
  name: z.string().max(63),
  conditions: conditions.optional(),
});

export const managedClusters = defineKind({
  group: "cluster.open-cluster-management.io",
  version: "v1",
  kind: "ManagedCluster",
  plural: "managedclusters",
  namespaced: false,
  shortNames: ["mcl", "mcls"],
  statusSubresource: true,
  columns: [
    { name: "Hub Accepted", type: "boolean", jsonPath: ".spec.hubAcceptsClient" },
    { name: "Managed Cluster URLs", type: "string", jsonPath: ".spec.managedClusterClientConfigs[*].url" },
    { name: "Joined", type: "string", jsonPath: conditionPath(clusterConditions.joined, "status") },
    { name: "Available", type: "string", jsonPath: conditionPath(clusterConditions.available, "status") },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z
        .object({
          hubAcceptsClient: z.boolean().describe("Gives the cluster a namespace on the hub, and its agent access."),
          leaseDurationSeconds: defaulted(z.int().meta({ format: "int32" }), defaultLeaseSeconds).describe(
            "How often the agent renews its lease. After five missed renewals the cluster is unreachable.",
          ),
          managedClusterClientConfigs: z
            .array(z.object({ url: z.string(), caBundle: z.string().meta({ format: "byte" }).optional() }))
            .describe("Addresses of the cluster's API server, for others to use. The hub never calls them."),
          // Keyed, so that taints applied from Git and those that the hub adds do not replace each other.
          taints: listKeyedBy(taint, "key", "effect").describe(
            "Keep placements that do not tolerate them from selecting the cluster.",
          ),
        })
        .partial(),
      status: z
        .object({
          conditions,
          version: z.object({ kubernetes: z.string().optional() }),
          capacity: quantities.describe("The sum over all nodes."),
          allocatable: quantities.describe("The sum over schedulable nodes."),
          clusterClaims: z.array(claim).describe("The cluster's ClusterClaims, reserved ones first."),
          managedNamespaces: listKeyedBy(managedNamespace, "clusterSet", "name").describe("Accepted and ignored."),
        })
        .partial(),
    })
    .partial()
    .describe("A cluster that has joined this hub, or may join it."),
});

export type ManagedCluster = ObjectOf<typeof managedClusters>;
export type Taint = z.infer<typeof taint>;

/** Milliseconds between two renewals of the cluster's lease. */
export function leaseDuration({ spec }: ManagedCluster): number {
  const seconds = spec?.leaseDurationSeconds ?? 0;
  return (seconds > 0 ? seconds : defaultLeaseSeconds) * 1000;
}

export function clusterCondition(
  cluster: ManagedCluster,
  which: keyof typeof clusterConditions,
): Condition | undefined {
  return findCondition(cluster.status?.conditions, clusterConditions[which]);
}

export function claimsOf({ status }: ManagedCluster): Record<string, string> {
  return Object.fromEntries(status?.clusterClaims?.map(({ name = "", value = "" }) => [name, value]) ?? []);
}
