import { z } from "zod";
import { defineKind, type ObjectOf } from "../kind.ts";

/** The parts of the Operator Lifecycle Manager's kinds that we read and write. Only the sandbox installs these definitions. */

const common = { group: "operators.coreos.com", version: "v1alpha1", namespaced: true, statusSubresource: true };
const standIn = (kind: string): string => `A stand-in for OLM's ${kind}, served by a simulator.`;
const column = (name: string, jsonPath: string) => ({ name, type: "string", jsonPath }) as const;

const conditions = z.array(
  z.looseObject({
    type: z.string(),
    status: z.string(),
    reason: z.string().optional(),
    message: z.string().optional(),
  }),
);

export const operatorSubscriptions = defineKind({
  ...common,
  kind: "Subscription",
  plural: "subscriptions",
  shortNames: ["sub", "subs"],
  columns: [column("Installed", ".status.installedCSV"), column("State", ".status.state")],
  schema: z
    .object({
      spec: z.looseObject({ name: z.string(), installPlanApproval: z.string().optional() }),
      status: z
        .looseObject({
          state: z.string(),
          currentCSV: z.string(),
          installedCSV: z.string(),
          installPlanRef: z.looseObject({ name: z.string() }),
          conditions,
        })
        .partial()
        .optional(),
    })
    .describe(standIn("Subscription")),
});

export const installPlans = defineKind({
  ...common,
  kind: "InstallPlan",
  plural: "installplans",
  shortNames: ["ip"],
  columns: [column("CSV", ".spec.clusterServiceVersionNames[0]"), column("Phase", ".status.phase")],
  schema: z
    .object({
      spec: z.looseObject({
        approval: z.string(),
        approved: z.boolean(),
        clusterServiceVersionNames: z.array(z.string()),
        generation: z.int().optional(),
      }),
      status: z.looseObject({ phase: z.string(), conditions: conditions.optional() }).optional(),
    })
    .describe(standIn("InstallPlan")),
});

export const clusterServiceVersions = defineKind({
  ...common,
  kind: "ClusterServiceVersion",
  plural: "clusterserviceversions",
  shortNames: ["csv", "csvs"],
  columns: [column("Phase", ".status.phase")],
  schema: z
    .object({
      spec: z.looseObject({ replaces: z.string().optional() }),
      status: z.looseObject({ phase: z.string(), message: z.string().optional() }).optional(),
    })
    .describe(standIn("ClusterServiceVersion")),
});

export type OperatorSubscription = ObjectOf<typeof operatorSubscriptions>;
export type InstallPlan = ObjectOf<typeof installPlans>;
export type ClusterServiceVersion = ObjectOf<typeof clusterServiceVersions>;
