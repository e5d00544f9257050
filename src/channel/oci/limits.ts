import { mebibyte } from "../../api/quantity.ts";
import { limits } from "../../manifest/limits.ts";

export const ociLimits = {
  manifestBytes: 4 * mebibyte,
  /** The next two are for all the pages of one list. */
  tagListBytes: 32 * mebibyte,
  tagPages: 1000,
  /** The rest are per artifact. Charts have their own. */
  layers: 1000,
  packedBytes: 128 * mebibyte,
  unpackedBytes: limits.totalBytes,
  files: 100_000,
} as const;
