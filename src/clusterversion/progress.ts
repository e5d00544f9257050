import type { ManifestWork } from "../api/work/manifest-work.ts";
import { clusterVersionStatusIn, factsIn, type VersionFacts } from "./facts.ts";
import type { VersionRequest } from "./request.ts";
import { isAnswered, refusalOf } from "./works.ts";

export interface VersionProgress {
  /** There is no failed state: a cluster never gives up, so only the caller's deadline ends a wait. */
  readonly state: "Initialized" | "Partial" | "Completed";
  readonly verified: boolean;
  readonly message: string;
  /** The message says what is wrong, and not just how far the cluster has come. */
  readonly isTroubled: boolean;
}

/** How far a cluster has come with `request`, going by the work that carries it. */
export function judgeVersion(request: VersionRequest, work: ManifestWork | undefined): VersionProgress {
  const asked = (message: string, isTroubled = false): VersionProgress => ({
    state: "Initialized",
    verified: false,
    message,
    isTroubled,
  });
  if (!isAnswered(work)) return asked("waiting for the cluster's agent");
  const refusal = refusalOf(clusterVersionStatusIn(work));
  if (refusal) return asked(`ClusterVersion was not written: ${refusal}`, true);
  const facts = factsIn(work);
  // Feedback lags the write, and until then describes an earlier request.
  if (!facts || !holds(facts, request)) return asked("waiting for the cluster to report its version");

  const { version, isCompleted, verified } = facts.latest;
  const trouble = troubleIn(facts);
  const progressing = facts.conditions.Progressing.message;
  if (!request.version) {
    const message = `the cluster follows ${request.channel ?? request.upstream}`;
    return { state: "Completed", verified, message, isTroubled: false };
  }
  if (version !== request.version)
    return asked(trouble ?? `waiting for the cluster to accept ${request.version}`, trouble !== undefined);
  return {
    state: isCompleted ? "Completed" : "Partial",
    verified,
    message: trouble ?? progressing ?? `${isCompleted ? "at" : "updating to"} ${version}`,
    isTroubled: trouble !== undefined,
  };
}

function holds(facts: VersionFacts, { version, channel, upstream }: VersionRequest): boolean {
  return (
    (!version || facts.desiredVersion === version) &&
    (!channel || facts.channel === channel) &&
    (!upstream || facts.upstream === upstream)
  );
}

const troubles = [
  ["Invalid", "True"],
  ["ReleaseAccepted", "False"],
  ["Failing", "True"],
  ["Failing", "Unknown"],
] as const;

function troubleIn({ conditions }: VersionFacts): string | undefined {
  const found = troubles.find(([type, status]) => conditions[type].status === status);
  if (!found) return undefined;
  const { reason, message } = conditions[found[0]];
  return `${found.join("=")}${reason ? ` (${reason})` : ""}${message ? `: ${message}` : ""}`;
}
