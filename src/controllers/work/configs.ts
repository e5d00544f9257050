import { matchesGlob } from "../../api/glob.ts";
import { workManager } from "../../api/keys.ts";
import type { ObjectRef, Resource } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { ManifestConfig, ResourceIdentifier, WorkSpec } from "../../api/work/manifest-work.ts";
import type { UpdateStrategy } from "../../apply/shared/sharing.ts";
import { compileIgnoreFields } from "./ignore-fields.ts";

/** Which of a work's settings apply to which of its manifests. */

export type ManifestSettings = Pick<ManifestConfig, "updateStrategy" | "feedbackRules" | "conditionRules">;

/** For each setting, the first matching entry that states it wins. */
export function settingsFor(spec: WorkSpec, ref: ObjectRef, resource: Resource): ManifestSettings {
  const matching = (spec.manifestConfigs ?? []).filter(({ resourceIdentifier }) =>
    identifies(resourceIdentifier, ref, resource, matchesGlob),
  );
  return {
    updateStrategy: matching.find((config) => config.updateStrategy)?.updateStrategy,
    feedbackRules: matching.find((config) => config.feedbackRules?.length)?.feedbackRules,
    conditionRules: matching.find((config) => config.conditionRules?.length)?.conditionRules,
  };
}

export function isOrphaned({ deleteOption }: WorkSpec, ref: ObjectRef, resource: Resource): boolean {
  if (deleteOption?.propagationPolicy === "Orphan") return true;
  const rules =
    deleteOption?.propagationPolicy === "SelectivelyOrphan" ? deleteOption.selectivelyOrphans?.orphaningRules : [];
  return (rules ?? []).some((rule) => identifies(rule, ref, resource, (a, b) => a === b));
}

/** Throws a Problem for a setting that the agent cannot honour, so that it is never silently ignored. */
export function updateStrategyFor(spec: WorkSpec, ref: ObjectRef, resource: Resource): UpdateStrategy {
  const settings = settingsFor(spec, ref, resource);
  const { type, serverSideApply } = settings.updateStrategy ?? {};
  // Only when the kind appeared in the middle of a sync; the next one leaves the manifest out.
  if (type === "ReadOnly") throw new Problem("ReadOnly", "it is read-only");
  const held = !isOrphaned(spec, ref, resource);
  if (type !== "ServerSideApply")
    return { mode: type === "CreateOnly" ? "createOnly" : "replace", manager: workManager, force: true, held };
  const { fieldManager, force = false, ignoreFields } = serverSideApply ?? {};
  return {
    mode: "apply",
    manager: fieldManager || workManager,
    force,
    held,
    leftToOthers: compileIgnoreFields(ignoreFields),
  };
}

function identifies(
  { group = "", resource: plural, namespace = "", name }: ResourceIdentifier,
  ref: ObjectRef,
  resource: Resource,
  matches: (pattern: string, text: string) => boolean,
): boolean {
  return (
    group === resource.group &&
    plural === resource.plural &&
    matches(namespace, ref.namespace) &&
    matches(name, ref.name)
  );
}
