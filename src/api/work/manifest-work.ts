import { z } from "zod";
import { conditionPath } from "../conditions.ts";
import { ageColumn, defineKind, listKeyedBy, type ObjectOf } from "../kind.ts";
import { anyObject, conditions } from "../schema.ts";

const resourceIdentifier = z.object({
  group: z.string().optional(),
  resource: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

const dnsName = z
  .string()
  .min(1)
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/);

const ignoreFields = z.object({
  condition: z.enum(["OnSpokePresent", "OnSpokeChange"]).meta({ default: "OnSpokePresent" }),
  jsonPaths: z.array(z.string()).optional(),
  jsonPointers: z.array(z.string()).optional(),
  jqPathExpressions: z.array(z.string()).optional(),
});

const updateStrategy = z.object({
  type: z.enum(["Update", "CreateOnly", "ServerSideApply", "ReadOnly"]).meta({ default: "Update" }),
  serverSideApply: z
    .object({
      force: z.boolean(),
      fieldManager: z
        .string()
        .regex(/^work-agent/)
        .meta({ default: "work-agent" }),
      ignoreFields: listKeyedBy(ignoreFields, "condition"),
    })
    .partial()
    .optional(),
});

const feedbackRule = z.object({
  type: z.enum(["WellKnownStatus", "JSONPaths"]),
  jsonPaths: listKeyedBy(
    z.object({ name: z.string(), path: z.string(), version: z.string().optional() }),
    "name",
  ).optional(),
});

const conditionRule = z.object({
  condition: z.string(),
  type: z.enum(["WellKnownConditions", "CEL"]),
  celExpressions: z.array(z.string()).optional(),
  message: z.string().optional(),
  messageExpression: z.string().optional(),
});

const manifestConfig = z.object({
  resourceIdentifier: resourceIdentifier.describe("Which manifests this is for. Namespace and name may hold *."),
  updateStrategy: updateStrategy.optional(),
  feedbackRules: z.array(feedbackRule).optional(),
  feedbackScrapeType: z
    .enum(["Poll", "Watch"])
    .meta({ default: "Poll" })
    .optional()
    .describe("Accepted and ignored: feedback is always pushed on change."),
  conditionRules: listKeyedBy(conditionRule, "condition").optional(),
});

const spec = z
  .object({
    workload: z.object({ manifests: z.array(anyObject.meta({ "x-kubernetes-embedded-resource": true })).optional() }),
    manifestConfigs: z.array(manifestConfig),
    deleteOption: z
      .object({
        propagationPolicy: z.enum(["Foreground", "Orphan", "SelectivelyOrphan"]).meta({ default: "Foreground" }),
        selectivelyOrphans: z.object({ orphaningRules: z.array(resourceIdentifier).optional() }),
        ttlSecondsAfterFinished: z.int(),
      })
      .partial(),
    executor: z
      .object({
        subject: z.object({
          type: z.enum(["ServiceAccount"]),
          serviceAccount: z.object({ namespace: dnsName, name: dnsName }).optional(),
        }),
      })
      .partial()
      .describe("The account, on the managed cluster, whose rights limit this work."),
  })
  .partial();

const feedbackValue = z.object({
  name: z.string(),
  fieldValue: z.object({
    type: z.enum(["Integer", "String", "Boolean", "JsonRaw"]),
    integer: z.int().optional(),
    string: z.string().optional(),
    boolean: z.boolean().optional(),
    jsonRaw: z.string().max(1024).optional(),
  }),
});

const manifestStatus = z.object({
  resourceMeta: z.object({
    ordinal: z.int(),
    group: z.string().optional(),
    version: z.string().optional(),
    kind: z.string().optional(),
    resource: z.string().optional(),
    namespace: z.string().optional(),
    name: z.string().optional(),
  }),
  conditions,
  statusFeedback: z.object({ values: listKeyedBy(feedbackValue, "name").optional() }).optional(),
});

const status = z
  .object({ conditions, resourceStatus: z.object({ manifests: z.array(manifestStatus).optional() }) })
  .partial();

export const manifestWorks = defineKind({
  group: "work.open-cluster-management.io",
  version: "v1",
  kind: "ManifestWork",
  plural: "manifestworks",
  namespaced: true,
  statusSubresource: true,
  columns: [
    ageColumn,
    { name: "Applied", type: "string", jsonPath: conditionPath("Applied", "status") },
    { name: "Available", type: "string", jsonPath: conditionPath("Available", "status") },
  ],
  schema: z
    .object({ spec: spec.optional(), status: status.optional() })
    .describe("Objects for the managed cluster after which this namespace is named."),
});

export type ManifestWork = ObjectOf<typeof manifestWorks>;
export type WorkSpec = z.infer<typeof spec>;
export type WorkStatus = z.infer<typeof status>;
export type ManifestStatus = z.infer<typeof manifestStatus>;
export type ManifestConfig = z.infer<typeof manifestConfig>;
export type FeedbackValue = z.infer<typeof feedbackValue>;
export type ResourceIdentifier = z.infer<typeof resourceIdentifier>;
