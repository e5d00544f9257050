import type { UpgradeRequest } from "./run.ts";

/**
 * The message of a curator's `clustercurator-job` condition. OCM's controller records its Job, curation and upgrade
 * nowhere else, so this is the one place that writes and parses that text.
 */

type UpgradeTarget = Omit<UpgradeRequest, "intermediateUpdate">;

export function formatJobMessage(job: string | undefined, curation: string, upgrade?: UpgradeTarget): string {
  const heading = `${job === undefined ? "" : `${job} `}DesiredCuration: ${curation}`;
  if (!upgrade) return heading;
  const { desiredUpdate, channel, upstream, upgradeType, nodePoolNames } = upgrade;
  return `${heading} Version (${[desiredUpdate, channel, upstream, upgradeType, nodePoolNames.join(",")].join(";")})`;
}

export function parseJobMessage(message: string): { job?: string; curation?: string; upgrade?: UpgradeTarget } {
  const [, job, curation] = /^(?:(\S+) )?DesiredCuration: (\S+)/.exec(message) ?? [];
  const values = /DesiredCuration: upgrade Version \(([^)]*)\)/.exec(message)?.[1];
  if (values === undefined) return { job, curation };
  const [desiredUpdate = "", channel = "", upstream = "", upgradeType = "", pools = ""] = values.split(";");
  const nodePoolNames = pools.split(",").filter(Boolean);
  return { job, curation, upgrade: { desiredUpdate, channel, upstream, upgradeType, nodePoolNames } };
}
