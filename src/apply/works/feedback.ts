import { conditionPath } from "../../api/conditions.ts";
import { formatFieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import type { KubeObject } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";
import type { FeedbackValue, ManifestWork } from "../../api/work/manifest-work.ts";
import { type CustomRule, HealthRules } from "../rules/custom-health.ts";
import { followsCustomRule, healthOf, ignoresHealth, isOwnSubscription } from "../rules/health.ts";
import {
  anyCondition,
  type Health,
  healthy,
  progressing,
  type StatusField,
  standardConditions,
  unknown,
  unobserved,
} from "../rules/health-checks.ts";
import { rulesFor } from "../rules/kinds.ts";
import { markOn } from "../rules/ownership.ts";
import { digestPath, type WorkManifest } from "./work-manifest.ts";

/** Health on a managed cluster: the agent sends back the fields that `healthOf` reads, and the hub assesses them. */

const digestField: StatusField = { path: digestPath };
const everyKind = [digestField, { path: ["metadata", "generation"] }, { path: ["status", "observedGeneration"] }];

export const uidFeedback = { name: "uid", path: ".metadata.uid" };

export function feedbackText(values: readonly FeedbackValue[], name: string): string | undefined {
  return values.find((value) => value.name === name)?.fieldValue.string;
}

function fieldsFor({ ref, kind }: WorkManifest, rules: HealthRules): StatusField[] {
  const own = kind.hasStatus ? (rulesFor(ref).health ?? standardConditions).reads : [];
  // The built-in check's fields stay, for hooks and for the day that the rule goes.
  const all = [...own, ...(rules.get(ref)?.reads ?? [])];
  return all.length > 0 ? [...everyKind, ...all] : [];
}

/** The name under which the agent reports a field, and the JSONPath that it reads. */
function feedbackPathOf(field: StatusField): { name: string; path: string } {
  if ("condition" in field)
    return { name: `${field.condition}.${field.key}`, path: conditionPath(field.condition, field.key) };
  if ("list" in field) {
    const { list, item } = field;
    const filter = item === "first" ? "0" : `?(@.${formatFieldPath(item.path)}=="${item.equals}")`;
    return {
      name: [...list, item === "first" ? item : item.equals, ...field.field].join("."),
      path: `.${formatFieldPath(list)}[${filter}].${formatFieldPath(field.field)}`,
    };
  }
  if (field === anyCondition) return { name: "anyCondition", path: ".status.conditions[0].type" };
  return { name: field === digestField ? "digest" : field.path.join("."), path: `.${formatFieldPath(field.path)}` };
}

export function feedbackPathsFor(manifest: WorkManifest, rules: HealthRules): { name: string; path: string }[] {
  const paths = fieldsFor(manifest, rules).map(feedbackPathOf);
  return [...new Map(paths.map((each) => [each.name, each])).values()];
}

/** Whether the work was written before the kind had its rule, and so asks for less than that needs. */
export function lacksFeedback({ spec }: ManifestWork, manifest: WorkManifest, rules: HealthRules): boolean {
  const { ref, kind } = manifest;
  if (!rules.get(ref)?.reads?.length && !rulesFor(ref).health?.needsEveryField) return false;
  const config = spec?.manifestConfigs?.find(
    ({ resourceIdentifier: { group = "", resource, name } }) =>
      group === ref.group && resource === kind.plurals[0] && name === "*",
  );
  const asked = new Set(config?.feedbackRules?.flatMap(({ jsonPaths = [] }) => jsonPaths.map(({ name }) => name)));
  return kind.plurals.length > 0 && feedbackPathsFor(manifest, rules).some(({ name }) => !asked.has(name));
}

export interface FeedbackContext {
  readonly rules: HealthRules;
  /** See `lacksFeedback`. */
  readonly isLacking?: boolean;
  /** What the agent says of the values that it could not report. */
  readonly failure?: string;
}

/** Why feedback cannot tell an object's health under a user's rule. A value that is left out would look absent. */
function obstacleTo({ key, reads, problem }: CustomRule, failure: string | undefined): string | undefined {
  if (problem || (reads && failure === undefined)) return problem;
  const why = reads ? truncate(failure ?? "", 200) : "it reads a whole list or map, other than a condition by its type";
  return `by ManifestWork, the health rule ${key} cannot be evaluated: ${why}`;
}

/**
 * An agent may read feedback apart from applying, so a work can be applied while its feedback is still of the object
 * before. The digest comes from the same read as the rest, and tells the two apart.
 */
export function healthFrom(
  manifest: WorkManifest,
  values: readonly FeedbackValue[],
  { rules, isLacking, failure }: FeedbackContext = { rules: HealthRules.none },
): Health {
  const fields = fieldsFor(manifest, rules);
  const { apiVersion, kind, metadata } = manifest.body;
  if (ignoresHealth(manifest.body) || isOwnSubscription(manifest, markOn(manifest.body), true)) return healthy;
  const custom = followsCustomRule(manifest.body) ? rules.get(manifest.ref) : undefined;
  const obstacle = custom && obstacleTo(custom, failure);
  if (obstacle) return unknown(obstacle);
  if (fields.length === 0) return healthy;
  if (isLacking) return progressing("the agent has not yet been asked for its status");
  const reported = new Map(values.map(({ name, fieldValue: v }) => [name, v.string ?? v.integer ?? v.boolean]));
  if (reported.get("digest") !== manifest.digest)
    return { state: "Progressing", message: "the agent has not yet reported on this version of it" };

  let object: KubeObject = { apiVersion, kind, metadata };
  const conditions = new Map<string, object>();
  for (const field of fields) {
    const value = reported.get(feedbackPathOf(field).name);
    if (value === undefined) continue;
    if ("path" in field) object = withValueAt(object, field.path, value);
    else if ("list" in field) {
      const { list, item } = field;
      const chosen = item === "first" ? {} : withValueAt({}, item.path, item.equals);
      const others = (valueAt(object, list) ?? []) as unknown[];
      object = withValueAt(object, list, [...others, withValueAt(chosen, field.field, value)]);
    } else
      conditions.set(field.condition, {
        ...conditions.get(field.condition),
        type: field.condition,
        [field.key]: value,
      });
  }
  const hasOthers = custom && reported.has("anyCondition");
  if (conditions.size > 0 || hasOthers)
    object = withValueAt(object, ["status", "conditions"], [...conditions.values()]);
  const health = healthOf(object, manifest.kind.expectsConditions, custom);
  const unseen = custom || health === unobserved ? undefined : rulesFor(manifest.ref).health?.unseenByWork;
  return unseen && health.state === "Progressing"
    ? progressing(`${health.message} (by ManifestWork, ${unseen})`)
    : health;
}
