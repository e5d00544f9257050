import { mebibyte } from "../../api/quantity.ts";
import { limits } from "../../manifest/limits.ts";

/** Per folder that a Subscription follows. */
export const bucketLimits = {
  pageBytes: 8 * mebibyte,
  pages: 1000,
  objects: 100_000,
  objectBytes: 128 * mebibyte,
  totalBytes: limits.totalBytes,
} as const;
