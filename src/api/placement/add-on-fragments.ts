import { z } from "zod";
import { defaulted } from "../kind.ts";
import { int64, nonEmpty } from "./fragments.ts";

/** Schema fragments that the two add-on kinds share. */

export const addOnGroup = "addon.open-cluster-management.io";

export const configKind = z.object({ group: defaulted(z.string(), ""), resource: nonEmpty });
export const configName = z.object({ namespace: z.string().optional(), name: nonEmpty });
export const config = configKind.extend(configName.shape);
export const hashedConfig = configName.extend({ specHash: z.string().optional() }).optional();

export const addOnMeta = z.object({ displayName: z.string(), description: z.string() }).partial();

export const addOnConfiguration = z
  .object({ crdName: z.string(), crName: z.string(), lastObservedGeneration: int64 })
  .partial();
