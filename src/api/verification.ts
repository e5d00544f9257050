import { z } from "zod";
import { deliverySettings } from "./delivery.ts";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";

/** In characters of ciphertext. Together they fit one value of etcd. */
export const verificationLimits = { request: 1_000_000, result: 400_000 } as const;

/** After this many milliseconds the hub deletes a Verification. A plan waits for half as long at most. */
export const verificationLifetime = 600_000;

const grant = z.object({
  subscription: z.string(),
  settings: deliverySettings,
  labels: z.record(z.string(), z.string()).describe("The labels that the objects have from the Subscription."),
});

/** A kind of its own, so that no agent of any release can take it for something to apply. */
export const verifications = defineKind({
  group: "fleetsync.io",
  version: "v1",
  kind: "Verification",
  plural: "verifications",
  namespaced: true,
  statusSubresource: true,
  columns: [{ name: "Subscription", type: "string", jsonPath: ".spec.subscription" }, ageColumn],
  schema: z
    .object({
      spec: z.object({
        subscription: z.string().max(400).describe("As namespace/name."),
        key: z.string().max(1000).describe("The key of the request and the result, encrypted for the agent."),
        request: z.string().max(verificationLimits.request).describe("The objects to try, encrypted."),
      }),
      status: z
        .object({
          grant: grant.describe("From the hub: the rights to try the objects with. The agent waits for this."),
          refusal: z.string().max(2000).describe("Why the hub or the agent does not run it."),
          result: z.string().max(verificationLimits.result).describe("From the agent: what would change, encrypted."),
        })
        .partial()
        .optional(),
    })
    .describe("Asks a managed cluster's agent for a server dry run. It lasts as long as `fleetsync plan --verify`."),
});

export type Verification = ObjectOf<typeof verifications>;
export type VerificationGrant = z.infer<typeof grant>;
