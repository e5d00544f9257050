import { HealthRules } from "../../src/apply/rules/custom-health.ts";
import { feedbackPathsFor, healthFrom } from "../../src/apply/works/feedback.ts";
import { WorkManifest } from "../../src/apply/works/work-manifest.ts";
import { feedbackOf } from "../../src/controllers/work/feedback.ts";

/** An object's health as the hub learns it by ManifestWork: from the values that an agent reports of it. */
export function healthByWork({ status, ...declared }, rules = HealthRules.none) {
  const manifest = WorkManifest.declare(declared, { plurals: ["things"], hasStatus: true, expectsConditions: true });
  const jsonPaths = feedbackPathsFor(manifest, rules);
  const { values, errors } = feedbackOf({ ...manifest.body, status }, [{ type: "JSONPaths", jsonPaths }]);
  return healthFrom(manifest, values, { rules, failure: errors[0] });
}
