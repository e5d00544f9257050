import { z } from "zod";
import { conditionPath } from "./conditions.ts";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";
import { healthyRevisions, promotionStatus } from "./promotion.ts";
import {
  anyObject,
  atomic,
  conditions,
  labelSelector,
  localReference,
  objectReference,
  stringMap,
  time,
} from "./schema.ts";

export const kindRules = z.array(z.object({ apiVersion: z.string(), kinds: z.array(z.string()) }).partial());

const placement = z
  .object({
    local: z.boolean().describe("Apply to the cluster that holds this Subscription."),
    clusters: z.array(z.object({ name: z.string() })),
    clusterSelector: labelSelector,
    placementRef: objectReference,
  })
  .partial();

export const timeWindow = z
  .object({
    windowtype: z.enum(["active", "blocked", "Active", "Blocked"]),
    location: z.string().describe("An IANA time zone. The default is UTC."),
    daysofweek: z.array(z.string()),
    hours: z.array(z.object({ start: z.string(), end: z.string() }).partial()),
  })
  .partial();

const optionalSpec = z.object({
  secondaryChannel: z.string().describe("A Channel to read when the first cannot be reached."),
  name: z.string().describe("Take only the chart or object of this name."),
  packageFilter: z
    .object({ labelSelector, annotations: stringMap, version: z.string(), filterRef: localReference })
    .partial()
    .describe("Take only what matches."),
  packageOverrides: z
    .array(
      z.object({
        packageName: z.string(),
        packageAlias: z.string().optional(),
        packageOverrides: z.array(anyObject).optional(),
      }),
    )
    .describe("Changes to the object, chart or kustomization of a given name."),
  overrides: z
    .array(z.object({ clusterName: z.string(), clusterOverrides: z.array(anyObject).min(1) }))
    .describe("Changes to every object, per cluster."),
  placement: placement.describe("Where the objects go."),
  timewindow: timeWindow.describe("When the cluster may be written to."),
  allow: kindRules.describe("The only kinds that may be applied."),
  deny: kindRules.describe("Kinds that are never applied."),
  hooksecretref: objectReference,
  watchHelmNamespaceScopedResources: z.boolean().describe("Accepted and ignored: drift is always watched."),
});

const packageStatus = z.object({
  phase: z.string().optional(),
  message: z.string().optional(),
  reason: z.string().optional(),
  lastUpdateTime: time,
  resourceStatus: anyObject.optional(),
});

export const commit = z.object({
  revision: z.string(),
  subject: z.string().optional(),
  author: z.string().optional(),
  comparedWith: z
    .string()
    .optional()
    .describe(
      "Present if the revision before it was not read: the one that was. Any commit between the two may have made the change.",
    ),
});

const status = z
  .object({
    phase: z.string(),
    message: z.string(),
    reason: z.string().describe("What went wrong, if anything."),
    lastUpdateTime: time.describe("When this status last changed."),
    appstatusReference: z.string(),
    ansiblejobs: z
      .object({
        lastprehookjob: z.string(),
        lastposthookjob: z.string(),
        prehookjobshistory: z.array(z.string()),
        posthookjobshistory: z.array(z.string()),
      })
      .partial(),
    statuses: z
      .record(z.string(), z.object({ packages: z.record(z.string(), packageStatus).optional() }))
      .describe("A capped list of objects, failures first. The SubscriptionStatus lists more."),
    observedGeneration: z.int(),
    observedRefresh: z.string().describe("The value of manual-refresh-time that this status answers."),
    windowOpensAt: time.describe("When the time window next opens, while it is closed."),
    revision: z.string().describe("The last revision whose objects were all applied."),
    sameObjectsAs: z
      .string()
      .describe("The revision that the inventory names, if that is an earlier one with the same objects."),
    attemptedRevision: z.string().describe("The newest revision that was read, whether or not it could be applied."),
    lastChange: commit.describe("The revision that last changed the objects. Later ones that changed none leave it."),
    objects: z.int().describe("How many objects the enforced revision declares."),
    heldDeletions: z
      .object({
        revision: z.string(),
        count: z.int().describe("Each object counts once for every cluster."),
        objects: z.array(z.string()),
        omitted: z.int().optional().describe("How many objects the list leaves out."),
        names: z.string().optional().describe("What an approval of this list names, as hashes."),
      })
      .describe("Deletions that wait for approval. The list is capped."),
    clusters: z
      .object({
        total: z.int(),
        synced: z.int(),
        healthy: z.int(),
        updating: z.int(),
        waiting: z.int(),
        failed: z.int(),
        unreachable: z.int(),
        leaving: z.int(),
      })
      .describe("Managed clusters by how they stand. The SubscriptionReport names them."),
    rollout: z
      .object({
        revision: z.string(),
        phase: z.string().describe("Progressing, Soaking, AwaitingApproval, Halted, RolledBack or Complete."),
        stage: z.string().optional().describe("The first stage that has not passed, or the one that failed."),
        run: z.string().optional().describe("While a stage awaits approval: what the approval must name."),
        message: z.string().optional(),
        stages: z
          .array(z.object({ name: z.string(), clusters: z.int(), done: z.int() }))
          .describe("Capped: of many stages, those around the present one."),
      })
      .describe("Present with any rollout annotation."),
    promotion: promotionStatus,
    healthyRevisions,
    history: z
      .array(z.object({ revision: z.string(), content: z.string().describe("A hash of its objects."), since: time }))
      .describe("The last few revisions that were applied and healthy, newest first."),
    notices: z.array(z.string()).describe("Skipped files, warnings and objects left in place. The list is capped."),
    conditions,
  })
  .partial()
  // It is only ever replaced whole. Otherwise `managedFields` would name each field of each listed object.
  .meta(atomic);

export const subscriptions = defineKind({
  group: "apps.open-cluster-management.io",
  version: "v1",
  kind: "Subscription",
  plural: "subscriptions",
  shortNames: ["appsub"],
  namespaced: true,
  statusSubresource: true,
  columns: [
    { name: "SubscriptionState", type: "string", jsonPath: ".status.phase" },
    { name: "AppstatusReference", type: "string", jsonPath: ".status.appstatusReference" },
    ageColumn,
    { name: "Updated", type: "date", jsonPath: ".status.lastUpdateTime" },
    { name: "Local placement", type: "boolean", jsonPath: ".spec.placement.local" },
    { name: "Time window", type: "string", jsonPath: ".spec.timewindow.windowtype" },
    { name: "Ready", type: "string", jsonPath: conditionPath("Ready", "status"), priority: 1 },
    { name: "Healthy", type: "string", jsonPath: conditionPath("Healthy", "status"), priority: 1 },
    { name: "Revision", type: "string", jsonPath: ".status.revision", priority: 1 },
  ],
  schema: z
    .object({
      spec: z.object({
        channel: z.string().describe("The Channel to read, as namespace/name."),
        ...optionalSpec.partial().shape,
      }),
      status: status.optional(),
    })
    .describe("Keeps a cluster equal to the manifests in one part of a Channel."),
});

export type Subscription = ObjectOf<typeof subscriptions>;
export type SubscriptionState = z.infer<typeof status>;
export type Commit = z.infer<typeof commit>;
export type TimeWindow = z.infer<typeof timeWindow>;
