import { z } from "zod";
import { defineKind, type ObjectOf } from "./kind.ts";
import { time } from "./schema.ts";

const packageStatus = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  namespace: z.string().optional(),
  name: z.string().optional(),
  phase: z.string().optional(),
  message: z.string().optional(),
  lastUpdateTime: time,
});

export const subscriptionStatuses = defineKind({
  group: "apps.open-cluster-management.io",
  version: "v1alpha1",
  kind: "SubscriptionStatus",
  plural: "subscriptionstatuses",
  shortNames: ["appsubstatus"],
  namespaced: true,
  statusSubresource: true,
  schema: z
    .object({
      statuses: z
        .object({
          packages: z.array(packageStatus),
          subscription: z.object({ phase: z.string(), message: z.string(), lastUpdateTime: time }).partial(),
        })
        .partial()
        .optional(),
    })
    .describe("A capped, per-object report on the Subscription of the same name."),
});

export type SubscriptionStatus = ObjectOf<typeof subscriptionStatuses>;
export type PackageStatus = z.infer<typeof packageStatus>;
