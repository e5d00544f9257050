import { conditionPath } from "../../api/conditions.ts";
import { formatFieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import type { KubeObject } from "../../api/object.ts";
import type { FeedbackValue } from "../../api/work/manifest-work.ts";
import { healthOf, ignoresHealth } from "../rules/health.ts";
import type { Health, StatusField } from "../rules/health-checks.ts";
import { healthy, standardConditions } from "../rules/health-checks.ts";
import { rulesFor } from "../rules/kinds.ts";
import { digestPath, type WorkManifest } from "./work-manifest.ts";

/** Health on a managed cluster: the agent sends back the fields that `healthOf` reads, and the hub assesses them. */

const digestField: StatusField = { path: digestPath };
const everyKind = [digestField, { path: ["metadata", "generation"] }, { path: ["status", "observedGeneration"] }];

export const uidFeedback = { name: "uid", path: ".metadata.uid" };

export function feedbackText(values: readonly FeedbackValue[], name: string): string | undefined {
  return values.find((value) => value.name === name)?.fieldValue.string;
}

function fieldsFor({ ref, kind }: WorkManifest): StatusField[] {
  const own = kind.hasStatus ? (rulesFor(ref).health ?? standardConditions).reads : [];
  return own.length > 0 ? [...everyKind, ...own] : [];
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
  // No object has this field. It stands for a status that holds only conditions which were not asked for.
  if (field.path.at(-1) === "anyCondition") return { name: "anyCondition", path: ".status.conditions[0].type" };
  return { name: field === digestField ? "digest" : field.path.join("."), path: `.${formatFieldPath(field.path)}` };
}

export function feedbackPathsFor(manifest: WorkManifest): { name: string; path: string }[] {
  const paths = fieldsFor(manifest).map(feedbackPathOf);
  return [...new Map(paths.map((each) => [each.name, each])).values()];
}

/**
 * An agent may read feedback apart from applying, so a work can be applied while its feedback is still of the object
 * before. The digest comes from the same read as the rest, and tells the two apart.
 */
export function healthFrom(manifest: WorkManifest, values: readonly FeedbackValue[]): Health {
  const fields = fieldsFor(manifest);
  const { apiVersion, kind, metadata } = manifest.body;
  if (fields.length === 0 || ignoresHealth(manifest.body)) return healthy;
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
  if (conditions.size > 0) object = withValueAt(object, ["status", "conditions"], [...conditions.values()]);
  return healthOf(object, manifest.kind.expectsConditions);
}
