import { Problem } from "../../api/problem.ts";
import { mebibyte } from "../../api/quantity.ts";
import { limits } from "../../manifest/limits.ts";

/** Per fetch, which brings one commit and no history. */
export const gitLimits = {
  packBytes: 512 * mebibyte,
  unpackedBytes: 2048 * mebibyte,
  /** A larger file is passed over, since nothing reads one. The margin is for the bases of deltas. */
  objectBytes: 2 * limits.fileBytes,
  /** Where the server has filters, a larger file comes only when it is read. */
  eagerFileBytes: mebibyte,
  objects: 500_000,
  refListBytes: 32 * mebibyte,
  deltaDepth: 4096,
  /** The next two are per Channel. */
  submodules: 64,
  submoduleDepth: 8,
} as const;

export function overLimit(what: string): Problem {
  return new Problem("LimitExceeded", `${what}; keep the manifests in a smaller repository`);
}

export function corrupt(what: string): Problem {
  return new Problem("FetchFailed", `the Git data is damaged: ${what}`);
}
