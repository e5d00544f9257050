import { Problem } from "../../api/problem.ts";
import { mebibyte } from "../../manifest/limits.ts";

/** Per fetch, which brings one commit and no history. */
export const gitLimits = {
  packBytes: 512 * mebibyte,
  unpackedBytes: 2048 * mebibyte,
  objectBytes: 128 * mebibyte,
  objects: 500_000,
  refListBytes: 32 * mebibyte,
  deltaDepth: 4096,
  /** How long a server may say nothing, and how long one request may take in all. */
  silenceMilliseconds: 30_000,
  requestMilliseconds: 600_000,
} as const;

export function overLimit(what: string): Problem {
  return new Problem("LimitExceeded", `${what}; keep the manifests in a smaller repository`);
}

export function corrupt(what: string): Problem {
  return new Problem("FetchFailed", `the Git data is damaged: ${what}`);
}
