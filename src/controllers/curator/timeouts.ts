import {
  type ClusterCurator,
  type Curation,
  curationSpecOf,
  defaultMinutes,
} from "../../api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../api/curator/keys.ts";
import { count } from "../../api/text.ts";

export interface Timeout {
  readonly milliseconds: number;
  /** The length and the setting that changes it, for a message. */
  readonly text: string;
}

export type Timeouts = Readonly<
  Record<"jobMonitor" | "provision" | "hook" | "upgrade" | "offer" | "machinePools", Timeout>
>;

/** For a cluster to answer, and to look for updates in a new channel. */
const offerTimeout: Timeout = { milliseconds: 5 * 60_000, text: "5 minutes" };

/** Hive looks at a pool's machines only every 10 minutes, and they are often not ready at its first look. */
const hiveLagMinutes = 20;

function timeout(minutes: number | undefined, fallback: number, setting: string): Timeout {
  const chosen = minutes !== undefined && minutes > 0 ? minutes : fallback;
  return { milliseconds: chosen * 60_000, text: `${count(chosen, "minute")} (${setting})` };
}

export function timeoutsOf(curator: ClusterCurator, curation: Curation): Timeouts {
  const annotated = (key: string, fallback: number): Timeout =>
    timeout(Number(curator.metadata.annotations?.[key]), fallback, `the annotation ${key}`);
  const section = curation === "scale" || curation === "install" ? curation : "destroy";
  const jobMonitor = timeout(
    curationSpecOf(curator, section).jobMonitorTimeout,
    defaultMinutes.jobMonitor,
    `spec.${section}.jobMonitorTimeout`,
  );
  const upgrade = timeout(curator.spec?.upgrade?.monitorTimeout, defaultMinutes.upgrade, "spec.upgrade.monitorTimeout");
  return {
    jobMonitor,
    machinePools: {
      milliseconds: jobMonitor.milliseconds + hiveLagMinutes * 60_000,
      text: `${jobMonitor.text}, and ${hiveLagMinutes} more for Hive to report`,
    },
    upgrade,
    offer: upgrade.milliseconds < offerTimeout.milliseconds ? upgrade : offerTimeout,
    provision: annotated(curatorAnnotations.provisionTimeout, defaultMinutes.provision),
    hook: annotated(curatorAnnotations.hookTimeout, defaultMinutes.hook),
  };
}

export function longestOf(timeouts: Timeouts): number {
  return Math.max(...Object.values(timeouts).map(({ milliseconds }) => milliseconds));
}

export function validateTimeouts({ metadata }: ClusterCurator): string | undefined {
  const key = [curatorAnnotations.hookTimeout, curatorAnnotations.provisionTimeout].find(
    (candidate) => !/^\d{1,6}(\.\d+)?$/.test(metadata.annotations?.[candidate] ?? "0"),
  );
  return key && `the annotation ${key} must be a number of minutes, such as "90"`;
}
