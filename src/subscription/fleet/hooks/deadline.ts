import { defaultMinutes } from "../../../api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../../api/curator/keys.ts";
import type { KubeObject } from "../../../api/object.ts";

export const hookTimeoutKey = curatorAnnotations.hookTimeout;

/** The minutes that an AnsibleJob may take, by its own annotation. Undefined if that is no number above zero. */
export function hookMinutes({ metadata }: KubeObject): number | undefined {
  const stated = metadata.annotations?.[hookTimeoutKey] ?? String(defaultMinutes.hook);
  return /^\d{1,6}(\.\d+)?$/.test(stated) && Number(stated) > 0 ? Number(stated) : undefined;
}

export function hookDeadline(job: KubeObject): number {
  return Date.parse(job.metadata.creationTimestamp ?? "") + (hookMinutes(job) ?? defaultMinutes.hook) * 60_000;
}
