import { z } from "zod";
import { conditionPath } from "./conditions.ts";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";
import { conditions, stringMap } from "./schema.ts";
import { subscriptions } from "./subscription.ts";

/** What decides a set's Subscriptions, beside the files. */
export const setSettings = z.object({
  paths: z
    .array(z.string().min(1).max(256))
    .min(1)
    .max(50)
    .describe("Globs from the source's root, such as apps/*. One that starts with ! leaves its matches out."),
  valuesFile: z.string().optional().describe("A file in each matching folder, whose values the template may refer to."),
  template: z
    .object({
      metadata: z.object({ name: z.string(), labels: stringMap, annotations: stringMap }).partial().optional(),
      spec: subscriptions.schema.shape.spec.partial(),
    })
    .describe("The Subscription for one match. Its texts may refer to the match."),
});

export const subscriptionSets = defineKind({
  group: "fleetsync.io",
  version: "v1",
  kind: "SubscriptionSet",
  plural: "subscriptionsets",
  shortNames: ["subset"],
  namespaced: true,
  statusSubresource: true,
  columns: [
    { name: "Subscriptions", type: "integer", jsonPath: ".status.subscriptions" },
    { name: "Ready", type: "string", jsonPath: conditionPath("Ready", "status") },
    { name: "Healthy", type: "string", jsonPath: conditionPath("Healthy", "status") },
    { name: "Reason", type: "string", jsonPath: conditionPath("Ready", "reason") },
    ageColumn,
    { name: "Revision", type: "string", jsonPath: ".status.revision", priority: 1 },
  ],
  schema: z
    .object({
      spec: z.object({ channel: z.string().describe("The Channel to read, as namespace/name."), ...setSettings.shape }),
      status: z
        .object({
          observedGeneration: z.int(),
          revision: z.string().describe("The last revision whose Subscriptions were all applied."),
          subscriptions: z.int().describe("How many Subscriptions that revision declares."),
          conditions,
        })
        .partial()
        .optional(),
    })
    .describe("Makes a Subscription for each folder or file of a Channel that matches a glob."),
});

export type SubscriptionSet = ObjectOf<typeof subscriptionSets>;
export type SetSettings = z.infer<typeof setSettings>;
