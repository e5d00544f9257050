import { annotations, listIn } from "../../api/keys.ts";
import { isArgoPhase } from "../../apply/hooks/hook.ts";
import { keepMarks } from "../../apply/rules/keep-marks.ts";
import { argoAnnotations, argoHookTypesOf, argoPrefix, syncWaveOf } from "../../manifest/argo-cd.ts";
import type { Manifest, Remark } from "../../manifest/manifest.ts";

const alternatives: Record<string, string> = {
  [`${argoPrefix}compare-options`]: `to leave fields to others, use ${annotations.ignoreFields}`,
  [`${argoPrefix}ignore-healthcheck`]: `use ${annotations.health}: ignore`,
};

/** One remark for each of Argo CD's annotations that does not do here what it does there, however many objects have it. */
export function findArgoNotices(manifests: readonly Manifest[]): Remark[] {
  const found = new Map<string, { file: string; objects: number }>();
  for (const manifest of manifests) {
    for (const key in manifest.object.metadata.annotations) {
      const message = key.startsWith(argoPrefix) && noticeFor(key, manifest);
      if (!message) continue;
      const { file, objects } = found.get(message) ?? { file: manifest.origin.file, objects: 0 };
      found.set(message, { file, objects: objects + 1 });
    }
  }
  // Without a line, since a remark that has one makes its file look damaged.
  return Array.from(found, ([message, { file, objects }]) => ({
    origin: { file },
    message: objects > 1 ? `${message} (${objects} objects)` : message,
  }));
}

function noticeFor(key: string, { object, origin }: Manifest): string | undefined {
  const isKnown = Object.values<string>(argoAnnotations).includes(key);
  const honoured = keepMarks[key];
  if (honoured) {
    const options = listIn(object.metadata.annotations?.[key]?.toLowerCase());
    const isHonoured = options.every((option) => honoured.includes(option));
    return isHonoured ? undefined : `${key} has no effect, but for Prune=false and Delete=false`;
  }
  if (!isKnown) return [`${key} has no effect`, alternatives[key]].filter(Boolean).join("; ");
  if (origin.chart) return `${key} has no effect in a chart; use Helm's hooks, or ${annotations.wave}`;
  if (key === argoAnnotations.wave)
    return syncWaveOf(object) === undefined ? `${key} must be a whole number, and counts as 0` : undefined;
  if (key === argoAnnotations.deletePolicy)
    return object.metadata.annotations?.[key]?.includes("HookFailed")
      ? `${key}: HookFailed has no effect; a hook that fails stays until it runs again`
      : undefined;
  const isIgnored = argoHookTypesOf(object).some((type) => type !== "Skip" && !isArgoPhase(type));
  return isIgnored ? `${key}: only PreSync, Sync and PostSync hooks run` : undefined;
}
