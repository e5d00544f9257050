import { z } from "zod";
import { conditionPath } from "./conditions.ts";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";
import { conditions, labelSelector, time } from "./schema.ts";

export const notifierEvents = [
  "Failed",
  "Recovered",
  "Degraded",
  "Unreachable",
  "DeletionsHeld",
  "RolloutHalted",
  "RolloutWaiting",
  "RolloutComplete",
  "PromotionWaiting",
  "UpgradeFailed",
  "UpgradeWaiting",
  "UpgradeSucceeded",
  "CurationFailed",
  "CurationSucceeded",
  "ClusterFailed",
  "ClusterRecovered",
  "Removed",
] as const;

const gitHosts = ["GitHub", "GitLab", "Gitea"] as const;

const spec = z.object({
  type: z.enum(["Slack", "Teams", "Webhook", ...gitHosts]).describe("The last three get commit statuses."),
  secretRef: z
    .object({ name: z.string().min(1).max(253) })
    .describe("A Secret of this namespace with the receiver's url, and its token or signingSecret."),
  events: z
    .array(z.enum(notifierEvents))
    .min(1)
    .max(50)
    .optional()
    .describe("What to send. Default: all, but not Unreachable if every cluster is reported on."),
  namespaces: z
    .array(z.string().meta({ pattern: "^[a-z0-9*-]+$" }).min(1).max(63))
    .min(1)
    .max(100)
    .optional()
    .describe("Whose objects to report on; * matches anything. Default: all if this one is trusted, else its own."),
  selector: labelSelector.optional().describe("Report only on objects with these labels."),
  suspend: z.boolean().optional().describe("Send nothing. What changes meanwhile is not sent later."),
});

export const notifiers = defineKind({
  group: "fleetsync.io",
  version: "v1",
  kind: "Notifier",
  plural: "notifiers",
  namespaced: true,
  statusSubresource: true,
  columns: [
    { name: "Type", type: "string", jsonPath: ".spec.type" },
    { name: "Ready", type: "string", jsonPath: conditionPath("Ready", "status") },
    { name: "Reason", type: "string", jsonPath: conditionPath("Ready", "reason") },
    { name: "Pending", type: "integer", jsonPath: ".status.pending" },
    { name: "Last sent", type: "date", jsonPath: ".status.lastSentTime" },
    ageColumn,
  ],
  schema: z
    .object({
      spec,
      status: z
        .object({
          observedGeneration: z.int(),
          pending: z.int().describe("How many notifications wait to be sent."),
          dropped: z.int().describe("How many were given up, in all."),
          lastSentTime: time.describe("When the receiver last accepted one."),
          conditions,
        })
        .partial()
        .optional(),
    })
    .describe("Sends changes of state to a chat, to a webhook, or to a Git host as commit statuses."),
});

/** Raised whenever an older release could misread what a newer one stores. */
export const notifierRecordFormat = 1;

const scope = z.object({
  kinds: z.array(z.string()),
  namespaces: z.array(z.string()),
  selector: labelSelector.optional(),
  events: z.array(z.enum(notifierEvents)),
  commitStatuses: z.boolean(),
});

const topicState = z.object({
  key: z.string().describe("Tells one occurrence from the next, as a revision does."),
  lapsed: z.boolean().optional().describe("It no longer shows, but is not known to be over."),
});

const commit = z.object({
  repository: z.string().describe("The Channel's address, without credentials."),
  sha: z.string(),
  state: z.enum(["pending", "waiting", "success", "failure", "superseded"]),
});

const subjectState = z.object({ topics: z.record(z.string(), topicState), commit }).partial();

const notification = z.object({
  id: z.string(),
  at: z.int().describe("When the change was seen, in milliseconds since 1970."),
  subject: z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string() }),
  event: z
    .enum([...notifierEvents, "Test"])
    .optional()
    .describe("Absent for a commit status."),
  commit: commit.optional(),
  reason: z.string(),
  message: z.string(),
  revision: z.string().optional(),
});

export const notifierRecords = defineKind({
  group: "fleetsync.io",
  version: "v1",
  kind: "NotifierRecord",
  plural: "notifierrecords",
  namespaced: true,
  schema: z
    .object({
      spec: z.object({
        format: z.int(),
        chunk: z.int(),
        scope: scope.optional().describe("The objects whose state is on record. Chunk 0 only."),
        test: z.string().optional().describe("The last request for a test message that was served. Chunk 0 only."),
        subjects: z.record(z.string(), subjectState).describe("By Kind/namespace/name. Those with none are left out."),
        pending: z.array(notification).describe("Oldest first."),
      }),
    })
    .describe("One chunk of what a Notifier has reported and has yet to send. Only fleetsync should write it."),
});

export type Notifier = ObjectOf<typeof notifiers>;
export type NotifierEvent = (typeof notifierEvents)[number];
export type GitHost = (typeof gitHosts)[number];
export type NotifierRecord = ObjectOf<typeof notifierRecords>;
export type NotifierScope = z.infer<typeof scope>;
export type SubjectState = z.infer<typeof subjectState>;
export type TopicState = z.infer<typeof topicState>;
export type CommitStatus = z.infer<typeof commit>;
export type Notification = z.infer<typeof notification>;
export type Subject = Notification["subject"];

export function isGitHost(type: Notifier["spec"]["type"]): type is GitHost {
  return gitHosts.some((host) => host === type);
}
