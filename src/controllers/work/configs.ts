import type { ObjectRef, Resource } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { ManifestConfig, ResourceIdentifier, WorkSpec } from "../../api/work/manifest-work.ts";
import type { UpdateStrategy } from "../../apply/shared/sharing.ts";
import { compileIgnoreFields } from "./ignore-fields.ts";

/** Which of a work's settings apply to which of its manifests. */

export type ManifestSettings = Pick<ManifestConfig, "updateStrategy" | "feedbackRules" | "conditionRules">;

const defaultManager = "work-agent";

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
export function handlingFor(spec: WorkSpec, ref: ObjectRef, resource: Resource): UpdateStrategy {
  const settings = settingsFor(spec, ref, resource);
  const { type, serverSideApply } = settings.updateStrategy ?? {};
  // Only when the kind appeared in the middle of a sync; the next one leaves the manifest out.
  if (type === "ReadOnly") throw new Problem("ReadOnly", "it is read-only");
  const held = !isOrphaned(spec, ref, resource);
  if (type !== "ServerSideApply")
    return { mode: type === "CreateOnly" ? "createOnly" : "replace", manager: defaultManager, force: true, held };
  const { fieldManager, force = false, ignoreFields } = serverSideApply ?? {};
  return {
    mode: "apply",
    manager: fieldManager || defaultManager,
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

/** Without a regular expression, which many stars would make slow. */
export function matchesGlob(pattern: string, text: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return pattern === text;
  let at = text.startsWith(first) ? first.length : -1;
  for (const part of rest) {
    const found = at < 0 ? -1 : text.indexOf(part, at);
    at = found < 0 ? -1 : found + part.length;
  }
  return at >= 0 && text.length - at >= last.length && text.endsWith(last);
}
