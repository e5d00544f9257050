import { groupBy } from "../../../api/collections.ts";
import { withValueAt } from "../../../api/field-path.ts";
import { digestOf } from "../../../api/json.ts";
import { annotations, listIn } from "../../../api/keys.ts";
import { groupKind, type KubeObject, refKey, refOf } from "../../../api/object.ts";
import { withoutGenerated } from "../../../apply/rules/generated-values.ts";
import { waveOf } from "../../../apply/rules/waves.ts";
import type { Manifest } from "../../../manifest/manifest.ts";

/** Says in the pipeline's terms what Helm would do with hooks, `crds/` and resource policies. */

export const hookAnnotation = "helm.sh/hook";

const waves = { crds: -20_000, before: -10_000, after: 10_000 };
const maxWeight = 9_999;

const eventsOf = ({ metadata }: KubeObject): string[] => listIn(metadata.annotations?.[hookAnnotation]?.toLowerCase());

/** These run once and cannot be changed. */
export function isTask(object: KubeObject): boolean {
  return ["Job.batch", "Pod"].includes(groupKind(refOf(object)));
}

/** Drops the hooks that have no place in a sync, and orders the rest. */
export function translateHooks(manifests: readonly Manifest[], isFromCrds: (file: string) => boolean): Manifest[] {
  const translated = manifests.flatMap(({ object, origin }): Manifest[] => {
    const isCrd = isFromCrds(origin.file);
    const events = eventsOf(object);
    const wave = isCrd || events.includes("crd-install") ? waves.crds : waveFor(object, events);
    if (wave === undefined) return [];

    const added: Record<string, string> = wave === 0 ? {} : { [annotations.wave]: String(wave) };
    const isKept = object.metadata.annotations?.["helm.sh/resource-policy"]?.trim().toLowerCase() === "keep";
    if (isKept || isCrd) added[annotations.doNotDelete] = "true";
    let result = object;
    if (events.length > 0 && isTask(object) && !runsOnUpgrade(object)) {
      // It must neither change nor disappear, or it would run a second time.
      added[annotations.ignoreFields] = "spec";
      result = withValueAt(result, ["spec", "ttlSecondsAfterFinished"], undefined);
    }
    if (Object.keys(added).length > 0)
      result = withValueAt(result, ["metadata", "annotations"], { ...added, ...object.metadata.annotations });
    return [{ object: result, origin }];
  });

  // Helm lets a hook stand in for an object until the release creates it, and subcharts often ship the same CRD.
  return [...groupBy(translated, ({ object }) => refKey(refOf(object))).values()].flatMap((duplicates) => {
    const ordinary = duplicates.filter(
      ({ object, origin }) => eventsOf(object).length === 0 && !isFromCrds(origin.file),
    );
    if (duplicates.length === 1 || ordinary.length > 1 || duplicates.some(({ object }) => isTask(object)))
      return duplicates;
    const { object, origin } = (ordinary[0] ?? duplicates[0]) as Manifest;
    const earliest = Math.min(...duplicates.map((each) => waveOf(each.object) ?? 0));
    return [{ object: withValueAt(object, ["metadata", "annotations", annotations.wave], String(earliest)), origin }];
  });
}

function waveFor(object: KubeObject, events: readonly string[]): number | undefined {
  if (events.length === 0) return 0;
  const stated = Number.parseInt(object.metadata.annotations?.["helm.sh/hook-weight"] ?? "", 10) || 0;
  const weight = Math.max(-maxWeight, Math.min(stated, maxWeight));
  if (events.includes("pre-install")) return waves.before + weight;
  // Such a hook needs the release's objects, and they may need it to become healthy: neither can wait for the other.
  if (events.includes("pre-upgrade")) return events.includes("post-install") ? 0 : waves.before + weight;
  return events.includes("post-install") || events.includes("post-upgrade") ? waves.after + weight : undefined;
}

function runsOnUpgrade(object: KubeObject): boolean {
  return eventsOf(object).some((event) => event.endsWith("-upgrade"));
}

/** Names each upgrade hook's Job after the release's content, so that a change runs a new one and prunes the old. */
export function nameUpgradeTasks(manifests: readonly Manifest[]): readonly Manifest[] {
  const isRenamed = (object: KubeObject): boolean => isTask(object) && runsOnUpgrade(object);
  if (!manifests.some(({ object }) => isRenamed(object))) return manifests;
  // Labels are left out, as a Subscription passes its own on.
  const content = manifests.map(({ object }) =>
    withValueAt(withoutGenerated(object), ["metadata", "labels"], undefined),
  );
  const release = digestOf(content);
  return manifests.map(({ object, origin }) => {
    if (!isRenamed(object)) return { object, origin };
    const { name } = object.metadata;
    const suffix = digestOf([release, name, waveOf(object)]).slice(0, 8);
    const renamed = `${name.slice(0, 54).replace(/[.-]+$/, "")}-${suffix}`;
    return { object: withValueAt(object, ["metadata", "name"], renamed), origin };
  });
}
