import type { Origin } from "../../../manifest/manifest.ts";

/** A mistake in the repository, which building again will not cure. */
export class BuildError extends Error {
  readonly origin: Origin;

  constructor(origin: Origin | string, message: string) {
    super(message);
    this.origin = typeof origin === "string" ? { file: origin || "." } : origin;
  }
}

export const remoteRemedy = "copy it into the repository, or ask an administrator for --allow-remote-bases";

export function ignoreBuildError(error: unknown): undefined {
  if (!(error instanceof BuildError)) throw error;
}
