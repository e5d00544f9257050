import { groupBy } from "../../../api/collections.ts";
import { valueAt, withValueAt } from "../../../api/field-path.ts";
import { digestOf } from "../../../api/json.ts";
import { annotations, helmHookAnnotation, listIn } from "../../../api/keys.ts";
import { type KubeObject, refKey, refOf } from "../../../api/object.ts";
import { ttlPath, withSuffix } from "../../../apply/hooks/hook.ts";
import { essenceOf } from "../../../apply/hooks/release.ts";
import { isTask } from "../../../apply/rules/kinds.ts";
import { waveOf } from "../../../apply/rules/waves.ts";
import type { ChartOrigin, Manifest, Remark } from "../../../manifest/manifest.ts";

/** Says in the pipeline's terms what Helm would do with hooks, `crds/` and resource policies. */

const waves = { crds: -20_000, before: -10_000, after: 10_000 };
const maxWeight = 9_999;

const eventsOf = ({ metadata }: KubeObject): string[] =>
  listIn(metadata.annotations?.[helmHookAnnotation]?.toLowerCase());

const knownEvents = /^((pre|post)-(install|upgrade|delete|rollback)|test|test-success)$/;

/** Helm runs these when a release is uninstalled. */
export function findDeleteHooks(manifests: readonly Manifest[]): Remark[] {
  const hooks = manifests.filter(
    ({ object }) => isTask(object) && eventsOf(object).some((each) => each.endsWith("-delete")),
  );
  return hooks.map(({ object, origin }) => ({
    origin,
    message: `the hook ${object.metadata.name} does not run when the release is deleted; do its work by hand then`,
  }));
}

function helmHookOf(object: KubeObject, events: readonly string[], wave: number): ChartOrigin["hook"] {
  const stated = object.metadata.annotations ?? {};
  const weight = stated["helm.sh/hook-weight"] ?? "";
  return {
    // Helm skips a hook that has any event which it does not know.
    events: events.every((event) => knownEvents.test(event)) ? events : [],
    weight: /^[-+]?\d+$/.test(weight) ? Number(weight) : 0,
    wave,
    isTransient: listIn(stated["helm.sh/hook-delete-policy"]?.toLowerCase()).includes("hook-succeeded"),
    ttl: isTask(object) ? valueAt(object, ttlPath) : undefined,
  };
}

/**
 * Drops the hooks that have no place in a sync, and says in each origin what part the object has in the release.
 * A hook's wave no longer orders it, but it is an input of stored digests and of the names of Jobs.
 */
export function translateHooks(
  manifests: readonly Manifest[],
  release: ChartOrigin,
  isFromCrds: (file: string) => boolean,
): Manifest[] {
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
      result = withValueAt(result, ttlPath, undefined);
    }
    if (Object.keys(added).length > 0)
      result = withValueAt(result, ["metadata", "annotations"], { ...added, ...object.metadata.annotations });
    const hook = events.length > 0 ? helmHookOf(object, events, wave) : undefined;
    const chart: ChartOrigin = { ...release, ...(wave === waves.crds ? { isEarly: true } : hook && { hook }) };
    return [{ object: result, origin: { ...origin, chart } }];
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
    const chart = joined(origin.chart as ChartOrigin, duplicates, earliest);
    return [
      {
        object: withValueAt(object, ["metadata", "annotations", annotations.wave], String(earliest)),
        origin: { ...origin, chart },
      },
    ];
  });
}

function joined(chosen: ChartOrigin, duplicates: readonly Manifest[], wave: number): ChartOrigin {
  const hooks = duplicates.flatMap(({ origin }) => origin.chart?.hook ?? []);
  if (!chosen.hook) return wave < 0 ? { ...chosen, isEarly: true } : chosen;
  const events = hooks.flatMap((hook) => hook.events);
  const weight = Math.min(...hooks.map((hook) => hook.weight));
  return {
    ...chosen,
    hook: { ...chosen.hook, events, weight, wave, isTransient: hooks.every((hook) => hook.isTransient) },
  };
}

function waveFor(object: KubeObject, events: readonly string[]): number | undefined {
  if (events.length === 0) return 0;
  const stated = Number.parseInt(object.metadata.annotations?.["helm.sh/hook-weight"] ?? "", 10) || 0;
  const weight = Math.max(-maxWeight, Math.min(stated, maxWeight));
  if (events.includes("pre-install")) return waves.before + weight;
  if (events.includes("pre-upgrade")) return events.includes("post-install") ? 0 : waves.before + weight;
  return events.includes("post-install") || events.includes("post-upgrade") ? waves.after + weight : undefined;
}

function runsOnUpgrade(object: KubeObject): boolean {
  return eventsOf(object).some((event) => event.endsWith("-upgrade"));
}

/** Names each upgrade hook's Job after the release's content, so that a change runs a new one. */
export function nameUpgradeTasks(manifests: readonly Manifest[]): readonly Manifest[] {
  const isRenamed = (object: KubeObject): boolean => isTask(object) && runsOnUpgrade(object);
  if (!manifests.some(({ object }) => isRenamed(object))) return manifests;
  const release = digestOf(manifests.map(({ object }) => essenceOf(object)));
  return manifests.map(({ object, origin }) => {
    if (!isRenamed(object)) return { object, origin };
    const { name } = object.metadata;
    const renamed = withSuffix(name, digestOf([release, name, waveOf(object)]));
    return { object: withValueAt(object, ["metadata", "name"], renamed), origin };
  });
}
