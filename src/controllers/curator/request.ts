import { isDeepStrictEqual } from "node:util";
import { findCondition } from "../../api/conditions.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { stateOf } from "../../api/curator/conditions.ts";
import { parseJobMessage } from "../../api/curator/job-message.ts";
import { jobCondition } from "../../api/curator/keys.ts";
import { type Run, runOf, runToRetry, type UpgradeRequest, upgradeRequestOf } from "../../api/curator/run.ts";

export type CurationRequest = Pick<Run, "curation" | "posthookOnly" | "upgrade">;

/**
 * The request of a curator that has no running Job. A curation takes precedence over a posthook retry, since it runs
 * those hooks itself.
 */
export function requestOf(curator: ClusterCurator): CurationRequest | undefined {
  const curation = curator.spec?.desiredCuration;
  const upgrade = upgradeRequestOf(curator);
  if (curation && curation !== "upgrade") return { curation };
  const retried = runToRetry(curator);
  const isRetried = retried?.curation === "upgrade" && !retried.posthookOnly;
  if (curation && (isRetried || isUpgradeDue(upgrade, settledUpgrade(curator)))) return { curation, upgrade };

  const retry = curator.operation?.retryPosthook;
  if (retry === "upgradePosthook") return { curation: "upgrade", posthookOnly: true, upgrade };
  return retry && { curation: "install", posthookOnly: true };
}

/** After a success, leaving a value out asks for nothing new. After a failure, any change is another try. */
function isUpgradeDue(asked: UpgradeRequest, settled: Run["settled"]): boolean {
  if (!settled) return true;
  const differs = (field: keyof UpgradeRequest): boolean => !isDeepStrictEqual(asked[field], settled[field]);
  const isNew = (field: keyof UpgradeRequest): boolean => differs(field) && (settled.failed || asked[field] !== "");
  return (
    (["desiredUpdate", "channel", "upstream", "intermediateUpdate"] as const).some(isNew) ||
    differs("upgradeType") ||
    differs("nodePoolNames")
  );
}

/** The last upgrade that ended. Without our run annotation, it is read from the message that OCM's controller left. */
export function settledUpgrade(curator: ClusterCurator): Run["settled"] {
  if (curator.spec?.desiredCuration !== "upgrade") return undefined;
  const run = runOf(curator);
  if (run) return run.settled;

  const overall = findCondition(curator.status?.conditions, jobCondition);
  const { upgrade } = parseJobMessage(overall?.message ?? "");
  if (overall?.status !== "True" || !upgrade) return undefined;
  const { desiredUpdate, ...rest } = upgrade;
  const { intermediateUpdate } = upgradeRequestOf(curator);
  return { desiredUpdate, intermediateUpdate, ...rest, failed: stateOf(overall) === "Failed" };
}
