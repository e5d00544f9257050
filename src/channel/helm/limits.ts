import { mebibyte } from "../../api/quantity.ts";

export const helmLimits = {
  indexBytes: 64 * mebibyte,
  /** What is parsed in one go: one chart's part of an index, or the whole of one that cannot be divided. */
  parsedBytes: 8 * mebibyte,
  archiveBytes: 20 * mebibyte,
  unpackedBytes: 100 * mebibyte,
  files: 20_000,
  /** Per Subscription. */
  charts: 100,
} as const;
