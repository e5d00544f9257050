import { z } from "zod";
import { conditionPath } from "../conditions.ts";
import type { PrinterColumn } from "../kind.ts";

/** Schema fragments that the kinds of this folder share. */

export const clusterGroup = "cluster.open-cluster-management.io";

export const int32 = z.int().meta({ format: "int32" });
export const int64 = z.int().meta({ format: "int64" });
export const nonEmpty = z.string().min(1);
export const namespaceName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);

export function conditionColumn(name: string, type: string, field = "status"): PrinterColumn {
  return { name, type: "string", jsonPath: conditionPath(type, field) };
}
