import {
  type ClusterCurator,
  type Curation,
  curatorAnnotations,
  defaultMinutes,
  sectionOf,
} from "../../api/curator/cluster-curator.ts";
import { count } from "../../api/text.ts";

export interface Limit {
  readonly milliseconds: number;
  /** The length and the setting that changes it, for a message. */
  readonly text: string;
}

export type Limits = Readonly<Record<"jobMonitor" | "provision" | "hook" | "upgrade", Limit>>;

function limit(minutes: number | undefined, fallback: number, setting: string): Limit {
  const chosen = minutes !== undefined && minutes > 0 ? minutes : fallback;
  return { milliseconds: chosen * 60_000, text: `${count(chosen, "minute")} (${setting})` };
}

export function limitsOf(curator: ClusterCurator, curation: Curation): Limits {
  const annotated = (key: string, fallback: number): Limit =>
    limit(Number(curator.metadata.annotations?.[key]), fallback, `the annotation ${key}`);
  const section = curation === "scale" || curation === "install" ? curation : "destroy";
  return {
    jobMonitor: limit(
      sectionOf(curator, section).jobMonitorTimeout,
      defaultMinutes.jobMonitor,
      `spec.${section}.jobMonitorTimeout`,
    ),
    upgrade: limit(curator.spec?.upgrade?.monitorTimeout, defaultMinutes.upgrade, "spec.upgrade.monitorTimeout"),
    provision: annotated(curatorAnnotations.provisionTimeout, defaultMinutes.provision),
    hook: annotated(curatorAnnotations.hookTimeout, defaultMinutes.hook),
  };
}

export function longestOf(limits: Limits): number {
  return Math.max(...Object.values(limits).map(({ milliseconds }) => milliseconds));
}

export function refuseLimits({ metadata }: ClusterCurator): string | undefined {
  const key = [curatorAnnotations.hookTimeout, curatorAnnotations.provisionTimeout].find(
    (candidate) => !/^\d{1,6}(\.\d+)?$/.test(metadata.annotations?.[candidate] ?? "0"),
  );
  return key && `the annotation ${key} must be a number of minutes, such as "90"`;
}
