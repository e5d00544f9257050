import { z } from "zod";

/** Schema fragments that several kinds share. */

export const time = z.string().meta({ format: "date-time" });
export const stringMap = z.record(z.string(), z.string());
export const anyObject = z.record(z.string(), z.unknown());

export const atomic = { "x-kubernetes-map-type": "atomic" };

export const objectReference = z
  .object({
    apiVersion: z.string(),
    fieldPath: z.string(),
    kind: z.string(),
    name: z.string(),
    namespace: z.string(),
    resourceVersion: z.string(),
    uid: z.string(),
  })
  .partial()
  .meta(atomic);

export const localReference = z.object({ name: z.string().optional() }).meta(atomic);

export const labelSelector = z
  .object({
    matchLabels: stringMap,
    matchExpressions: z.array(
      z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }),
    ),
  })
  .partial()
  .meta(atomic);

export type LabelSelector = z.infer<typeof labelSelector>;

export const conditions = z
  .array(
    z.object({
      type: z.string(),
      status: z.enum(["True", "False", "Unknown"]),
      reason: z.string(),
      message: z.string(),
      observedGeneration: z.int().optional(),
      lastTransitionTime: time,
    }),
  )
  .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] });
