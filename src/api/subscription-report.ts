import { z } from "zod";
import { annotations } from "./keys.ts";
import { ageColumn, defineKind, type ObjectOf, type PrinterColumn } from "./kind.ts";
import { objectReference } from "./schema.ts";

const tallies = ["deployed", "inProgress", "failed", "propagationFailed", "clusters"] as const;

export const subscriptionReports = defineKind({
  group: "apps.open-cluster-management.io",
  version: "v1alpha1",
  kind: "SubscriptionReport",
  plural: "subscriptionreports",
  shortNames: ["appsubreport"],
  namespaced: true,
  columns: [
    { name: "ReportType", type: "string", jsonPath: ".reportType" },
    ...tallies.map(
      (name): PrinterColumn => ({
        name: name.replace(/^./, (first) => first.toUpperCase()),
        type: "string",
        jsonPath: `.summary.${name}`,
      }),
    ),
    ageColumn,
  ],
  schema: z
    .object({
      reportType: z.enum(["Application", "Cluster"]),
      summary: z
        .object({
          deployed: z.string(),
          inProgress: z.string(),
          failed: z.string(),
          propagationFailed: z.string(),
          clusters: z.string(),
        })
        .partial()
        .optional(),
      results: z
        .array(
          z
            .object({
              source: z.string(),
              result: z.enum(["deployed", "failed", "propagationFailed"]),
              timestamp: z.object({
                seconds: z.int().meta({ format: "int64" }),
                nanos: z.int().meta({ format: "int32" }),
              }),
            })
            .partial(),
        )
        .optional(),
      resources: z.array(objectReference).optional(),
    })
    .describe("How the Subscription of the same name stands on each managed cluster."),
});

export type SubscriptionReport = ObjectOf<typeof subscriptionReports>;

export const syncStates = ["Failed", "Updating", "Waiting", "Leaving", "Unreachable", "Synced"] as const;

const transport = z.enum(["Delivery", "Works"]);

/** What carries a Subscription's objects to a cluster. */
export type Transport = z.infer<typeof transport>;

/** A Subscription's state on one cluster. */
const clusterSummary = z.object({
  sync: z.enum(syncStates),
  health: z.enum(["Healthy", "Progressing", "Failed", "Unknown"]),
  /** The last revision that the cluster's agent is known to have received. */
  revision: z.string().optional(),
  /** Absent while nothing has been sent. A cluster that is moving has Works until they are gone. */
  transport: transport.optional(),
  /** The agent has found drift, and has left it. */
  isDrifted: z.boolean().optional(),
  stage: z.string().optional(),
  message: z.string().optional(),
});

export type ClusterSummary = z.infer<typeof clusterSummary>;
export type ReportedCluster = ClusterSummary & { name: string };

/** Stored in an annotation, so that OCM's own CRD keeps it. Clusters in the same state share an entry. */
const clusterGroups = z.array(clusterSummary.extend({ clusters: z.array(z.string()) }));

export type ClusterGroups = z.infer<typeof clusterGroups>;

/** In order of name. */
export function clustersInReport(report: Pick<SubscriptionReport, "metadata"> | undefined): ReportedCluster[] {
  try {
    return clusterGroups
      .parse(JSON.parse(report?.metadata.annotations?.[annotations.clusters] ?? "[]"))
      .flatMap(({ clusters, ...alike }) => clusters.map((name) => ({ name, ...alike })))
      .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  } catch {
    return [];
  }
}
