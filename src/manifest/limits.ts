import { mebibyte } from "../api/quantity.ts";

/** Far above real use. They exist so that a mistake is refused in seconds instead of exhausting memory. */
export const limits = {
  fileBytes: 16 * mebibyte,
  /** Scalars, punctuation and runs of white space in one YAML document. */
  documentTokens: 1_500_000,
  nesting: 200,
  /** What the aliases of one file may expand to. */
  aliasBytes: 8 * mebibyte,
  /** The next three are per Subscription. */
  objects: 100_000,
  totalBytes: 256 * mebibyte,
  paths: 500_000,
  /** The rest are per kustomization or chart. The bytes bound what goes in, unpacked, and again what comes out. */
  buildBytes: 64 * mebibyte,
  buildFiles: 20_000,
  buildSeconds: 60,
  buildMemory: 2048 * mebibyte,
} as const;

export function inMebibytes(bytes: number): string {
  return `${Math.round(bytes / mebibyte)} MiB`;
}
